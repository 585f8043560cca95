/* `?consent WORD` and `?open HEX`, which the owner types on the sensor's UART. */
#include <string.h>

#include "hushmeter/app.h"
#include "hushmeter/multikey.h"

static const char consent_command[] = "?consent ";
static const char open_command[] = "?open ";

static void set_consent(const struct hm_console *console, struct hm_meter *meter,
                        const char *word) {
    enum hm_consent_setting setting;
    if (!hm_console_parse_consent(&setting, word)) {
        hm_console_say(console, "error: ?consent takes refuse, homes or approve", NULL, NULL);
        return;
    }
    enum hm_error error = hm_meter_set_consent(meter, setting);
    if (error == HM_OK) {
        hm_console_say(console, "consent $", word, NULL);
    } else {
        hm_console_say(console, "error: $; set the consent again", hm_error_text(error), NULL);
    }
}

static void begin_opening(struct hm_console *console, struct hm_meter *meter) {
    struct hm_commands *commands = &console->commands;
    if (commands->opening) {
        hm_console_say(console, "error: the last ?open has not ended; wait for it", NULL, NULL);
    } else if (commands->digits % 2 == 0 &&
               hm_meter_open(meter, commands->message, commands->ciphertext,
                             commands->digits / 2) == HM_OK) {
        commands->opening = true;
    } else {
        hm_console_say(console, "unopened", NULL, NULL);
    }
}

/* Anything but a digit in its place makes the count too high for a ciphertext. */
static void hear_digit(struct hm_commands *commands, uint8_t byte) {
    unsigned letter = (byte | 0x20u) - 'a';
    unsigned digit = letter < 6 ? 10 + letter : byte - (unsigned)'0';
    if ((letter >= 6 && digit > 9) || commands->digits >= 2 * sizeof commands->ciphertext ||
        commands->opening) {
        commands->digits = SIZE_MAX;
        return;
    }
    uint8_t *out = &commands->ciphertext[commands->digits++ / 2];
    *out = (uint8_t)((unsigned)*out << 4 | digit);
}

void hm_commands_hear(struct hm_console *console, struct hm_meter *meter, uint8_t byte) {
    struct hm_commands *commands = &console->commands;
    bool takes_hex = strcmp(commands->heard, open_command) == 0;
    bool ends = byte == '\n' || byte == '\r';
    if (ends && takes_hex) {
        begin_opening(console, meter);
    } else if (ends && strncmp(commands->heard, consent_command, sizeof consent_command - 1) == 0) {
        set_consent(console, meter, commands->heard + sizeof consent_command - 1);
    }
    if (ends || byte == '?') {
        memset(commands->heard, 0, sizeof commands->heard);
        commands->heard[0] = ends ? '\0' : '?';
        commands->digits = 0;
    } else if (takes_hex) {
        hear_digit(commands, byte);
    } else if (commands->heard[0] == '?' && strlen(commands->heard) < sizeof commands->heard - 1) {
        commands->heard[strlen(commands->heard)] = (char)byte;
    }
}

void hm_commands_answer(struct hm_console *console, const struct hm_meter *meter) {
    static const char opened[] = "opened ";
    struct hm_commands *commands = &console->commands;
    if (!commands->opening || hm_meter_outcome(meter) == HM_ERR_AGAIN) {
        return;
    }
    commands->opening = false;
    if (hm_meter_outcome(meter) != HM_OK) {
        hm_console_say(console, "unopened", NULL, NULL);
        return;
    }
    char *line = (char *)commands->ciphertext; /* It has served, and is longer than the line. */
    size_t digits = meter->blob->modulus_bytes;
    memcpy(line, opened, sizeof opened - 1);
    hm_hex(line + sizeof opened - 1, commands->message, digits / 2);
    line[sizeof opened - 1 + digits] = '\n';
    console->io->console_write(console->io->context, line, sizeof opened + digits);
    hm_wipe(commands->ciphertext, sizeof commands->ciphertext);
    hm_wipe(commands->message, sizeof commands->message);
}

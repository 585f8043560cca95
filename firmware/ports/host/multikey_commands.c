#include "multikey_commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "hushmeter/app.h"
#include "hushmeter/multikey.h"

static void write_line(void *context, const char *line, size_t length) {
    (void)context;
    fwrite(line, 1, length, stdout);
}

void multikey_print_event(const struct hm_event *event) {
    static const struct hm_app_io io = {.console_write = write_line};
    const struct hm_console console = {.io = &io};
    hm_console_multikey_event(&console, event);
}

static void print_hex(const char *word, const uint8_t *bytes, size_t length) {
    printf("%s ", word);
    for (size_t i = 0; i < length; i++) {
        char digits[2];
        hm_hex(digits, bytes + i, 1);
        fwrite(digits, 1, sizeof digits, stdout);
    }
    putchar('\n');
}

static enum hm_error open_ciphertext(struct hm_meter *meter, struct command *command) {
    static uint8_t message[HM_MAX_WIDTH / 2];
    const struct hm_token_buffer *bytes = &command->bytes;
    if (!command->begun) {
        command->begun = hm_meter_open(meter, message, bytes->data, bytes->length) == HM_OK;
    }
    enum hm_error outcome = command->begun ? hm_meter_outcome(meter) : HM_ERR_UNOPENED;
    if (outcome == HM_OK) {
        print_hex("opened", message, meter->blob->modulus_bytes / 2);
        explicit_bzero(message, sizeof message);
    } else if (outcome == HM_ERR_UNOPENED) {
        puts("unopened");
        return HM_OK;
    }
    return outcome;
}

static enum hm_error relay(struct hm_meter *meter, struct command *command) {
    enum hm_error error = HM_OK;
    if (!command->begun) {
        error = hm_meter_relay(meter, &command->bytes, command->slot, command->values,
                               meter->blob->channel_count);
        command->begun = error == HM_OK;
    }
    switch (error = command->begun ? hm_meter_outcome(meter) : error) {
    case HM_OK:
        print_hex("token", command->bytes.data, command->bytes.length);
        return HM_OK;
    case HM_ERR_PAST:
        printf("skipped %" PRIu32 "\n", command->slot);
        return HM_OK;
    case HM_ERR_TOKEN:
    case HM_ERR_MISMATCH:
    case HM_ERR_DAMAGED:
        printf("unrelayed %" PRIu32 " %s\n", command->slot, hm_error_text(error));
        return HM_OK;
    default:
        return error;
    }
}

static enum hm_error hand_in(struct hm_meter *meter, const struct command *command) {
    enum hm_error error = hm_meter_hand_in(meter, command->bytes.data, command->bytes.length);
    if (error == HM_ERR_TOKEN) {
        puts("refused 0 invalid");
        return HM_OK;
    }
    return error == HM_ERR_FULL ? HM_ERR_AGAIN : error;
}

enum hm_error multikey_carry_out(struct hm_meter *meter, struct command *command) {
    if (command->kind == COMMAND_CONSENT) {
        enum hm_error error = hm_meter_set_consent(meter, command->setting);
        if (error == HM_OK) {
            printf("consent %s\n", command->text);
        }
        return error;
    }
    return command->kind == COMMAND_OPEN    ? open_ciphertext(meter, command)
           : command->kind == COMMAND_RELAY ? relay(meter, command)
                                            : hand_in(meter, command);
}

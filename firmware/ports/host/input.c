#include "input.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hushmeter/internal/console.h"

static const char blanks[] = " \t\r";

bool input_fill(struct input *input, int file) {
    input->end -= input->start;
    memmove(input->buffer, input->buffer + input->start, input->end);
    input->start = 0;
    ssize_t count = read(file, input->buffer + input->end, INPUT_LINE_BYTES - input->end);
    if (count < 0) {
        return errno == EINTR || errno == EAGAIN;
    }
    input->end += (size_t)count;
    input->closed = count == 0;
    return true;
}

bool input_parse_integer(int64_t *value, const char *text) {
    const char *digits = text + (text[0] == '-');
    *value = strtoll(text, NULL, 10);
    return digits[0] != '\0' && digits[strspn(digits, "0123456789")] == '\0';
}

static struct command malformed(const char *what) {
    return (struct command){.kind = COMMAND_MALFORMED, .text = what};
}

static struct command misread(const char *what) {
    struct command command = malformed(what);
    command.misread = true;
    return command;
}

static struct command parse_reading(const char *slot_word, char **rest, size_t channel_count) {
    int64_t slot;
    if (!input_parse_integer(&slot, slot_word) || slot < 0 || slot >= UINT32_MAX) {
        return misread("the slot is not a whole number from 0 to 4294967294");
    }
    struct command command = {.kind = COMMAND_READING, .slot = (uint32_t)slot};
    for (size_t i = 0; i < channel_count; i++) {
        const char *word = strtok_r(NULL, blanks, rest);
        if (word == NULL) {
            return misread("too few values");
        }
        command.values[i].present = strcmp(word, "-") != 0;
        if (command.values[i].present && !input_parse_integer(&command.values[i].scaled, word)) {
            return misread("a value is not a whole number");
        }
    }
    return strtok_r(NULL, blanks, rest) == NULL ? command : misread("too many values");
}

#if HM_MULTIKEY

static bool parse_hex(struct hm_token_buffer *bytes, const char *text) {
    size_t digits = text == NULL ? 0 : strlen(text);
    bytes->length = digits / 2;
    if (digits == 0 || digits % 2 != 0 || bytes->length > bytes->capacity ||
        strspn(text, "0123456789abcdefABCDEF") != digits) {
        return false;
    }
    for (size_t i = 0; i < bytes->length; i++) {
        const char pair[] = {text[2 * i], text[2 * i + 1], '\0'};
        bytes->data[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return true;
}

/* COMMAND_NONE if the line is none of the multi-key build's own. */
static struct command parse_multikey(struct input *input, const char *first, char **rest,
                                     size_t channel_count) {
    struct command command = {.bytes = {input->bytes, 0, sizeof input->bytes}};
    if (strcmp(first, "relay") == 0) {
        struct hm_token_buffer token = command.bytes;
        const char *slot = strtok_r(NULL, blanks, rest);
        const char *hex = slot == NULL ? NULL : strtok_r(NULL, blanks, rest);
        if (hex == NULL || (strcmp(hex, "-") != 0 && !parse_hex(&token, hex))) {
            return malformed("relay takes a slot, a token in hex or `-`, and values");
        }
        command = parse_reading(slot, rest, channel_count);
        command.kind = command.kind == COMMAND_READING ? COMMAND_RELAY : command.kind;
        command.bytes = token;
    } else if (strcmp(first, "consent") == 0) {
        command.kind = COMMAND_CONSENT;
        command.text = strtok_r(NULL, blanks, rest);
        if (command.text == NULL || !hm_console_parse_consent(&command.setting, command.text) ||
            strtok_r(NULL, blanks, rest) != NULL) {
            return malformed("consent takes refuse, homes or approve");
        }
    } else if (strcmp(first, "open") == 0 || strcmp(first, "hand-in") == 0) {
        command.kind = first[0] == 'o' ? COMMAND_OPEN : COMMAND_HAND_IN;
        if (!parse_hex(&command.bytes, strtok_r(NULL, blanks, rest)) ||
            strtok_r(NULL, blanks, rest) != NULL) {
            return malformed("open and hand-in take one word of whole bytes in hex");
        }
    }
    return command;
}

#endif

static struct command parse_line(struct input *input, char *line, size_t channel_count) {
    char *rest;
    const char *first = strtok_r(line, blanks, &rest);
    if (first == NULL) {
        return (struct command){.kind = COMMAND_NONE};
    }
#if HM_MULTIKEY
    struct command command = parse_multikey(input, first, &rest, channel_count);
    if (command.kind != COMMAND_NONE) {
        return command;
    }
#else
    (void)input;
#endif
    if (strcmp(first, "sync") != 0) {
        return parse_reading(first, &rest, channel_count);
    }
    const char *token = strtok_r(NULL, blanks, &rest);
    if (token == NULL || strtok_r(NULL, blanks, &rest) != NULL) {
        return malformed("sync takes one word");
    }
    return (struct command){.kind = COMMAND_SYNC, .text = token};
}

struct command input_next(struct input *input, size_t channel_count) {
    struct command command = {.kind = COMMAND_NONE};
    while (command.kind == COMMAND_NONE && input->start < input->end) {
        char *line = input->buffer + input->start;
        size_t available = input->end - input->start;
        const char *newline = memchr(line, '\n', available);
        size_t length = newline != NULL ? (size_t)(newline - line) : available;
        if (newline == NULL && !input->closed && length < INPUT_LINE_BYTES) {
            return command;
        }
        input->line_number++;
        input->start += length + (newline != NULL);
        line[length] = '\0';
        if (length == INPUT_LINE_BYTES || strlen(line) != length) {
            return malformed("the line is too long, or is not text");
        }
        command = parse_line(input, line, channel_count);
    }
    if (command.kind == COMMAND_NONE && input->closed) {
        command.kind = COMMAND_END;
    }
    return command;
}

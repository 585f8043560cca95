#include "input.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static struct command parse_reading(const char *slot_word, char **rest, size_t channel_count) {
    int64_t slot;
    if (!input_parse_integer(&slot, slot_word) || slot < 0 || slot >= UINT32_MAX) {
        return malformed("the slot is not a whole number from 0 to 4294967294");
    }
    struct command command = {.kind = COMMAND_READING, .slot = (uint32_t)slot};
    for (size_t i = 0; i < channel_count; i++) {
        const char *word = strtok_r(NULL, blanks, rest);
        if (word == NULL) {
            return malformed("too few values");
        }
        command.values[i].present = strcmp(word, "-") != 0;
        if (command.values[i].present && !input_parse_integer(&command.values[i].scaled, word)) {
            return malformed("a value is not a whole number");
        }
    }
    return strtok_r(NULL, blanks, rest) == NULL ? command : malformed("too many values");
}

static struct command parse_line(char *line, size_t channel_count) {
    char *rest;
    const char *first = strtok_r(line, blanks, &rest);
    if (first == NULL) {
        return (struct command){.kind = COMMAND_NONE};
    }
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
        command = parse_line(line, channel_count);
    }
    if (command.kind == COMMAND_NONE && input->closed) {
        command.kind = COMMAND_END;
    }
    return command;
}

/* The host meter's standard input: a reading or a `sync` on each line. */
#ifndef HUSHMETER_HOST_INPUT_H
#define HUSHMETER_HOST_INPUT_H

#include "hushmeter/meter.h"

#define INPUT_LINE_BYTES 4096

struct input {
    char buffer[INPUT_LINE_BYTES + 1];
    size_t start;
    size_t end;
    bool closed;
    unsigned long line_number;
};

struct command {
    enum {
        COMMAND_NONE, /* More input is needed. */
        COMMAND_READING,
        COMMAND_SYNC,
        COMMAND_END,
        COMMAND_MALFORMED
    } kind;
    uint32_t slot;
    struct hm_value values[HM_MAX_CHANNELS];
    const char *text; /* The token, or what is malformed. Valid until the next input_fill(). */
};

/* Reads once from `file`, which must be ready. False on an error, which errno names. */
bool input_fill(struct input *input, int file);

/* Takes the next complete line that is not blank. */
struct command input_next(struct input *input, size_t channel_count);

/* A decimal integer with an optional minus. One beyond 64 bits becomes the nearest that fits. */
bool input_parse_integer(int64_t *value, const char *text);

#endif

/* The host meter's standard input: a reading or another command on each line. */
#ifndef HUSHMETER_HOST_INPUT_H
#define HUSHMETER_HOST_INPUT_H

#include "hushmeter/meter.h"

#if HM_MULTIKEY
#include "hushmeter/multikey.h"
#define INPUT_LINE_BYTES (4096 + 2 * HM_MAX_TOKEN_BYTES)
#else
#define INPUT_LINE_BYTES 4096
#endif

struct input {
    char buffer[INPUT_LINE_BYTES + 1];
    size_t start;
    size_t end;
    bool closed;
    unsigned long line_number;
#if HM_MULTIKEY
    uint8_t bytes[HM_MAX_TOKEN_BYTES];
#endif
};

struct command {
    enum {
        COMMAND_NONE, /* More input is needed. */
        COMMAND_READING,
        COMMAND_SYNC,
        COMMAND_END,
        COMMAND_MALFORMED,
        COMMAND_CONSENT, /* From here on, only in the multi-key build. */
        COMMAND_OPEN,
        COMMAND_RELAY,
        COMMAND_HAND_IN
    } kind;
    uint32_t slot;
    struct hm_value values[HM_MAX_CHANNELS];
    const char *text; /* The token, or what is malformed. Valid until the next input_fill(). */
    bool misread;     /* What is malformed is a slot or its values. */
#if HM_MULTIKEY
    enum hm_consent_setting setting;
    struct hm_token_buffer bytes; /* What came in hex. */
    bool begun;
#endif
};

/* Reads once from `file`, which must be ready. False on an error, which errno names. */
bool input_fill(struct input *input, int file);

/* Takes the next complete line that is not blank. */
struct command input_next(struct input *input, size_t channel_count);

/* A decimal integer with an optional minus. One beyond 64 bits becomes the nearest that fits. */
bool input_parse_integer(int64_t *value, const char *text);

#endif

/*
 * Exposes the firmware's primitives, so that tests in another language can be held against them.
 * It prints what the meter never would, and takes keys as arguments: never give it a real one.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host_port.h"
#include "hushmeter/internal/frame.h"
#include "hushmeter/internal/ladder.h"
#include "hushmeter/internal/p1.h"
#include "hushmeter/internal/pad.h"
#include "hushmeter/internal/siv.h"

enum {
    EXIT_USAGE = 2,
    MAX_ASSOCIATED = 126, /* RFC 5297's limit. */
    MAX_HEX_BYTES = 65536
};

static void refuse(const char *why) {
    fprintf(stderr, "probe: %s\n", why);
    exit(EXIT_FAILURE);
}

static void refuse_file(const char *path) {
    fprintf(stderr, "probe: cannot read %s: %s\n", path, strerror(errno));
    exit(EXIT_FAILURE);
}

static void require(enum hm_error error) {
    if (error != HM_OK) {
        refuse(hm_error_text(error));
    }
}

/* Decodes an argument where it lies. */
static size_t unhex(char *text) {
    size_t digits = strlen(text);
    if (digits % 2 != 0 || strspn(text, "0123456789abcdefABCDEF") != digits ||
        digits / 2 > MAX_HEX_BYTES) {
        refuse("an argument is not hex, or is too long");
    }
    for (size_t i = 0; i < digits / 2; i++) {
        const char pair[] = {text[2 * i], text[2 * i + 1], '\0'};
        text[i] = (char)strtoul(pair, NULL, 16);
    }
    return digits / 2;
}

static const uint8_t *unhex_exactly(char *text, size_t length) {
    if (unhex(text) != length) {
        refuse("a hex argument has the wrong length");
    }
    return (const uint8_t *)text;
}

static uint64_t unsigned_number(const char *text, uint64_t maximum) {
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (text[0] < '0' || text[0] > '9' || *end != '\0' || errno != 0 || value > maximum) {
        refuse("a number is malformed or out of range");
    }
    return value;
}

static int64_t signed_number(const char *text) {
    bool negative = text[0] == '-';
    uint64_t magnitude = unsigned_number(text + negative, (uint64_t)INT64_MAX + negative);
    return (int64_t)(negative ? 0 - magnitude : magnitude);
}

static void print_hex(const void *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) {
        printf("%02x", ((const uint8_t *)bytes)[i]);
    }
}

static struct hm_blob load_blob(const char *path) {
    static uint64_t storage[HOST_BLOB_WORDS];
    struct hm_blob blob;
    if (!host_blob_load(&blob, path, storage, sizeof storage)) {
        exit(EXIT_FAILURE);
    }
    return blob;
}

static size_t unhex_associated(struct hm_bytes associated[MAX_ASSOCIATED], char **arguments) {
    size_t count = 0;
    for (; arguments[count] != NULL; count++) {
        associated[count] = (struct hm_bytes){(uint8_t *)arguments[count], unhex(arguments[count])};
    }
    return count;
}

static void mask(char **arguments) {
    const uint8_t *seed = unhex_exactly(arguments[0], HM_SEED_BYTES);
    const struct hm_label label = {(uint16_t)unsigned_number(arguments[1], UINT16_MAX),
                                   (uint16_t)unsigned_number(arguments[2], UINT16_MAX),
                                   unsigned_number(arguments[3], UINT64_MAX)};
    struct hm_u128 results[3];
    hm_pad(&results[0], seed, &label);
    hm_mask(&results[1], seed, &label);
    hm_encrypt_online(&results[2], &results[1], signed_number(arguments[4]));
    for (size_t i = 0; i < HM_COUNT(results); i++) {
        fputs(i > 0 ? " " : "", stdout);
        for (int word = 3; word >= 0; word--) {
            printf("%08" PRIx32, results[i].words[word]);
        }
    }
}

static void seed_id(char **arguments) {
    uint8_t id[HM_ID_BYTES];
    hm_seed_id(id, unhex_exactly(arguments[0], HM_SEED_BYTES));
    print_hex(id, sizeof id);
}

static void siv_seal(char **arguments) {
    struct hm_bytes associated[MAX_ASSOCIATED];
    uint8_t iv[HM_SIV_BYTES];
    const uint8_t *key = unhex_exactly(arguments[0], HM_SIV_KEY_BYTES);
    size_t length = unhex(arguments[1]);
    size_t count = unhex_associated(associated, arguments + 2);
    hm_siv_seal(iv, (uint8_t *)arguments[1], length, key, associated, count);
    print_hex(iv, sizeof iv);
    print_hex(arguments[1], length);
}

static void siv_open(char **arguments) {
    struct hm_bytes associated[MAX_ASSOCIATED];
    const uint8_t *key = unhex_exactly(arguments[0], HM_SIV_KEY_BYTES);
    uint8_t *sealed = (uint8_t *)arguments[1];
    size_t length = unhex(arguments[1]);
    size_t count = unhex_associated(associated, arguments + 2);
    require(length < HM_SIV_BYTES ? HM_ERR_FRAME
                                  : hm_siv_open(sealed + HM_SIV_BYTES, length - HM_SIV_BYTES,
                                                sealed, key, associated, count));
    print_hex(sealed + HM_SIV_BYTES, length - HM_SIV_BYTES);
}

static void seal_frame(char **arguments) {
    static uint8_t frame[HM_FRAME_HEADER_BYTES + MAX_HEX_BYTES];
    const struct hm_blob blob = load_blob(arguments[0]);
    uint8_t kind = (uint8_t)unsigned_number(arguments[1], UINT8_MAX);
    size_t length = unhex(arguments[2]);
    memcpy(frame + HM_FRAME_HEADER_BYTES, arguments[2], length);
    print_hex(frame, hm_frame_seal(frame, &blob, kind, length));
}

static void open_frame(char **arguments) {
    const struct hm_blob blob = load_blob(arguments[0]);
    uint8_t kind;
    struct hm_bytes body;
    size_t length = unhex(arguments[1]);
    require(hm_frame_open(&kind, &body, (uint8_t *)arguments[1], length, &blob));
    printf("%u ", (unsigned)kind);
    print_hex(body.data, body.length);
}

static void encrypt(char **arguments) {
    static struct host host;
    const struct hm_blob blob = load_blob(arguments[0]);
    struct hm_ladder ladder;
    host_init(&host);
    hm_ladder_init(&ladder, &blob);
    require(hm_ladder_start(&ladder, &host.port, unhex_exactly(arguments[1], HM_PLAINTEXT_BYTES)));
    while (!hm_ladder_run(&ladder, HM_LADDER_SLICE)) {
    }
    const struct hm_bytes beta = hm_ladder_result(&ladder);
    print_hex(beta.data, beta.length);
}

static void print_kwh(const struct hm_level *level) {
    if (!level->present) {
        putchar('-');
        return;
    }
    uint64_t kwh = hm_power_of_ten(HM_ENERGY_DECIMALS);
    uint64_t fraction = level->energy % kwh;
    int decimals = HM_ENERGY_DECIMALS;
    for (; decimals > 0 && fraction % 10 == 0; decimals--) {
        fraction /= 10;
    }
    printf("%" PRIu64, level->energy / kwh);
    if (decimals > 0) {
        printf(".%0*" PRIu64, decimals, fraction);
    }
}

static void print_telegram(enum hm_p1_outcome outcome, const struct hm_level *levels) {
    if (outcome == HM_P1_REFUSED) {
        puts("refused");
    } else if (outcome == HM_P1_TELEGRAM) {
        print_kwh(&levels[HM_IMPORT]);
        putchar(' ');
        print_kwh(&levels[HM_EXPORT]);
        putchar('\n');
    }
}

static void p1(char **arguments) {
    struct hm_p1 parser = {.state = 0};
    struct hm_level levels[HM_DIRECTIONS] = {{0}};
    FILE *file = fopen(arguments[0], "rb");
    if (file == NULL) {
        refuse_file(arguments[0]);
    }
    for (int byte; (byte = getc(file)) != EOF;) {
        print_telegram(hm_p1_feed(&parser, levels, (uint8_t)byte), levels);
    }
    if (ferror(file)) {
        refuse_file(arguments[0]);
    }
    fclose(file);
    print_telegram(hm_p1_feed(&parser, levels, '\n'), levels); /* A file may lack the last one. */
    print_telegram(hm_p1_abandon(&parser), levels);
}

static const struct {
    const char *name;
    const char *synopsis;
    int fewest;
    int most;
    void (*run)(char **arguments);
} commands[] = {
    {"mask", "SEED CHANNEL REVISION SLOT VALUE  -> PAD MASK A", 5, 5, mask},
    {"seed-id", "SEED  -> ID", 1, 1, seed_id},
    {"siv-seal", "KEY PLAINTEXT AD...  -> SEALED", 2, 2 + MAX_ASSOCIATED, siv_seal},
    {"siv-open", "KEY SEALED AD...  -> PLAINTEXT", 2, 2 + MAX_ASSOCIATED, siv_open},
    {"seal", "BLOBFILE KIND BODY  -> uplink FRAME", 3, 3, seal_frame},
    {"open", "BLOBFILE FRAME  -> KIND BODY, of a downlink frame", 2, 2, open_frame},
    {"encrypt", "BLOBFILE M  -> BETA, both little-endian", 2, 2, encrypt},
    {"p1", "FILE  -> IMPORT EXPORT in kWh, or `refused`, for each telegram", 1, 1, p1},
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc > 1 && i < HM_COUNT(commands); i++) {
        if (strcmp(argv[1], commands[i].name) == 0 && argc - 2 >= commands[i].fewest &&
            argc - 2 <= commands[i].most) {
            commands[i].run(argv + 2);
            if (commands[i].run != p1) { /* It ends its own lines, and may have none. */
                putchar('\n');
            }
            return EXIT_SUCCESS;
        }
    }
    for (size_t i = 0; i < HM_COUNT(commands); i++) {
        fprintf(stderr, "%s probe %s %s\n", i == 0 ? "usage:" : "      ", commands[i].name,
                commands[i].synopsis);
    }
    return EXIT_USAGE;
}

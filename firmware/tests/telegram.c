#include "telegram.h"

#include <stdio.h>
#include <string.h>
#include <unity.h>

static char text[4096];

static size_t write_body(const char *lines) {
    TEST_ASSERT_TRUE(2 * strlen(lines) + 64 < sizeof text);
    size_t length = (size_t)sprintf(text, "/TST5\\bench-1\r\n\r\n");
    for (; *lines != '\0'; lines++) {
        if (*lines == '\n') {
            text[length++] = '\r';
        }
        text[length++] = *lines;
    }
    text[length++] = '!';
    return length;
}

char *telegram_of(const char *lines) {
    size_t length = write_body(lines);
    unsigned crc = 0;
    for (size_t i = 0; i < 8 * length; i++) {
        unsigned bit = (unsigned)(uint8_t)text[i / 8] >> i % 8;
        crc = (crc ^ bit) & 1 ? crc >> 1 ^ 0xA001 : crc >> 1;
    }
    sprintf(text + length, "%04X\r\n", crc);
    return text;
}

char *telegram_without_crc(const char *lines) {
    strcpy(text + write_body(lines), "\r\n");
    return text;
}

static size_t write_register(char *out, const char *code, uint64_t wh) {
    return (size_t)sprintf(out, "1-0:%s(%06u.%03u*kWh)\n", code, (unsigned)(wh / 1000 % 1000000),
                           (unsigned)(wh % 1000));
}

const char *meter_lines(const char *id, uint64_t tariff_1, uint64_t tariff_2, uint64_t exported) {
    static char lines[256];
    size_t length = (size_t)sprintf(lines, "0-0:96.1.1(%.32s)\n", id);
    length += write_register(lines + length, "1.8.1", tariff_1);
    length += write_register(lines + length, "1.8.2", tariff_2);
    write_register(lines + length, "2.8.1", exported);
    return lines;
}

/* P1 telegrams for tests. Each result is valid until the next call. */
#ifndef HUSHMETER_TEST_TELEGRAM_H
#define HUSHMETER_TEST_TELEGRAM_H

#include <stdint.h>

/* A header, `lines` with each \n made \r\n, then `!` and the CRC. */
char *telegram_of(const char *lines);

/* As DSMR 2 and 3 send it. */
char *telegram_without_crc(const char *lines);

/* The lines of a two-tariff meter whose registers wrap at a million kWh. Values are in Wh. */
const char *meter_lines(const char *id, uint64_t tariff_1, uint64_t tariff_2, uint64_t exported);

#endif

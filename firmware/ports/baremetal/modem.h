/* The link to the broker, through a modem in transparent mode. */
#ifndef MODEM_H
#define MODEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct modem {
    uint64_t hung_up_at;
    bool dialling;
};

/* As `struct hm_port`'s link calls. While `dialling`, nothing interrupts: poll every so often. */
#define MODEM_DIALLING_POLL_MS 20
int modem_connect(struct modem *modem);
int modem_send(const uint8_t *data, size_t length);
int modem_receive(uint8_t *out, size_t capacity);
void modem_close(struct modem *modem);

#endif

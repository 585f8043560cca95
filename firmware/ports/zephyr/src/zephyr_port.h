/* The parts of the port. Each `start` fills in its callbacks, and returns 0 or a negative errno. */
#ifndef ZEPHYR_PORT_H
#define ZEPHYR_PORT_H

#include <zephyr/kernel.h>

#include "hushmeter/app.h"

/* Given from interrupts and other threads when the main loop has something to do. */
extern struct k_sem meter_wakeup;

int watchdog_start(void);
void watchdog_feed(void);

/* Entropy, and the place of the provisioning blob. From secrets_chip.c or secrets_simulator.c. */
int secrets_start(struct hm_port *port, struct hm_bytes *provisioning);

int storage_start(struct hm_port *port);
int sensor_start(struct hm_app_io *io, enum hm_input_kind kind);
int pulses_start(struct hm_app_io *io);

/* From link_socket.c or link_modem.c. */
int link_start(struct hm_port *port, const struct hm_blob *blob);
/* Returns early if the link or the sensor needs attention. */
void link_sleep(uint32_t longest_ms);

#endif

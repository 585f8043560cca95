/*
 * Opens connections to the broker in a thread of its own: Zephyr's name look-up and TLS handshake
 * block even on a non-blocking socket, and the meter must go on reading meanwhile.
 */
#ifndef DIAL_H
#define DIAL_H

#include "hushmeter/blob.h"

int dial_start(const struct hm_blob *blob);

/*
 * Begins an attempt unless one is under way, and never blocks. Returns a connected socket, which
 * is then the caller's, or -EINPROGRESS, or -ENOTCONN. The end of an attempt wakes the main loop.
 */
int dial(void);

#endif

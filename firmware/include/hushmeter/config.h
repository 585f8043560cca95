/* Every tunable and its default. Override with -D, alike for the library and its callers. */
#ifndef HUSHMETER_CONFIG_H
#define HUSHMETER_CONFIG_H

/* 0: the `full` profile, which sends a and beta. 1: `lean`, which sends a and declared products. */
#ifndef HM_LEAN
#define HM_LEAN 0
#endif

/* 0: labeled HE under the analyst's key. 1: the multi-key engine, where the meter has its own. */
#ifndef HM_MULTIKEY
#define HM_MULTIKEY 0
#endif

/* The widest N that a blob may bring: 384 admits 3072 and 2048 bits, 256 only the latter. */
#ifndef HM_MAX_MODULUS_BYTES
#define HM_MAX_MODULUS_BYTES 384
#endif

/* The most measured channels that a blob may declare. */
#ifndef HM_MAX_CHANNELS
#define HM_MAX_CHANNELS 4
#endif

/* Offline ciphertexts kept ready in RAM, shared evenly among the channels that are sent. */
#ifndef HM_POOL_ENTRIES
#define HM_POOL_ENTRIES 8
#endif

/* Montgomery products per poll, and as many for an errand. A Joye-Libert encryption takes 161. */
#ifndef HM_LADDER_SLICE
#define HM_LADDER_SLICE 2
#endif

/* 1: Mbed TLS does every Montgomery product, even on a core that could run the UMAAL kernel. */
#ifndef HM_PORTABLE_LADDER
#define HM_PORTABLE_LADDER 0
#endif

/* The journal erases the fewest whole sectors that hold this much. Part of the flash layout. */
#ifndef HM_JOURNAL_BLOCK_BYTES
#define HM_JOURNAL_BLOCK_BYTES 4096
#endif

/* Readings that may await their receipts at once. */
#ifndef HM_WINDOW
#define HM_WINDOW 4
#endif

/* Frames are sent again after this long without a receipt, plus the back-off. */
#ifndef HM_RECEIPT_TIMEOUT_MS
#define HM_RECEIPT_TIMEOUT_MS 10000
#endif

/* Every retry waits a random half to whole of a step that doubles between these bounds. */
#ifndef HM_BACKOFF_FIRST_MS
#define HM_BACKOFF_FIRST_MS 1000
#endif
#ifndef HM_BACKOFF_LIMIT_MS
#define HM_BACKOFF_LIMIT_MS 300000
#endif

/* The longest silence towards the broker. Keep it below the idle limit of any NAT on the way. */
#ifndef HM_MQTT_KEEP_ALIVE_S
#define HM_MQTT_KEEP_ALIVE_S 240
#endif

/* The link is given up if connecting, or the broker's answer to a packet, takes longer. */
#ifndef HM_MQTT_TIMEOUT_MS
#define HM_MQTT_TIMEOUT_MS 30000
#endif

/* Longer packets from the broker are skipped. A welcome, the longest in format 1, takes 95. */
#ifndef HM_MQTT_RECEIVE_BYTES
#define HM_MQTT_RECEIVE_BYTES 192
#endif

/* The multi-key engine computes mod N^2, so its numbers, records and packets are longer. */
#define HM_MAX_WIDTH (HM_MAX_MODULUS_BYTES * (1 + HM_MULTIKEY))
#define HM_BLOCK_BYTES (HM_JOURNAL_BLOCK_BYTES * (1 + HM_MULTIKEY))
#define HM_INBOX_BYTES (HM_MQTT_RECEIVE_BYTES + HM_MULTIKEY * (2 * HM_MAX_WIDTH + 460))

#if HM_MULTIKEY && HM_LEAN
#error "The multi-key engine has no lean profile"
#endif
#if HM_MAX_MODULUS_BYTES != 256 && HM_MAX_MODULUS_BYTES != 384
#error "HM_MAX_MODULUS_BYTES must be 256 or 384"
#endif
#if HM_MAX_CHANNELS < 1 || HM_MAX_CHANNELS > 4
#error "HM_MAX_CHANNELS must be 1 to 4"
#endif
#if HM_POOL_ENTRIES < HM_MAX_CHANNELS + 4 * HM_LEAN
#error "HM_POOL_ENTRIES must cover every channel of one slot, products included"
#endif
#if HM_JOURNAL_BLOCK_BYTES < 2048 * (1 + HM_MULTIKEY)
#error "HM_JOURNAL_BLOCK_BYTES must hold the longest record"
#endif
#if HM_LADDER_SLICE < 1 || HM_WINDOW < 1 || HM_MQTT_RECEIVE_BYTES < 95
#error "HM_LADDER_SLICE, HM_WINDOW or HM_MQTT_RECEIVE_BYTES is too small"
#endif
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The blob's little-endian numbers are used in place, so the CPU must be little-endian"
#endif

#endif

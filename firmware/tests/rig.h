/*
 * A whole meter on the fake board, facing the fake gateway. The clock jumps by exactly the sleep
 * that the meter allows, so a deadline that it forgets to report makes a test fail.
 */
#ifndef HUSHMETER_TEST_RIG_H
#define HUSHMETER_TEST_RIG_H

#include "fake_gateway.h"

#define NOW 800000u /* The slot in which each test begins. */
#define SECOND 1000u
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define JL2048 256
#define JL3072 384

/* Long tests sample more thinly there. */
#ifdef __SANITIZE_ADDRESS__
#define UNDER_SANITIZERS 1
#else
#define UNDER_SANITIZERS 0
#endif

struct rig {
    struct hm_meter meter;
    unsigned events[HM_EVENT_LINK_DOWN + 1];
    struct hm_event last[HM_EVENT_LINK_DOWN + 1];
    enum hm_error poll_error; /* The latest failure. */
    bool skips_ladders; /* Each ends after a step. That is for long tests that decrypt nothing. */
    unsigned polls;
    unsigned polls_awake; /* Since the meter last slept. */
};

extern struct rig rig;

/* A blank board and gateway, and a meter that has booted but not been polled. */
void rig_init(const struct hm_flash_geometry *geometry, size_t modulus_bytes, size_t channel_count);

/* A one-channel meter that has enrolled. */
void rig_start(void);

/* A reset with no warning. `cut_after` is as for board_power_on(). */
void rig_reboot(unsigned cut_after);

/* Runs for so long, and on until the meter would sleep. It stops early if the power fails. */
void rig_run(uint64_t ms);

/* Offers a reading as an application would, and gives up after `patience_ms`. */
enum hm_error rig_offer(uint32_t slot, const struct hm_value *values, uint64_t patience_ms);
enum hm_error rig_record(uint32_t slot, int64_t value);

/* The length of a reading's body when every channel has a value. */
size_t rig_reading_bytes(void);

/* Records a reading and asserts that the gateway stores it. */
void rig_deliver(uint32_t slot);

#endif

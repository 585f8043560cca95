#include "rig.h"

struct rig rig;

static void on_event(void *context, const struct hm_event *event) {
    TEST_ASSERT_EQUAL_PTR(&rig, context);
    rig.events[event->kind]++;
    rig.last[event->kind] = *event;
}

void rig_reboot(unsigned cut_after) {
    board_power_on(cut_after);
    unsigned operations = board.operations;
    ASSERT_OK(hm_meter_init(&rig.meter, &board.port, &fixture.blob, on_event, &rig));
    TEST_ASSERT_EQUAL_UINT(operations, board.operations);
}

void rig_init(const struct hm_flash_geometry *geometry, size_t modulus_bytes,
              size_t channel_count) {
    memset(&rig, 0, sizeof rig);
    fixture_init(modulus_bytes, channel_count);
    board_init(geometry);
    gateway_init(NOW);
    rig_reboot(0);
}

void rig_start(void) {
    rig_init(&nrf52_flash, TINY_MODULUS, 1);
    rig_run(0);
    TEST_ASSERT_TRUE(hm_meter_settled(&rig.meter));
    TEST_ASSERT_EQUAL_UINT(1, gateway.seed_count);
}

/* One turn of the main loop. False once it is over, or the meter sleeps beyond `end`. */
static bool turn(uint64_t end) {
    uint32_t sleep_ms;
#if !HM_MULTIKEY
    if (rig.skips_ladders) {
        rig.meter.ladder.steps_left = HM_MIN(rig.meter.ladder.steps_left, 1);
    }
#endif
    enum hm_error error = hm_meter_poll(&rig.meter, &sleep_ms);
    if (error != HM_OK) {
        rig.poll_error = error;
    }
    rig.polls++;
    TEST_ASSERT_TRUE_MESSAGE(++rig.polls_awake < 2000000, "the meter never sleeps");
    gateway_serve();
    if (board.to_meter.length > 0 && board.bytes_per_call > 0) {
        sleep_ms = 0;
    }
    if (sleep_ms > 0) {
        rig.polls_awake = 0;
    }
    bool in_time = board.now + sleep_ms <= end;
    board.now = in_time ? board.now + sleep_ms : end;
    return in_time && board.powered;
}

void rig_run(uint64_t ms) {
    for (uint64_t end = board.now + ms; turn(end);) {
    }
}

enum hm_error rig_offer(uint32_t slot, const struct hm_value *values, uint64_t patience_ms) {
    uint64_t end = board.now + patience_ms;
    enum hm_error error;
    do {
        error = hm_meter_record(&rig.meter, slot, values, fixture.blob.channel_count);
    } while ((error == HM_ERR_AGAIN || error == HM_ERR_FULL) && turn(end));
    return error;
}

enum hm_error rig_record(uint32_t slot, int64_t value) {
    const struct hm_value values[] = {{true, value}};
    return rig_offer(slot, values, 5 * SECOND);
}

size_t rig_reading_bytes(void) {
    size_t lane_bytes = 2 + 16 + (HM_LEAN ? 0 : fixture.blob.modulus_bytes);
    return HM_READING_CHANNELS + hm_lane_count(&fixture.blob) * lane_bytes;
}

void rig_deliver(uint32_t slot) {
    ASSERT_OK(rig_record(slot, 42));
    rig_run(5 * SECOND);
    TEST_ASSERT_EQUAL_UINT(1, gateway_stored_count(slot));
    TEST_ASSERT_TRUE(hm_meter_settled(&rig.meter));
}

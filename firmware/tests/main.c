#include "suites.h"

void setUp(void) {
    test_random_restart();
}

void tearDown(void) {
}

int main(void) {
    UNITY_BEGIN();
#ifdef HM_TEST_CONSTANT_TIME
    run_constant_time_tests();
#else
    run_masks_tests();
    run_frames_tests();
    run_blob_tests();
    run_ladder_tests();
    run_pool_tests();
    run_journal_tests();
    run_mqtt_tests();
    run_session_tests();
    run_seed_tests();
    run_delivery_tests();
    run_meter_tests();
    run_power_cuts_tests();
    run_outage_tests();
    run_input_tests();
    run_p1_tests();
    run_sampler_tests();
    run_app_tests();
#endif
    return UNITY_END();
}

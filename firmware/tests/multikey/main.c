#include "suites.h"

void setUp(void) {
    test_random_restart();
    parties_start();
}

void tearDown(void) {
}

int main(void) {
    UNITY_BEGIN();
#ifdef HM_TEST_CONSTANT_TIME
    run_constant_time_tests();
#else
    run_group_tests();
    run_roster_tests();
    run_consent_tests();
    run_relay_tests();
#endif
    return UNITY_END();
}

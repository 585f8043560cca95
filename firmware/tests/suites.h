#ifndef HUSHMETER_TEST_SUITES_H
#define HUSHMETER_TEST_SUITES_H

#include "rig.h"

void run_masks_tests(void);
void run_frames_tests(void);
void run_blob_tests(void);
void run_ladder_tests(void);
void run_pool_tests(void);
void run_journal_tests(void);
void run_mqtt_tests(void);
void run_session_tests(void);
void run_seed_tests(void);
void run_delivery_tests(void);
void run_meter_tests(void);
void run_power_cuts_tests(void);
void run_outage_tests(void);
void run_input_tests(void);
void run_p1_tests(void);
void run_sampler_tests(void);
void run_app_tests(void);
void run_constant_time_tests(void);

#endif

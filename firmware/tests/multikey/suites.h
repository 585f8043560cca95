#ifndef HUSHMETER_TEST_MULTIKEY_SUITES_H
#define HUSHMETER_TEST_MULTIKEY_SUITES_H

#include "parties.h"

void run_group_tests(void);
void run_roster_tests(void);
void run_consent_tests(void);
void run_relay_tests(void);
void run_constant_time_tests(void);

#endif

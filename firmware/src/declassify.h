/*
 * Marks a value that was computed from secrets but may be known, just before a branch on it. The
 * constant-time test reports every other such branch; outside it, this does nothing.
 */
#ifndef HUSHMETER_DECLASSIFY_H
#define HUSHMETER_DECLASSIFY_H

#ifdef HM_TEST_CONSTANT_TIME
#include <valgrind/memcheck.h>
#define HM_DECLASSIFY(variable) (void)VALGRIND_MAKE_MEM_DEFINED(&(variable), sizeof(variable))
#else
#define HM_DECLASSIFY(variable) (void)(variable)
#endif

#endif

/* The meter application on Linux: standard input is the sensor, standard output the console. */
#ifndef HUSHMETER_HOST_APPLICATION_H
#define HUSHMETER_HOST_APPLICATION_H

#include "host_port.h"

/* Runs until the input has ended and all is delivered. Returns the exit status. */
int application_run(struct host *host, const struct hm_blob *blob);

#endif

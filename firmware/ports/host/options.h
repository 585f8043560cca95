/* The host meter's command line. */
#ifndef HUSHMETER_HOST_OPTIONS_H
#define HUSHMETER_HOST_OPTIONS_H

#include <stdbool.h>

enum {
    RUNNING = -1,
    EXIT_USAGE = 2
};

struct options {
    const char *blob;
    const char *flash;
    const char *broker;
    const char *consent;
    bool durable;
    bool p1;
};

/* RUNNING, or the status to exit with. */
int options_parse(struct options *options, int argc, char **argv);

#endif

#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "hushmeter/config.h"

static const char usage[] =
    "usage: meter --blob FILE --flash FILE [--broker HOST:PORT] [--no-sync] [--p1]\n"
    "\n"
    "  --blob FILE         the provisioning blob that `hushmeter enroll` wrote\n"
    "  --flash FILE        the meter's flash; made if absent\n"
    "  --broker HOST:PORT  the MQTT broker, in place of the blob's\n"
    "  --no-sync           do not wait for the disk: for trials only\n"
    "  --p1                standard input is a P1 port: take the readings from its telegrams\n"
    "\n"
    "Without --p1, each line of standard input is `SLOT V0 [V1 ...]`, with a scaled integer or\n"
    "`-` for each of the blob's channels, or `sync TOKEN`.\n"
#if HM_MULTIKEY
    "\n"
    "This is meter-multikey. It also takes:\n"
    "\n"
    "  --consent WORD      the owner's setting, kept in flash: refuse, homes or approve\n"
    "\n"
    "and the lines `consent WORD`, `open HEX`, `relay SLOT TOKENHEX|- V0 [V1 ...]` and\n"
    "`hand-in TOKENHEX`.\n"
#endif
    ;

int options_parse(struct options *options, int argc, char **argv) {
    static const struct option known[] = {{"blob", required_argument, NULL, 'b'},
                                          {"flash", required_argument, NULL, 'f'},
                                          {"broker", required_argument, NULL, 'r'},
                                          {"no-sync", no_argument, NULL, 'n'},
                                          {"p1", no_argument, NULL, 'p'},
#if HM_MULTIKEY
                                          {"consent", required_argument, NULL, 'c'},
#endif
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
    int option;
    while ((option = getopt_long(argc, argv, "h", known, NULL)) != -1) {
        switch (option) {
        case 'b':
            options->blob = optarg;
            break;
        case 'f':
            options->flash = optarg;
            break;
        case 'r':
            options->broker = optarg;
            break;
        case 'c':
            options->consent = optarg;
            break;
        case 'n':
            options->durable = false;
            break;
        case 'p':
            options->p1 = true;
            break;
        case 'h':
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        default:
            fputs(usage, stderr);
            return EXIT_USAGE;
        }
    }
    if (optind < argc || options->blob == NULL || options->flash == NULL) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    return RUNNING;
}

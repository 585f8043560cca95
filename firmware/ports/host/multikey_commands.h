/* The lines that only meter-multikey takes: consent, open, relay and hand-in. */
#ifndef HUSHMETER_HOST_MULTIKEY_COMMANDS_H
#define HUSHMETER_HOST_MULTIKEY_COMMANDS_H

#include "input.h"

/* HM_OK once the command is done and answered, and HM_ERR_AGAIN while it has to wait. */
enum hm_error multikey_carry_out(struct hm_meter *meter, struct command *command);

void multikey_print_event(const struct hm_event *event);

#endif

/*
 * A new seed's public form, which its enrolment carries. Each engine has its own sealing.c: the two
 * halves of the seed under the master key, or the seed's own key and the proof that goes with it.
 */
#ifndef HUSHMETER_INTERNAL_SEALING_H
#define HUSHMETER_INTERNAL_SEALING_H

#include "hushmeter/internal/seed.h"

enum hm_error hm_sealing_start(const struct hm_seed *seed, struct hm_ladder *ladder,
                               const struct hm_port *port);

/* Does one slice (HM_ERR_AGAIN). From HM_OK on, the seed holds the first part. */
enum hm_error hm_sealing_continue(struct hm_bytes *second_part, struct hm_seed *seed,
                                  struct hm_ladder *ladder, const struct hm_port *port);

#endif

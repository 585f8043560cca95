/*
 * What an engine does besides enrolling and reporting. The multi-key one checks rosters, answers
 * requests for consent, opens and relays. Labeled HE has no errands, so there these do nothing.
 */
#ifndef HUSHMETER_INTERNAL_ERRANDS_H
#define HUSHMETER_INTERNAL_ERRANDS_H

#include "hushmeter/internal/frame.h"
#include "hushmeter/internal/timer.h"

struct hm_meter;

#if HM_MULTIKEY

#include "hushmeter/internal/multikey/errands.h"

/* After the seed has been loaded. */
enum hm_error hm_errands_init(struct hm_meter *meter);

/* Ends whatever rests on the seed. */
void hm_errands_seed_destroyed(struct hm_meter *meter);

/* HM_ERR_FRAME if the frame is unknown, malformed or not wanted now. */
enum hm_error hm_errands_on_frame(struct hm_meter *meter, uint8_t kind,
                                  const struct hm_bytes *body);

/* Builds the next body to send. HM_ERR_AGAIN if there is none now. */
enum hm_error hm_errands_next(struct hm_meter *meter, uint8_t *kind, uint8_t *body, size_t *length,
                              struct hm_tick *tick);

/* One slice of one errand. */
void hm_errands_work(struct hm_meter *meter, struct hm_tick *tick);

#else

#define hm_errands_init(meter) HM_OK
#define hm_errands_seed_destroyed(meter) ((void)0)
#define hm_errands_on_frame(meter, kind, body) HM_ERR_FRAME
#define hm_errands_next(meter, kind, body, length, tick) HM_ERR_AGAIN
#define hm_errands_work(meter, tick) ((void)0)

#endif

#endif

/* Between errands.c, which hands out the desk, and the errands. */
#ifndef HUSHMETER_MULTIKEY_ERRANDS_H
#define HUSHMETER_MULTIKEY_ERRANDS_H

#include "../meter_parts.h"
#include "hushmeter/multikey.h"

/* Queues an errand for the desk. */
void hm_errand_begin(struct hm_errands *errands, enum hm_errand errand);

/* Takes it off the queue, and clears the desk if it had that. */
void hm_errand_end(struct hm_errands *errands, enum hm_errand errand);

/*
 * Each is called whenever its errand has the desk and the desk has run out, until the errand has
 * ended itself. A relay that has to wait for room in the journal says false.
 */
bool hm_share_step(struct hm_meter *meter);
bool hm_opening_step(struct hm_meter *meter);
bool hm_relay_step(struct hm_meter *meter);
bool hm_member_step(struct hm_meter *meter);

enum hm_error hm_roster_on_product(struct hm_meter *meter, const struct hm_bytes *body);
enum hm_error hm_roster_on_member(struct hm_meter *meter, const struct hm_bytes *body);
bool hm_roster_request(struct hm_meter *meter, uint8_t *body, size_t *length, struct hm_tick *tick);
void hm_roster_forget(struct hm_errands *errands);

enum hm_error hm_consent_on_request(struct hm_meter *meter, const struct hm_bytes *body);
bool hm_consent_answer(struct hm_meter *meter, uint8_t *body, size_t *length);
void hm_consent_forget(struct hm_errands *errands);

/* Each does nothing unless its errand is under way. */
void hm_opening_end(struct hm_errands *errands, enum hm_error outcome);
void hm_relay_end(struct hm_errands *errands, enum hm_error outcome);

#endif

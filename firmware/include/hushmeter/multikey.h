/*
 * What a meter built with HM_MULTIKEY can do besides meter.h. It checks rosters and answers
 * requests for consent by itself, inside hm_meter_poll(). See docs/multikey-meter.md.
 *
 * hm_meter_open() and hm_meter_relay() only begin their work. One runs at a time, and its buffers
 * must stay where they are until it has ended:
 *
 *     enum hm_error error = hm_meter_open(&meter, message, ciphertext, length);
 *     while (error == HM_OK && hm_meter_outcome(&meter) == HM_ERR_AGAIN) {
 *         poll_and_sleep(&meter);
 *     }
 */
#ifndef HUSHMETER_MULTIKEY_H
#define HUSHMETER_MULTIKEY_H

#include "hushmeter/meter.h"

#if !HM_MULTIKEY
#error "hushmeter/multikey.h needs a library built with HM_MULTIKEY=1"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Room for any token, with the keys and proofs of its hops. */
#define HM_MAX_TOKEN_BYTES (HM_MAX_BARE_TOKEN_BYTES + HM_MAX_HOPS * HM_MAX_SEALED_BYTES)

/* Keeps the owner's setting in flash. After an error the meter refuses until it is set again. */
enum hm_error hm_meter_set_consent(struct hm_meter *meter, enum hm_consent_setting setting);

enum hm_consent_setting hm_meter_consent(const struct hm_meter *meter);

/*
 * Begins to decrypt A | B under the meter's own key. It needs no link. `message` gets as many bytes
 * as N has, and only if the outcome is HM_OK.
 *
 *   HM_ERR_AGAIN     Another call's work has not ended.
 *   HM_ERR_UNOPENED  There is no key yet, or this is no ciphertext under it. Also an outcome.
 */
enum hm_error hm_meter_open(struct hm_meter *meter, uint8_t *message, const uint8_t *ciphertext,
                            size_t length);

/* A token in the caller's memory. A length of 0 starts a chain. */
struct hm_token_buffer {
    uint8_t *data;
    size_t length;
    size_t capacity;
};

/*
 * Begins to add the meter's key and a slot's values to a token, in place. An outcome of HM_OK has
 * used the slot up; any other has emptied the token.
 *
 *   HM_ERR_AGAIN     As for hm_meter_record(), or another call's work has not ended.
 *   HM_ERR_PAST      As for hm_meter_record(). Also an outcome, if the slot was used meanwhile.
 *   HM_ERR_TOKEN     It is malformed. As an outcome: its key is not that of proven hops.
 *   HM_ERR_MISMATCH  It is for another slot or other channels than have values in range, has this
 *                    meter among its hops, or has no room for another.
 */
enum hm_error hm_meter_relay(struct hm_meter *meter, struct hm_token_buffer *token, uint32_t slot,
                             const struct hm_value *values, size_t value_count);

/* How the last hm_meter_open() or hm_meter_relay() that began has ended. HM_ERR_AGAIN until then.
 */
enum hm_error hm_meter_outcome(const struct hm_meter *meter);

/*
 * Journals a token for the gateway. It is then delivered and receipted as a reading is.
 * HM_ERR_TOKEN if it is malformed; HM_ERR_AGAIN and HM_ERR_FULL as for hm_meter_record().
 */
enum hm_error hm_meter_hand_in(struct hm_meter *meter, const uint8_t *token, size_t length);

#ifdef __cplusplus
}
#endif

#endif

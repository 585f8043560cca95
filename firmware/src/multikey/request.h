/* A request for consent as it comes, and the helper's signature on it. */
#ifndef HUSHMETER_MULTIKEY_REQUEST_H
#define HUSHMETER_MULTIKEY_REQUEST_H

#include "hushmeter/blob.h"
#include "hushmeter/port.h"

/* Its pointers lead into the body. */
struct hm_request {
    const uint8_t *seed_id;
    bool joint;
    const uint8_t *signature;
    const uint8_t *key;
    const uint8_t *base; /* The A that a share is asked for. */
    struct hm_bytes question;
};

enum hm_error hm_request_parse(struct hm_request *request, const struct hm_blob *blob,
                               const struct hm_bytes *body);

/* ECDSA on P-256, in one piece: the longest that a poll ever takes. */
bool hm_request_is_signed(const struct hm_request *request, const struct hm_blob *blob);

#endif

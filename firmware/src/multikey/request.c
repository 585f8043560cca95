#include "request.h"

#include <mbedtls/sha256.h>
#include <p256-m.h>

#include "hushmeter/internal/errands.h"
#include "hushmeter/internal/shake.h"

/* Offsets in the body. */
enum {
    SEED_ID = HM_REQUEST_ID_BYTES,
    OPENING = SEED_ID + HM_ID_BYTES,
    SIGNATURE = OPENING + 1,
    KEY = SIGNATURE + 64
};

enum hm_error hm_request_parse(struct hm_request *request, const struct hm_blob *blob,
                               const struct hm_bytes *body) {
    const uint8_t *in = body->data;
    size_t question = KEY + 2 * blob->modulus_bytes + 2;
    if (body->length < question) {
        return HM_ERR_FRAME;
    }
    *request = (struct hm_request){.seed_id = in + SEED_ID,
                                   .joint = in[OPENING] == 1,
                                   .signature = in + SIGNATURE,
                                   .key = in + KEY,
                                   .base = in + KEY + blob->modulus_bytes,
                                   .question = {in + question, hm_load16(in + question - 2)}};
    size_t room = HM_MIN(body->length - question, HM_MAX_QUESTION_BYTES);
    return in[OPENING] <= 1 && request->question.length <= room ? HM_OK : HM_ERR_FRAME;
}

bool hm_request_is_signed(const struct hm_request *request, const struct hm_blob *blob) {
    static const uint8_t upper_half_of_n[HM_MAX_WIDTH / 2] = {0};
    static const struct hm_bytes openings[] = {HM_TEXT("disclose\0"), HM_TEXT("joint\0")};
    size_t width = blob->modulus_bytes;
    const struct hm_bytes parts[] = {HM_TEXT("hushmeter/consent/v1"),
                                     {blob->modulus, width / 2},
                                     {upper_half_of_n, width / 2},
                                     {request->key, width},
                                     {request->base, width},
                                     openings[request->joint],
                                     request->question};
    uint8_t hash[32];
    mbedtls_sha256_context sha;
    mbedtls_sha256_init(&sha);
    int failure = mbedtls_sha256_starts(&sha, 0);
    for (size_t i = 0; i < HM_COUNT(parts); i++) {
        failure |= mbedtls_sha256_update(&sha, parts[i].data, parts[i].length);
    }
    failure |= mbedtls_sha256_finish(&sha, hash);
    mbedtls_sha256_free(&sha);
    return failure == 0 &&
           p256_ecdsa_verify(request->signature, blob->verifier, hash, sizeof hash) == P256_SUCCESS;
}

/* The seed's key, then its proof. Until a seed is in use, all of the ladder is free for this. */
#include "hushmeter/internal/sealing.h"

#include <string.h>

#include <bignum_core.h>

#include "hushmeter/internal/multikey/possession.h"
#include "hushmeter/internal/shake.h"

/* What the power is working on. The nonce is longer than the comb, so it goes in two parts. */
enum stage {
    PROVEN,
    KEY,
    UPPER_COMMITMENT,
    LOWER_COMMITMENT
};

enum {
    NONCE_EXCESS_BYTES = HM_PROOF_EXCESS_BYTES - 1
};

enum hm_error hm_sealing_start(const struct hm_seed *seed, struct hm_ladder *ladder,
                               const struct hm_port *port) {
    (void)port;
    ladder->comb_state = HM_COMB_ABSENT;
    hm_ladder_abort(ladder);
    hm_group_secret(&ladder->group, (uint8_t *)ladder->exponent, seed->secret);
    hm_power_by_comb(&ladder->power, ladder->group.comb, (const uint8_t *)ladder->exponent);
    ladder->stage = KEY;
    return HM_OK;
}

static enum hm_error commit(struct hm_seed *seed, struct hm_ladder *ladder,
                            const struct hm_port *port) {
    struct hm_group *group = &ladder->group;
    uint8_t *nonce = (uint8_t *)ladder->exponent;
    const struct hm_bytes hedges[] = {HM_TEXT("hushmeter/bcp-nonce/v1"),
                                      {seed->secret, HM_SEED_BYTES}};
    hm_montgomery_reduce(&group->ring, ladder->power.x);
    memcpy(seed->sealed_first_half, ladder->power.x, group->width);
    seed->stage = HM_SEED_SEALING_SECOND_HALF;
    hm_power_by_windows(&ladder->power, ladder->comb, group->scaled_beyond, nonce + group->width,
                        NONCE_EXCESS_BYTES);
    ladder->stage = UPPER_COMMITMENT;
    return hm_draw(nonce, group->width + NONCE_EXCESS_BYTES, port, hedges, HM_COUNT(hedges));
}

/* From the commitment in the ladder's result to the challenge and nonce + challenge * secret. */
static void respond(const struct hm_seed *seed, struct hm_ladder *ladder) {
    const struct hm_group *group = &ladder->group;
    hm_limb challenge[HM_PROOF_CHALLENGE_BYTES / sizeof(hm_limb)];
    hm_limb *secret = ladder->power.x; /* Wiped with the nonce, as the ladder takes up the key. */
    hm_possession_challenge((uint8_t *)challenge, group, seed->id, hm_seed_key(seed),
                            ladder->result);
    hm_group_secret(group, (uint8_t *)secret, seed->secret);
    for (size_t i = 0; i < HM_COUNT(challenge); i++) {
        (void)mbedtls_mpi_core_mla(ladder->exponent + i, HM_RESPONSE_LIMBS - i, secret,
                                   group->ring.limbs, challenge[i]);
    }
    memcpy(ladder->result, challenge, sizeof challenge);
    memcpy(ladder->result + HM_COUNT(challenge), ladder->exponent,
           group->width + HM_PROOF_EXCESS_BYTES);
    hm_ladder_use_key(ladder, hm_seed_key(seed));
    ladder->stage = PROVEN;
}

enum hm_error hm_sealing_continue(struct hm_bytes *second_part, struct hm_seed *seed,
                                  struct hm_ladder *ladder, const struct hm_port *port) {
    struct hm_group *group = &ladder->group;
    if (!hm_power_run(&ladder->power, HM_LADDER_SLICE)) {
        return HM_ERR_AGAIN;
    }
    if (ladder->stage == KEY) {
        enum hm_error error = commit(seed, ladder, port);
        if (error != HM_OK) {
            hm_ladder_abort(ladder);
        }
        return error == HM_OK ? HM_ERR_AGAIN : error;
    }
    if (ladder->stage == UPPER_COMMITMENT) {
        memcpy(ladder->result, ladder->power.x, group->width);
        hm_montgomery_reduce(&group->ring, ladder->result);
        hm_power_by_comb(&ladder->power, group->comb, (const uint8_t *)ladder->exponent);
        ladder->stage = LOWER_COMMITMENT;
        return HM_ERR_AGAIN;
    }
    if (ladder->stage == LOWER_COMMITMENT) {
        hm_group_multiply(group, ladder->result, ladder->power.x);
        respond(seed, ladder);
    }
    *second_part = (struct hm_bytes){(const uint8_t *)ladder->result,
                                     HM_SEALED_BYTES(group->width) - group->width};
    return HM_OK;
}

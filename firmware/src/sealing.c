#include "hushmeter/internal/sealing.h"

#include <string.h>

enum hm_error hm_sealing_start(const struct hm_seed *seed, struct hm_ladder *ladder,
                               const struct hm_port *port) {
    return hm_ladder_start(ladder, port, seed->secret);
}

enum hm_error hm_sealing_continue(struct hm_bytes *second_part, struct hm_seed *seed,
                                  struct hm_ladder *ladder, const struct hm_port *port) {
    if (!hm_ladder_run(ladder, HM_LADDER_SLICE)) {
        return HM_ERR_AGAIN;
    }
    *second_part = hm_ladder_result(ladder);
    if (seed->stage == HM_SEED_SEALING_SECOND_HALF) {
        return HM_OK;
    }
    memcpy(seed->sealed_first_half, second_part->data, second_part->length);
    seed->stage = HM_SEED_SEALING_SECOND_HALF;
    enum hm_error error = hm_ladder_start(ladder, port, seed->secret + HM_PLAINTEXT_BYTES);
    return error == HM_OK ? HM_ERR_AGAIN : error;
}

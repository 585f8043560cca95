/* The multi-key side of the fake gateway, a neighbouring meter, and the helper's requests. */
#ifndef HUSHMETER_TEST_MULTIKEY_PARTIES_H
#define HUSHMETER_TEST_MULTIKEY_PARTIES_H

#include "keys.h"

#define NEIGHBOURS_VALUE 1000
#define ANSWER_STATUS 24 /* Offsets in a consent answer, and in a request. */
#define REQUEST_BASE (89 + WIDTH)

struct member {
    uint8_t seed_id[HM_ID_BYTES];
    uint8_t proof[MEMBER_BYTES]; /* It starts with the key. */
};

struct body {
    size_t length;
    uint8_t bytes[2048];
};

struct parties {
    struct member roster[2]; /* The neighbour, then the meter. */
    struct body token;       /* From the neighbour, for slot NOW. */
    bool ignores_member_requests;
    unsigned member_requests;
    unsigned answers;
    struct body answer;
};

extern struct parties parties;
extern const struct hm_flash_geometry keyed_flash;

/* An enrolled one-channel meter with a full pool. The same one every time. */
void parties_start(void);

struct number own_key(void);
struct number own_share(struct number base);
struct number roster_product(void);

void send_body(uint8_t kind, const struct body *body);
struct body product_body(uint32_t version, struct number product);
struct body request_body(bool joint, struct number base);

/* Polls once, with no time passing, and lets the gateway answer. */
void poll_once(void);

/* Polls until an opening or a relay has ended, or the power fails. */
enum hm_error await_outcome(void);

#endif

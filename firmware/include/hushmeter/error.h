#ifndef HUSHMETER_ERROR_H
#define HUSHMETER_ERROR_H

#ifdef __cplusplus
extern "C" {
#endif

enum hm_error {
    HM_OK = 0,

    HM_ERR_AGAIN = -1, /* Not yet: poll, then repeat the call. */
    HM_ERR_FULL = -2,  /* The journal has no room until receipts come. */
    HM_ERR_PAST = -3,  /* The slot is not above the highest one recorded. */
    HM_ERR_ARGUMENT = -4,

    HM_ERR_BLOB_DAMAGED = -5,
    HM_ERR_BLOB_UNSUPPORTED = -6,
    HM_ERR_BLOB_INVALID = -7,

    HM_ERR_GEOMETRY = -8,
    HM_ERR_FLASH = -9,
    HM_ERR_RANDOM = -10,
    HM_ERR_DAMAGED = -11, /* A record fails its checksum. */
    HM_ERR_FRAME = -12,   /* A frame is cut short, forged or meant for another key. */

    HM_ERR_LINK = -13,
    HM_ERR_TIMEOUT = -14,
    HM_ERR_BROKER_REFUSED = -15,
    HM_ERR_BROKER_PROTOCOL = -16,

    HM_ERR_BLOB_ENGINE = -17,
    HM_ERR_UNOPENED = -18, /* multikey.h explains this and the next two. */
    HM_ERR_TOKEN = -19,
    HM_ERR_MISMATCH = -20
};

/* A phrase in English, for a log. */
const char *hm_error_text(enum hm_error error);

#ifdef __cplusplus
}
#endif

#endif

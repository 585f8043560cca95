#include "hushmeter/error.h"

#include "hushmeter/config.h"

const char *hm_error_text(enum hm_error error) {
    switch (error) {
    case HM_OK:
        return "no error";
    case HM_ERR_AGAIN:
        return "not ready yet";
    case HM_ERR_FULL:
        return "the journal is full";
    case HM_ERR_PAST:
        return "the slot is not above the highest one recorded";
    case HM_ERR_ARGUMENT:
        return "invalid argument";
    case HM_ERR_BLOB_DAMAGED:
        return "not a provisioning blob, or a damaged one";
    case HM_ERR_BLOB_UNSUPPORTED:
        return "the blob needs a newer or larger build of the firmware";
    case HM_ERR_BLOB_INVALID:
        return "a field of the blob is missing, repeated or invalid";
    case HM_ERR_GEOMETRY:
        return "the flash is too small, or its geometry is not supported";
    case HM_ERR_FLASH:
        return "the flash failed";
    case HM_ERR_RANDOM:
        return "the entropy source failed";
    case HM_ERR_DAMAGED:
        return "a record is damaged";
    case HM_ERR_FRAME:
        return "the frame is cut short, forged or meant for another key";
    case HM_ERR_LINK:
        return "the connection failed";
    case HM_ERR_TIMEOUT:
        return "the broker did not answer";
    case HM_ERR_BROKER_REFUSED:
        return "the broker refused the connection or the subscription";
    case HM_ERR_BROKER_PROTOCOL:
        return "the broker does not speak MQTT 3.1.1";
    case HM_ERR_BLOB_ENGINE:
        return HM_MULTIKEY ? "the blob is for the labhe engine, and this is the multi-key firmware"
                           : "the blob needs the multi-key firmware";
#if HM_MULTIKEY
    case HM_ERR_UNOPENED:
        return "not a ciphertext under this meter's key";
    case HM_ERR_TOKEN:
        return "the token is malformed, or its key is not that of proven hops";
    case HM_ERR_MISMATCH:
        return "the token is full, has been here, or does not suit this slot and these values";
#else
    case HM_ERR_UNOPENED:
    case HM_ERR_TOKEN:
    case HM_ERR_MISMATCH:
        break;
#endif
    }
    return "unknown error";
}

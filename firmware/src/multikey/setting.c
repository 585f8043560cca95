#include "setting.h"

#include "hushmeter/internal/bytes.h"

enum {
    SETTING_KIND = 0x41
};

static uint32_t offset_of(const struct hm_store *store) {
    return hm_round_up(HM_VAULT_BYTES, store->port->flash.sector_bytes);
}

static enum hm_error read_setting(uint8_t *stored, const struct hm_store *store) {
    struct hm_record record;
    enum hm_error error =
        hm_record_check(store, &record, offset_of(store), offset_of(store) + HM_SETTING_BYTES);
    if (error != HM_OK) {
        return error;
    }
    if (record.foreign || record.kind != SETTING_KIND) {
        return HM_ERR_DAMAGED;
    }
    return hm_record_read(store, stored, 1, &record, 0);
}

enum hm_error hm_setting_load(enum hm_consent_setting *setting, const struct hm_store *store) {
    uint8_t stored = HM_CONSENT_REFUSE;
    enum hm_error error = read_setting(&stored, store);
    bool known = error == HM_OK && stored <= HM_CONSENT_APPROVE;
    *setting = known ? (enum hm_consent_setting)stored : HM_CONSENT_REFUSE;
    return error == HM_ERR_DAMAGED ? HM_OK : error;
}

enum hm_error hm_setting_save(const struct hm_store *store, enum hm_consent_setting setting) {
    const uint8_t wanted = (uint8_t)setting;
    const struct hm_bytes body = {&wanted, 1};
    struct hm_record record = {.offset = offset_of(store), .kind = SETTING_KIND};
    uint8_t stored = HM_CONSENT_REFUSE;
    if (read_setting(&stored, store) == HM_OK && stored == wanted) {
        return HM_OK; /* An application may set it at every boot. */
    }
    enum hm_error error = hm_store_erase(store, record.offset, HM_SETTING_BYTES);
    return error == HM_OK ? hm_record_write(store, &record, &body, 1) : error;
}

/*
 * The owner's setting, as one record in sectors of its own. No record means `refuse`. There is no
 * second copy on purpose: damage to a newer `refuse` would bring an older `approve` back.
 */
#ifndef HUSHMETER_MULTIKEY_SETTING_H
#define HUSHMETER_MULTIKEY_SETTING_H

#include "hushmeter/event.h"
#include "hushmeter/internal/record.h"

enum hm_error hm_setting_load(enum hm_consent_setting *setting, const struct hm_store *store);

/* A power cut leaves the old setting, the new one, or `refuse`. */
enum hm_error hm_setting_save(const struct hm_store *store, enum hm_consent_setting setting);

#endif

/* The console's lines about keys and consent. */
#include <string.h>

#include "hushmeter/app.h"

static const char *const settings[] = {"refuse", "homes", "approve"};

bool hm_console_parse_consent(enum hm_consent_setting *setting, const char *word) {
    for (unsigned i = 0; i < HM_COUNT(settings); i++) {
        if (strcmp(word, settings[i]) == 0) {
            *setting = (enum hm_consent_setting)i;
            return true;
        }
    }
    return false;
}

void hm_console_multikey_event(const struct hm_console *console, const struct hm_event *event) {
    static const char *const faults[] = {"proof", "absent", "product"};
    static const char *const answers[] = {"asked approved $", "asked refused $", "asked unsigned $",
                                          "asked stale $"};
    const uint64_t version = event->version;
    if (event->kind == HM_EVENT_KEY) {
        hm_console_say(console, "key #", NULL, &version);
    } else if (event->kind == HM_EVENT_KEY_REFUSED) {
        hm_console_say(console, "key refused # $", faults[event->fault], &version);
    } else {
        hm_console_say(console, answers[event->answer], event->question, NULL);
    }
}

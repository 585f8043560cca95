#include "suites.h"

#include "hushmeter/app.h"

static char said[1024];

static enum hm_answer ask(const struct body *request) {
    unsigned answers = parties.answers;
    send_body(HM_KIND_CONSENT_REQUEST, request);
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(answers + 1, parties.answers);
    enum hm_answer answer = (enum hm_answer)parties.answer.bytes[ANSWER_STATUS];
    TEST_ASSERT_EQUAL_UINT(25 + (answer == HM_ANSWER_APPROVED ? WIDTH : 0), parties.answer.length);
    return answer;
}

static struct body begin_a_share(void) {
    const struct body request = request_body(false, random_number());
    ASSERT_OK(hm_meter_set_consent(&rig.meter, HM_CONSENT_APPROVE));
    send_body(HM_KIND_CONSENT_REQUEST, &request);
    while (rig.meter.errands.desk.power.steps_taken < 100) {
        poll_once();
    }
    return request;
}

static bool ram_holds_the_secret_key(void) {
    uint8_t secret[WIDTH];
    hm_group_secret(&rig.meter.ladder.group, secret, rig.meter.seed.secret);
    return memory_contains(&rig.meter, sizeof rig.meter, secret + 16, 16);
}

static void a_share_is_computed_once_beside_readings_and_leaves_no_key(void) {
    TEST_ASSERT_FALSE(ram_holds_the_secret_key());
    const struct body request = begin_a_share();
    TEST_ASSERT_TRUE(ram_holds_the_secret_key());
    send_body(HM_KIND_CONSENT_REQUEST, &request);
    ASSERT_OK(hm_meter_record(&rig.meter, NOW, &(struct hm_value){true, 42}, 1));
    while (rig.events[HM_EVENT_STORED] == 0) {
        poll_once();
    }
    TEST_ASSERT_EQUAL_UINT(0, parties.answers);
    rig_run(0);
    TEST_ASSERT_EQUAL_INT(HM_ANSWER_APPROVED, ask(&request));
    ASSERT_NUMBER(own_share(number_at(request.bytes + REQUEST_BASE, WIDTH)),
                  parties.answer.bytes + ANSWER_STATUS + 1);
    TEST_ASSERT_EQUAL_UINT(1, rig.events[HM_EVENT_ASKED]);
    TEST_ASSERT_FALSE(ram_holds_the_secret_key());
}

static void a_changed_or_cut_request_gets_no_share(void) {
    struct body request = begin_a_share();
    const size_t length = request.length;
    const size_t signed_places[] = {24, 25, 88, 89, REQUEST_BASE, length - 1};
    rig_run(0);
    for (size_t i = 0; i < HM_COUNT(signed_places); i++) {
        request.bytes[signed_places[i]] ^= 1;
        TEST_ASSERT_EQUAL_INT(HM_ANSWER_UNSIGNED, ask(&request));
        request.bytes[signed_places[i]] ^= 1;
    }
    for (request.length = 0; request.length < length; request.length++) {
        send_body(HM_KIND_CONSENT_REQUEST, &request);
        rig_run(0);
    }
    TEST_ASSERT_EQUAL_UINT(length, hm_meter_counters(&rig.meter).ignored);
    request = request_body(false, number_at(rig.meter.ladder.group.ring.modulus, WIDTH));
    TEST_ASSERT_EQUAL_INT(HM_ANSWER_UNSIGNED, ask(&request));
}

static void an_owner_who_withdraws_stops_a_share_under_way(void) {
    const struct body request = begin_a_share();
    ASSERT_OK(hm_meter_set_consent(&rig.meter, HM_CONSENT_HOMES));
    TEST_ASSERT_FALSE(ram_holds_the_secret_key());
    rig_run(MINUTE);
    TEST_ASSERT_EQUAL_UINT(0, parties.answers);
    TEST_ASSERT_EQUAL_INT(HM_ANSWER_REFUSED, ask(&request));
}

static void a_power_cut_leaves_the_old_setting_the_new_or_a_refusal(void) {
    for (unsigned round = 0; round < 9 * 3 * TEAR_KINDS; round++) {
        enum hm_consent_setting old = (enum hm_consent_setting)(round % 3);
        enum hm_consent_setting new = (enum hm_consent_setting)(round / 3 % 3);
        ASSERT_OK(hm_meter_set_consent(&rig.meter, old));
        rig_reboot(1 + round / 9 % 3);
        TEST_ASSERT_EQUAL_INT(old, hm_meter_consent(&rig.meter));
        bool saved = hm_meter_set_consent(&rig.meter, new) == HM_OK;
        TEST_ASSERT_EQUAL(old == new || round / 9 % 3 == 2, saved);
        TEST_ASSERT_EQUAL_INT(saved ? new : HM_CONSENT_REFUSE, hm_meter_consent(&rig.meter));
        rig_reboot(0);
        enum hm_consent_setting found = hm_meter_consent(&rig.meter);
        TEST_ASSERT_TRUE(found == new || (!saved && (found == old || found == HM_CONSENT_REFUSE)));
    }
    rig_deliver(NOW);
    TEST_ASSERT_EQUAL_UINT(1, gateway.seed_count);
}

static void a_damaged_setting_or_another_meters_is_a_refusal(void) {
    ASSERT_OK(hm_meter_set_consent(&rig.meter, HM_CONSENT_HOMES));
    for (size_t at = 4096; at <= 4096 + HM_RECORD_HEADER_BYTES; at++) {
        flash[at] ^= 3;
        rig_reboot(0);
        TEST_ASSERT_EQUAL_INT(HM_CONSENT_REFUSE, hm_meter_consent(&rig.meter));
        flash[at] ^= 3;
    }
    rig_reboot(0);
    TEST_ASSERT_EQUAL_INT(HM_CONSENT_HOMES, hm_meter_consent(&rig.meter));
    fixture.blob.meter_id = (const uint8_t *)"stranger";
    rig_reboot(0);
    TEST_ASSERT_EQUAL_INT(HM_CONSENT_REFUSE, hm_meter_consent(&rig.meter));
}

static void listen(void *context, const char *line, size_t length) {
    (void)context;
    strncat(said, line, length);
}

static const char *answer_to(const char *typed) {
    static const struct hm_app_io io = {.console_write = listen};
    static struct hm_console console = {.io = &io};
    said[0] = '\0';
    for (; *typed != '\0'; typed++) {
        hm_commands_hear(&console, &rig.meter, (uint8_t)*typed);
    }
    rig_run(0);
    hm_commands_answer(&console, &rig.meter);
    return said;
}

static void the_console_takes_a_setting_and_opens(void) {
    char line[6 + 4 * WIDTH + 4] = "?open ";
    const struct number a = random_number();
    const struct number both[] = {a, times(own_share(a), one_plus_n_times_signed(0x0A1B))};
    TEST_ASSERT_EQUAL_STRING("consent homes\n", answer_to("!1A2B?consent homes\r\n"));
    TEST_ASSERT_EQUAL_STRING_LEN("error", answer_to("?consent approve and much more\n"), 5);
    TEST_ASSERT_EQUAL_STRING("", answer_to("consent approve\n?sync\n"));
    TEST_ASSERT_EQUAL_INT(HM_CONSENT_HOMES, hm_meter_consent(&rig.meter));

    hm_hex(line + 6, (const uint8_t *)both, sizeof both);
    strcat(line, "\n");
    TEST_ASSERT_EQUAL_STRING_LEN("opened 1b0a0000", answer_to(line), 15);
    TEST_ASSERT_EQUAL_UINT(8 + WIDTH, strlen(said));
    for (const char *wrong = line[9] == '0' ? "1g" : "0g"; *wrong != '\0'; wrong++) {
        line[9] = *wrong;
        TEST_ASSERT_EQUAL_STRING("unopened\n", answer_to(line));
    }
    TEST_ASSERT_FALSE(ram_holds_the_secret_key());
}

void run_consent_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(a_share_is_computed_once_beside_readings_and_leaves_no_key);
    RUN_TEST(a_changed_or_cut_request_gets_no_share);
    RUN_TEST(an_owner_who_withdraws_stops_a_share_under_way);
    RUN_TEST(a_power_cut_leaves_the_old_setting_the_new_or_a_refusal);
    RUN_TEST(a_damaged_setting_or_another_meters_is_a_refusal);
    RUN_TEST(the_console_takes_a_setting_and_opens);
}

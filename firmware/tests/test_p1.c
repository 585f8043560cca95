#include <stdio.h>

#include "hushmeter/internal/p1.h"
#include "suites.h"
#include "telegram.h"

#define WH UINT64_C(100000)
#define VERSION "1-3:0.2.8(50)\n"
#define TARIFFS "1-0:1.8.1(000410.250*kWh)\n1-0:1.8.2(000090.125*kWh)\n"
#define TARIFFS_WH 500375

static struct hm_p1 p1;
static struct hm_level levels[HM_DIRECTIONS];
static unsigned accepted;
static unsigned refused;

static void restart(void) {
    memset(&p1, 0, sizeof p1);
    memset(levels, 0, sizeof levels);
    accepted = refused = 0;
}

static void feed_part(const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        enum hm_p1_outcome outcome = hm_p1_feed(&p1, levels, (uint8_t)text[i]);
        accepted += outcome == HM_P1_TELEGRAM;
        refused += outcome == HM_P1_REFUSED;
    }
}

static void feed(const char *text) {
    feed_part(text, strlen(text));
}

static struct hm_level import_of(const char *lines) {
    restart();
    feed(telegram_of(lines));
    TEST_ASSERT_EQUAL_UINT_MESSAGE(1, accepted, lines);
    TEST_ASSERT_EQUAL_UINT_MESSAGE(0, refused, lines);
    return levels[HM_IMPORT];
}

static void assert_import(uint64_t energy, const char *lines) {
    struct hm_level level = import_of(lines);
    TEST_ASSERT_TRUE_MESSAGE(level.present, lines);
    TEST_ASSERT_EQUAL_UINT64_MESSAGE(energy, level.energy, lines);
}

static void tariffs_are_added_for_each_direction(void) {
    assert_import(TARIFFS_WH * WH, VERSION TARIFFS "1-0:2.8.1(000007.000*kWh)\n"
                                                   "1-0:2.8.2(000000.000*kWh)\n"
                                                   "1-0:3.8.0(000055.000*kvarh)\n"
                                                   "1-0:21.8.0(000055.000*kWh)\n"
                                                   "0-1:24.2.1(240101120000W)(00321.000*kWh)\n");
    TEST_ASSERT_EQUAL_UINT64(7000 * WH, levels[HM_EXPORT].energy);
    TEST_ASSERT_EQUAL_HEX16(1 << 2, levels[HM_EXPORT].zero_parts);
    TEST_ASSERT_EQUAL_HEX16(0, levels[HM_IMPORT].zero_parts);
}

static void a_telegram_may_have_no_electricity(void) {
    TEST_ASSERT_FALSE(import_of(VERSION "0-1:24.2.1(240101120000W)(00012.345*GJ)\n").present);
    TEST_ASSERT_FALSE(levels[HM_EXPORT].present);
}

static void units_agree_and_say_where_a_register_wraps(void) {
    static const char *const spellings[] = {
        "1-0:1.8.0(001234.567*kWh)\n", "1-0:1.8.0(001234.567*kwh)\n", "1-0:1.8.0(001234567*Wh)\n",
        "1-0:1.8.0*255(001234567.0*WH)\n", "1-0:1.8.0(001234.567000000009*KWH)\n"};
    for (size_t i = 0; i < HM_COUNT(spellings); i++) {
        assert_import(1234567 * WH, spellings[i]);
        TEST_ASSERT_EQUAL_UINT(6, levels[HM_IMPORT].whole_digits);
    }
    assert_import(UINT64_C(999999999912345678), "1-0:1.8.0(9999999999.12345678*kWh)\n");
}

static void a_total_is_not_added_to_its_tariffs(void) {
    assert_import(500376 * WH, "1-0:1.8.0(000500.376*kWh)\n" TARIFFS);
    assert_import(500376 * WH, TARIFFS "1-0:1.8.0(000500.376*kWh)\n");
    assert_import(TARIFFS_WH * WH, "1-0:1.8.0(????*kWh)\n" TARIFFS);
}

static void a_sum_with_an_unreadable_tariff_is_no_value(void) {
    static const char *const values[] = {"()",
                                         "(*kWh)",
                                         "(12.5)",
                                         "(12.5*kW)",
                                         "(12.5*kvarh)",
                                         "(1.2.5*kWh)",
                                         "(-12.5*kWh)",
                                         "(12.5*kWh",
                                         "(12345678901*kWh)",
                                         "(1.2345678901234567890*kWh)"};
    for (size_t i = 0; i < HM_COUNT(values); i++) {
        char lines[256];
        snprintf(lines, sizeof lines, TARIFFS "1-0:1.8.3%s\n1-0:2.8.0(1*Wh)\n", values[i]);
        TEST_ASSERT_FALSE_MESSAGE(import_of(lines).present, values[i]);
        TEST_ASSERT_EQUAL_UINT64(WH, levels[HM_EXPORT].energy);
    }
}

static void assert_harmless(const char *line) {
    char lines[512];
    snprintf(lines, sizeof lines, "%s\n" TARIFFS, line);
    assert_import(TARIFFS_WH * WH, lines);
    snprintf(lines, sizeof lines, TARIFFS "%s\n", line);
    assert_import(TARIFFS_WH * WH, lines);
}

static void history_is_not_taken_for_the_live_register(void) {
    assert_harmless("0-0:98.1.0(1)(1-0:1.8.1)(240101000000W)(000400.000*kWh)");
    assert_harmless("0-0:98.1.0(240101000000W)\n(000400.000*kWh)(000080.000*kWh)");
    assert_harmless("0-0:98.1.0(\n1-0:1.8.0(000480.000*kWh)\n1-0:1.8.1(000400.000*kWh)\n)");
    assert_harmless("1-0:1.8.0*01(000480.000*kWh)\n1-0:1.8.1&02(000400.000*kWh)");
    assert_harmless("1-0:1.8.1(240101000000W)(000400.000*kWh)");
    assert_harmless("1-0:1.8.0(000480.000*kWh)(240101000000W)");
    assert_harmless("1-0:1.8.257(000400.000*kWh)");
}

static void nonsense_in_other_fields_costs_nothing(void) {
    assert_harmless("0-1:24.2.1(999999999999X)(N/A)");
    assert_harmless("0-1:24.2.1(240101120000W)(00012.5*m3/hour)");
    assert_harmless("0-1:24.2.1((((!\xff\x80?");
    assert_harmless("0-1:24.2.1(");
    assert_harmless("0-0:98.1.0(2)(1-0:1.6.0)(771399256161S)(");
    assert_harmless("1-0:1.6.0(000000000000W)(99999999999999999999999999999999.9*kW)");
}

static void any_flipped_bit_drops_that_telegram_alone(void) {
    size_t length = strlen(telegram_of(VERSION TARIFFS)) - 2;
    for (size_t bit = 0; bit < 8 * length; bit++) {
        char *text = telegram_of(VERSION TARIFFS);
        if (bit / 8 >= length - 4 && bit % 8 == 5 && text[bit / 8] >= 'A') {
            continue; /* The same hex digit, in lower case. */
        }
        restart();
        text[bit / 8] = (char)(text[bit / 8] ^ 1 << bit % 8);
        feed_part(text, length + 2);
        TEST_ASSERT_EQUAL_UINT(0, accepted);
        feed(telegram_of(VERSION TARIFFS));
        TEST_ASSERT_EQUAL_UINT(1, accepted);
    }
}

static void a_crc_may_lack_its_leading_zeros(void) {
    char lines[128];
    char *text;
    unsigned serial = 0;
    do {
        snprintf(lines, sizeof lines, VERSION TARIFFS "0-0:96.13.0(%u)\n", serial++);
        text = telegram_of(lines);
    } while (strchr(text, '!')[1] != '0');
    memmove(strchr(text, '!') + 1, strchr(text, '!') + 2, 6);
    restart();
    feed(text);
    TEST_ASSERT_EQUAL_UINT(1, accepted);
}

static void only_an_old_dialect_may_have_no_crc(void) {
    restart();
    feed(telegram_without_crc(VERSION TARIFFS));
    feed(telegram_without_crc("0-0:96.1.4(50221)\n" TARIFFS));
    TEST_ASSERT_EQUAL_UINT(2, refused);
    feed(telegram_without_crc("0-0:96.1.1(41)\n" TARIFFS));
    TEST_ASSERT_EQUAL_UINT(1, accepted);

    feed(telegram_of("0-0:96.1.1(42)\n" TARIFFS));
    feed(telegram_without_crc("0-0:96.1.1(42)\n" TARIFFS));
    TEST_ASSERT_EQUAL_UINT(3, refused);
    feed(telegram_without_crc("0-0:96.1.1(43)\n" TARIFFS)); /* An older meter in its place. */
    TEST_ASSERT_EQUAL_UINT(3, accepted);
}

static void a_telegram_that_cuts_another_short_is_read(void) {
    static const char first[] =
        VERSION "0-0:96.1.1(41)\n1-0:1.8.3(000001.000*kWh)\n0-0:98.1.0(\n)\n";
    for (size_t cut = 1; cut < strlen(telegram_of(first)) - 2; cut++) {
        restart();
        feed_part(telegram_of(first), cut);
        feed(telegram_of(VERSION TARIFFS));
        TEST_ASSERT_EQUAL_UINT(1, refused);
        TEST_ASSERT_EQUAL_UINT(1, accepted);
        TEST_ASSERT_EQUAL_UINT64(TARIFFS_WH * WH, levels[HM_IMPORT].energy);
    }
}

static void the_source_changes_with_the_meter_and_its_registers_only(void) {
    uint32_t source = import_of("0-0:96.1.1(41)\n0-1:96.1.1(51)\n" TARIFFS).source;
    TEST_ASSERT_EQUAL_HEX32(source, import_of("0-0:96.1.1(41)\n0-1:96.1.1(52)\n" TARIFFS).source);
    TEST_ASSERT_NOT_EQUAL(source, import_of("0-0:96.1.1(42)\n" TARIFFS).source);
    TEST_ASSERT_NOT_EQUAL(source, import_of("0-0:96.1.1(41)\n1-0:1.8.1(1*Wh)\n").source);
}

static void no_register_stays_in_the_parser(void) {
    import_of(TARIFFS);
    TEST_ASSERT_TRUE(hm_all_equal((uint8_t *)&p1, offsetof(struct hm_p1, has_sent_crc), 0));
}

static void the_arithmetic_matches_the_compilers(void) {
    for (int i = 0; i < 1000; i++) {
        uint64_t value = (uint64_t)test_random() << 32 | test_random();
        uint64_t divisor = (value * test_random() >> (2 + i % 62)) + 1;
        TEST_ASSERT_EQUAL_UINT64(value / divisor, hm_divide(value, divisor));
        TEST_ASSERT_EQUAL_UINT64(value * 1000, hm_shift_decimal(value, 3));
    }
}

void run_p1_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(tariffs_are_added_for_each_direction);
    RUN_TEST(a_telegram_may_have_no_electricity);
    RUN_TEST(units_agree_and_say_where_a_register_wraps);
    RUN_TEST(a_total_is_not_added_to_its_tariffs);
    RUN_TEST(a_sum_with_an_unreadable_tariff_is_no_value);
    RUN_TEST(history_is_not_taken_for_the_live_register);
    RUN_TEST(nonsense_in_other_fields_costs_nothing);
    RUN_TEST(any_flipped_bit_drops_that_telegram_alone);
    RUN_TEST(a_crc_may_lack_its_leading_zeros);
    RUN_TEST(only_an_old_dialect_may_have_no_crc);
    RUN_TEST(a_telegram_that_cuts_another_short_is_read);
    RUN_TEST(the_source_changes_with_the_meter_and_its_registers_only);
    RUN_TEST(no_register_stays_in_the_parser);
    RUN_TEST(the_arithmetic_matches_the_compilers);
}

#include "suites.h"

#include <unistd.h>

#include "input.h"

static struct input input;

static void type(const char *text, size_t length) {
    int ends[2];
    TEST_ASSERT_EQUAL_INT(0, pipe(ends));
    TEST_ASSERT_EQUAL_INT(length, write(ends[1], text, length));
    close(ends[1]);
    TEST_ASSERT_TRUE(input_fill(&input, ends[0]));
    close(ends[0]);
}

static struct command after_typing(const char *text) {
    type(text, strlen(text));
    return input_next(&input, 2);
}

static void lines_may_come_in_pieces_and_the_last_needs_no_newline(void) {
    memset(&input, 0, sizeof input);
    TEST_ASSERT_EQUAL_INT(COMMAND_NONE, after_typing("\n 12 -").kind);
    struct command command = after_typing("5\t-\r\nsync t");
    TEST_ASSERT_EQUAL_INT(COMMAND_READING, command.kind);
    TEST_ASSERT_EQUAL_UINT(12, command.slot);
    TEST_ASSERT_TRUE(command.values[0].present && !command.values[1].present);
    TEST_ASSERT_EQUAL_INT64(-5, command.values[0].scaled);
    TEST_ASSERT_EQUAL_INT(COMMAND_NONE, input_next(&input, 2).kind);
    TEST_ASSERT_EQUAL_STRING("t", after_typing("").text);
    TEST_ASSERT_EQUAL_INT(COMMAND_END, input_next(&input, 2).kind);
    TEST_ASSERT_EQUAL_UINT(3, input.line_number);
}

static void a_huge_value_stays_huge(void) {
    memset(&input, 0, sizeof input);
    struct command command = after_typing("1 18446744073709551617 -18446744073709551617\n");
    TEST_ASSERT_TRUE(command.values[0].scaled == INT64_MAX &&
                     command.values[1].scaled == INT64_MIN);
}

static void malformed_lines_are_refused(void) {
    static const char *const lines[] = {"1 2\n",    "1 2 3 4\n",        "1 2 0.5\n", "x 2 3\n",
                                        "-1 2 3\n", "4294967295 2 3\n", "1 2 --\n",  "1 2 0x1\n",
                                        "sync\n",   "sync a b\n"};
    static char endless[INPUT_LINE_BYTES + 1];
    memset(&input, 0, sizeof input);
    for (size_t i = 0; i < HM_COUNT(lines); i++) {
        TEST_ASSERT_EQUAL_INT_MESSAGE(COMMAND_MALFORMED, after_typing(lines[i]).kind, lines[i]);
    }
    type("1 2 3\0 4\n", 9);
    TEST_ASSERT_EQUAL_INT(COMMAND_MALFORMED, input_next(&input, 2).kind);
    memset(endless, ' ', INPUT_LINE_BYTES);
    TEST_ASSERT_EQUAL_INT(COMMAND_MALFORMED, after_typing(endless).kind);
}

void run_input_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(lines_may_come_in_pieces_and_the_last_needs_no_newline);
    RUN_TEST(a_huge_value_stays_huge);
    RUN_TEST(malformed_lines_are_refused);
}

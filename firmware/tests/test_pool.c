#include "suites.h"

static const uint8_t seed[HM_SEED_BYTES] = "a seed of thirty-two characters";
static struct hm_ladder ladder;
static struct hm_pool pool;

static void prepare(size_t channel_count, uint32_t slot) {
    fixture_init(TINY_MODULUS, channel_count);
    board_init(&nrf52_flash);
    hm_ladder_init(&ladder, &fixture.blob);
    hm_pool_init(&pool, &fixture.blob, &ladder);
    hm_pool_aim(&pool, slot);
}

static unsigned fill(void) {
    unsigned slices = 0;
    enum hm_error error;
    while ((error = hm_pool_fill(&pool, &board.port, seed)) == HM_ERR_AGAIN) {
        TEST_ASSERT_TRUE(++slices <= 161 * HM_POOL_ENTRIES);
    }
    ASSERT_OK(error);
    return slices;
}

static void assert_ready(uint32_t slot) {
    for (size_t lane = 0; lane < hm_lane_count(&fixture.blob); lane++) {
        const struct hm_pool_entry *entry = hm_pool_get(&pool, lane);
        struct hm_u128 mask;
        hm_mask(&mask, seed, &(struct hm_label){hm_lane_channel(&fixture.blob, lane), 0, slot});
        TEST_ASSERT_NOT_NULL(entry);
        TEST_ASSERT_EQUAL_MEMORY(&mask, &entry->mask, sizeof mask);
#if !HM_LEAN
        TEST_ASSERT_TRUE(fixture_encrypts(entry->beta, &mask));
#endif
    }
}

static void the_pool_works_ahead_in_slices_and_wipes_what_is_past(void) {
    prepare(2, 100);
    TEST_ASSERT_NULL(hm_pool_get(&pool, 0));
    TEST_ASSERT_EQUAL_UINT(HM_POOL_ENTRIES * (HM_LEAN ? 1 : 160 / HM_LADDER_SLICE + 1), fill());
    assert_ready(100);
    struct hm_u128 used = hm_pool_get(&pool, 0)->mask;

    hm_pool_aim(&pool, 101);
    assert_ready(101);
    TEST_ASSERT_FALSE(memory_contains(&pool, sizeof pool, &used, sizeof used));
}

static void the_pool_follows_a_jump_in_the_middle_of_an_entry(void) {
    const uint32_t slots[] = {5000, 7, UINT32_MAX - 1};
    prepare(3, 100);
    for (size_t i = 0; i < HM_COUNT(slots); i++) {
        hm_pool_aim(&pool, 100);
        ASSERT_ERROR(HM_ERR_AGAIN, hm_pool_fill(&pool, &board.port, seed));
        TEST_ASSERT_EQUAL(HM_LEAN, hm_pool_get(&pool, 0) != NULL);
        hm_pool_aim(&pool, slots[i]);
        TEST_ASSERT_NULL(hm_pool_get(&pool, 0));
        fill();
        assert_ready(slots[i]);
    }
}

static void a_damaged_entry_is_never_handed_out_and_is_made_again(void) {
    prepare(1, 0);
    fill();
    for (size_t i = 0; i < sizeof pool.entries[0]; i++) {
        ((uint8_t *)&pool.entries[0])[i] ^= 1;
        TEST_ASSERT_NULL(hm_pool_get(&pool, 0));
        fill();
        assert_ready(0);
    }
}

static void a_mask_that_is_damaged_while_the_ladder_runs_is_caught(void) {
    prepare(1, 0);
    ASSERT_ERROR(HM_ERR_AGAIN, hm_pool_fill(&pool, &board.port, seed));
    pool.entries[0].mask.words[0] ^= 1;
    fill();
    TEST_ASSERT_NULL(hm_pool_get(&pool, 0));
}

void run_pool_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(the_pool_works_ahead_in_slices_and_wipes_what_is_past);
    RUN_TEST(the_pool_follows_a_jump_in_the_middle_of_an_entry);
    RUN_TEST(a_damaged_entry_is_never_handed_out_and_is_made_again);
    RUN_TEST(a_mask_that_is_damaged_while_the_ladder_runs_is_caught);
}

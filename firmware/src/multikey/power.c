/*
 * Lim and Lee's comb cuts an exponent into 16 rows. Each of its four tables serves four rows, and
 * holds every product of the powers at which those begin. So a column takes one squaring and four
 * products, where a window of four bits takes four squarings and one product.
 */
#include "hushmeter/internal/multikey/power.h"

#include <string.h>

#include "hushmeter/internal/bytes.h"

enum {
    TEETH = 4, /* The bits of an index into a table. */
    ROWS = HM_COMB_TABLES * TEETH,
    STEPS_PER_COLUMN = 1 + HM_COMB_TABLES,
    STEPS_PER_WINDOW = TEETH + 1,
    WINDOW_TABLE_STEPS = HM_TABLE_ENTRIES - 2
};

void hm_power_reset(struct hm_power *power, struct hm_group *group) {
    hm_wipe(power, sizeof *power);
    hm_wipe(group->ring.scratch, sizeof group->ring.scratch);
    power->group = group;
}

static uint32_t columns(const struct hm_power *power) {
    return (uint32_t)(8 * power->group->width / ROWS);
}

static size_t entry(const struct hm_power *power, uint32_t index) {
    return index * power->group->ring.limbs;
}

static void begin(struct hm_power *power, void (*take_step)(struct hm_power *, uint32_t),
                  uint32_t steps, const hm_limb *start) {
    power->take_step = take_step;
    power->steps_taken = 0;
    power->steps = steps;
    memmove(power->x, start, power->group->width);
}

static void multiply_by_entry(struct hm_power *power, const hm_limb *table, unsigned secret_index) {
    hm_montgomery_select(&power->group->ring, power->factor, table, secret_index);
    hm_group_multiply(power->group, power->x, power->factor);
}

static void comb_step(struct hm_power *power, uint32_t step) {
    if (step % STEPS_PER_COLUMN == 0) {
        hm_montgomery_square(&power->group->ring, power->x);
        return;
    }
    uint32_t column = columns(power) - 1 - step / STEPS_PER_COLUMN;
    uint32_t table = step % STEPS_PER_COLUMN - 1;
    unsigned index = 0;
    for (unsigned tooth = 0; tooth < TEETH; tooth++) {
        uint32_t bit = (table * TEETH + tooth) * columns(power) + column;
        index |= ((unsigned)power->exponent[bit / 8] >> bit % 8 & 1u) << tooth;
    }
    multiply_by_entry(power, power->table + entry(power, table * HM_TABLE_ENTRIES), index);
}

void hm_power_by_comb(struct hm_power *power, const hm_limb *comb, const uint8_t *exponent) {
    power->table = comb;
    power->exponent = exponent;
    begin(power, comb_step, columns(power) * STEPS_PER_COLUMN, power->group->comb);
}

/* Entry `index` becomes the product of two others. */
static void combine(struct hm_power *power, hm_limb *table, uint32_t index, uint32_t left) {
    hm_limb *out = table + entry(power, index);
    memcpy(out, table + entry(power, left), power->group->width);
    hm_group_multiply(power->group, out, table + entry(power, index - left));
}

static void window_step(struct hm_power *power, uint32_t step) {
    uint32_t later_steps = power->steps - 1 - step;
    if (step < WINDOW_TABLE_STEPS) {
        combine(power, power->new_table, step + 2, 1);
    } else if (later_steps % STEPS_PER_WINDOW == 0) {
        uint32_t bit = later_steps / STEPS_PER_WINDOW * TEETH;
        multiply_by_entry(power, power->new_table,
                          ((unsigned)power->exponent[bit / 8] >> bit % 8) % HM_TABLE_ENTRIES);
    } else {
        hm_montgomery_square(&power->group->ring, power->x);
    }
}

void hm_power_by_windows(struct hm_power *power, hm_limb windows[HM_WINDOWS_LIMBS],
                         const hm_limb *scaled_base, const uint8_t *exponent, size_t length) {
    const struct hm_group *group = power->group;
    memcpy(windows, group->comb, group->width);
    memcpy(windows + entry(power, 1), scaled_base, group->width);
    power->new_table = windows;
    power->exponent = exponent;
    begin(power, window_step, WINDOW_TABLE_STEPS + (uint32_t)length * 8 / TEETH * STEPS_PER_WINDOW,
          group->comb);
}

/* x is squared from row to row. A row's first steps also fill the entries that end with it. */
static void comb_making_step(struct hm_power *power, uint32_t step) {
    const struct hm_group *group = power->group;
    uint32_t row = step / (HM_TABLE_ENTRIES / 2 + columns(power));
    uint32_t lower = step % (HM_TABLE_ENTRIES / 2 + columns(power));
    uint32_t tooth = 1u << row % TEETH;
    hm_limb *table = power->new_table + entry(power, row / TEETH * HM_TABLE_ENTRIES);
    if (lower == 0) {
        memcpy(table, group->comb, group->width);
        memcpy(table + entry(power, tooth), power->x, group->width);
    } else if (lower < tooth) {
        combine(power, table, tooth + lower, tooth);
    } else if (lower >= HM_TABLE_ENTRIES / 2) {
        hm_montgomery_square(&power->group->ring, power->x);
    }
}

void hm_power_make_comb(struct hm_power *power, hm_limb comb[HM_COMB_LIMBS], const hm_limb *base) {
    power->new_table = comb;
    begin(power, comb_making_step, ROWS * HM_TABLE_ENTRIES / 2 + (ROWS - 1) * columns(power), base);
    hm_group_scale(power->group, power->x);
}

bool hm_power_run(struct hm_power *power, unsigned products) {
    for (; products > 0 && power->steps_taken < power->steps; products--) {
        power->take_step(power, power->steps_taken++);
    }
    return power->steps_taken == power->steps;
}

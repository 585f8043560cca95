#include "methods.h"

#include <stdlib.h>
#include <string.h>

#include "secret.h"

#define SECRET_WINDOW 4U
#define MAX_WINDOW 7U

static unsigned bit_at(hm_exponent exponent, size_t place) {
    return place / 8 < exponent.size ? exponent.bytes[place / 8] >> place % 8 & 1U : 0;
}

static void copy(mp_limb_t *out, const mp_limb_t *value, const hm_ring *ring) {
    memcpy(out, value, ring->size * sizeof(mp_limb_t));
}

void hm_comb_build(mp_limb_t *entries, const mp_limb_t *base, hm_comb comb, const hm_ring *ring) {
    const size_t size = ring->size;
    hm_element stride;
    copy(stride, base, ring);
    for (size_t part = 0; part < comb.teeth * comb.tables; part++) {
        mp_limb_t *table = entries + (part % comb.tables << comb.teeth) * size;
        const size_t filled = (size_t)1 << part / comb.tables;
        for (unsigned step = 0; part > 0 && step < comb.steps; step++) {
            hm_ring_multiply(stride, stride, stride, ring);
        }
        if (filled == 1) {
            hm_ring_one(table, ring);
        }
        for (size_t entry = 0; entry < filled; entry++) {
            hm_ring_multiply(table + (filled + entry) * size, table + entry * size, stride, ring);
        }
    }
}

void hm_comb_power(mp_limb_t *out, const mp_limb_t *entries, hm_comb comb, hm_exponent exponent,
                   const hm_ring *ring) {
    copy(out, entries, ring);
    for (size_t step = comb.steps; step-- > 0;) {
        hm_ring_multiply(out, out, out, ring);
        for (size_t table = 0; table < comb.tables; table++) {
            size_t entry = table;
            for (size_t tooth = comb.teeth; tooth-- > 0;) {
                const size_t place = (tooth * comb.tables + table) * comb.steps + step;
                entry = entry << 1 | bit_at(exponent, place);
            }
            hm_ring_multiply(out, out, entries + entry * ring->size, ring);
        }
    }
}

/* One base's odd powers, and the factor that its present window owes at bit `due`. */
typedef struct {
    hm_exponent exponent;
    unsigned window;
    mp_limb_t *odd_powers;
    const mp_limb_t *owed;
    size_t due;
} term;

/* The window with the fewest products. A sparse exponent, such as a shift, needs no table. */
static unsigned window_for(hm_exponent exponent) {
    size_t ones = 0;
    for (size_t byte = 0; byte < exponent.size; byte++) {
        ones += (size_t)__builtin_popcount(exponent.bytes[byte]);
    }
    unsigned best = 1;
    size_t least = ones;
    for (unsigned window = 2; window <= MAX_WINDOW; window++) {
        const size_t cost = ((size_t)1 << (window - 1)) + 2 * ones / (window + 1);
        if (cost < least) {
            best = window;
            least = cost;
        }
    }
    return best;
}

static bool tabulate(term *each, const unsigned char *base, const hm_ring *ring) {
    const size_t entries = (size_t)1 << (each->window - 1), size = ring->size;
    mp_limb_t *table = each->odd_powers = malloc(entries * size * sizeof(mp_limb_t));
    if (table == NULL) {
        return false;
    }
    hm_element square;
    hm_ring_load(table, base, ring);
    if (entries > 1) {
        hm_ring_multiply(square, table, table, ring);
    }
    for (size_t entry = 1; entry < entries; entry++) {
        hm_ring_multiply(table + entry * size, table + (entry - 1) * size, square, ring);
    }
    return true;
}

static void advance(mp_limb_t *out, term *each, size_t place, const hm_ring *ring) {
    if (each->owed == NULL && bit_at(each->exponent, place)) {
        each->due = place < each->window ? 0 : place + 1 - each->window;
        while (!bit_at(each->exponent, each->due)) {
            each->due++;
        }
        const unsigned digit = hm_bits_at(each->exponent.bytes, each->exponent.size, each->due,
                                          (unsigned)(place + 1 - each->due));
        each->owed = each->odd_powers + digit / 2 * ring->size;
    }
    if (each->owed != NULL && each->due == place) {
        hm_ring_multiply(out, out, each->owed, ring);
        each->owed = NULL;
    }
}

bool hm_product_of_powers(mp_limb_t *out, const unsigned char *bases, hm_exponent first,
                          size_t count, const hm_ring *ring) {
    term *terms = calloc(count + 1, sizeof(term));
    bool ready = terms != NULL;
    for (size_t i = 0; ready && i < count; i++) {
        terms[i].exponent = (hm_exponent){first.bytes + i * first.size, first.size};
        terms[i].window = window_for(terms[i].exponent);
        ready = tabulate(&terms[i], bases + i * ring->size * sizeof(mp_limb_t), ring);
    }
    hm_ring_one(out, ring);
    for (size_t place = 8 * first.size; ready && place-- > 0;) {
        hm_ring_multiply(out, out, out, ring);
        for (size_t i = 0; i < count; i++) {
            advance(out, &terms[i], place, ring);
        }
    }
    for (size_t i = 0; terms != NULL && i < count; i++) {
        free(terms[i].odd_powers);
    }
    free(terms);
    return ready;
}

void hm_secret_power(mp_limb_t *out, const mp_limb_t *base, hm_exponent exponent,
                     const hm_ring *ring) {
    const size_t size = ring->size, entries = 1U << SECRET_WINDOW;
    mp_limb_t table[HM_MAX_LIMBS << SECRET_WINDOW];
    hm_element entry;
    hm_ring_one(table, ring);
    for (size_t power = 1; power < entries; power++) {
        hm_ring_multiply(table + power * size, table + (power - 1) * size, base, ring);
    }
    copy(out, table, ring);
    for (size_t place = 8 * exponent.size; place > 0;) {
        place -= SECRET_WINDOW;
        for (unsigned step = 0; step < SECRET_WINDOW; step++) {
            hm_ring_multiply(out, out, out, ring);
        }
        mpn_sec_tabselect(entry, table, (mp_size_t)size, (mp_size_t)entries,
                          hm_bits_at(exponent.bytes, exponent.size, place, SECRET_WINDOW));
        hm_ring_multiply(out, out, entry, ring);
    }
}

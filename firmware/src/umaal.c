/*
 * Numbers are taken a digit at a time: four limbs, or 128 bits. In the arithmetic, every branch and
 * address depends on the number of limbs alone, and only branches are executed conditionally.
 */
#include "umaal.h"

#if HM_UMAAL

#if !defined(MBEDTLS_HAVE_INT32) || HM_TABLE_ENTRIES != 16
#error "The kernel is written for 32-bit limbs and a table of 16 entries"
#endif

enum {
    DIGIT = 4 /* In limbs. Every length below is a multiple of it, and not zero. */
};

/* clang-format off */

/*
 * A function's body: runs `code` on four arguments in r0 to r3, and leaves its r0 in the variable
 * `r0`. The code may use every register but r9, which a platform can reserve. Either of r7 and r11
 * can be the frame pointer, which no clobber list may name, so those two are saved by hand.
 */
#define ASSEMBLY(first, second, third, fourth, code)                                               \
    register uintptr_t r0 __asm__("r0") = (uintptr_t)(first);                                      \
    register uintptr_t r1 __asm__("r1") = (uintptr_t)(second);                                     \
    register uintptr_t r2 __asm__("r2") = (uintptr_t)(third);                                      \
    register uintptr_t r3 __asm__("r3") = (uintptr_t)(fourth);                                     \
    __asm__ volatile("push {r7, r11}\n" code "pop {r7, r11}\n"                                     \
                     : "+r"(r0), "+r"(r1), "+r"(r2), "+r"(r3)                                      \
                     :                                                                             \
                     : "r4", "r5", "r6", "r8", "r10", "r12", "lr", "cc", "memory")

/* The two digits that live in registers, low limb first. */
#define HELD "{r4, r5, r6, r7}"
#define CARRY "{r8, r10, r11, r12}"

#define FOUR_TIMES(code) code code code code

#define CLEAR_UPPER_CARRY                                                                          \
    "mov r10, #0\n"                                                                                \
    "mov r11, #0\n"                                                                                \
    "mov r12, #0\n"

/*
 * HELD * limb + CARRY + lr fits five limbs. The lowest is stored at r0, and the others are the new
 * CARRY. Each UMAAL leaves its high half where the next wants it, so nothing is moved.
 */
#define MULTIPLY_AND_STORE(limb)                                                                   \
    "umaal lr, r8, r4, " limb "\n"                                                                 \
    "umaal r8, r10, r5, " limb "\n"                                                                \
    "umaal r10, r11, r6, " limb "\n"                                                               \
    "umaal r11, r12, r7, " limb "\n"                                                               \
    "str lr, [r0], #4\n"

/* The loads are adjacent because the core then overlaps them. */
#define COLUMN                                                                                     \
    "ldr lr, [r0]\n"                                                                               \
    "ldr r3, [r1], #4\n"                                                                           \
    MULTIPLY_AND_STORE("r3")

/*
 * Adds HELD times the r2 limbs at r1, and CARRY, to those at r0. A pass takes two digits, so an odd
 * number of them starts halfway.
 */
#define ROW                                                                                        \
    "tst r2, #4\n"                                                                                 \
    "add r2, r1, r2, lsl #2\n"                                                                     \
    "bne 2f\n"                                                                                     \
    "1:\n"                                                                                         \
    FOUR_TIMES(COLUMN)                                                                             \
    "2:\n"                                                                                         \
    FOUR_TIMES(COLUMN)                                                                             \
    "cmp r1, r2\n"                                                                                 \
    "bne 1b\n"

/* sum[0, limbs + 4) = sum[0, limbs) + number * digit. */
static void add_row(hm_limb *sum, const hm_limb *number, size_t limbs, const hm_limb *digit) {
    ASSEMBLY(sum, number, limbs, digit,
        "ldm r3, " HELD "\n"
        "mov r8, #0\n"
        CLEAR_UPPER_CARRY
        ROW
        "stm r0, " CARRY "\n");
}

#if HM_MULTIKEY

/* As add_row(), but the digit that overflows is kept in place of the lowest. */
static void add_cancelling_row(hm_limb *sum, const hm_limb *modulus, size_t limbs,
                               const hm_limb *digit) {
    ASSEMBLY(sum, modulus, limbs, digit,
        "push {r0, r1}\n"
        "ldm r3, " HELD "\n"
        "mov r8, #0\n"
        CLEAR_UPPER_CARRY
        ROW
        "pop {r0, r1}\n"
        "stm r0, " CARRY "\n");
}

#else

/*
 * Adds the multiple of N that clears the lowest digit of `sum`. As N is 1 mod 2^128, the multiplier
 * is that digit negated, and N's own lowest digit contributes only a carry. The digit that
 * overflows at sum[limbs] is kept in place of the cleared one, for the caller to add.
 */
static void cancel_digit(hm_limb *sum, const hm_limb *modulus, size_t limbs) {
    ASSEMBLY(sum, modulus + DIGIT, limbs - DIGIT, sum,
        "push {r2, r3}\n"
        "ldm r0!, " HELD "\n"
        CLEAR_UPPER_CARRY
        "subs r4, r10, r4\n"
        "sbcs r5, r10, r5\n"
        "sbcs r6, r10, r6\n"
        "sbcs r7, r10, r7\n"
        "sbc r8, r10, r10\n"
        "and r8, r8, #1\n" /* The digit and its negative add up to 2^128, unless both are zero. */
        ROW
        "pop {r2, r3}\n"
        "stm r3, " CARRY "\n");
}

#endif

#define LOAD_DOUBLED                                                                               \
    "ldr lr, [r0]\n"                                                                               \
    "adcs lr, lr, lr\n"

/* With r3 = 1 this is an addition that carries through r4, since the flag is taken. */
#define ADD_AND_STORE(limb)                                                                        \
    "umaal lr, r4, r3, " limb "\n"                                                                 \
    "str lr, [r0], #4\n"

/* Doubles sum[0, 2 * limbs) through the carry flag, and adds each digit's square at its place. */
static void double_and_add_squares(hm_limb *sum, const hm_limb *number, size_t limbs) {
    ASSEMBLY(sum, number, number + limbs, 1,
        "mov r4, #0\n"
        "cmn r0, #0\n" /* Clears the carry flag. */
        "1:\n"
        "mov r8, r4\n"
        CLEAR_UPPER_CARRY
        "ldm r1!, " HELD "\n"
        LOAD_DOUBLED MULTIPLY_AND_STORE("r4")
        LOAD_DOUBLED MULTIPLY_AND_STORE("r5")
        LOAD_DOUBLED MULTIPLY_AND_STORE("r6")
        LOAD_DOUBLED MULTIPLY_AND_STORE("r7")
        "mov r4, #0\n"
        LOAD_DOUBLED ADD_AND_STORE("r8")
        LOAD_DOUBLED ADD_AND_STORE("r10")
        LOAD_DOUBLED ADD_AND_STORE("r11")
        LOAD_DOUBLED ADD_AND_STORE("r12")
        "teq r1, r2\n" /* Unlike CMP, it keeps the carry flag. */
        "bne 1b\n");
}

/* From the limbs at r1 and r2 to those from r0 up to r3, with one chain of carries. */
#define CHAIN(operation)                                                                           \
    "1:\n"                                                                                         \
    "ldm r1!, " HELD "\n"                                                                          \
    "ldm r2!, " CARRY "\n"                                                                         \
    operation " r4, r4, r8\n"                                                                      \
    operation " r5, r5, r10\n"                                                                     \
    operation " r6, r6, r11\n"                                                                     \
    operation " r7, r7, r12\n"                                                                     \
    "stm r0!, " HELD "\n"                                                                          \
    "teq r0, r3\n"                                                                                 \
    "bne 1b\n"

/* out = left + right. Returns the carry. */
static hm_limb add(hm_limb *out, const hm_limb *left, const hm_limb *right, size_t limbs) {
    ASSEMBLY(out, left, right, out + limbs,
        "cmn r0, #0\n"
        CHAIN("adcs")
        "mov r0, #0\n"
        "adc r0, r0, r0\n");
    return r0;
}

/* x -= right. Returns all ones for a borrow, and otherwise zero. */
static hm_limb subtract(hm_limb *x, const hm_limb *right, size_t limbs) {
    ASSEMBLY(x, x, right, x + limbs,
        "cmp r0, r0\n" /* Sets the carry flag: no borrow. */
        CHAIN("sbcs")
        "sbc r0, r0, r0\n");
    return r0;
}

/* x += right & mask, without the last carry. */
static void add_masked(hm_limb *x, const hm_limb *right, size_t limbs, hm_limb mask) {
    ASSEMBLY(x, right, x + limbs, mask,
        "cmn r0, #0\n"
        "1:\n"
        "ldm r0, " HELD "\n"
        "ldm r1!, " CARRY "\n"
        "and r8, r8, r3\n"
        "and r10, r10, r3\n"
        "and r11, r11, r3\n"
        "and r12, r12, r3\n"
        "adcs r4, r4, r8\n"
        "adcs r5, r5, r10\n"
        "adcs r6, r6, r11\n"
        "adcs r7, r7, r12\n"
        "stm r0!, " HELD "\n"
        "teq r0, r2\n"
        "bne 1b\n");
}

/* A small C library's memset goes a byte at a time, and would add a tenth to a squaring. */
static void clear(hm_limb *x, size_t limbs) {
    ASSEMBLY(x, x + limbs, 0, 0,
        "1:\n"
        "stm r0!, {r2, r3}\n"
        "stm r0!, {r2, r3}\n"
        "cmp r0, r1\n"
        "bne 1b\n");
}

/* Adds the digit at r1, times the lowest bit of r3, to CARRY. Then on to the next entry and bit. */
#define GATHER_ENTRY                                                                               \
    "ldm r1, " HELD "\n"                                                                           \
    "add r1, r1, r2\n"                                                                             \
    "and lr, r3, #1\n"                                                                             \
    "lsr r3, r3, #1\n"                                                                             \
    "mla r8, r4, lr, r8\n"                                                                         \
    "mla r10, r5, lr, r10\n"                                                                       \
    "mla r11, r6, lr, r11\n"                                                                       \
    "mla r12, r7, lr, r12\n"

/* Reads a digit of all 16 entries, and copies that of the one whose bit is set in `choice`. */
static void gather_digit(hm_limb *out, const hm_limb *table, size_t entry_bytes, uint32_t choice) {
    ASSEMBLY(out, table, entry_bytes, choice,
        "mov r8, #0\n"
        CLEAR_UPPER_CARRY
        FOUR_TIMES(FOUR_TIMES(GATHER_ENTRY))
        "stm r0, " CARRY "\n");
}

/* clang-format on */

#if HM_MULTIKEY

/* For any odd modulus. A reduction of the lowest digit alone, limb by limb, finds the multiplier.
 */
static void cancel_any_digit(hm_limb *sum, const struct hm_montgomery *ring) {
    hm_limb low[DIGIT] = {sum[0], sum[1], sum[2], sum[3]};
    for (size_t i = 0; i < DIGIT; i++) {
        hm_limb multiplier = low[i] * ring->inverse;
        uint64_t carry = 0;
        for (size_t j = i; j < DIGIT; j++) {
            carry += (uint64_t)multiplier * ring->modulus[j - i] + low[j];
            low[j] = (hm_limb)carry;
            carry >>= 32;
        }
        low[i] = multiplier;
    }
    add_cancelling_row(sum, ring->modulus, ring->limbs, low);
}

#endif

/* x = scratch / R mod N, for a scratch below N * R. */
static void reduce_scratch(struct hm_montgomery *ring, hm_limb *x) {
    size_t limbs = ring->limbs;
    for (size_t i = 0; i < limbs; i += DIGIT) {
#if HM_MULTIKEY
        cancel_any_digit(ring->scratch + i, ring);
#else
        cancel_digit(ring->scratch + i, ring->modulus, limbs);
#endif
    }
    /* The sum is below 2N. So N is taken off, and put back if there is a borrow and no carry. */
    hm_limb carry = add(x, ring->scratch + limbs, ring->scratch, limbs);
    hm_limb borrow = subtract(x, ring->modulus, limbs);
    add_masked(x, ring->modulus, limbs, borrow + carry);
}

bool hm_umaal_suits(const struct hm_montgomery *ring) {
    const hm_limb *n = ring->modulus;
    return ring->limbs % DIGIT == 0 && ring->limbs > DIGIT &&
           (HM_MULTIKEY || (n[0] == 1 && (n[1] | n[2] | n[3]) == 0));
}

void hm_umaal_multiply(struct hm_montgomery *ring, hm_limb *x, const hm_limb *factor) {
    size_t limbs = ring->limbs;
    clear(ring->scratch, limbs);
    for (size_t i = 0; i < limbs; i += DIGIT) {
        add_row(ring->scratch + i, factor, limbs, x + i);
    }
    reduce_scratch(ring, x);
}

/* The product of two different digits occurs twice in a square, and is computed once. */
void hm_umaal_square(struct hm_montgomery *ring, hm_limb *x) {
    size_t limbs = ring->limbs;
    clear(ring->scratch, 2 * limbs);
    for (size_t i = 0, next = DIGIT; next < limbs; i = next, next += DIGIT) {
        add_row(ring->scratch + i + next, x + next, limbs - next, x + i);
    }
    double_and_add_squares(ring->scratch, x, limbs);
    reduce_scratch(ring, x);
}

void hm_umaal_reduce(struct hm_montgomery *ring, hm_limb *x) {
    clear(ring->scratch, 2 * ring->limbs);
    (void)add(ring->scratch, ring->scratch, x, ring->limbs);
    reduce_scratch(ring, x);
}

void hm_umaal_select(const struct hm_montgomery *ring, hm_limb *out, const hm_limb *table,
                     unsigned index) {
    for (size_t i = 0; i < ring->limbs; i += DIGIT) {
        gather_digit(out + i, table + i, ring->limbs * sizeof(hm_limb), 1u << index);
    }
}

#endif

/* Products and Montgomery reduction with MULX, ADCX and ADOX, for the System V ABI: see adx.h.
 *
 * All three routines are made of one step, the row. A window of eight limbs stays in r8 to r15.
 * A row adds to it eight limbs at rsi times rdx, and one limb at rdi; it then stores the lowest
 * limb there and moves the window up by one. With B = 2^64 the sum is at most
 * (B^8 - 1) + (B^8 - 1)(B - 1) + (B - 1) = B^9 - 1, so no carry leaves a row, and the processor
 * can overlap one row with the next.
 *
 *   rsi  the block of eight limbs     rcx  the limbs that go into rdx, one a row
 *   rdi  the sum in memory            rbp  zero
 *   rax  a product's low half         rbx  the limb that leaves the window */
#include "adx.h"

#if HM_HAVE_ADX

#ifdef __CET__
#include <cet.h>
#else
#define _CET_ENDBR
#endif

/* The stack frame. */
#define BYTES 0(%rsp)
#define ROWS_END 8(%rsp)
#define BLOCKS_END 16(%rsp)
#define OUT 24(%rsp)
#define CARRY 32(%rsp)
#define FRAME 40

.macro BEGIN name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 6
\name:
    .cfi_startproc
    _CET_ENDBR
    .irp saved, rbx, rbp, r12, r13, r14, r15
    push %\saved
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\saved, 0
    .endr
    sub $FRAME, %rsp
    .cfi_adjust_cfa_offset FRAME
.endm

.macro END name
    add $FRAME, %rsp
    .cfi_adjust_cfa_offset -FRAME
    .irp saved, r15, r14, r13, r12, rbp, rbx
    pop %\saved
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\saved
    .endr
    ret
    .cfi_endproc
    .size \name, . - \name
.endm

/* Applies a two-operand instruction to the eight limbs at rdi and the window. */
.macro INTO_WINDOW operation
    .set .Llimb, 0
    .irp register, r8, r9, r10, r11, r12, r13, r14, r15
    \operation 8 * .Llimb(%rdi), %\register
    .set .Llimb, .Llimb + 1
    .endr
.endm

.macro STORE_WINDOW
    .set .Llimb, 0
    .irp register, r8, r9, r10, r11, r12, r13, r14, r15
    mov %\register, 8 * .Llimb(%rdi)
    .set .Llimb, .Llimb + 1
    .endr
.endm

.macro CLEAR_WINDOW
    .irp register, r8d, r9d, r10d, r11d, r12d, r13d, r14d, r15d
    xor %\register, %\register
    .endr
.endm

/* One product of a row. Low halves ride the carry flag, and the old window the overflow flag. */
.macro PRODUCT index, width, below, own, above
    .if \index < \width
    mulx 8 * \index(%rsi), %rax, \own
    adcx %rax, \below
    .if \index + 1 < \width
    adox \above, \own
    .else
    adox %rbp, \own
    adcx %rbp, \own
    .endif
    .endif
.endm

.macro UPPER_PRODUCTS width
    PRODUCT 2, \width, %r9, %r10, %r11
    PRODUCT 3, \width, %r10, %r11, %r12
    PRODUCT 4, \width, %r11, %r12, %r13
    PRODUCT 5, \width, %r12, %r13, %r14
    PRODUCT 6, \width, %r13, %r14, %r15
    PRODUCT 7, \width, %r14, %r15, %rbp
.endm

/* Uses the block's low `width` limbs. Without `add`, the sum in memory is taken as zero. */
.macro ROW row, width, add
    mov 8 * \row(%rcx), %rdx
    xor %ebp, %ebp
    mov %r8, %rbx
    .if \add
    adox 8 * \row(%rdi), %rbx
    .endif
    PRODUCT 0, \width, %rbx, %r8, %r9
    mov %rbx, 8 * \row(%rdi)
    PRODUCT 1, \width, %r8, %r9, %r10
    UPPER_PRODUCTS \width
.endm

.macro NEXT_TILE
    add $64, %rcx
    add $64, %rdi
.endm

/* Whole rows, eight at a time, until rcx reaches ROWS_END. */
.macro ROWS add
1:
    .irp row, 0, 1, 2, 3, 4, 5, 6, 7
    ROW \row, 8, \add
    .endr
    NEXT_TILE
    cmp ROWS_END, %rcx
    jne 1b
.endm

/* The products of two different limbs of one block, each pair once. */
.macro TRIANGLE add
    CLEAR_WINDOW
    mov %rsi, %rcx
    .irp row, 1, 2, 3, 4, 5, 6, 7
    ROW \row, \row, \add
    .endr
    NEXT_TILE
.endm

/* With N = 1 mod 2^128, the quotient limb is minus the window's lowest, and N's two lowest limbs
 * need no product. The quotient takes the place of the limb that it clears. */
.macro QUOTIENT_ROW row
    mov %r8, %rdx
    neg %rdx
    xor %ebp, %ebp
    mov %rdx, 8 * \row(%rdi)
    adcx %rdx, %r8
    mov %r9, %r8
    adcx %rbp, %r8
    mov %r10, %r9
    UPPER_PRODUCTS 8
.endm

    .text

BEGIN hm_adx_multiply
    shl $3, %rcx
    mov %rcx, BYTES
    lea (%rsi, %rcx), %rax
    mov %rax, BLOCKS_END
    add %rdx, %rcx
    mov %rcx, ROWS_END
    mov %rdx, %rcx
    CLEAR_WINDOW
    ROWS 0
    STORE_WINDOW
    add $64, %rsi
2:
    sub BYTES, %rcx
    sub BYTES, %rdi
    add $64, %rdi
    CLEAR_WINDOW
    ROWS 1
    STORE_WINDOW
    add $64, %rsi
    cmp BLOCKS_END, %rsi
    jne 2b
END hm_adx_multiply

BEGIN hm_adx_square
    shl $3, %rdx
    mov %rdx, BYTES
    add %rsi, %rdx
    mov %rdx, ROWS_END
    movq $0, (%rdi)
    TRIANGLE 0
    ROWS 0
2:
    STORE_WINDOW
    /* The next block's products start 16 limbs above this block's. */
    add %rsi, %rdi
    sub %rcx, %rdi
    add $128, %rdi
    add $64, %rsi
    TRIANGLE 1
    cmp ROWS_END, %rcx
    je 3f
    ROWS 1
    jmp 2b
3:
    STORE_WINDOW

    /* Doubles on the carry flag, and adds each limb's square on the overflow flag. */
    mov %rcx, %rsi
    mov BYTES, %rcx
    sub %rcx, %rsi
    neg %rcx
    lea 64(%rdi, %rcx, 2), %rdi
    xor %ebp, %ebp
4:
    .irp limb, 0, 1, 2, 3, 4, 5, 6, 7
    mov 8 * \limb(%rsi), %rdx
    mulx %rdx, %rax, %rbx
    mov 16 * \limb(%rdi), %r8
    mov 16 * \limb + 8(%rdi), %r9
    adcx %r8, %r8
    adcx %r9, %r9
    adox %rax, %r8
    adox %rbx, %r9
    mov %r8, 16 * \limb(%rdi)
    mov %r9, 16 * \limb + 8(%rdi)
    .endr
    /* LEA and JRCXZ leave both flags alone. */
    lea 64(%rsi), %rsi
    lea 128(%rdi), %rdi
    lea 64(%rcx), %rcx
    jrcxz 5f
    jmp 4b
5:
END hm_adx_square

BEGIN hm_adx_reduce
    mov %rdi, OUT
    shl $3, %rcx
    mov %rcx, BYTES
    mov %rsi, %rdi
    add %rcx, %rsi
    mov %rsi, BLOCKS_END
    add %rdx, %rcx
    mov %rcx, ROWS_END
    movq $0, CARRY
2:
    /* N's first block gives eight quotient limbs, which are the block for the rest of N. */
    sub BYTES, %rcx
    mov %rcx, %rsi
    INTO_WINDOW mov
    .irp row, 0, 1, 2, 3, 4, 5, 6, 7
    QUOTIENT_ROW \row
    .endr
    mov %rdi, %rsi
    NEXT_TILE
    ROWS 1
    mov CARRY, %rdx
    neg %rdx
    INTO_WINDOW adc
    STORE_WINDOW
    adc %ebp, %ebp
    mov %rbp, CARRY
    lea 64(%rsi), %rdi
    cmp BLOCKS_END, %rdi
    jne 2b

    /* Subtracts N times the last carry. MULX masks N, and unlike AND keeps the borrow. */
    mov %rbp, %rdx
    mov %rcx, %rsi
    mov BYTES, %rcx
    sub %rcx, %rsi
    mov OUT, %rbp
    shr $6, %ecx
    clc
3:
    .irp limb, 0, 1, 2, 3, 4, 5, 6, 7
    mulx 8 * \limb(%rsi), %rax, %rbx
    mov 8 * \limb(%rdi), %r8
    sbb %rax, %r8
    mov %r8, 8 * \limb(%rbp)
    .endr
    lea 64(%rsi), %rsi
    lea 64(%rdi), %rdi
    lea 64(%rbp), %rbp
    dec %ecx
    jnz 3b
END hm_adx_reduce

#endif

#ifdef __ELF__
    .section .note.GNU-stack, "", %progbits
#endif

/* Start-up and the stopwatch, in instructions that both cores have. */
    .syntax unified
    .thumb

    .section .vectors, "a"
    .word stack_top, reset, halt, halt

    .text

    .macro function name
    .global \name
    .type \name, %function
\name:
    .endm

function reset
    bl bench_main
function halt
    wfi
    b halt

function read_clock
    ldr r0, =bench_clock
    ldr r0, [r0]
    bx lr

/* The three of read_clock, and the six that bench_count executes around the function. */
    .equ OVERHEAD, 9

function bench_count
    push {r4, r5, r6, lr}
    mov r4, r0
    mov r5, r1
    bl read_clock
    mov r6, r0
    ldm r5!, {r0, r1, r2, r3}
    subs r5, #16
    blx r4
    stm r5!, {r0, r1}
    bl read_clock
    subs r0, r0, r6
    subs r0, #OVERHEAD
    pop {r4, r5, r6, pc}

/* Takes 2 * r0 + 1 instructions, by which the stopwatch is checked. */
function bench_spin
    subs r0, #1
    bne bench_spin
    bx lr

    .section .note.GNU-stack, "", %progbits

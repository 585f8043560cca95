/* The addresses are those of renode/bench/bus.repl. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 256K
}

bench_clock = 0x40000000;
bench_replies = 0x60000000;
bench_requests = 0x60400000;

ENTRY(reset)

/* The emulator loads .data where it runs, and its RAM starts as zeros. */
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : { *(.data*) } > RAM
    .bss : { *(.bss*) *(COMMON) } > RAM
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
}

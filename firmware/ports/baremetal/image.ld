/* The layout of every image. A board's memory.ld defines FLASH, BLOB, JOURNAL and RAM. */
INCLUDE memory.ld
ENTRY(image_start)

image_blob = ORIGIN(BLOB);
image_blob_end = ORIGIN(BLOB) + LENGTH(BLOB);
image_journal = ORIGIN(JOURNAL);
image_journal_end = ORIGIN(JOURNAL) + LENGTH(JOURNAL);

SECTIONS
{
    .text : {
        KEEP(*(.vectors.core))
        KEEP(*(.vectors.board))
        *(.text .text.* .rodata .rodata.*)
        . = ALIGN(8);
    } > FLASH

    .ARM.exidx : { *(.ARM.exidx*) } > FLASH

    /* First in RAM, so that an overflow runs off its start instead of into the keys. */
    .stack (NOLOAD) : {
        image_stack = .;
        . += DEFINED(image_stack_bytes) ? image_stack_bytes : 2560;
        image_stack_end = .;
    } > RAM

    .data : ALIGN(8) {
        image_data = .;
        *(.data .data.*)
        . = ALIGN(8);
        image_data_end = .;
    } > RAM AT > FLASH
    image_data_load = LOADADDR(.data);

    .bss (NOLOAD) : ALIGN(8) {
        image_bss = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(8);
        image_bss_end = .;
    } > RAM
}

/* For meter-multikey.elf. Its blob holds a table of 52 KiB, so it begins lower. */
MEMORY
{
    FLASH   (rx) : ORIGIN = 0x00000000, LENGTH = 128K
    BLOB    (r)  : ORIGIN = 0x000B0000, LENGTH = 64K
    JOURNAL (r)  : ORIGIN = 0x000C0000, LENGTH = 256K
    RAM     (rw) : ORIGIN = 0x20000000, LENGTH = 256K
}

image_stack_bytes = 4096;

/* BLOB and JOURNAL are whole 4 KiB pages, so that flashing one region leaves the others. */
MEMORY
{
    FLASH   (rx) : ORIGIN = 0x00000000, LENGTH = 64K
    BLOB    (r)  : ORIGIN = 0x000BE000, LENGTH = 8K
    JOURNAL (r)  : ORIGIN = 0x000C0000, LENGTH = 256K
    RAM     (rw) : ORIGIN = 0x20000000, LENGTH = 256K
}

/* The journal has the second bank to itself, so code and interrupts run while it is written. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 64K
    BLOB (r) : ORIGIN = 0x08016000, LENGTH = 8K
    JOURNAL (r) : ORIGIN = 0x08018000, LENGTH = 96K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 20K
}

/* QEMU's mps2-an386 board, a Cortex-M4F. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

ENTRY(reset)

SECTIONS
{
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : ALIGN(8) { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
    .bss (NOLOAD) : ALIGN(8) { bss_start = .; *(.bss*) *(COMMON) bss_end = .; } > RAM
    data_image = LOADADDR(.data);
    end = bss_end; /* where the C library's printf finds its heap */
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
}

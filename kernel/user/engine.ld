/* SPDX-License-Identifier: MIT */
/* The engine sits at a fixed address, behind the replacement vDSO (OD_VDSO_ADDRESS). */
ENTRY(_start)

PHDRS {
	text PT_LOAD FLAGS(5);
	data PT_LOAD FLAGS(6);
	stack PT_GNU_STACK FLAGS(6);
}

SECTIONS {
	. = 0x6f0000000000;
	.text : {
		KEEP(*(.vdso))
		od_text_start = .;
		*(.text .text.*)
		od_text_end = .;
	} :text
	.rodata : { *(.rodata .rodata.* .data.rel.ro .data.rel.ro.* .got .got.plt) } :text
	.shared ALIGN(8) : { od_shared_start = .; KEEP(*(.shared)) od_shared_end = .; } :text
	. = ALIGN(4096);
	.data : { *(.data .data.*) } :data
	.bss : { *(.bss .bss.* COMMON) } :data
	/DISCARD/ : { *(.note.*) *(.comment) }
}

/* SPDX-License-Identifier: MIT */
/* What kernel/user/engine.ld defines, in an ordinary program. */
SECTIONS {
	.shared : { od_shared_start = .; KEEP(*(.shared)) od_shared_end = .; }
} INSERT AFTER .data;

od_text_start = __executable_start;
od_text_end = __etext;

/* No program enters the engine here. */
od_main = 0;
od_on_call = 0;
od_on_counter = 0;
od_on_diverted = 0;
od_on_fault = 0;

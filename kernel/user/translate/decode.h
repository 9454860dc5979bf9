/* SPDX-License-Identifier: MIT */
/* Finds the parts of an x86-64 instruction that matter when it is moved. */
#ifndef OD_TRANSLATE_DECODE_H
#define OD_TRANSLATE_DECODE_H

#include <linux/types.h>
#include <stdbool.h>

#define OD_MAX_INSTRUCTION 15
#define OD_REGISTERS 16 /* general ones */
#define OD_NO_REGISTER 0xff

enum od_branching {
	OD_GOES_ON,
	OD_JUMPS,
	OD_BRANCHES, /* on a flag or on %rcx */
	OD_CALLS,
	OD_JUMPS_INDIRECTLY,
	OD_CALLS_INDIRECTLY,
	OD_RETURNS,
	OD_ASKS_KERNEL,
	OD_TRAPS, /* as a rule; what follows need not be code */
	OD_ESCAPES, /* to another code segment */
};

/* Places are offsets from the first byte. */
struct od_instruction {
	__u8 size;
	__u8 control;
	__u8 map; /* 0 for one-byte opcodes, 1 for those after 0f, and so on */
	__u8 opcode;
	__u8 modrm; /* its place, or 0 if there is none */
	__u8 extension; /* the place of the byte with REX.B or its like, if @rex or @inverted */
	__u8 rex;
	__u8 segment; /* the prefix for %fs or %gs, or 0 */
	__u8 uses; /* a bit for each of the low eight register numbers that its fields name */
	bool inverted; /* a VEX, EVEX or XOP prefix holds that bit */
	bool short_address;
	bool repeats;
	bool relative; /* its operand is at @displacement from the next instruction */
	bool invalid;
	bool may_load, may_store;
	__s32 displacement; /* or where it jumps to, or what a return pops besides */
};

/* @bytes must have twice OD_MAX_INSTRUCTION bytes. What is no instruction decodes as OD_TRAPS. */
void od_decode(struct od_instruction *instruction, const __u8 *bytes);

/* A "rep movs" or "rep stos", which a signal can interrupt midway. */
static inline bool od_stores_string(const struct od_instruction *instruction)
{
	return instruction->repeats && !instruction->map &&
	       ((instruction->opcode & ~1) == 0xa4 || (instruction->opcode & ~1) == 0xaa);
}

#endif

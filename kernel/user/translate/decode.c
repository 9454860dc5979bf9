// SPDX-License-Identifier: MIT
#include "kernel/user/translate/decode.h"

/*
 * What follows each opcode.
 *
 *	.  nothing		m  ModRM		g  ModRM, and an immediate for "test"
 *	b  8 bits		B  ModRM and 8 bits	w  16 bits
 *	z  16 or 32 bits	Z  ModRM and those	v  16, 32 or 64 bits
 *	j  8-bit distance	J  32-bit distance	o  an address
 *	e  24 bits		D  ModRM and 32 bits	W  ModRM and 16 bits
 *	p  it is a prefix	x  it is invalid
 */
/* clang-format off */
static const char forms[2][257] = {
	"mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
	"pppppppppppppppp" "................" "xxxmppppzZbB...." "jjjjjjjjjjjjjjjj"
	"BZxBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "jjjjbbbbJJxj...." "p.pp..gg......mm",

	"mmmmx.....xxxm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
	"JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm",
};
/* clang-format on */

#define REX_W 8

struct reading {
	const __u8 *bytes;
	int at;
	bool short_operand;
	bool vector; /* it has a VEX, EVEX or XOP prefix */
	bool in_memory; /* its ModRM names an address */
	int selector; /* the middle field of its ModRM */
};

static void read_prefixes(struct od_instruction *instruction, struct reading *reading)
{
	for (; reading->at < OD_MAX_INSTRUCTION; reading->at++) {
		__u8 byte = reading->bytes[reading->at];

		if (forms[0][byte] != 'p')
			return;
		instruction->rex = byte >> 4 == 4 ? byte : 0;
		instruction->extension = reading->at;
		reading->short_operand |= byte == 0x66;
		instruction->short_address |= byte == 0x67;
		instruction->repeats |= byte == 0xf2 || byte == 0xf3;
		if (byte == 0x64 || byte == 0x65)
			instruction->segment = byte;
	}
}

static void read_opcode(struct od_instruction *instruction, struct reading *reading)
{
	const __u8 *next = reading->bytes + reading->at;

	if (next[0] == 0xc5) {
		reading->vector = true;
		instruction->map = 1;
		instruction->uses = 1 << (~next[1] >> 3 & 7);
		reading->at += 2;
	} else if (next[0] == 0xc4 || next[0] == 0x62 || (next[0] == 0x8f && next[1] & 0x18)) {
		reading->vector = instruction->inverted = true;
		instruction->extension = reading->at + 1;
		instruction->map = next[1] & (next[0] == 0x62 ? 7 : 31);
		instruction->uses = 1 << (~next[2] >> 3 & 7);
		reading->at += next[0] == 0x62 ? 4 : 3;
	} else if (next[0] == 0x0f) {
		instruction->map = next[1] == 0x38 ? 2 : next[1] == 0x3a ? 3 : 1;
		reading->at += instruction->map == 1 ? 1 : 2;
	}
	instruction->opcode = reading->bytes[reading->at++];
}

static char form_of(const struct od_instruction *instruction, const struct reading *reading)
{
	/* AMD's extrq and insertq. */
	if (instruction->map == 1 && instruction->opcode == 0x78 && !reading->vector)
		return 'W';
	if (instruction->map < 2)
		return forms[instruction->map][instruction->opcode];
	if (instruction->map == 3 || instruction->map == 8)
		return 'B';
	return instruction->map == 10 ? 'D' : 'm';
}

static __s32 signed_at(const __u8 *bytes, int size)
{
	__s32 value = 0;

	if (size == 1)
		return (__s8)bytes[0];
	__builtin_memcpy(&value, bytes, sizeof(value));
	return value;
}

static void read_modrm(struct od_instruction *instruction, struct reading *reading)
{
	__u8 modrm = reading->bytes[instruction->modrm = reading->at++];
	int mode = modrm >> 6, base = modrm & 7;

	reading->selector = modrm >> 3 & 7;
	instruction->uses |= 1 << reading->selector;
	if (mode == 3)
		return;
	reading->in_memory = true;
	instruction->relative = !mode && base == 5;
	if (instruction->relative)
		instruction->displacement = signed_at(reading->bytes + reading->at, 4);
	if (base == 4)
		base = reading->bytes[reading->at++] & 7;
	reading->at += mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
}

static int immediate_size(const struct od_instruction *instruction, const struct reading *reading,
			  char form)
{
	int operand = reading->short_operand && !(instruction->rex & REX_W) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
	case 'j':
		return 1;
	case 'w':
	case 'W':
		return 2;
	case 'e':
		return 3;
	case 'D':
	case 'J':
		return 4;
	case 'z':
	case 'Z':
		return operand;
	case 'v':
		return instruction->rex & REX_W ? 8 : operand;
	case 'o':
		return instruction->short_address ? 4 : 8;
	case 'g':
		return reading->selector > 1 ? 0 : instruction->opcode & 1 ? operand : 1;
	}
	return 0;
}

static enum od_branching control_of(const struct od_instruction *instruction,
				    const struct reading *reading)
{
	static const __u8 by_selector[8] = { [2] = OD_CALLS_INDIRECTLY,
					     [3] = OD_ESCAPES,
					     [4] = OD_JUMPS_INDIRECTLY,
					     [5] = OD_ESCAPES };

	switch (reading->vector ? 0 : instruction->map << 8 | instruction->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		return OD_BRANCHES;
	case 0xe8:
		return OD_CALLS;
	case 0xe9:
	case 0xeb:
		return OD_JUMPS;
	case 0xc2:
	case 0xc3:
		return OD_RETURNS;
	case 0xff:
		return by_selector[reading->selector];
	case 0x105:
		return OD_ASKS_KERNEL;
	case 0xcc:
	case 0xcd:
	case 0xf1:
	case 0xf4:
		return OD_TRAPS;
	case 0xca:
	case 0xcb:
	case 0xcf:
		return OD_ESCAPES;
	}
	return OD_GOES_ON;
}

/* Errs towards "may", and knows only the commonest instructions that do not. */
static void find_accesses(struct od_instruction *instruction, const struct reading *reading)
{
	int code = instruction->map << 8 | instruction->opcode;

	instruction->may_load = instruction->may_store = reading->in_memory;
	switch (code) {
	case 0x00 ... 0x3f:
		instruction->may_store &= !(code & 2) && code < 0x38;
		break;
	case 0x80 ... 0x83:
		instruction->may_store &= reading->selector != 7;
		break;
	case 0x63:
	case 0x84 ... 0x85:
	case 0x8a ... 0x8b:
	case 0x110:
	case 0x128:
	case 0x16f:
	case 0x1b6 ... 0x1b7:
	case 0x1be ... 0x1bf:
		instruction->may_store = false;
		break;
	case 0x8d:
	case 0x11f:
		instruction->may_load = instruction->may_store = false;
		break;
	case 0x58 ... 0x5f:
	case 0x9d:
	case 0xc9:
	case 0xd7:
		instruction->may_load = true;
		break;
	case 0x50 ... 0x57:
	case 0x68:
	case 0x6a:
	case 0x9c:
	case 0xa0 ... 0xa7:
	case 0xaa ... 0xaf:
	case 0xc8:
	case 0xff:
	case 0x1a0:
	case 0x1a8:
	case 0x1f7:
		instruction->may_load = instruction->may_store = true;
	}
}

void od_decode(struct od_instruction *instruction, const __u8 *bytes)
{
	struct reading reading = { .bytes = bytes };
	int immediate;
	char form;

	*instruction = (struct od_instruction){ 0 };
	read_prefixes(instruction, &reading);
	read_opcode(instruction, &reading);
	form = form_of(instruction, &reading);
	if (form == 'm' || form == 'g' || (form >= 'A' && form <= 'Z' && form != 'J'))
		read_modrm(instruction, &reading);
	immediate = immediate_size(instruction, &reading, form);
	instruction->size = reading.at + immediate;
	if (form == 'x' || instruction->size > OD_MAX_INSTRUCTION) {
		*instruction = (struct od_instruction){
			.size = form == 'x' && reading.at < OD_MAX_INSTRUCTION ? reading.at
									       : OD_MAX_INSTRUCTION,
			.control = OD_TRAPS,
			.invalid = true,
		};
		return;
	}
	if (form == 'j' || form == 'J')
		instruction->displacement = signed_at(bytes + reading.at, immediate);
	else if (form == 'w')
		instruction->displacement = bytes[reading.at] | bytes[reading.at + 1] << 8;
	instruction->control = control_of(instruction, &reading);
	find_accesses(instruction, &reading);
}

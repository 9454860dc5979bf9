// SPDX-License-Identifier: MIT
#include "kernel/user/translate/shape.h"
#include "kernel/core/hash.h"
#include "kernel/user/translate/decode.h"

#define MAX_LAYOUT 16 /* instructions of padding, and jumps */
#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1

enum {
	OPERAND,
	BASE,
	INDEX,
	ROLES_EACH
};

struct operation {
	__u16 code; /* its map and opcode, in one of the forms that mean the same */
	__u8 extension; /* what the register field adds to that */
	bool wide, in_memory;
};

static bool fetch(struct od_instruction *instruction, __u8 *bytes, __u64 pc)
{
	__u64 first = od_min(OD_PAGE - pc % OD_PAGE, (__u64)OD_MAX_INSTRUCTION);

	if (od_peek(bytes, pc, first))
		return false;
	od_decode(instruction, bytes);
	if (instruction->size <= first)
		return true;
	if (od_peek(bytes, pc, OD_MAX_INSTRUCTION))
		return false;
	od_decode(instruction, bytes);
	return true;
}

static int code_of(const struct od_instruction *instruction)
{
	return instruction->map << 8 | instruction->opcode;
}

static bool is_padding(const struct od_instruction *instruction)
{
	return code_of(instruction) == 0x11f ||
	       (code_of(instruction) == 0x90 && !instruction->repeats && !instruction->rex);
}

static bool has_extension(int code)
{
	return (code >= 0x80 && code <= 0x83) || code == 0xc0 || code == 0xc1 || code == 0xc6 ||
	       code == 0xc7 || (code >= 0xd0 && code <= 0xdf) || code == 0xf6 || code == 0xf7 ||
	       code == 0xfe || code == 0xff;
}

static bool is_on_integers(int code)
{
	return code < 0xd8 || (code >= 0xe0 && code <= 0xff) || (code & ~15) == 0x140 ||
	       code == 0x1af || (code & ~9) == 0x1b6;
}

static __u8 extended(const struct od_instruction *instruction, int field, int rex_bit)
{
	return (field & 7) | (instruction->rex & rex_bit ? 8 : 0);
}

static void read_operands(struct operation *operation, __u8 *registers,
			  const struct od_instruction *instruction, const __u8 *modrm)
{
	bool integers = is_on_integers(operation->code), has_sib;
	int base;

	operation->in_memory = *modrm < 0xc0;
	if (has_extension(operation->code))
		operation->extension = *modrm >> 3 & 7;
	else if (integers)
		registers[OPERAND] = extended(instruction, *modrm >> 3, REX_R);
	if (instruction->inverted || !(integers || operation->in_memory))
		return;
	has_sib = operation->in_memory && (*modrm & 7) == 4;
	base = modrm[has_sib] & 7;
	if (*modrm >= 0x40 || base != 5)
		registers[BASE] = extended(instruction, base, REX_B);
	if (has_sib && extended(instruction, modrm[1] >> 3, REX_X) != 4)
		registers[INDEX] = extended(instruction, modrm[1] >> 3, REX_X);
}

static __u64 read_operation(__u8 *registers, const struct od_instruction *instruction,
			    const __u8 *bytes)
{
	int code = code_of(instruction);
	struct operation operation = { code, .wide = instruction->rex & REX_W };

	if (instruction->modrm)
		read_operands(&operation, registers, instruction, bytes + instruction->modrm);
	if (code < 0x40 && (code & 6) == 4) {
		/* Arithmetic with a constant has a form of its own for %rax. */
		operation.code = 0x80 | (code & 1);
		operation.extension = code >> 3;
		registers[BASE] = 0;
	} else if ((code & ~15) == 0x50 || (code & ~15) == 0xb0) {
		operation.code &= ~7;
	} else if ((code & ~15) == 0x180) {
		operation.code -= 0x110;
	} else if (code == 0x83 || code == 0xeb) {
		operation.code -= 2;
	}
	return operation.code | operation.extension << 16 | operation.wide << 20 |
	       operation.in_memory << 21 | od_stores_string(instruction) << 22;
}

static __u32 bit_of(__u8 number)
{
	return number == OD_NO_REGISTER ? 0 : 1u << number;
}

/* Notes what the operation reads before any sets it. Of the setters, only the common are known. */
static void follow_registers(struct od_code_shape *shape, __u32 *set, const __u8 *registers,
			     const struct od_instruction *instruction, const __u8 *bytes)
{
	int code = code_of(instruction);
	bool direct = instruction->modrm && bytes[instruction->modrm] >= 0xc0;
	bool clears = direct && (code & ~2) == 0x31 && registers[OPERAND] == registers[BASE];
	bool loads = code == 0x63 || (code & ~2) == 0x69 || (code & ~1) == 0x8a || code == 0x8d ||
		     (code & ~9) == 0x1b6;
	bool stores = direct && ((code & ~1) == 0x88 || (code & ~1) == 0xc6);
	__u32 operand = bit_of(registers[OPERAND]), base = bit_of(registers[BASE]);

	if (!clears)
		shape->live |=
			((loads ? 0 : operand) | (stores ? 0 : base) | bit_of(registers[INDEX])) &
			~*set;
	*set |= (loads || clears ? operand : 0) | (stores ? base : 0);
	if ((code & ~7) == 0x58 || (code & ~7) == 0xb8) /* pop, and mov of a constant */
		*set |= bit_of(extended(instruction, code, REX_B));
}

/* Returns 0 where only a run could tell. */
static __u64 successor(const struct od_instruction *instruction, __u64 pc)
{
	__u64 next = pc + instruction->size;

	switch (instruction->control) {
	case OD_GOES_ON:
		return next;
	case OD_BRANCHES:
		return next + od_min(instruction->displacement, 0);
	case OD_JUMPS:
	case OD_CALLS:
		return next + instruction->displacement;
	}
	return 0;
}

bool od_read_shape(struct od_code_shape *shape, __u64 pc, __u32 opening)
{
	__u8 bytes[2 * OD_MAX_INSTRUCTION] = { 0 };
	struct od_instruction instruction;
	int length = 0, layout = 0;
	__u32 set = 0;

	shape->hash = 1;
	shape->live = 0;
	memset(shape->registers, OD_NO_REGISTER, sizeof(shape->registers));
	for (; pc && length < OD_SHAPE_LENGTH && fetch(&instruction, bytes, pc);
	     pc = successor(&instruction, pc)) {
		__u8 *registers = shape->registers + length * ROLES_EACH;

		if (is_padding(&instruction) || (length && instruction.control == OD_JUMPS)) {
			if (!length || ++layout > MAX_LAYOUT)
				break;
			continue;
		}
		shape->hash =
			od_crc_word(shape->hash, read_operation(registers, &instruction, bytes));
		follow_registers(shape, &set, registers, &instruction, bytes);
		if (length++)
			continue;
		shape->opening = shape->hash | 1;
		shape->is_string = od_stores_string(&instruction);
		if (opening && opening != shape->opening)
			return false;
	}
	return length;
}

void od_pass_layout(struct od_registers *regs, __u64 (*read_word)(__u64 address))
{
	__u8 bytes[2 * OD_MAX_INSTRUCTION] = { 0 };
	struct od_instruction instruction;

	/* Padding may be long, but it never repeats. */
	for (int jumps = 0; jumps < MAX_LAYOUT && fetch(&instruction, bytes, regs->rip);
	     jumps += !is_padding(&instruction)) {
		if (instruction.control == OD_RETURNS) {
			regs->rip = read_word(regs->rsp);
			regs->rsp += sizeof(regs->rip) + instruction.displacement;
		} else if (is_padding(&instruction) || instruction.control == OD_JUMPS) {
			regs->rip = successor(&instruction, regs->rip);
		} else {
			return;
		}
	}
}

__u64 od_register_value(const struct od_registers *regs, __u8 number)
{
	const __u64 *low[] = { &regs->rax, &regs->rcx, &regs->rdx, &regs->rbx,
			       &regs->rsp, &regs->rbp, &regs->rsi, &regs->rdi };

	return number < od_count(low) ? *low[number] : (&regs->r8)[number % 8];
}

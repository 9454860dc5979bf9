// SPDX-License-Identifier: MIT
/*
 * The code that stands for each instruction.
 *
 * None of it changes the flags or touches the program's stack, so it compares by "lea" and
 * "jrcxz", and spills registers to the engine's data, which the cache lies within reach of.
 */
#include "kernel/user/translate/emit.h"

enum {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI
};

#define JRCXZ "\xe3"
#define JMP_SHORT "\xeb"
#define JMP "\xe9"
#define DECREMENT_RCX "\x48\x8d\x49\xff" /* lea -1(%rcx), %rcx */
#define REX_W 0x48

#define put(emitter, text) put_bytes(emitter, text, sizeof(text) - 1)

static inline void put_bytes(struct od_emitter *emitter, const void *bytes, __u64 size)
{
	for (__u64 i = 0; i < size; i++)
		emitter->at[i] = ((const __u8 *)bytes)[i];
	emitter->at += size;
}

static void put_byte(struct od_emitter *emitter, __u8 byte)
{
	*emitter->at++ = byte;
}

static void put_32(struct od_emitter *emitter, __u32 value)
{
	put_bytes(emitter, &value, sizeof(value));
}

/* The last four bytes of an instruction that refers to @target. */
static void put_distance(struct od_emitter *emitter, const void *target)
{
	put_32(emitter, (const __u8 *)target - emitter->at - 4);
}

static void move(struct od_emitter *emitter, __u8 opcode, int reg, const void *place)
{
	put_bytes(emitter, (__u8[]){ REX_W, opcode, reg << 3 | 5 }, 3);
	put_distance(emitter, place);
}

static void store(struct od_emitter *emitter, int reg, void *place)
{
	move(emitter, 0x89, reg, place);
}

static void load(struct od_emitter *emitter, int reg, const void *place)
{
	move(emitter, 0x8b, reg, place);
}

static void set(struct od_emitter *emitter, int reg, __u64 value)
{
	put_bytes(emitter, (__u8[]){ REX_W | reg >> 3, 0xb8 | (reg & 7) }, 2);
	put_bytes(emitter, &value, sizeof(value));
}

static void add_to_rcx(struct od_emitter *emitter, int reg)
{
	put_bytes(emitter, (__u8[]){ REX_W | reg >> 3, 0x8d, 0x4c, RCX << 3 | (reg & 7), 0 }, 5);
}

static void jump(struct od_emitter *emitter, const void *target)
{
	put(emitter, JMP);
	put_distance(emitter, target);
}

/* A short jump forwards, to where land() is called with the result. */
static __u8 *skip(struct od_emitter *emitter, const char *opcode)
{
	put_bytes(emitter, opcode, 2);
	return emitter->at;
}

static void land(struct od_emitter *emitter, __u8 *from)
{
	from[-1] = emitter->at - from;
}

static void note_origin(struct od_emitter *emitter, __u64 pc, __u8 spilled)
{
	*emitter->origin++ = (struct od_origin){ pc, emitter->at, spilled };
}

static void spill_both(struct od_emitter *emitter)
{
	store(emitter, RAX, &od_spilled[0]);
	store(emitter, RCX, &od_spilled[1]);
}

static void unspill_both(struct od_emitter *emitter)
{
	load(emitter, RAX, &od_spilled[0]);
	load(emitter, RCX, &od_spilled[1]);
}

void od_emit_landing(struct od_emitter *emitter, __u64 pc)
{
	__u8 *same;

	set(emitter, RCX, -pc);
	add_to_rcx(emitter, RAX);
	same = skip(emitter, JRCXZ);
	jump(emitter, od_missed);
	land(emitter, same);
	unspill_both(emitter);
}

void od_emit_sentries(struct od_emitter *emitter, __u64 pc)
{
	if (!emitter->style.sentries)
		return;
	spill_both(emitter);
	for (__u32 i = 0; i < emitter->style.sentries; i++) {
		__u8 *same;

		load(emitter, RAX, &od_sentries[i].word);
		put(emitter, "\x48\x8b\x00"); /* mov (%rax), %rax */
		load(emitter, RCX, &od_sentries[i].negated);
		add_to_rcx(emitter, RAX);
		same = skip(emitter, JRCXZ);
		set(emitter, RAX, pc);
		jump(emitter, od_missed);
		land(emitter, same);
	}
	unspill_both(emitter);
}

/* With both spilled, leaves for @pc if %rcx is 0. */
static void leave_if_zero(struct od_emitter *emitter, __u64 pc)
{
	__u8 *same = skip(emitter, JRCXZ), *other = skip(emitter, JMP_SHORT);

	land(emitter, same);
	set(emitter, RAX, pc);
	jump(emitter, od_missed);
	land(emitter, other);
}

void od_emit_sum_check(struct od_emitter *emitter, __u64 pc)
{
	if (pc != emitter->style.awaited)
		return;
	spill_both(emitter);
	for (int reg = 0; reg < OD_REGISTERS; reg++)
		if (reg != RCX)
			add_to_rcx(emitter, reg);
	load(emitter, RAX, &od_negated_sum);
	add_to_rcx(emitter, RAX);
	leave_if_zero(emitter, pc);
	unspill_both(emitter);
}

void od_emit_probe(struct od_emitter *emitter, const struct od_probe *probe, __u64 pc)
{
	spill_both(emitter);
	for (int reg = 0; reg < OD_REGISTERS; reg++) {
		if (!(probe->watched >> reg & 1))
			continue;
		/* Nothing after this needs %rax as it was. */
		if (reg == RCX)
			load(emitter, RAX, &od_spilled[1]);
		set(emitter, RCX, -probe->values[reg]);
		add_to_rcx(emitter, reg == RCX ? RAX : reg);
		leave_if_zero(emitter, pc);
	}
	load(emitter, RCX, &od_countdown);
	put(emitter, DECREMENT_RCX);
	leave_if_zero(emitter, pc);
	store(emitter, RCX, &od_countdown);
	unspill_both(emitter);
}

/* Leaves %rcx spilled, and returns the jump that is taken when the fuel has run out. */
static __u8 *tick(struct od_emitter *emitter)
{
	store(emitter, RCX, &od_spilled[1]);
	load(emitter, RCX, &od_fuel);
	put(emitter, DECREMENT_RCX);
	store(emitter, RCX, &od_fuel);
	return skip(emitter, JRCXZ);
}

/* The jump at its start goes nowhere, until the cache joins it to the block for @pc. */
void od_emit_exit(struct od_emitter *emitter, __u64 pc)
{
	__u8 *joint;

	note_origin(emitter, pc, OD_NO_REGISTER);
	put(emitter, JMP "\0\0\0\0");
	joint = emitter->at;
	store(emitter, RAX, &od_spilled[0]);
	if (emitter->links) {
		move(emitter, 0x8d, RAX, joint);
		store(emitter, RAX, &od_exit_jump);
	}
	set(emitter, RAX, pc);
	jump(emitter, od_leave_cache);
}

static void go_to(struct od_emitter *emitter, __u64 pc, __u64 target)
{
	__u8 *empty;

	if (target > pc)
		return od_emit_exit(emitter, target);
	empty = tick(emitter);
	load(emitter, RCX, &od_spilled[1]);
	od_emit_exit(emitter, target);
	land(emitter, empty);
	store(emitter, RAX, &od_spilled[0]);
	set(emitter, RAX, target);
	jump(emitter, od_missed);
}

static void go_to_rax(struct od_emitter *emitter)
{
	__u8 *empty = tick(emitter);

	if (emitter->links) {
		put(emitter, "\x0f\xb7\xc8"); /* movzwl %ax, %ecx */
		put(emitter, "\x65\xff\x24\xcd"); /* jmp *%gs:offset(, %rcx, 8) */
		put_32(emitter, (char *)od_landings - (char *)od_cpu());
	}
	land(emitter, empty);
	jump(emitter, od_missed);
}

/* One store, so that it faults as a call does. Returns the place of the distance to the value. */
static __u8 *push_constant(struct od_emitter *emitter)
{
	put(emitter, "\xff\x35\0\0\0\0");
	return emitter->at;
}

static void put_constant(struct od_emitter *emitter, __u8 *push, __u64 value)
{
	*(__u32 *)(push - 4) = emitter->at - push;
	put_bytes(emitter, &value, sizeof(value));
}

/* Spills %rax, and loads the operand of an indirect jump into it. */
static void load_target(struct od_emitter *emitter, const struct od_instruction *instruction,
			const __u8 *bytes, __u64 next)
{
	const __u8 *modrm = bytes + instruction->modrm;

	store(emitter, RAX, &od_spilled[0]);
	if (instruction->relative)
		set(emitter, RAX, next + instruction->displacement);
	if (instruction->segment)
		put_byte(emitter, instruction->segment);
	if (instruction->short_address)
		put_byte(emitter, 0x67);
	if (instruction->relative)
		return put(emitter, "\x48\x8b\x00"); /* mov (%rax), %rax */
	put_bytes(emitter, (__u8[]){ REX_W | (instruction->rex & 3), 0x8b, *modrm & 0xc7 }, 3);
	put_bytes(emitter, modrm + 1, instruction->size - instruction->modrm - 1);
}

static void branch(struct od_emitter *emitter, const struct od_instruction *instruction, __u64 pc)
{
	__u64 next = pc + instruction->size;
	__u8 *taken;

	if (instruction->short_address)
		put_byte(emitter, 0x67);
	put_byte(emitter, instruction->map ? instruction->opcode - 0x10 : instruction->opcode);
	put_byte(emitter, 0);
	taken = emitter->at;
	od_emit_exit(emitter, next);
	land(emitter, taken);
	go_to(emitter, pc, next + instruction->displacement);
}

/* The program is out of reach, so a register that the instruction does not use takes %rip's part.
 */
static void copy_relative(struct od_emitter *emitter, const struct od_instruction *instruction,
			  const __u8 *bytes, __u64 pc)
{
	__u64 address = pc + instruction->size + instruction->displacement;
	__u8 uses = instruction->uses, *copy;
	int base = !(uses & 1 << RSI) ? RSI : !(uses & 1 << RDI) ? RDI : RBX;

	if (instruction->modrm == 2 && (instruction->rex & REX_W) == REX_W && bytes[1] == 0x8d)
		return set(emitter, (bytes[2] >> 3 & 7) | (instruction->rex & 4) << 1, address);
	note_origin(emitter, pc, base);
	store(emitter, base, &od_spilled[0]);
	set(emitter, base, address);
	copy = emitter->at;
	put_bytes(emitter, bytes, instruction->size);
	copy[instruction->modrm] = 0x80 | (copy[instruction->modrm] & 0x38) | base;
	*(__u32 *)(copy + instruction->modrm + 1) = 0;
	if (instruction->inverted)
		copy[instruction->extension] |= 0x20;
	else if (instruction->rex)
		copy[instruction->extension] &= ~1;
	load(emitter, base, &od_spilled[0]);
}

void od_emit_instruction(struct od_emitter *emitter, const struct od_instruction *instruction,
			 const __u8 *bytes, __u64 pc)
{
	__u64 next = pc + instruction->size;
	__u8 *push;

	switch (instruction->control) {
	case OD_BRANCHES:
		return branch(emitter, instruction, pc);
	case OD_JUMPS:
		return go_to(emitter, pc, next + instruction->displacement);
	case OD_CALLS:
		note_origin(emitter, pc, OD_NO_REGISTER);
		push = push_constant(emitter);
		go_to(emitter, pc, next + instruction->displacement);
		return put_constant(emitter, push, next);
	case OD_JUMPS_INDIRECTLY:
		note_origin(emitter, pc, RAX);
		load_target(emitter, instruction, bytes, next);
		return go_to_rax(emitter);
	case OD_CALLS_INDIRECTLY:
		note_origin(emitter, pc, RAX);
		load_target(emitter, instruction, bytes, next);
		push = push_constant(emitter);
		go_to_rax(emitter);
		return put_constant(emitter, push, next);
	case OD_RETURNS:
		note_origin(emitter, pc, RAX);
		store(emitter, RAX, &od_spilled[0]);
		put(emitter, "\x58"); /* pop %rax */
		if (instruction->displacement) {
			put(emitter, "\x48\x8d\xa4\x24"); /* lea size(%rsp), %rsp */
			put_32(emitter, instruction->displacement);
		}
		return go_to_rax(emitter);
	}
	if (instruction->relative)
		return copy_relative(emitter, instruction, bytes, pc);
	note_origin(emitter, pc, OD_NO_REGISTER);
	put_bytes(emitter, bytes, instruction->size);
}

// SPDX-License-Identifier: MIT
/*
 * Evaluates the conditions of breakpoints, in gdb's agent bytecode, so that a hit at which none
 * holds costs no halt. gdb evaluates them again at each halt, so whatever goes wrong here counts as
 * holding.
 */
#include "kernel/user/debug/debug.h"

#define DEPTH 64
#define MAX_OPERATIONS 10000

enum opcode {
	ADD = 0x02,
	SUB,
	MUL,
	DIV_SIGNED,
	DIV_UNSIGNED,
	REM_SIGNED,
	REM_UNSIGNED,
	LSH,
	RSH_SIGNED,
	RSH_UNSIGNED,
	LOG_NOT = 0x0e,
	BIT_AND,
	BIT_OR,
	BIT_XOR,
	BIT_NOT,
	EQUAL,
	LESS_SIGNED,
	LESS_UNSIGNED,
	EXT,
	REF8,
	REF64 = 0x1a,
	IF_GOTO = 0x20,
	GOTO,
	CONST8,
	CONST64 = 0x25,
	REG,
	END,
	DUP,
	POP,
	ZERO_EXT,
	SWAP,
};

struct machine {
	const __u8 *code;
	__u64 size, at;
	__u64 stack[DEPTH];
	int depth;
	bool failed;
};

static __u64 fail(struct machine *machine)
{
	machine->failed = true;
	return 0;
}

static __u64 operand(struct machine *machine, int size)
{
	__u64 value = 0;

	while (size--)
		value = machine->at < machine->size ? value << 8 | machine->code[machine->at++]
						    : fail(machine);
	return value;
}

static __u64 pop(struct machine *machine)
{
	return machine->depth ? machine->stack[--machine->depth] : fail(machine);
}

static void push(struct machine *machine, __u64 value)
{
	if (machine->depth == DEPTH)
		fail(machine);
	else
		machine->stack[machine->depth++] = value;
}

static __u64 combine(struct machine *machine, enum opcode opcode, __u64 a, __u64 b)
{
	if (opcode >= DIV_SIGNED && opcode <= REM_UNSIGNED && (!b || b == ~0ul))
		return fail(machine);
	switch (opcode) {
	case ADD:
		return a + b;
	case SUB:
		return a - b;
	case MUL:
		return a * b;
	case DIV_SIGNED:
		return (__s64)a / (__s64)b;
	case DIV_UNSIGNED:
		return a / b;
	case REM_SIGNED:
		return (__s64)a % (__s64)b;
	case REM_UNSIGNED:
		return a % b;
	case LSH:
		return b < 64 ? a << b : fail(machine);
	case RSH_SIGNED:
		return b < 64 ? (__u64)((__s64)a >> b) : fail(machine);
	case RSH_UNSIGNED:
		return b < 64 ? a >> b : fail(machine);
	case BIT_AND:
		return a & b;
	case BIT_OR:
		return a | b;
	case BIT_XOR:
		return a ^ b;
	case EQUAL:
		return a == b;
	case LESS_SIGNED:
		return (__s64)a < (__s64)b;
	case LESS_UNSIGNED:
		return a < b;
	default:
		return fail(machine);
	}
}

static __u64 load(struct machine *machine, __u64 address, __u64 size)
{
	__u64 value = 0;

	return od_access_memory((__u8 *)&value, address, size, false) == size ? value
									      : fail(machine);
}

/* By gdb's numbers. */
static __u64 read_register(struct machine *machine, __u64 number)
{
	const struct od_registers *r = &od_cpu()->regs;
	const __u64 values[] = { r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi,
				 r->rbp, r->rsp, r->r8,	 r->r9,	 r->r10, r->r11,
				 r->r12, r->r13, r->r14, r->r15, r->rip };

	return number < od_count(values) ? values[number] : fail(machine);
}

static __u64 extend(struct machine *machine, bool is_signed)
{
	__u64 spare = 64 - operand(machine, 1), value = pop(machine);

	if (spare >= 64)
		return fail(machine);
	return is_signed ? (__u64)((__s64)(value << spare) >> spare) : value << spare >> spare;
}

static void operate(struct machine *machine, enum opcode opcode)
{
	__u64 top, below;

	switch (opcode) {
	case LOG_NOT:
		return push(machine, !pop(machine));
	case BIT_NOT:
		return push(machine, ~pop(machine));
	case EXT:
	case ZERO_EXT:
		return push(machine, extend(machine, opcode == EXT));
	case REF8 ... REF64:
		return push(machine, load(machine, pop(machine), 1 << (opcode - REF8)));
	case CONST8 ... CONST64:
		return push(machine, operand(machine, 1 << (opcode - CONST8)));
	case REG:
		return push(machine, read_register(machine, operand(machine, 2)));
	case IF_GOTO:
	case GOTO:
		top = operand(machine, 2);
		if (opcode == GOTO || pop(machine))
			machine->at = top;
		return;
	case POP:
		pop(machine);
		return;
	case DUP:
		top = pop(machine);
		push(machine, top);
		return push(machine, top);
	default:
		top = pop(machine);
		below = pop(machine);
		if (opcode == SWAP)
			push(machine, top);
		return push(machine, opcode == SWAP ? below : combine(machine, opcode, below, top));
	}
}

static bool may_hold(const __u8 *code, __u64 size)
{
	struct machine machine = { .code = code, .size = size };

	for (int i = 0; i < MAX_OPERATIONS && !machine.failed; i++) {
		enum opcode opcode = operand(&machine, 1);

		if (opcode == END)
			return pop(&machine) || machine.failed;
		operate(&machine, opcode);
	}
	return true;
}

bool od_may_break(__u32 conditions)
{
	const __u8 *at = od_debug->conditions + conditions;
	const __u8 *end = od_debug->conditions + sizeof(od_debug->conditions);

	if (!conditions)
		return true;
	for (; at < end && *at; at += 1 + *at)
		if (at + *at >= end || may_hold(at + 1, *at))
			return true;
	return false;
}

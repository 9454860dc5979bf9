/* SPDX-License-Identifier: MIT */
/*
 * What the code at an address does, less all that a rebuild changes: addresses, constants, the
 * choice of registers, padding and jumps. It needs no symbols.
 */
#ifndef OD_TRANSLATE_SHAPE_H
#define OD_TRANSLATE_SHAPE_H

#include "kernel/user/cpu.h"

#define OD_SHAPE_LENGTH 6 /* instructions */
/* An instruction's register operand, its other operand or that one's base, and its index. */
#define OD_ROLES (3 * OD_SHAPE_LENGTH)

struct od_code_shape {
	__u32 opening; /* a hash of the first operation */
	/* Of all of them. They follow jumps, calls and the branches that go backwards. */
	__u32 hash;
	bool is_string; /* the first stores one */
	__u8 registers[OD_ROLES]; /* a general register's number, or OD_NO_REGISTER */
	__u32 live; /* a bit for each of those that they read before they set it */
};

/* Returns false if there is no shape at @pc, or if @opening is neither 0 nor the shape's. */
bool od_read_shape(struct od_code_shape *shape, __u64 pc, __u32 opening);

/*
 * Moves @regs past padding, jumps and returns. No other thread can tell that they have run, and no
 * shape that begins with them would be found again.
 */
void od_pass_layout(struct od_registers *regs, __u64 (*read_word)(__u64 address));

/* The value of a general register, by the number that instructions give it. */
__u64 od_register_value(const struct od_registers *regs, __u8 number);

#endif

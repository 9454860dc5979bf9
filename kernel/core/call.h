/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A system call on its way through the engine.
 *
 * The kernel never gets a pointer into the program, but for bulk data that the caller chooses
 * not to stage. Inputs are copied once, and outputs are stored in copies. So other threads can
 * run during the call, and what is logged is what the kernel saw and the program will see.
 *
 *	od_gather, [od_stage], the call with @passed, od_measure, od_scatter
 *
 * A call that is answered from a log uses od_answer in place of the middle two steps.
 */
#ifndef OD_CALL_H
#define OD_CALL_H

#include "kernel/core/socket.h"
#include "kernel/core/table.h"

#define OD_PATH_MAX 4096
#define OD_SLOTS (OD_SLOT_OTHER + 6)

struct od_bytes {
	void *bytes;
	__u32 size;
};

struct od_buffer {
	__u64 address; /* in the program */
	void *copy;
	const void *before; /* what it held, if the call reads it too */
	__u64 *link; /* where another copy points to this one during the call, or NULL */
	__u32 room;
	__u32 stored;
};

enum od_flow {
	OD_NO_DATA,
	OD_SENDS,
	OD_RECEIVES
};

/* The bytes that a call sends, or the room for those that its result counts. */
struct od_data {
	struct iovec *vectors;
	__u32 count;
	__u32 unit; /* bytes for each unit of the result */
	__u64 size;
	void *staged; /* one flat copy, or NULL if the vectors themselves are used */
	__u64 moved;
	struct iovec only, flat; /* storage for the program's one vector, and for the kernel's */
	__u8 arg;
	bool discards; /* the program takes what it receives, but none of it is stored */
};

struct od_call {
	const struct od_row *row;
	__u64 number;
	__u64 args[6]; /* the program's, with the bits that the kernel ignores cleared */
	__u64 passed[6]; /* what to give the kernel */
	__s64 result;
	__u8 flow;
	__u8 irregular; /* the od_shape of an argument */
	__u8 has_input; /* a bit for each valid entry of @inputs */
	__u16 has_output;
	bool unreadable; /* some input could not be copied, so its own address is passed */
	struct od_bytes inputs[6]; /* by argument; strings end with a NUL that @size leaves out */
	struct od_buffer outputs[OD_SLOTS]; /* by slot, but for OD_SLOT_DATA */
	struct od_data data; /* valid unless @flow is OD_NO_DATA */
	struct od_msghdr *message; /* a copy, or NULL */
};

/* Finds the row and copies the inputs. */
void od_gather(struct od_call *call, __u64 number, const __u64 *args);

/* Adds a buffer that the row does not describe. Returns its copy, filled from @address, or NULL. */
void *od_add_buffer(struct od_call *call, int slot, __u64 address, __u64 size);

/* Likewise, for a buffer that the call only stores to. Returns what to give the kernel. */
void *od_add_room(struct od_call *call, int slot, __u64 address, __u64 room);

/* irregular.c: its parts of od_gather and od_measure. */
void od_gather_irregular(struct od_call *call, int arg, int slot);
void od_measure_irregular(struct od_call *call);

/* Moves the bulk data to a copy. Returns a negative errno, and changes nothing, if it cannot. */
int od_stage(struct od_call *call);

/* Works out what the kernel stored, given @call->result. */
void od_measure(struct od_call *call);

/* Makes @bytes an output, as far as there is room. They must last until od_scatter. */
void od_answer(struct od_call *call, int slot, const void *bytes, __u64 size);

/* Stores the outputs in the program. Returns -EFAULT if some could not be. */
int od_scatter(const struct od_call *call);

/* Copies a string of under @room bytes. Returns its length, -EFAULT or -ENAMETOOLONG. */
long od_peek_string(char *to, __u64 from, __u64 room);

static inline void *od_input(const struct od_call *call, int arg)
{
	return call->has_input >> arg & 1 ? call->inputs[arg].bytes : NULL;
}

static inline struct od_buffer *od_output(struct od_call *call, int slot)
{
	return call->has_output >> slot & 1 ? &call->outputs[slot] : NULL;
}

/* The index of the first argument of @type from @from on, or -1. */
static inline int od_find_arg(const struct od_row *row, int type, int from)
{
	for (int i = from; i < row->arg_count; i++)
		if (row->args[i].type == type)
			return i;
	return -1;
}

/* An argument of @type, less the bits that the kernel ignores. */
static inline __u64 od_meaningful(int type, __u64 value)
{
	switch (type) {
	case OD_ARG_INT:
	case OD_ARG_SIGNAL:
	case OD_ARG_FD:
	case OD_ARG_DIRFD:
		return (__s32)value;
	case OD_ARG_HEX:
	case OD_ARG_MODE:
		return (__u32)value;
	case OD_ARG_UNUSED:
		return 0;
	}
	return value;
}

static inline bool od_is_path(int type)
{
	return type == OD_ARG_PATH || type == OD_ARG_CHANGED_PATH;
}

static inline bool od_failed(__s64 result)
{
	return (__u64)result >= (__u64)-4095;
}

#endif

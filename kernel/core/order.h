/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Which calls get a serial among other tasks' calls, and when an event takes its time. */
#ifndef OD_ORDER_H
#define OD_ORDER_H

#include "kernel/core/arguments.h"
#include "kernel/core/hash.h"

/* A writer that holds its lock for longer is blocked, and its place in the order is taken. */
#define OD_ORDER_PATIENCE (20 * OD_MILLISECOND)

/* What a call changes: a directory entry, what a descriptor refers to, or neither. */
struct od_target {
	enum {
		OD_NO_TARGET,
		OD_TARGET_NAME,
		OD_TARGET_FD
	} kind;
	__u32 value; /* a hash of the entry's name, or the descriptor */
};

static inline struct od_target od_target_of(const struct od_call *call)
{
	int family = call->row->family, arg = -1;

	if (family == OD_OPEN || family == OD_MODIFY)
		arg = od_find_arg(call->row, OD_ARG_CHANGED_PATH, 0);
	if (arg >= 0 && od_input(call, arg)) {
		const char *path = od_input(call, arg), *end = path + call->inputs[arg].size;
		const char *name = end;

		while (name > path && name[-1] != '/')
			name--;
		return (struct od_target){ OD_TARGET_NAME, od_crc(0, name, end - name) };
	}
	if (family == OD_TRANSFER)
		return (struct od_target){ OD_TARGET_FD,
					   call->args[od_transfer_of(call->number).to] };
	if (family == OD_WRITE || family == OD_MODIFY)
		return (struct od_target){ OD_TARGET_FD, call->args[0] };
	return (struct od_target){ OD_NO_TARGET, 0 };
}

/*
 * The number of a host's @locks is a power of two, and a resource modulo it picks one. Names take
 * the odd ones. @hash is the name's, or the inode's.
 */
static inline __u64 od_resource_of(struct od_target target, __u32 hash, __u32 locks)
{
	if (target.kind == OD_TARGET_NAME)
		return OD_RESOURCE(OD_RESOURCE_NAME, (hash | 1) % locks);
	return OD_RESOURCE(OD_RESOURCE_INODE, (hash & ~1u) % locks);
}

enum od_timing {
	OD_UNTIMED,
	OD_TIMED_AT_START,
	OD_TIMED_AT_END,
};

/* @ordered says that the call has a serial. */
static inline enum od_timing od_timing_of(const struct od_call *call, bool ordered)
{
	if (ordered || call->row->flags & OD_RELEASES)
		return OD_TIMED_AT_START;
	return call->row->flags & OD_PRIVATE ? OD_UNTIMED : OD_TIMED_AT_END;
}

/* Events need no finer time, and the digits below it would not compress. */
static inline __u64 od_event_time(__u64 nanoseconds)
{
	return nanoseconds & -256ul;
}

#endif

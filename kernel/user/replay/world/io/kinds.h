/* SPDX-License-Identifier: MIT */
/* Each kind of object is one table of operations. */
#ifndef OD_REPLAY_IO_KINDS_H
#define OD_REPLAY_IO_KINDS_H

#include "kernel/user/replay/base/world.h"

struct od_write {
	const char *bytes;
	__u64 size, offset;
};

struct od_kind {
	/* Carries out the current call, which reads. */
	void (*read)(struct od_task *task, struct od_object *object);
	/* Returns how many bytes it took, or a negative errno. */
	long (*write)(struct od_task *task, struct od_object *object, const struct od_write *data);
	/* The poll bits that it has now. */
	__u32 (*readiness)(struct od_object *object);
	/* Optional. Reads what a splice into the pipe @sink is to move, where @read would not do.
	 */
	void (*splice)(struct od_task *task, struct od_object *source, struct od_object *sink);
	/* Optional. It is being closed. */
	void (*release)(struct od_object *object);
	/* Optional. Whether it has input of its own, beside what the recording has released. */
	bool (*has_input)(const struct od_object *object);
	/* Optional. When time alone gives it such input, or OD_NEVER. */
	__u64 (*deadline)(const struct od_object *object);
	/* Optional. Whether the replay alone decides when it is ready, whatever was recorded. */
	bool (*is_own)(const struct od_object *object);
	/* Optional. What FIONREAD gives, or a negative errno. */
	long (*unread)(const struct od_object *object);
};

/* main/tables.c fills it in. */
struct od_kinds {
	struct od_kind file, directory, epoll;
	struct od_kind stream; /* its input is the recording's, and its output is compared */
	struct od_kind pipe; /* all its ends are inside a changed replay */
	struct od_kind recorded_pipe; /* or inside an exact one, which has what each read got */
	struct od_kind netlink;
	struct od_kind hosted; /* the host's, once live */
	struct od_kind severed; /* a recorded connection, once live */
};

extern const struct od_kinds od_kinds;

/* Whether it is a netlink socket that only the change has. The sandbox's kernel answers those. */
bool od_is_local_netlink(const struct od_object *object);
/* Its @operations, or else what follows from the plan. */
const struct od_kind *od_kind_of(const struct od_object *object);
__u64 od_ready_at(const struct od_object *object);
bool od_is_own(const struct od_object *object);

#endif

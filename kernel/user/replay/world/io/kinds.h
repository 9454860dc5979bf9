/* SPDX-License-Identifier: MIT */
/* Each kind of object is one table of operations, in a module of its own. */
#ifndef OD_REPLAY_IO_KINDS_H
#define OD_REPLAY_IO_KINDS_H

#include "kernel/user/replay/base/world.h"

struct od_chunks;

struct od_write {
	const char *bytes;
	__u64 size, offset;
	bool forced; /* all of it is to be taken at once, though there is no room */
};

/* All but the first three are optional. */
struct od_kind {
	/* Carries out the current call, which reads. */
	void (*read)(struct od_task *task, struct od_object *object);
	/* Returns how many bytes it took, or a negative errno. @task is NULL for a far end. */
	long (*write)(struct od_task *task, struct od_object *object, const struct od_write *data);
	/* The poll bits that it has now. It may run in any process, and changes nothing. */
	__u32 (*readiness)(struct od_object *object);
	/* Reads what a splice into the pipe @sink is to move, where @read would not do. */
	void (*splice)(struct od_task *task, struct od_object *source, struct od_object *sink);
	/* It is being closed. */
	void (*release)(struct od_object *object);
	/* Whether it has input of its own, beside what the recording has released. */
	bool (*has_input)(const struct od_object *object);
	/* When time alone gives it such input, or OD_NEVER. */
	__u64 (*deadline)(const struct od_object *object);
	/* Whether the replay alone decides when it is ready, whatever was recorded. */
	bool (*is_own)(const struct od_object *object);
	/* What FIONREAD and TIOCOUTQ give, or a negative errno. */
	long (*unread)(const struct od_object *object);
	long (*unsent)(const struct od_object *object);
	/* Returns true if it has carried out the current call, an ioctl or an fcntl. */
	bool (*control)(struct od_task *task, struct od_object *object);
	/* Of a socket. @how has the bits of od_socket's @shutdown. */
	long (*shutdown)(struct od_object *object, int how);

	/* The rest are for kinds that the world answers for. See inside.h. */

	/* Whether all that it is yet to get comes from inside the replay. */
	bool (*is_contained)(const struct od_object *object);
	/* It has diverged, and so may others with it. */
	void (*depart)(struct od_object *object);
	/* A call has failed as recorded, with an @error that leaves its traces. */
	void (*repeat)(struct od_object *object, long error, bool writes);
	/* What waits to be read. */
	struct od_chunks *(*held)(const struct od_object *object);
	/* Removes the first @size bytes of that. */
	void (*consume)(struct od_object *object, __u64 size);
	/* With nothing held, a read that has @got bytes gives 0 at the end, -EAGAIN or an error. */
	long (*ending)(struct od_object *object, __u64 got);
};

/* main/tables.c fills it in, so that a module can name a kind without calling it. */
struct od_kinds {
	const struct od_kind *file, *directory;
	const struct od_kind *stream; /* its input is the recording's, and its output is compared */
	const struct od_kind
		*recorded_pipe; /* inside an exact replay, which has what each read got */
	const struct od_kind *tcp, *udp, *unix_stream, *unix_datagram;
	const struct od_kind *netlink;
	const struct od_kind *hosted; /* the host's, once live */
	const struct od_kind *severed; /* a recorded connection, once live */
};

extern const struct od_kinds od_kinds;

/* Whether it is a netlink socket that only the change has. The sandbox's kernel answers those. */
bool od_is_local_netlink(const struct od_object *object);
/* Its @operations, or else what follows from the plan. */
const struct od_kind *od_kind_of(const struct od_object *object);
__u64 od_ready_at(const struct od_object *object);
bool od_is_own(const struct od_object *object);
/* Whether nothing that it is yet to get comes from the recording. */
bool od_is_contained(const struct od_object *object);
/* The @is_contained of a kind that never has recorded input. */
bool od_is_always_contained(const struct od_object *object);
/* Whether the world alone answers for it, also in a matched call. */
bool od_world_decides(const struct od_object *object);

#endif

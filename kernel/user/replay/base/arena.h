/* SPDX-License-Identifier: MIT */
/* Memory that all of the replay's processes share, in sizes that are powers of two. */
#ifndef OD_REPLAY_BASE_ARENA_H
#define OD_REPLAY_BASE_ARENA_H

#include "kernel/user/sys.h"

#define od_new(type) ((type *)od_alloc(sizeof(type)))

/* A module's own part of the arena, made before the first fork. */
#define OD_SHARED(type, name)                                                                      \
	static type *name;                                                                         \
	static const struct od_shared name##_part                                                  \
		__attribute__((section(".shared"), used, aligned(8))) = { (void **)&name,          \
									  sizeof(type) }

struct od_shared {
	void **pointer;
	__u64 size;
};

/* The file behind it. */
extern int od_arena_fd;

void od_arena_setup(void);
/* Zeroed, shared memory that no checkpoint takes back. Only before the first fork. */
void *od_session_memory(__u64 size);
/* Zeroed, shared memory. Running out ends the replay. */
void *od_alloc(__u64 size);
/* @size is the one that was asked for. */
void od_free(void *block, __u64 size);

#endif

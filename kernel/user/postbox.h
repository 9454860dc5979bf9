/* SPDX-License-Identifier: MIT */
/*
 * Where tasks leave what they have found under a name, so that they need not wait for the drain.
 *
 * It is one ring in the session, which a task writes while it has set @is_taken. One that finds it
 * taken or full asks the drain instead. The drain takes all posts before it serves any request.
 */
#ifndef OD_POSTBOX_H
#define OD_POSTBOX_H

#include "kernel/user/freeze.h"

#define OD_POSTBOX_SIZE (1ul << 20)
#define OD_POSTBOX_OFFSET (OD_FREEZE_OFFSET - OD_POSTBOX_SIZE - 4096)

/* A posted directory's number is this, plus the count of those before. The drain's are less. */
#define OD_POSTED_DIRECTORY (1u << 23)
#define OD_MAX_DIRECTORY (2 * OD_POSTED_DIRECTORY - 1)

/*
 * Of nothing, a directory or a regular file. The name follows. If @version has a @file, so do its
 * contents, and the task's events from @head on may name it. The drain leaves those in their ring
 * until it has stored the file.
 */
struct od_post {
	__u32 size; /* up to the next */
	__u32 name_size; /* with 0, the rest only fills the ring up to its end */
	__u32 channel, serial, task;
	__u32 directory;
	__u32 mode, uid, gid;
	struct od_stored version;
	__u64 head, time; /* of its task's ring */
};

/* Invariant: tail <= head <= tail + OD_POSTBOX_SIZE. No post wraps. */
struct od_postbox {
	__u32 is_taken;
	__u32 directories; /* how many have been posted */
	__u64 head __attribute__((aligned(64)));
	__u64 tail __attribute__((aligned(64)));
	__u32 is_watched __attribute__((aligned(64))); /* or else a post needs an OD_ASK_POST */
	char bytes[OD_POSTBOX_SIZE] __attribute__((aligned(64)));
};
_Static_assert(sizeof(struct od_session) <= OD_POSTBOX_OFFSET, "od_postbox");

#endif

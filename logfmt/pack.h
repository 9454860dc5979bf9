/* SPDX-License-Identifier: MIT */
/* Reads what a pack has besides its log. Errors are as log.h describes. */
#ifndef OD_PACK_H
#define OD_PACK_H

#include "logfmt/frame.h"

/* Reads the trailer of @fd, which has @size bytes. Returns -ENOEXEC if it is no pack at all. */
int od_pack_find_log(int fd, __u64 size, __u64 *log_size, struct od_problem *problem);

/* The stored files of a pack, for one thread. */
struct od_contents {
	struct od_loader loader;
	struct od_walk walk;
	__u64 end; /* of the frames */
	__u64 total; /* bytes that they hold */
	struct od_bytes chunk;
};

/*
 * Checks the header of every frame. @contents must be zero, and is to be closed whatever the
 * result. @size is that of the whole pack.
 */
int od_contents_open(struct od_contents *contents, const struct od_log *log, __u64 size,
		     struct od_problem *problem);
void od_contents_close(struct od_contents *contents);

/* Returns 1 with the next frame's bytes in @contents->chunk, or 0 at the end. */
int od_contents_next(struct od_contents *contents);

#endif

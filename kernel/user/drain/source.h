/* SPDX-License-Identifier: MIT */
/* A file of the program's that the drain reads, without moving the program's offset in it. */
#ifndef OD_DRAIN_SOURCE_H
#define OD_DRAIN_SOURCE_H

#include <stdbool.h>
#include <sys/stat.h>

#include "logfmt/format.h"

#define BLOCK sizeof(((struct od_sparse_block *)0)->bytes)
#define SMALL_FILE (256 << 10) /* is read whole, holes and all */

struct source {
	int fd; /* the caller closes it */
	bool has_holes; /* if so, @fd has an offset of its own */
	__u64 device, size;
};

struct extent {
	__u64 start, end;
};

/* @fd may be open in any mode, and has this @status. Returns false if it cannot be read. */
bool source_open(struct source *source, int fd, const struct stat *status);

/* Moves @data, at first zero, to the next blocks that are no hole. Returns false at the end. */
bool source_next_data(const struct source *source, struct extent *data);

/* The bytes outside holes. It stops counting once they are more than @enough. */
__u64 source_data_size(const struct source *source, __u64 enough);

#endif

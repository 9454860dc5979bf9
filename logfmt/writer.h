/* SPDX-License-Identifier: MIT */
/*
 * Appends a log to a file: the header, then one frame at a time. Link with -lzstd.
 *
 * Invariant: the file holds the header and @sequence whole frames, @size bytes in all. A write
 * that fails is cut off again, so the log stays valid and a smaller frame may still fit.
 *
 * Functions return 0 or a negative errno.
 */
#ifndef OD_WRITER_H
#define OD_WRITER_H

#include <stddef.h>

#include "logfmt/bounds.h"

struct od_writer {
	int fd; /* the caller's */
	int level; /* zstd's; the caller may change it between frames */
	__u64 size;
	__u64 sequence;
	__u64 weight; /* of the frames so far */
	struct ZSTD_CCtx_s *compressor;
	void *buffer;
	size_t capacity;
};

/* Writes the header at the start of the empty file @fd. After a failure, nothing is held. */
int od_writer_open(struct od_writer *writer, int fd, int level);

/* Prepares to add a pack's frames to @fd, which holds a log of @log_size bytes. */
int od_writer_open_pack(struct od_writer *writer, int fd, int level, __u64 log_size);

/* @task is 0 for all but OD_FRAME_EVENTS. Records of other frames must not span two of them. */
int od_writer_frame(struct od_writer *writer, enum od_frame_type type, __u32 task, const void *data,
		    size_t size);

/* Adds the frame that @other has just written, of this @data, and does not compress it again. */
int od_writer_repeat(struct od_writer *writer, const struct od_writer *other, const void *data);

/* Writes the last frame. The arguments are the fields of od_seal. */
int od_writer_seal(struct od_writer *writer, __u32 flags, __s32 status, __u64 monotonic);

/* Writes the end of a pack. */
int od_writer_finish_pack(struct od_writer *writer, __u64 log_size);

/* Frees the writer's memory. The descriptor stays open. */
void od_writer_close(struct od_writer *writer);

#endif

/* SPDX-License-Identifier: MIT */
/* Reads the frames of a log or a pack. Errors are as log.h describes. */
#ifndef OD_FRAME_H
#define OD_FRAME_H

#include "logfmt/log.h"

/* Scratch space for one thread. Set @fd and @problem, and zero the rest. */
struct od_loader {
	int fd;
	struct od_problem *problem;
	struct od_bytes stored;
	struct ZSTD_DCtx_s *decompressor;
};

/* A walk over frames, one after another. */
struct od_walk {
	__u64 offset, sequence; /* of the current frame */
	__u64 weight; /* of the frames before it */
	struct od_frame frame;
};

#define od_bad_frame(loader, offset, format, ...)                                                  \
	od_damage((loader)->problem, "frame at byte %llu: " format, offset, ##__VA_ARGS__)

/* Reads the header of the current frame, and checks all but its type and its task. */
int od_walk_load(struct od_loader *loader, struct od_walk *walk);
void od_walk_on(struct od_walk *walk);

static inline struct od_piece od_walk_piece(const struct od_walk *walk)
{
	return (struct od_piece){
		.offset = walk->offset,
		.body_checksum = walk->frame.body_checksum,
		.stored_size = walk->frame.stored_size,
		.raw_size = walk->frame.raw_size,
	};
}

/* Reads exactly @size bytes, which the log had when it was opened. */
int od_load_bytes(struct od_loader *loader, void *buffer, size_t size, __u64 offset);

/* Compares the body of a frame with its checksum. */
int od_verify_body(struct od_loader *loader, const struct od_piece *piece);

/* Verifies the body of a frame, and appends its decompressed bytes to @raw. */
int od_load_body(struct od_loader *loader, const struct od_piece *piece, struct od_bytes *raw);

void od_loader_free(struct od_loader *loader);

#endif

/* SPDX-License-Identifier: MIT */
/* Reads the body of a frame from a log. Errors are as log.h describes. */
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

/* Reads exactly @size bytes, which the log had when it was opened. */
int od_load_bytes(struct od_loader *loader, void *buffer, size_t size, __u64 offset);

/* Compares the body of a frame with its checksum. */
int od_verify_body(struct od_loader *loader, const struct od_piece *piece);

/* Verifies the body of a frame, and appends its decompressed bytes to @raw. */
int od_load_body(struct od_loader *loader, const struct od_piece *piece, struct od_bytes *raw);

void od_loader_free(struct od_loader *loader);

#endif

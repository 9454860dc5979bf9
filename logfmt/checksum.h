/* SPDX-License-Identifier: MIT */
/* The checksums of the log, for its writer and its reader. */
#ifndef OD_CHECKSUM_H
#define OD_CHECKSUM_H

#include <stddef.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "logfmt/format.h"

static inline __u64 od_header_checksum(const struct od_log_header *header)
{
	return XXH3_64bits(header, offsetof(struct od_log_header, checksum));
}

static inline __u64 od_frame_checksum(const struct od_frame *frame)
{
	return XXH3_64bits(frame, offsetof(struct od_frame, checksum));
}

static inline __u64 od_trailer_checksum(const struct od_pack_trailer *trailer)
{
	return XXH3_64bits(trailer, offsetof(struct od_pack_trailer, checksum));
}

static inline __u64 od_body_checksum(const void *body, size_t size)
{
	return XXH3_64bits(body, size);
}

#endif

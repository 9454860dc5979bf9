// SPDX-License-Identifier: MIT
#include "logfmt/frame.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "logfmt/checksum.h"

int od_load_bytes(struct od_loader *loader, void *buffer, size_t size, __u64 offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = pread(loader->fd, (char *)buffer + done, size - done, offset + done);

		if (got > 0)
			done += got;
		else if (!got)
			return od_damage(loader->problem, "the log shrank while it was being read");
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int od_walk_load(struct od_loader *loader, struct od_walk *walk)
{
	const struct od_frame *frame = &walk->frame;
	int error = od_load_bytes(loader, &walk->frame, sizeof(*frame), walk->offset);

	if (error)
		return error;
	if (frame->checksum != od_frame_checksum(frame))
		return od_bad_frame(loader, walk->offset, "its header fails its checksum");
	if (frame->sequence != walk->sequence)
		return od_bad_frame(loader, walk->offset,
				    "it is number %llu, where number %llu should be",
				    frame->sequence, walk->sequence);
	if (frame->raw_size > OD_MAX_FRAME || frame->stored_size > ZSTD_COMPRESSBOUND(OD_MAX_FRAME))
		return od_bad_frame(loader, walk->offset, "it is larger than a frame can be");
	if (walk->offset + sizeof(*frame) + frame->stored_size <
	    od_least_size(walk->weight + od_frame_weight(frame->type, frame->raw_size)))
		return od_bad_frame(loader, walk->offset,
				    "the frames up to it expand more than any that overdub writes");
	return 0;
}

void od_walk_on(struct od_walk *walk)
{
	walk->offset += sizeof(walk->frame) + walk->frame.stored_size;
	walk->weight += od_frame_weight(walk->frame.type, walk->frame.raw_size);
	walk->sequence++;
}

int od_verify_body(struct od_loader *loader, const struct od_piece *piece)
{
	struct od_bytes *stored = &loader->stored;
	int error = od_grow(&stored->data, &stored->capacity, piece->stored_size, 1);

	if (error)
		return error;
	error = od_load_bytes(loader, stored->data, piece->stored_size,
			      piece->offset + sizeof(struct od_frame));
	if (error)
		return error;
	if (od_body_checksum(stored->data, piece->stored_size) != piece->body_checksum)
		return od_bad_frame(loader, piece->offset, "its body fails its checksum");
	return 0;
}

#ifdef __SANITIZE_ADDRESS__
#define MOST_SLACK 1 /* spare room would hide a read past the end */
#else
#define MOST_SLACK 4
#endif

/* Shrinks too: thousands of idle tasks must not each keep the room of their largest frame. */
static int fit(struct od_bytes *bytes, size_t size)
{
	char *data;

	if (size <= bytes->capacity && size >= bytes->capacity / MOST_SLACK)
		return 0;
	data = realloc(bytes->data, size ?: 1);
	if (!data)
		return -ENOMEM;
	bytes->data = data;
	bytes->capacity = size;
	return 0;
}

int od_load_body(struct od_loader *loader, const struct od_piece *piece, struct od_bytes *raw)
{
	int error = od_verify_body(loader, piece);
	size_t size;

	if (error)
		return error;
	if (!loader->decompressor)
		loader->decompressor = ZSTD_createDCtx();
	if (!loader->decompressor || fit(raw, raw->size + piece->raw_size))
		return -ENOMEM;

	size = ZSTD_decompressDCtx(loader->decompressor, raw->data + raw->size, piece->raw_size,
				   loader->stored.data, piece->stored_size);
	if (ZSTD_isError(size))
		return od_bad_frame(loader, piece->offset, "cannot decompress it: %s",
				    ZSTD_getErrorName(size));
	if (size != piece->raw_size)
		return od_bad_frame(loader, piece->offset, "it holds %zu bytes, not %u", size,
				    piece->raw_size);
	raw->size += size;
	return 0;
}

void od_loader_free(struct od_loader *loader)
{
	ZSTD_freeDCtx(loader->decompressor);
	free(loader->stored.data);
}

// SPDX-License-Identifier: MIT
#include "logfmt/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "logfmt/checksum.h"

static int append(struct od_writer *writer, const void *data, size_t size)
{
	size_t done = 0;

	while (done < size) {
		ssize_t written = pwrite(writer->fd, (const char *)data + done, size - done,
					 writer->size + done);
		int error = written < 0 ? -errno : -EIO;

		if (written > 0)
			done += written;
		else if (error != -EINTR)
			return done && ftruncate(writer->fd, writer->size) ? -errno : error;
	}
	writer->size += size;
	return 0;
}

static int reserve(struct od_writer *writer, size_t size)
{
	void *buffer;

	if (size <= writer->capacity)
		return 0;
	buffer = realloc(writer->buffer, size);
	if (!buffer)
		return -ENOMEM;
	writer->buffer = buffer;
	writer->capacity = size;
	return 0;
}

static int start(struct od_writer *writer, int fd, int level, __u64 size)
{
	*writer = (struct od_writer){ .fd = fd, .level = level, .size = size };
	writer->compressor = ZSTD_createCCtx();
	return writer->compressor ? 0 : -ENOMEM;
}

int od_writer_open(struct od_writer *writer, int fd, int level)
{
	struct od_log_header header = { .magic = OD_MAGIC, .version = OD_FORMAT_VERSION };
	int error;

	header.checksum = od_header_checksum(&header);
	error = start(writer, fd, level, 0) ?: append(writer, &header, sizeof(header));
	if (error)
		od_writer_close(writer);
	return error;
}

int od_writer_open_pack(struct od_writer *writer, int fd, int level, __u64 log_size)
{
	return start(writer, fd, level, log_size);
}

/* Fills @size bytes, and the few that it returns besides, with a frame that zstd skips. */
static size_t pad(void *at, __u32 size)
{
	const __u32 header[] = { ZSTD_MAGIC_SKIPPABLE_START, size };

	memset(mempcpy(at, header, sizeof(header)), 0, size);
	return sizeof(header);
}

static int append_frame(struct od_writer *writer, struct od_frame *frame)
{
	int error;

	frame->sequence = writer->sequence;
	frame->checksum = od_frame_checksum(frame);
	error = append(writer, frame, sizeof(*frame) + frame->stored_size);
	if (error)
		return error;
	writer->sequence++;
	writer->weight += od_frame_weight(frame->type, frame->raw_size);
	return 0;
}

int od_writer_frame(struct od_writer *writer, enum od_frame_type type, __u32 task, const void *data,
		    size_t size)
{
	size_t room = ZSTD_compressBound(size), stored;
	__u64 weight = writer->weight + od_frame_weight(type, size), end;
	struct od_frame *frame;
	int error;

	if (size > OD_MAX_FRAME)
		return -EMSGSIZE;
	error = reserve(writer, sizeof(*frame) + room);
	if (error)
		return error;

	frame = writer->buffer;
	stored = ZSTD_compressCCtx(writer->compressor, frame + 1, room, data, size, writer->level);
	if (ZSTD_isError(stored))
		return -ENOMEM; /* the room is enough, so nothing else can fail */
	end = writer->size + sizeof(*frame) + stored;
	/* The padding is a small part of @size, so it has room too. */
	if (end < od_least_size(weight)) {
		size_t lacking = od_least_size(weight) - end;

		stored += pad((char *)(frame + 1) + stored, lacking) + lacking;
	}
	*frame = (struct od_frame){
		.type = type,
		.task = task,
		.stored_size = stored,
		.raw_size = size,
		.body_checksum = od_body_checksum(frame + 1, stored),
	};
	return append_frame(writer, frame);
}

int od_writer_repeat(struct od_writer *writer, const struct od_writer *other, const void *data)
{
	struct od_frame *frame = other->buffer;
	__u64 weight = writer->weight + od_frame_weight(frame->type, frame->raw_size);

	if (writer->size + sizeof(*frame) + frame->stored_size < od_least_size(weight))
		return od_writer_frame(writer, frame->type, frame->task, data, frame->raw_size);
	return append_frame(writer, frame);
}

int od_writer_seal(struct od_writer *writer, __u32 flags, __s32 status, __u64 monotonic)
{
	struct od_seal seal = {
		.flags = flags,
		.status = status,
		.log_size = writer->size,
		.monotonic = monotonic,
	};

	return od_writer_frame(writer, OD_FRAME_SEAL, 0, &seal, sizeof(seal));
}

int od_writer_finish_pack(struct od_writer *writer, __u64 log_size)
{
	struct od_pack_trailer trailer = {
		.magic = OD_PACK_MAGIC,
		.log_size = log_size,
		.size = writer->size + sizeof(trailer),
	};

	trailer.checksum = od_trailer_checksum(&trailer);
	return append(writer, &trailer, sizeof(trailer));
}

void od_writer_close(struct od_writer *writer)
{
	ZSTD_freeCCtx(writer->compressor);
	free(writer->buffer);
	*writer = (struct od_writer){ .fd = -1 };
}

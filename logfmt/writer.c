// SPDX-License-Identifier: MIT
#include "logfmt/writer.h"

#include <errno.h>
#include <stdlib.h>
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

int od_writer_open(struct od_writer *writer, int fd, int level)
{
	struct od_log_header header = { .magic = OD_MAGIC, .version = OD_FORMAT_VERSION };
	int error;

	*writer = (struct od_writer){ .fd = fd, .level = level };
	header.checksum = od_header_checksum(&header);
	error = append(writer, &header, sizeof(header));
	if (error)
		return error;
	writer->compressor = ZSTD_createCCtx();
	return writer->compressor ? 0 : -ENOMEM;
}

int od_writer_frame(struct od_writer *writer, enum od_frame_type type, __u32 task, const void *data,
		    size_t size)
{
	size_t room = ZSTD_compressBound(size), stored;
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
	*frame = (struct od_frame){
		.type = type,
		.task = task,
		.stored_size = stored,
		.raw_size = size,
		.sequence = writer->sequence,
		.body_checksum = od_body_checksum(frame + 1, stored),
	};
	frame->checksum = od_frame_checksum(frame);

	error = append(writer, frame, sizeof(*frame) + stored);
	if (!error)
		writer->sequence++;
	return error;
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

void od_writer_close(struct od_writer *writer)
{
	ZSTD_freeCCtx(writer->compressor);
	free(writer->buffer);
	*writer = (struct od_writer){ .fd = -1 };
}

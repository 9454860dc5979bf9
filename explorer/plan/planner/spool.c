// SPDX-License-Identifier: MIT
#include "explorer/plan/planner/spool.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define BLOCK (SPOOL_RING / 8)
#define KEPT (SPOOL_RING - BLOCK) /* the rest of the ring may be on its way to the file */

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* How many of @size bytes from @offset on lie before the ring wraps. */
static size_t contiguous(__u64 offset, size_t size)
{
	return smaller(size, SPOOL_RING - offset % SPOOL_RING);
}

static int write_at(int fd, __u64 offset, const char *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = pwrite(fd, data + done, size - done, offset + done);

		if (written > 0)
			done += written;
		else if (!written || errno != EINTR)
			return written ? -errno : -EIO;
	}
	return 0;
}

static void read_at(struct spool *spool, __u64 offset, char *data, size_t size)
{
	for (size_t done = 0; done < size && !*spool->error;) {
		ssize_t got = pread(spool->fd, data + done, size - done, offset + done);

		if (got > 0)
			done += got;
		else if (!got || errno != EINTR)
			*spool->error = got ? -errno : -EIO;
	}
}

static void *write_block(void *argument)
{
	struct spool_block *block = argument;

	block->error = write_at(block->fd, block->offset, block->data, block->size);
	return NULL;
}

void spool_await(struct spool *spool)
{
	if (spool->block.has_thread)
		pthread_join(spool->block.thread, NULL);
	*spool->error = *spool->error ?: spool->block.error;
	spool->block = (struct spool_block){ 0 };
}

/* The kernel takes half as long to store a plan as the planner does to make it. */
static void flush_block(struct spool *spool)
{
	size_t size = contiguous(spool->flushed, smaller(BLOCK, spool->size - spool->flushed));
	struct spool_block *block = &spool->block;

	spool_await(spool);
	*block = (struct spool_block){ .fd = spool->fd,
				       .offset = spool->flushed,
				       .data = spool->ring + spool->flushed % SPOOL_RING,
				       .size = *spool->error ? 0 : size };
	spool->flushed += size;
	block->has_thread =
		block->size == BLOCK && !pthread_create(&block->thread, NULL, write_block, block);
	if (!block->has_thread)
		write_block(block);
}

void spool_flush(struct spool *spool)
{
	while (spool->flushed < spool->size)
		flush_block(spool);
	spool_await(spool);
}

void spool_append(struct spool *spool, const void *data, size_t size)
{
	if (spool->fd == NO_FILE) {
		spool->flushed = spool->size += size;
		return;
	}
	for (size_t done = 0, part; done < size; done += part) {
		if (spool->size - spool->flushed == KEPT)
			flush_block(spool);
		part = smaller(contiguous(spool->size, size - done),
			       KEPT - (spool->size - spool->flushed));
		memcpy(spool->ring + spool->size % SPOOL_RING, (const char *)data + done, part);
		spool->size += part;
	}
}

void spool_align(struct spool *spool, size_t unit)
{
	while (spool->size % unit)
		spool_append(spool, "", 1);
}

void spool_patch(struct spool *spool, __u64 offset, const void *data, size_t size)
{
	size_t done = offset < spool->flushed ? smaller(size, spool->flushed - offset) : 0;

	if (spool->fd == NO_FILE)
		return;
	if (done && offset + done > spool->block.offset)
		spool_await(spool);
	if (done && !*spool->error)
		*spool->error = write_at(spool->fd, offset, data, done);
	for (size_t part; done < size; done += part) {
		part = contiguous(offset + done, size - done);
		memcpy(spool->ring + (offset + done) % SPOOL_RING, (const char *)data + done, part);
	}
}

void spool_read_back(struct spool *spool, size_t unit,
		     void (*visit)(void *context, const void *records, size_t count), void *context)
{
	/* Once flushed, the ring is free to serve as the buffer. */
	spool_flush(spool);
	for (__u64 offset = 0, size; offset < spool->size; offset += size) {
		size = smaller(BLOCK - BLOCK % unit, spool->size - offset);
		read_at(spool, offset, spool->ring, size);
		if (*spool->error)
			return;
		visit(context, spool->ring, size / unit);
	}
}

/* SPDX-License-Identifier: MIT */
/*
 * A file that is written from start to end, and patched along the way. Its newest bytes stay in
 * memory, so a patch seldom needs a system call.
 *
 * Invariant: byte N, for @flushed <= N < @size, is at @ring[N % SPOOL_RING].
 * The first failure is kept in *@error, and nothing is written to the file after it.
 */
#ifndef OD_SPOOL_H
#define OD_SPOOL_H

#include <linux/types.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#define SPOOL_RING (4u << 20)
#define NO_FILE (-1)

/* The bytes just before @flushed, which another thread may still be writing. */
struct spool_block {
	int fd, error;
	__u64 offset;
	const char *data;
	size_t size;
	bool has_thread;
	pthread_t thread;
};

struct spool {
	int fd; /* with NO_FILE, appended bytes are only counted, and patches are dropped */
	int *error;
	__u64 flushed, size;
	struct spool_block block;
	char ring[SPOOL_RING] __attribute__((aligned(8)));
};

void spool_append(struct spool *spool, const void *data, size_t size);

/* Appends zeros up to a multiple of @unit. */
void spool_align(struct spool *spool, size_t unit);

/* Replaces bytes that were appended before. */
void spool_patch(struct spool *spool, __u64 offset, const void *data, size_t size);

void spool_flush(struct spool *spool);

/* Waits for the write that is under way. It must come before @spool is freed. */
void spool_await(struct spool *spool);

/* Passes all that was appended to @visit, in order, as whole records of @unit bytes. */
void spool_read_back(struct spool *spool, size_t unit,
		     void (*visit)(void *context, const void *records, size_t count),
		     void *context);

#endif

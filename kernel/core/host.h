/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* All that the core needs from the place where it runs. Each host implements this header. */
#ifndef OD_HOST_H
#define OD_HOST_H

#include <linux/errno.h>
#include <linux/types.h>
#include <linux/uio.h>
#include <stdbool.h>
#include <stddef.h>

#define OD_PAGE 4096ul

#define OD_MICROSECOND 1000ul
#define OD_MILLISECOND 1000000ul
#define OD_SECOND 1000000000ul

#define od_min(a, b)                                                                               \
	({                                                                                         \
		__auto_type first_ = (a);                                                          \
		__typeof__(first_ + (b)) other_ = (b);                                             \
		first_ < other_ ? first_ : other_;                                                 \
	})
#define od_max(a, b)                                                                               \
	({                                                                                         \
		__auto_type one_ = (a);                                                            \
		__typeof__(one_ + (b)) another_ = (b);                                             \
		one_ > another_ ? one_ : another_;                                                 \
	})
#define od_count(array) (sizeof(array) / sizeof(*(array)))

/* Runs the body once for each set bit of @mask, lowest first. */
#define od_for_each_bit(bit, mask)                                                                 \
	for (__u64 left_##bit = (mask), bit; left_##bit && (bit = __builtin_ctzl(left_##bit), 1);  \
	     left_##bit &= left_##bit - 1)

void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);

/* These reach the program's memory. They return 0, or -EFAULT after copying any part. */
int od_peek(void *to, __u64 from, __u64 size);
int od_poke(__u64 to, const void *from, __u64 size);

/*
 * Memory that lasts until the task's next call, or NULL. It is aligned to eight bytes, and to a
 * page if @size is a multiple of 512, as direct I/O needs.
 */
void *od_scratch(__u64 size);

/* Tells the user, through the drain, unless the task logs nothing more. */
void od_warn(const char *format, ...) __attribute__((__format__(printf, 1, 2)));

/* Of CLOCK_REALTIME. */
__s64 od_wall_seconds(void);

/* A regular file that the calling task has open, as the host sees it. */
struct od_open_file;

/* Makes an OD_ASK_STORE request, and returns its answer, or 0. */
__u32 od_ask_to_store(const struct od_open_file *file, __u32 flags);

struct od_ring;

/* Tells the drain that @ring is filling. */
void od_ring_filling(struct od_ring *ring);

/* Waits for the drain to take something from @ring. Returns false if the recording has stopped. */
bool od_ring_wait(struct od_ring *ring);

#endif

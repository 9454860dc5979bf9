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

struct od_ring;

/* Tells the drain that @ring is filling. */
void od_ring_filling(struct od_ring *ring);

/* Waits for the drain to take something from @ring. Returns false if the recording has stopped. */
bool od_ring_wait(struct od_ring *ring);

#endif

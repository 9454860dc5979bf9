/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Checksums that need no vector register. */
#ifndef OD_HASH_H
#define OD_HASH_H

#include <linux/types.h>

static inline __u64 od_load64(const void *bytes)
{
	__u64 word;

	__builtin_memcpy(&word, bytes, sizeof(word));
	return word;
}

static inline __u32 od_crc_word(__u64 state, __u64 word)
{
	__asm__("crc32q %1, %0" : "+r"(state) : "rm"(word));
	return state;
}

/* CRC-32C. Passing one result to the next call gives the checksum of the joined bytes. */
static inline __u32 od_crc(__u32 before, const void *data, __u64 size)
{
	const __u8 *bytes = data;
	__u32 state = ~before;

	for (; size >= 8; size -= 8, bytes += 8)
		state = od_crc_word(state, od_load64(bytes));
	for (; size; size--, bytes++)
		__asm__("crc32b %1, %0" : "+r"(state) : "qm"(*bytes));
	return ~state;
}

static inline __u64 od_mix(__u64 a, __u64 b)
{
	unsigned __int128 product =
		(unsigned __int128)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xc2b2ae3d27d4eb4f);

	return (__u64)product ^ (__u64)(product >> 64);
}

/* The next number of the sequence that @state seeds. */
static inline __u64 od_random(__u64 *state)
{
	*state += 0x9e3779b97f4a7c15;
	return od_mix(*state, *state >> 29);
}

#endif

/* SPDX-License-Identifier: MIT */
/*
 * Which netlink requests change nothing, as getaddrinfo's for the local addresses. The planner
 * asks this of the recorded ones, which a change may drop, and the replayer of those that it adds.
 */
#ifndef OD_NETLINK_H
#define OD_NETLINK_H

#include <linux/types.h>

/* @size bytes were written to a socket of @protocol. Only the first @known are at @bytes. */
static inline int od_netlink_only_reads(int protocol, const __u8 *bytes, __u64 known, __u64 size)
{
	enum {
		ROUTE = 0,
		GET = 2 /* of routing messages, every fourth type only reads */
	};
	struct {
		__u32 size;
		__u16 type, flags;
		__u32 sequence, port;
	} header;

	if (protocol != ROUTE || size < sizeof(header))
		return 0;
	for (__u64 at = 0; at + sizeof(header) <= size; at += (header.size + 3ull) & ~3ull) {
		if (at + sizeof(header) > known)
			return 0;
		__builtin_memcpy(&header, bytes + at, sizeof(header));
		if (header.size < sizeof(header))
			break; /* as Linux does */
		if (header.type % 4 != GET)
			return 0;
	}
	return 1;
}

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The parts of the socket interface that Linux leaves out of its user headers. */
#ifndef OD_SOCKET_H
#define OD_SOCKET_H

#include "kernel/core/host.h"

enum {
	OD_AF_UNIX = 1,
	OD_AF_INET = 2,
	OD_AF_INET6 = 10,
	OD_AF_SMC = 43
};
enum {
	OD_SOCK_STREAM = 1,
	OD_SOCK_DGRAM = 2,
	OD_SOCK_TYPE_MASK = 0xf
};
enum {
	OD_SOL_SOCKET = 1,
	OD_SCM_RIGHTS = 1,
	OD_SO_TYPE = 3,
	OD_SO_PEERCRED = 17,
	OD_SO_RCVTIMEO = 20,
	OD_SO_SNDTIMEO = 21,
	OD_SO_PROTOCOL = 38,
	OD_SO_DOMAIN = 39
};
enum {
	OD_SOL_TCP = 6,
	OD_TCP_ULP = 31,
	OD_IPPROTO_SCTP = 132
};
enum {
	OD_SHUT_RD,
	OD_SHUT_WR,
	OD_SHUT_RDWR
};

enum {
	OD_MSG_OOB = 0x1,
	OD_MSG_PEEK = 0x2,
	OD_MSG_CTRUNC = 0x8,
	OD_MSG_TRUNC = 0x20,
	OD_MSG_DONTWAIT = 0x40,
	OD_MSG_WAITALL = 0x100,
	OD_MSG_ERRQUEUE = 0x2000,
	OD_MSG_NOSIGNAL = 0x4000,
	OD_MSG_WAITFORONE = 0x10000,
	OD_MSG_CMSG_CLOEXEC = 0x40000000,
};

#define OD_SOCKADDR_MAX 128
#define OD_MAX_PASSED 253

struct od_msghdr {
	void *name;
	__u32 name_size;
	struct iovec *vectors;
	__u64 vector_count;
	void *control;
	__u64 control_size;
	__u32 flags;
};

struct od_mmsghdr {
	struct od_msghdr message;
	__u32 size;
};

/* Its data follows it. */
struct od_cmsghdr {
	__u64 size;
	int level, type;
};

/* Whether a receive with MSG_TRUNC among its @flags leaves its buffer alone, as on TCP. */
static inline bool od_trunc_discards(int domain, int type, int protocol, int flags)
{
	return (domain == OD_AF_INET || domain == OD_AF_INET6 || domain == OD_AF_SMC) &&
	       type == OD_SOCK_STREAM && protocol != OD_IPPROTO_SCTP && !(flags & OD_MSG_ERRQUEUE);
}

/*
 * Finds the descriptors in ancillary data, which may be malformed. Returns how many. Those of one
 * header are left in place. A sender may use several, and then *@fds is in scratch memory.
 */
static inline __u32 od_passed_fds(void *control, __u64 size, int **fds)
{
	__u32 count = 0, added;
	int *joined;

	for (__u64 at = 0; at + sizeof(struct od_cmsghdr) <= size;) {
		struct od_cmsghdr *header = control + at;

		if (header->size < sizeof(*header) || header->size > size - at)
			break;
		at += (header->size + 7) & ~7ul;
		added = od_min((header->size - sizeof(*header)) / sizeof(int),
			       OD_MAX_PASSED - count);
		if (header->level != OD_SOL_SOCKET || header->type != OD_SCM_RIGHTS || !added)
			continue;
		joined = count ? od_scratch((count + added) * sizeof(int)) : (int *)(header + 1);
		if (!joined)
			break;
		if (count) {
			memcpy(joined, *fds, count * sizeof(int));
			memcpy(joined + count, header + 1, added * sizeof(int));
		}
		*fds = joined;
		count += added;
	}
	return count;
}

#endif

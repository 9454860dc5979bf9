/* SPDX-License-Identifier: MIT */
/* The bodies of the messages that only a live replay sends. See control.h. */
#ifndef OD_LIVE_PROTOCOL_H
#define OD_LIVE_PROTOCOL_H

#include <linux/types.h>

/* Followed by its groups, and by the directory that paths start from. */
struct od_actor {
	__u32 uids[4], gids[4]; /* real, effective, saved and the file system's */
	__u64 effective, permitted;
	__u32 umask;
	__u32 is_first; /* it is still the user that the program started as */
	__u32 group_count, reserved;
	__u32 groups[];
};

struct od_socket_request {
	__s32 domain, type, protocol;
};

/* Of a bound socket's file. Followed by its path. */
struct od_socket_rights {
	__u32 mode, uid, gid;
};

#endif

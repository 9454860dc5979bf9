/* SPDX-License-Identifier: MIT */
/* What `overdub vm` and its guest's first process say to each other, over one virtio port. */
#ifndef OD_GUEST_H
#define OD_GUEST_H

#include <linux/types.h>

#define OD_MAX_PAYLOAD 32768

enum od_port_kind {
	/* To the host. */
	OD_PORT_STDOUT = 1,
	OD_PORT_STDERR = 2,
	OD_PORT_WANT_INPUT = 3, /* answered by one OD_PORT_INPUT */
	OD_PORT_ALIVE = 4, /* sent every second */
	OD_PORT_EXIT = 5, /* one byte: the status, as a shell gives it. The files are written. */
	OD_PORT_FAILURE = 6, /* text: why the guest gave up */
	/* To the guest. */
	OD_PORT_INPUT = 7, /* empty at the end of the input */
	OD_PORT_SIGNAL = 8, /* one byte: a signal for the command */
	OD_PORT_CLOSE = 9, /* one byte: the descriptor, 1 or 2, that nothing reads any more */
};

/* Followed by @size bytes of payload. */
struct od_port_header {
	__u32 kind;
	__u32 size;
};

#endif

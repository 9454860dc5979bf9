/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * /dev/overdub. Each open of it is one recording, which stops when the file is closed. A task
 * that is being recorded gets EBUSY.
 *
 * Whoever opened it is the drain, and follows the protocol of kernel/core/session.h, with this
 * file in place of both the memory file and the socket:
 *
 *  - mmap() gives the session, up to its @engine field, and the rings of the channels in use.
 *  - poll() gives POLLIN while a request waits, and POLLHUP while no task is being recorded.
 */
#ifndef _UAPI_LINUX_OVERDUB_H
#define _UAPI_LINUX_OVERDUB_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define OVERDUB_TEXT_MAX 4096

/* The first five fields are those of an od_request. */
struct overdub_request {
	__u32 ask;
	__u32 flags;
	__u32 channel;
	__u32 serial;
	__s64 value;
	__s32 fds[2]; /* new close-on-exec descriptors of the caller's, or -1 */
	char text[OVERDUB_TEXT_MAX]; /* ends with a NUL */
};

#define OVERDUB_IOCTL 0xD9

/*
 * Names the one thread that may join, by its id. Fails with EPERM unless the caller may attach to
 * it with ptrace, with ESRCH if there is none, and with EBUSY the second time.
 */
#define OVERDUB_ADMIT _IO(OVERDUB_IOCTL, 0)

/*
 * Records the calling thread from its next exec on. The argument is OD_EVENTS_VERSION. Fails with
 * EPROTO for another version, EPERM if it was not admitted or has more rights than the drain,
 * EBUSY if it is being recorded, and EPIPE if the recording has stopped or has had its first task.
 */
#define OVERDUB_JOIN _IO(OVERDUB_IOCTL, 1)

/* Takes the oldest request. Fails with EAGAIN if there is none. */
#define OVERDUB_RECEIVE _IOR(OVERDUB_IOCTL, 2, struct overdub_request)

/* Stands for FUTEX_WAKE on a channel's @progress. */
#define OVERDUB_WAKE _IO(OVERDUB_IOCTL, 3)

#endif

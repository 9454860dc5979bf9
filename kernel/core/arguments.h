/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Where the calls of a family keep the arguments that they have in common. */
#ifndef OD_ARGUMENTS_H
#define OD_ARGUMENTS_H

#include "kernel/core/call.h"
#include "kernel/core/session.h"

#include <asm/unistd.h>
#include <linux/fcntl.h>

#define OD_NO_OFFSET (~0ul)
#define OD_SPLICE_NONBLOCK 2

enum {
	OD_DEVICE_NULL = 0x103,
	OD_DEVICE_ZERO = 0x105,
	OD_DEVICE_RANDOM = 0x108,
	OD_DEVICE_URANDOM
};

static inline int od_open_flags(const struct od_call *call)
{
	if (call->number == __NR_creat)
		return O_WRONLY | O_CREAT | O_TRUNC;
	return call->args[call->number == __NR_open ? 1 : 2];
}

/* The open flags that F_GETFL shows afterwards, and O_CLOEXEC. */
static inline int od_kept_flags(int flags)
{
	return ((flags & ~(O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC)) | O_LARGEFILE) & 0x7fffffff;
}

/* The descriptor that the path in argument @arg starts from. */
static inline int od_path_base(const struct od_call *call, int arg)
{
	return arg && call->row->args[arg - 1].type == OD_ARG_DIRFD ? (int)call->args[arg - 1]
								    : AT_FDCWD;
}

/* The offset that a read or write names, or OD_NO_OFFSET for the file's own. */
static inline __u64 od_io_offset(const struct od_call *call)
{
	switch (call->number) {
	case __NR_pread64:
	case __NR_preadv:
	case __NR_preadv2:
	case __NR_pwrite64:
	case __NR_pwritev:
	case __NR_pwritev2:
		return call->args[3];
	}
	return OD_NO_OFFSET;
}

/* The MSG_ flags of a read or write. */
static inline int od_io_flags(const struct od_call *call)
{
	if (call->number == __NR_splice)
		return call->args[5] & OD_SPLICE_NONBLOCK ? OD_MSG_DONTWAIT : 0;
	if (call->number == __NR_recvfrom || call->number == __NR_sendto)
		return call->args[3];
	return call->number == __NR_recvmsg || call->number == __NR_sendmsg ? call->args[2] : 0;
}

/* The indexes of the arguments of an OD_TRANSFER. sendfile has no @to_offset. */
struct od_transfer {
	int from, from_offset, to, to_offset, size;
};

static inline struct od_transfer od_transfer_of(__u64 number)
{
	if (number == __NR_sendfile)
		return (struct od_transfer){ 1, 2, 0, -1, 3 };
	return (struct od_transfer){ 0, 1, 2, 3, 4 };
}

/* The od_ask_flags for the path in argument @arg. */
static inline __u32 od_path_request(const struct od_call *call, int arg)
{
	if (call->row->args[arg].type == OD_ARG_CHANGED_PATH)
		return OD_ASK_CHANGING;
	return call->row->family == OD_OPEN ? OD_ASK_OPENING : 0;
}

/* Whether a finished call may have made a path lead to another file, which has yet to be noted. */
static inline bool od_redirects_paths(const struct od_call *call)
{
	switch (call->number) {
	case __NR_rename:
	case __NR_renameat:
	case __NR_renameat2:
	case __NR_link:
	case __NR_linkat:
	case __NR_symlink:
	case __NR_symlinkat:
	case __NR_mkdir: /* for a path that goes on with ".." */
	case __NR_mkdirat:
	case __NR_mount:
	case __NR_umount2:
	case __NR_pivot_root:
	case __NR_chroot: /* for one that has an absolute link in it */
	case __NR_setns:
		return !call->result;
	}
	return false;
}

/*
 * Runs sendmmsg or recvmmsg as single messages. @one makes the call that it is given, and returns
 * its result.
 */
long od_split_batch(const struct od_call *call, long (*one)(__u64 number, const __u64 *args));

#endif

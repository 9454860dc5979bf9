/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What each system call reads, writes and orders. Recording, replay, matching and printing
 * all read the same row.
 */
#ifndef OD_TABLE_H
#define OD_TABLE_H

#include "logfmt/format.h"

/* Calls of a family mean the same thing, and replay answers them with the same code. */
enum od_family {
	OD_UNKNOWN, /* its outputs are not known: it runs, and the recording gets a warning */
	OD_REFUSED, /* answered with ENOSYS, because programs fall back; see @reason */
	OD_QUERY, /* changes nothing: uname, getsockopt, getrusage, most reading ioctls */
	OD_SETTING, /* changes nothing that replay models: setsockopt, fsync, chown, flock */
	OD_IDENTITY, /* reads or sets pid, tid, group, session, uid, gid, umask or limits */
	OD_THREAD, /* arch_prctl, set_tid_address, set_robust_list, get_robust_list */
	OD_CLOCK, /* clock_gettime, gettimeofday, time */
	OD_RANDOM,
	OD_MEMORY, /* brk, mmap, munmap, mprotect, mremap, madvise, shmat, shmdt, pkey_mprotect */

	OD_OPEN,
	OD_CREATE, /* any other call that returns one new descriptor: socket, eventfd, memfd... */
	OD_PAIR, /* pipe, pipe2, socketpair */
	OD_DUPLICATE, /* dup, dup2, dup3, F_DUPFD, F_DUPFD_CLOEXEC */
	OD_CLOSE, /* close, close_range */
	OD_FLAGS, /* F_GETFD, F_SETFD, F_GETFL, F_SETFL, FIONBIO, FIOCLEX, FIONCLEX */
	OD_READ, /* read, pread64, readv, preadv, preadv2, recvfrom, recvmsg */
	OD_WRITE, /* their counterparts */
	OD_BATCH, /* sendmmsg and recvmmsg, which the engine takes one message at a time */
	OD_TRANSFER, /* sendfile, copy_file_range, splice */
	OD_SEEK,
	OD_LIST, /* getdents, getdents64 */
	OD_INSPECT, /* reads a file's metadata: stat, access, readlink, statfs, getxattr */
	OD_MODIFY, /* changes a file or directory: mkdir, rename, chmod, utimensat, ftruncate */
	OD_DIRECTORY, /* chdir, fchdir, chroot, getcwd */

	OD_BIND,
	OD_CONNECT,
	OD_ACCEPT,
	OD_SHUTDOWN,
	OD_WATCH, /* epoll_ctl */
	OD_POLL, /* poll, select, epoll_wait and their variants */

	OD_CLONE,
	OD_EXEC,
	OD_EXIT,
	OD_WAIT, /* wait4, waitid */
	OD_FUTEX,
	OD_SLEEP, /* nanosleep, clock_nanosleep, sched_yield */
	OD_KILL, /* kill, tkill, tgkill, rt_sigqueueinfo, rt_tgsigqueueinfo, pidfd_send_signal */
	OD_HANDLING, /* rt_sigaction, rt_sigprocmask, sigaltstack, rt_sigreturn */
	OD_SIGWAIT, /* pause, rt_sigsuspend, rt_sigtimedwait */
	OD_TIMER, /* alarm, setitimer, timer_create, timer_settime, timer_delete, timerfd_settime */
	OD_SYSV, /* shmget, and the System V semaphore calls */
	OD_FAMILY_COUNT,
};

enum od_row_flags {
	/* May wait for another task or the outside, so it gives up the turn. */
	OD_BLOCKS = 1 << 0,
	/* No other task can notice it, and it notices none: it needs no time of its own. */
	OD_PRIVATE = 1 << 1,
	/* May let another task go on (write, close, kill, unlock), so it is timed at its start. */
	OD_RELEASES = 1 << 2,
	/* An OD_QUERY without descriptors, which the replaying host can answer with no effect. */
	OD_HARMLESS = 1 << 3,
};

enum od_arg_type {
	OD_ARG_NONE, /* ends the list */
	OD_ARG_INT, /* 32 bits, signed */
	OD_ARG_LONG,
	OD_ARG_HEX, /* 32 bits of flags */
	OD_ARG_MODE,
	OD_ARG_SIGNAL,
	OD_ARG_ADDRESS, /* a pointer that the table does not follow */
	OD_ARG_UNUSED, /* may hold anything, so it is logged as 0 */
	OD_ARG_FD,
	OD_ARG_DIRFD, /* the base of the path in the next argument */
	OD_ARG_PATH, /* may be NULL or empty, which means the base itself */
	OD_ARG_CHANGED_PATH, /* one that the call creates, removes or modifies */
	OD_ARG_STRING,
	OD_ARG_SOCKADDR, /* read by the call; argument @count is its length */
	OD_ARG_SIGMASK, /* the signal mask while the call waits; may be NULL */

	/* These span @size bytes, times argument @count where that is not OD_NO_COUNT. */
	OD_ARG_IN,
	OD_ARG_OUT, /* stored on success */
	OD_ARG_IN_OUT, /* read, and perhaps stored whatever the result */

	OD_ARG_OUT_RESULT, /* room for argument @count units of @size; the result counts them */
	OD_ARG_OUT_SOCKLEN, /* argument @count, an OD_ARG_ADDRESS, points to its socklen_t */
	OD_ARG_OUT_PAGES, /* one byte for each page of the length in argument @count */
	OD_ARG_IOCTL, /* in and out, with the size that the request in argument 1 encodes */
	OD_ARG_FD_SET, /* in and out; argument 0 counts its bits */
	OD_ARG_SEND, /* the program's output; argument @count is its length */
	OD_ARG_SEND_IOVEC, /* argument @count counts the vectors */
	OD_ARG_SEND_MESSAGE,
	OD_ARG_RECEIVE_IOVEC,
	OD_ARG_RECEIVE_MESSAGE,
	OD_ARG_IRREGULAR, /* the row's arguments do not give its extent: see irregular.c */
};

/* The @size of an OD_ARG_IRREGULAR. */
enum od_shape {
	OD_SHAPE_NONE,
	OD_SHAPE_MESSAGE, /* a long, then room for as many bytes as the next argument says */
	OD_SHAPE_SENT_MESSAGE, /* the same, which the call reads */
	OD_SHAPE_NODES, /* one bit fewer than the next argument says, in whole longs */
	OD_SHAPE_SEMAPHORES, /* a short for each one in the set */
	/* Structures that count the entries of an array. */
	OD_SHAPE_IOVEC,
	OD_SHAPE_IFCONF,
	OD_SHAPE_FIEMAP,
	OD_SHAPE_FSMAP,
	OD_SHAPE_ZONES,
	OD_SHAPE_PAGE_SCAN,
	OD_SHAPE_MAP_QUERY,
};

#define OD_NO_COUNT 0xff

struct od_arg {
	__u8 type;
	__u8 count;
	__u16 size;
	__u32 key_mask; /* the bits of a number that two calls must share to match */
};

struct od_row {
	const char *name; /* the system call's */
	const char *variant; /* "F_GETFL", in a row that @select returned */
	const char *reason; /* why the call is refused or unknown */
	/* Finds the row for a call whose meaning depends on an argument. Never returns NULL. */
	const struct od_row *(*select)(const __u64 *args);
	__u8 family;
	__u8 flags;
	__u8 arg_count;
	__u16 matches; /* 1 + the call that stands for this one in keys; 0 for itself */
	__u32 implied; /* key bits that the stand-in would take as an argument (lstat) */
	struct od_arg args[6];
};

/* The row of call @number with @args, after selection. An unnamed number gets OD_UNKNOWN. */
const struct od_row *od_row_of(__u64 number, const __u64 *args);

#endif

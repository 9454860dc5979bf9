/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Calls on files and descriptors whose meaning depends on an argument. */
#include <stddef.h> /* some of the kernel's headers use size_t, and do not define it */

#include <asm/signal.h>
#include <linux/eventpoll.h>
#include <linux/fcntl.h>

#include "kernel/core/rows.h"

static int open_changes_file(__u64 flags)
{
	return flags & (O_ACCMODE | O_CREAT | O_TRUNC) && !(flags & O_PATH);
}

const struct od_row *od_select_open(const __u64 *args)
{
	if (open_changes_file(args[1]))
		RETURN_ROW(open, .family = OD_OPEN, .flags = OD_BLOCKS,
			   ARGS(CHANGED_PATH, OPEN_FLAGS, MODE));
	RETURN_ROW(open, .family = OD_OPEN, .flags = OD_BLOCKS, ARGS(PATH, OPEN_FLAGS));
}

const struct od_row *od_select_openat(const __u64 *args)
{
	if (open_changes_file(args[2]))
		RETURN_ROW(openat, .family = OD_OPEN, .flags = OD_BLOCKS, MATCHES(open),
			   ARGS(DIRFD, CHANGED_PATH, OPEN_FLAGS, MODE));
	RETURN_ROW(openat, .family = OD_OPEN, .flags = OD_BLOCKS, MATCHES(open),
		   ARGS(DIRFD, PATH, OPEN_FLAGS));
}

#define FCNTL(command, ...) CASE_ROW(fcntl, command, .variant = #command, __VA_ARGS__)
#define COMMAND(...) ARGS(FD, KEY_INT __VA_OPT__(, ) __VA_ARGS__)

const struct od_row *od_select_fcntl(const __u64 *args)
{
	switch ((__u32)args[1]) {
		FCNTL(F_DUPFD, .family = OD_DUPLICATE, MATCHES(dup), ARGS(FD, INT, INT));
		FCNTL(F_DUPFD_CLOEXEC, .family = OD_DUPLICATE, MATCHES(dup), ARGS(FD, INT, INT));
		FCNTL(F_GETFD, .family = OD_FLAGS, COMMAND());
		FCNTL(F_SETFD, .family = OD_FLAGS, COMMAND(HEX));
		FCNTL(F_GETFL, .family = OD_FLAGS, COMMAND());
		FCNTL(F_SETFL, .family = OD_FLAGS, COMMAND(HEX));

		FCNTL(F_GETLK, .family = OD_QUERY, COMMAND(IN_OUT(struct flock)));
		FCNTL(F_SETLK, .family = OD_SETTING, .flags = OD_RELEASES,
		      COMMAND(IN(struct flock)));
		FCNTL(F_SETLKW, .family = OD_SETTING, .flags = OD_BLOCKS,
		      COMMAND(IN(struct flock)));
		FCNTL(F_OFD_GETLK, .family = OD_QUERY, COMMAND(IN_OUT(struct flock)));
		FCNTL(F_OFD_SETLK, .family = OD_SETTING, .flags = OD_RELEASES,
		      COMMAND(IN(struct flock)));
		FCNTL(F_OFD_SETLKW, .family = OD_SETTING, .flags = OD_BLOCKS,
		      COMMAND(IN(struct flock)));
		FCNTL(F_GETLEASE, .family = OD_QUERY, COMMAND());
		FCNTL(F_SETLEASE, .family = OD_SETTING, .flags = OD_RELEASES, COMMAND(INT));

		FCNTL(F_GETOWN, .family = OD_QUERY, COMMAND());
		FCNTL(F_SETOWN, .family = OD_SETTING, COMMAND(INT));
		FCNTL(F_GETOWN_EX, .family = OD_QUERY, COMMAND(OUT(struct f_owner_ex)));
		FCNTL(F_SETOWN_EX, .family = OD_SETTING, COMMAND(IN(struct f_owner_ex)));
		FCNTL(F_GETOWNER_UIDS, .family = OD_QUERY, COMMAND(OUT(__kernel_uid32_t[2])));
		FCNTL(F_GETSIG, .family = OD_QUERY, COMMAND());
		FCNTL(F_SETSIG, .family = OD_SETTING, COMMAND(KEY_SIGNAL));
		FCNTL(F_NOTIFY, .family = OD_SETTING, COMMAND(HEX));

		FCNTL(F_GETPIPE_SZ, .family = OD_QUERY, COMMAND());
		FCNTL(F_SETPIPE_SZ, .family = OD_SETTING, COMMAND(INT));
		FCNTL(F_GET_SEALS, .family = OD_QUERY, COMMAND());
		FCNTL(F_ADD_SEALS, .family = OD_SETTING, COMMAND(HEX));
		FCNTL(F_GET_RW_HINT, .family = OD_QUERY, COMMAND(OUT(__u64)));
		FCNTL(F_SET_RW_HINT, .family = OD_SETTING, COMMAND(IN(__u64)));
		FCNTL(F_DUPFD_QUERY, .family = OD_QUERY, COMMAND(FD));
		FCNTL(F_CREATED_QUERY, .family = OD_QUERY, COMMAND());
	}
	RETURN_ROW(fcntl, UNKNOWN("this command is not described"), COMMAND(LONG));
}

/* Taking a lock is timed at its end, and giving it up at its start, so the two stay in order. */
const struct od_row *od_select_flock(const __u64 *args)
{
	if (args[1] & LOCK_UN)
		RETURN_ROW(flock, .family = OD_SETTING, .flags = OD_RELEASES,
			   ARGS(FD, KEY_BITS(LOCK_UN)));
	RETURN_ROW(flock, .family = OD_SETTING, .flags = OD_BLOCKS,
		   ARGS(FD, KEY_BITS(LOCK_SH | LOCK_EX)));
}

#define WATCH(operation, ...)                                                                      \
	CASE_ROW(epoll_ctl, operation, .variant = #operation, .family = OD_WATCH,                  \
		 .flags = OD_RELEASES, __VA_ARGS__)

const struct od_row *od_select_epoll_ctl(const __u64 *args)
{
	switch ((__u32)args[1]) {
		WATCH(EPOLL_CTL_ADD, ARGS(FD, KEY_INT, FD, IN(struct epoll_event)));
		WATCH(EPOLL_CTL_MOD, ARGS(FD, KEY_INT, FD, IN(struct epoll_event)));
		WATCH(EPOLL_CTL_DEL, ARGS(FD, KEY_INT, FD));
	}
	RETURN_ROW(epoll_ctl, UNKNOWN("this operation is not described"),
		   ARGS(FD, KEY_INT, FD, ADDRESS));
}

/* Given a descriptor, these two change its mask and make no new one. */
const struct od_row *od_select_signalfd(const __u64 *args)
{
	if ((int)args[0] == -1)
		RETURN_ROW(signalfd, .family = OD_CREATE, ARGS(INT, IN(sigset_t), LONG));
	RETURN_ROW(signalfd, .family = OD_SETTING, ARGS(FD, IN(sigset_t), LONG));
}

const struct od_row *od_select_signalfd4(const __u64 *args)
{
	if ((int)args[0] == -1)
		RETURN_ROW(signalfd4, .family = OD_CREATE, MATCHES(signalfd),
			   ARGS(INT, IN(sigset_t), LONG, HEX));
	RETURN_ROW(signalfd4, .family = OD_SETTING, MATCHES(signalfd),
		   ARGS(FD, IN(sigset_t), LONG, HEX));
}

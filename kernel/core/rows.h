/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The words that rows are written in. Only table.c and variants*.c include this.
 *
 * A row is a list of od_row's named fields. Where a word takes a @count, that is the index of
 * another argument. Where it takes a @type, that is what the kernel copies, which is not always
 * what the C library declares.
 */
#ifndef OD_ROWS_H
#define OD_ROWS_H

#include "kernel/core/table.h"
#include "kernel/core/table_abi.h"

/* clang-format off */
#define ARG(kind, index, bytes, mask) \
	{ .type = OD_ARG_##kind, .count = (index), .size = (bytes), .key_mask = (mask) }
#define PLAIN(kind)		ARG(kind, OD_NO_COUNT, 0, 0)

#define INT			PLAIN(INT)
#define LONG			PLAIN(LONG)
#define HEX			PLAIN(HEX)
#define MODE			PLAIN(MODE)
#define ADDRESS			PLAIN(ADDRESS)
#define UNUSED			PLAIN(UNUSED)
#define FD			PLAIN(FD)
#define DIRFD			PLAIN(DIRFD)
#define PATH			PLAIN(PATH)
#define CHANGED_PATH		PLAIN(CHANGED_PATH)
#define STRING			PLAIN(STRING)
#define SIGMASK			PLAIN(SIGMASK)
#define SOCKADDR(count)		ARG(SOCKADDR, count, 1, 0)

/* Numbers that say what is asked, and so belong to the key. */
#define KEY_INT			ARG(INT, OD_NO_COUNT, 0, ~0u)
#define KEY_LONG		ARG(LONG, OD_NO_COUNT, 0, ~0u)
#define KEY_HEX			ARG(HEX, OD_NO_COUNT, 0, ~0u)
#define KEY_BITS(mask)		ARG(HEX, OD_NO_COUNT, 0, mask)
#define KEY_SIGNAL		ARG(SIGNAL, OD_NO_COUNT, 0, ~0u)

#define IN(type)		ARG(IN, OD_NO_COUNT, sizeof(type), 0)
#define OUT(type)		ARG(OUT, OD_NO_COUNT, sizeof(type), 0)
#define IN_OUT(type)		ARG(IN_OUT, OD_NO_COUNT, sizeof(type), 0)
#define IN_ARRAY(type, count)	ARG(IN, count, sizeof(type), 0)
#define OUT_ARRAY(type, count)	ARG(OUT, count, sizeof(type), 0)
#define IN_OUT_ARRAY(type, count) ARG(IN_OUT, count, sizeof(type), 0)
#define OUT_RESULT(type, count)	ARG(OUT_RESULT, count, sizeof(type), 0)
#define OUT_SOCKLEN(count)	ARG(OUT_SOCKLEN, count, 1, 0)
#define OUT_PAGES(count)	ARG(OUT_PAGES, count, 1, 0)
#define ENCODED_IN_REQUEST	PLAIN(IOCTL)
#define DESCRIPTOR_SET		PLAIN(FD_SET)
#define SEND(count)		ARG(SEND, count, 1, 0)
#define SEND_IOVEC(count)	ARG(SEND_IOVEC, count, 0, 0)
#define SEND_MESSAGE		PLAIN(SEND_MESSAGE)
#define RECEIVE_IOVEC(count)	ARG(RECEIVE_IOVEC, count, 0, 0)
#define RECEIVE_MESSAGE		PLAIN(RECEIVE_MESSAGE)
#define IRREGULAR(shape)	ARG(IRREGULAR, OD_NO_COUNT, OD_SHAPE_##shape, 0)

#define TIMEOUT			IN(struct __kernel_timespec)
#define OPEN_FLAGS		KEY_BITS(O_ACCMODE | O_DIRECTORY)
/* clang-format on */

#define ARGS(...)                                                                                  \
	.args = { __VA_ARGS__ },                                                                   \
	.arg_count = sizeof((struct od_arg[]){ __VA_ARGS__ }) / sizeof(struct od_arg)

/* Takes the key of @call, whose masked numbers and identities must come in the same order. */
#define MATCHES(call) .matches = __NR_##call + 1

#define REFUSED(why) .family = OD_REFUSED, .reason = (why)
/* Nobody knows that it does not wait, so it must not keep the turn. */
#define UNKNOWN(why) .family = OD_UNKNOWN, .flags = OD_BLOCKS, .reason = (why)

/* These return a constant row from a select function. */
#define RETURN_ROW(call, ...)                                                                      \
	do {                                                                                       \
		static const struct od_row row = { .name = #call, __VA_ARGS__ };                   \
		return &row;                                                                       \
	} while (0)

#define CASE_ROW(call, value, ...)                                                                 \
	case value:                                                                                \
		RETURN_ROW(call, __VA_ARGS__)

/* A selection looks only at arguments that the row it returns keeps, so a log selects it again. */
const struct od_row *od_select_arch_prctl(const __u64 *args);
const struct od_row *od_select_epoll_ctl(const __u64 *args);
const struct od_row *od_select_fcntl(const __u64 *args);
const struct od_row *od_select_flock(const __u64 *args);
const struct od_row *od_select_futex(const __u64 *args);
const struct od_row *od_select_getsockopt(const __u64 *args);
const struct od_row *od_select_ioctl(const __u64 *args);
const struct od_row *od_select_keyctl(const __u64 *args);
const struct od_row *od_select_landlock_create_ruleset(const __u64 *args);
const struct od_row *od_select_msgctl(const __u64 *args);
const struct od_row *od_select_open(const __u64 *args);
const struct od_row *od_select_openat(const __u64 *args);
const struct od_row *od_select_prctl(const __u64 *args);
const struct od_row *od_select_prlimit64(const __u64 *args);
const struct od_row *od_select_ptrace(const __u64 *args);
const struct od_row *od_select_seccomp(const __u64 *args);
const struct od_row *od_select_semctl(const __u64 *args);
const struct od_row *od_select_setsockopt(const __u64 *args);
const struct od_row *od_select_shmctl(const __u64 *args);
const struct od_row *od_select_signalfd(const __u64 *args);
const struct od_row *od_select_signalfd4(const __u64 *args);

#endif

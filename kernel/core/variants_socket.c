// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The socket options that do more than copy a buffer. */
#include "kernel/core/rows.h"

/* Linux leaves most of these out of its user headers. */
#define OPTION(level, name) ((__u64)(level) << 32 | (__u32)(name))
#define OD_SO_GET_FILTER OPTION(1, 26)
#define OD_SO_ZEROCOPY OPTION(1, 60)
#define OD_SO_PASSPIDFD OPTION(1, 76)
#define OD_SO_PEERPIDFD OPTION(1, 77)
#define OD_TCP_ZEROCOPY_RECEIVE OPTION(6, 35)
#define OD_SCTP_SOCKOPT_PEELOFF OPTION(132, 102)
#define OD_SCTP_SOCKOPT_PEELOFF_FLAGS OPTION(132, 122)
#define OD_MPTCP_FULL_INFO OPTION(284, 4)

#define FORBIDS(call, option, why)                                                                 \
	CASE_ROW(call, OD_##option, .variant = #option, REFUSED(why), ARGS(FD, KEY_INT, KEY_INT))

static const char makes_descriptor[] = "it makes a descriptor that replay would not know";
static const char shares_pages[] = "the kernel would use the program's memory after the call";

const struct od_row *od_select_getsockopt(const __u64 *args)
{
	switch (OPTION((__u32)args[1], args[2])) {
		FORBIDS(getsockopt, SO_GET_FILTER, "its length does not count bytes");
		FORBIDS(getsockopt, SO_PEERPIDFD, makes_descriptor);
		FORBIDS(getsockopt, TCP_ZEROCOPY_RECEIVE, shares_pages);
		FORBIDS(getsockopt, SCTP_SOCKOPT_PEELOFF, makes_descriptor);
		FORBIDS(getsockopt, SCTP_SOCKOPT_PEELOFF_FLAGS, makes_descriptor);
		FORBIDS(getsockopt, MPTCP_FULL_INFO, "it stores through pointers in its buffer");
	}
	RETURN_ROW(getsockopt, .family = OD_QUERY,
		   ARGS(FD, KEY_INT, KEY_INT, OUT_SOCKLEN(4), ADDRESS));
}

/* So of all control messages, only SCM_RIGHTS is more than its bytes. */
const struct od_row *od_select_setsockopt(const __u64 *args)
{
	switch (OPTION((__u32)args[1], args[2])) {
		FORBIDS(setsockopt, SO_ZEROCOPY, shares_pages);
		FORBIDS(setsockopt, SO_PASSPIDFD, makes_descriptor);
	}
	RETURN_ROW(setsockopt, .family = OD_SETTING,
		   ARGS(FD, KEY_INT, KEY_INT, IN_ARRAY(char, 4), INT));
}

/* SPDX-License-Identifier: MIT */
/* What the user host needs to know about calls on files. */
#ifndef OD_FILES_H
#define OD_FILES_H

#include "kernel/core/arguments.h"
#include "kernel/user/sys.h"

/* No more is copied ahead: a call may take little of a large buffer, and be made many times. */
#define OD_MAX_STAGED_SEND (64ul << 10)

/* Whether @path is the link in /proc to the executable of process @pid. */
static inline bool od_is_own_executable(const char *path, __u32 pid)
{
	const char *rest = od_after(path, "/proc/");

	if (!rest)
		return false;
	if (od_equal(rest, "self/exe") || od_equal(rest, "thread-self/exe"))
		return true;
	return od_parse(&rest) == pid && od_equal(rest, "/exe");
}

#endif

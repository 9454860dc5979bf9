/* SPDX-License-Identifier: MIT */
/* What the user host needs to know about calls on files. */
#ifndef OD_FILES_H
#define OD_FILES_H

#include "kernel/core/arguments.h"
#include "kernel/user/sys.h"

/* No more is copied ahead: a call may take little of a large buffer, and be made many times. */
#define OD_MAX_STAGED_SEND (64ul << 10)

/* Whether @path is @entry, such as "/mem", in the folder that process @pid has in /proc. */
static inline bool od_is_own_entry(const char *path, __u32 pid, const char *entry)
{
	const char *rest = od_after(path, "/proc/"), *named;

	if (!rest)
		return false;
	named = od_after(rest, "self") ?: od_after(rest, "thread-self");
	return (named || od_parse(&rest) == pid) && od_equal(named ?: rest, entry);
}

static inline bool od_is_own_executable(const char *path, __u32 pid)
{
	return od_is_own_entry(path, pid, "/exe");
}

#endif

// SPDX-License-Identifier: MIT
/* File locks. */
#include "sequences.h"

#include <sys/file.h>
#include <sys/stat.h>

OPERATION(locks, open_file, 4)
{
	int access = ONE_OF(O_RDWR, O_RDWR, O_RDWR, O_RDONLY, O_WRONLY);
	const char *name = below(3) ? "file" : "link";
	struct slot *slot;

	if (!mknod("file", 0600, 0)) {
		CHECK(truncate("file", 10));
		CHECK(link("file", "link"));
	}
	slot = keep(CHECK(open(name, access)), REGULAR);
	show(slot->number, "open(%s, %d)", name, access);
}

OPERATION(locks, flock, 4)
{
	struct slot *slot = pick(REGULAR);
	int how = ONE_OF(LOCK_SH, LOCK_SH, LOCK_EX, LOCK_EX, LOCK_UN, LOCK_UN, LOCK_SH | LOCK_EX);

	if (slot)
		show(flock(slot->fd, how | LOCK_NB), "flock(%d, %d)", slot->number, how);
}

static void lock_range(const struct slot *slot, int command, const char *who)
{
	struct flock asked = { .l_type = ONE_OF(F_RDLCK, F_RDLCK, F_WRLCK, F_WRLCK, F_UNLCK) }, got;
	long result;

	asked.l_whence = below(6) ? SEEK_SET : ONE_OF(SEEK_CUR, SEEK_END, SEEK_END, 7);
	asked.l_start = (int)below(12) - 1;
	asked.l_len = (int)below(8) - 2;
	got = asked;
	result = fcntl(slot->fd, command, &got);
	show(result, "%sfcntl(%d, %d, type %d at %d%+ld for %ld) type %d at %d%+ld for %ld of %s",
	     who, slot->number, command, asked.l_type, asked.l_whence, asked.l_start, asked.l_len,
	     got.l_type, got.l_whence, got.l_start, got.l_len,
	     got.l_pid > 0 ? "a process"
	     : got.l_pid   ? "a description"
			   : "nobody");
}

OPERATION(locks, lock_range, 14)
{
	struct slot *slot = pick(REGULAR);

	if (slot)
		lock_range(slot, ONE_OF(F_SETLK, F_SETLK, F_OFD_SETLK, F_GETLK, F_OFD_GETLK), "");
}

OPERATION(locks, lock_in_child, 1)
{
	struct slot *slot = pick(REGULAR);

	if (slot)
		reap(IN_CHILD(lock_range(slot, ONE_OF(F_SETLK, F_GETLK), "child's ")));
}

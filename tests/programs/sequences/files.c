// SPDX-License-Identifier: MIT
/* A few names in two folders, inotify's events for them, and memfds with seals. */
#include "sequences.h"

#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

static const char *some_path(void)
{
	return (const char *)ONE_OF((long)"a", (long)"b", (long)"c", (long)"d", (long)"d/a",
				    (long)"d/b");
}

OPERATION(files, open_file, 5)
{
	const char *path = some_path();
	int flags = ONE_OF(O_RDONLY, O_RDWR | O_CREAT, O_RDWR | O_CREAT, O_WRONLY | O_TRUNC,
			   O_WRONLY | O_CREAT | O_EXCL);
	struct slot *slot = keep(open(path, flags, 0600), REGULAR);

	show(slot ? slot->number : -1, "open(%s, %#x)", path, flags);
}

OPERATION(files, use_file, 6)
{
	struct slot *slot = pick(REGULAR);
	int way = below(5), size = below(9);
	char bytes[8];

	if (slot)
		show(!way	? pread(slot->fd, bytes, size, 0)
		     : way == 1 ? ftruncate(slot->fd, size)
		     : way == 2 ? fchmod(slot->fd, 0700)
				: write(slot->fd, some_bytes(), size),
		     "use(%d, %d) by %d", slot->number, size, way);
}

OPERATION(files, change_names, 8)
{
	const char *path = some_path(), *other = some_path();
	int way = below(6);

	show(!way	? mkdir("d", 0700)
	     : way == 1 ? rmdir(path)
	     : way == 2 ? unlink(path)
	     : way == 3 ? chmod(path, 0700)
	     : way == 4 ? truncate(path, 3)
			: rename(path, other),
	     "change(%s, %s) by %d", path, other, way);
}

/* A recorded instance keeps the events of calls that are dropped: they may have been another's. */
OPERATION(inotify, inotify_init, 1)
{
	if (!mixed)
		show(keep(inotify_init1(IN_NONBLOCK), INOTIFY)->number, "inotify_init");
}

OPERATION(inotify, inotify_add_watch, 4)
{
	struct slot *slot = pick(INOTIFY);
	const char *path = below(2) ? "." : some_path();
	unsigned int events =
		ONE_OF(IN_ALL_EVENTS, IN_ALL_EVENTS, IN_CREATE | IN_DELETE | IN_MOVE, IN_MODIFY) |
		ONE_OF(0, 0, 0, IN_MASK_ADD, IN_MASK_CREATE, IN_ONLYDIR, IN_ONESHOT);

	if (slot)
		show(inotify_add_watch(slot->fd, path, events), "watch(%d, %s, %#x)", slot->number,
		     path, events);
}

OPERATION(inotify, inotify_rm_watch, 1)
{
	struct slot *slot = pick(INOTIFY);
	int watch = 1 + below(3);

	if (slot)
		show(inotify_rm_watch(slot->fd, watch), "unwatch(%d, %d)", slot->number, watch);
}

OPERATION(inotify, inotify_read, 5)
{
	char bytes[4096] __attribute__((aligned(8)));
	struct slot *slot = pick(INOTIFY);
	size_t room = ONE_OF(20, 64, sizeof(bytes), sizeof(bytes));
	int unread;
	long size;

	if (!slot)
		return;
	show(ioctl(slot->fd, FIONREAD, &unread) ?: unread, "FIONREAD(%d)", slot->number);
	size = show(read(slot->fd, bytes, room), "read(%d, %zu)", slot->number, room);
	for (struct inotify_event *event = (void *)bytes; (char *)event < bytes + size;
	     event = (void *)(event->name + event->len))
		show(event->wd, "event %#x %s", event->mask, event->len ? event->name : "");
}

OPERATION(seals, memfd_create, 2)
{
	show(keep(memfd_create("memory", below(5) ? MFD_ALLOW_SEALING : 0), REGULAR)->number,
	     "memfd_create");
}

OPERATION(seals, add_seals, 3)
{
	struct slot *slot = pick(REGULAR);
	int seal = ONE_OF(F_SEAL_SEAL, F_SEAL_SHRINK, F_SEAL_GROW, F_SEAL_WRITE,
			  F_SEAL_FUTURE_WRITE, 0x400);

	if (!slot)
		return;
	show(fcntl(slot->fd, F_ADD_SEALS, seal), "F_ADD_SEALS(%d, %#x)", slot->number, seal);
	show(fcntl(slot->fd, F_GET_SEALS), "F_GET_SEALS(%d)", slot->number);
}

OPERATION(seals, use_memfd, 6)
{
	struct slot *slot = pick(REGULAR);
	int way = below(3), size = below(20);

	if (slot)
		show(!way	? lseek(slot->fd, 0, SEEK_END)
		     : way == 1 ? ftruncate(slot->fd, size)
				: pwrite(slot->fd, some_bytes(), size, below(10)),
		     "use(%d, %d) by %d", slot->number, size, way);
}

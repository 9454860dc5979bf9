// SPDX-License-Identifier: MIT
/* What any descriptor allows. */
#include "sequences.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define CARRIERS (PIPE | EVENTFD | EPOLL | SOCKET)

static char room[MAX_BYTES];

OPERATION(descriptors, close, 3)
{
	struct slot *slot = pick(ANY);

	if (slot)
		drop(slot);
}

OPERATION(descriptors, dup, 1)
{
	struct slot *slot = pick(ANY), *other = pick(ANY), copy;

	if (!slot)
		return;
	copy = *slot;
	if (below(2)) {
		show(keep(dup(copy.fd), copy.kind)->number, "dup(%d)", copy.number);
	} else if (show(dup3(slot->fd, other->fd, ONE_OF(0, O_CLOEXEC)) < 0 ? -1 : 0,
			"dup3(%d, %d)", slot->number, other->number) == 0) {
		other->kind = slot->kind;
	}
}

OPERATION(descriptors, describe, 1)
{
	struct slot *slot = pick(CARRIERS);
	struct stat status;

	if (!slot)
		return;
	show(fcntl(slot->fd, F_GETFL), "F_GETFL(%d)", slot->number);
	show(fcntl(slot->fd, F_GETFD), "F_GETFD(%d)", slot->number);
	show(lseek(slot->fd, 0, SEEK_CUR), "lseek(%d)", slot->number);
	show(fstat(slot->fd, &status) ?: (long)(status.st_mode >> 12), "type(%d)", slot->number);
}

OPERATION(bytes, write, 8)
{
	struct slot *slot = pick(below(8) ? PIPE | SOCKET : CARRIERS & ~EVENTFD);
	const char *bytes = some_bytes();
	size_t size = slot ? some_size(slot) : 0;
	struct iovec halves[] = { { (void *)bytes, size / 2 },
				  { (void *)bytes + size / 2, size - size / 2 } };

	if (slot && has_recipient(slot))
		show(below(4) ? write(slot->fd, bytes, size) : writev(slot->fd, halves, 2),
		     "write(%d, %zu)", slot->number, size);
}

OPERATION(bytes, read, 8)
{
	struct slot *slot = pick(below(8) ? PIPE | SOCKET : CARRIERS);
	size_t size = slot ? some_size(slot) : 0;
	struct iovec halves[] = { { room, size / 2 }, { room + size / 2, size - size / 2 } };
	long got;

	if (!slot)
		return;
	got = below(4) || !size ? read(slot->fd, room, size) : readv(slot->fd, halves, 2);
	show(got, "read(%d, %zu) %x", slot->number, size, digest(room, got));
}

OPERATION(bytes, count_unread, 2)
{
	struct slot *slot = pick(CARRIERS);
	int count;

	if (slot)
		show(ioctl(slot->fd, FIONREAD, &count) ?: count, "FIONREAD(%d)", slot->number);
}

/* Writes until there is no room, which shows how Linux counts it. */
OPERATION(bytes, fill, 1)
{
	struct slot *slot = pick(PIPE | UNIX);
	size_t size = ONE_OF(1000, 3000, 4096, 5000, 20000), total = 0;
	const char *bytes = some_bytes();
	long sent;

	if (!slot || !has_recipient(slot))
		return;
	while ((sent = write(slot->fd, bytes, size)) > 0 && total < 4 * MAX_BYTES)
		total += sent;
	show(sent, "write(%d, %zu) after %zu", slot->number, size, total);
}

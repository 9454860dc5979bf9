// SPDX-License-Identifier: MIT
/* Pipes, FIFOs and eventfds. */
#include "sequences.h"

#include <sys/eventfd.h>
#include <sys/stat.h>

OPERATION(pipes, pipe, 4)
{
	int flags = ONE_OF(0, 0, 0, O_CLOEXEC, O_DIRECT), fds[2];

	CHECK(pipe2(fds, flags | O_NONBLOCK));
	show(keep(fds[0], PIPE)->number, "pipe(%#x) for reading", flags);
	show(keep(fds[1], PIPE)->number, "pipe(%#x) for writing", flags);
}

/* A FIFO that the recorded run opened gives the recorded bytes, as docs/limits.md says. */
OPERATION(pipes, fifo, 3)
{
	int access = ONE_OF(O_RDONLY, O_RDONLY, O_WRONLY, O_WRONLY, O_RDWR);
	struct slot *slot;

	if (mixed)
		return;
	mkfifo("fifo", 0600);
	slot = keep(open("fifo", access | O_NONBLOCK), PIPE);
	show(slot ? slot->number : -1, "open(fifo, %d)", access);
}

OPERATION(pipes, resize, 2)
{
	struct slot *slot = pick(below(8) ? PIPE : EVENTFD | SOCKET);
	unsigned int size = ONE_OF(0, 1, 4096, 4097, 20000, 65536, 200000, 0x80000001);

	if (!slot)
		return;
	show(fcntl(slot->fd, F_SETPIPE_SZ, size), "F_SETPIPE_SZ(%d, %u)", slot->number, size);
	show(fcntl(slot->fd, F_GETPIPE_SZ), "F_GETPIPE_SZ(%d)", slot->number);
}

OPERATION(pipes, splice, 3)
{
	struct slot *from = pick(PIPE), *to = pick(PIPE);
	size_t size = from ? some_size(from) : 0;

	/* The recorder moves the bytes itself, and so packs pages and ranks errors otherwise. */
	if (from && !mixed)
		show(splice(from->fd, NULL, to->fd, NULL, size, SPLICE_F_NONBLOCK),
		     "splice(%d, %d, %zu)", from->number, to->number, size);
}

OPERATION(pipes, eventfd, 2)
{
	int flags = ONE_OF(0, EFD_SEMAPHORE), value = ONE_OF(0, 0, 3);

	show(keep(eventfd(value, flags | EFD_NONBLOCK), EVENTFD)->number, "eventfd(%d, %d)", value,
	     flags);
}

OPERATION(pipes, count_up, 2)
{
	struct slot *slot = pick(EVENTFD);
	unsigned long value[2] = { ONE_OF(0, 1, 1, 5, -1, -2, -4) };
	size_t size = ONE_OF(8, 8, 8, 8, 8, 4, 16);

	if (slot)
		show(write(slot->fd, value, size), "write(%d, %zu) %ld", slot->number, size,
		     *value);
}

OPERATION(pipes, count_down, 2)
{
	struct slot *slot = pick(EVENTFD);
	unsigned long value = 0;
	long got = slot ? read(slot->fd, &value, sizeof(value)) : 0;

	if (slot)
		show(got, "read(%d) %ld", slot->number, value);
}

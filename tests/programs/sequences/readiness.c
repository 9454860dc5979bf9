// SPDX-License-Identifier: MIT
/* poll, select and epoll. */
#include "sequences.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

static int some_events(void)
{
	return ONE_OF(POLLIN, POLLIN, POLLOUT, POLLIN | POLLOUT, POLLIN | POLLRDHUP, 0,
		      POLLIN | POLLOUT | POLLRDHUP | POLLPRI,
		      POLLRDNORM | POLLWRNORM | POLLRDBAND | POLLWRBAND);
}

OPERATION(readiness, poll, 4)
{
	struct pollfd entries[SLOTS];
	char text[160] = "";
	int size = 0, count;

	for (int i = 0; i < SLOTS; i++)
		entries[i] = (struct pollfd){ slots[i].kind && below(4) ? slots[i].fd : -1,
					      some_events() };
	count = poll(entries, SLOTS, 0);
	for (int i = 0; i < SLOTS; i++)
		if (entries[i].fd >= 0)
			size += sprintf(text + size, " %d:%x/%x", i, entries[i].revents,
					entries[i].events);
	show(count, "poll%s", text);
}

OPERATION(readiness, select, 1)
{
	int ready[3] = { 0 }, end = 0, count;
	fd_set sets[3];

	for (int set = 0; set < 3; set++) {
		FD_ZERO(&sets[set]);
		for (int i = 0; i < SLOTS; i++) {
			if (!below(3) || !slots[i].kind)
				continue;
			FD_SET(slots[i].fd, &sets[set]);
			end = slots[i].fd < end ? end : slots[i].fd + 1;
		}
	}
	count = select(end, &sets[0], &sets[1], &sets[2], &(struct timeval){ 0 });
	for (int set = 0; set < 3; set++)
		for (int i = 0; i < SLOTS; i++)
			ready[set] |= (slots[i].kind && FD_ISSET(slots[i].fd, &sets[set])) << i;
	show(count, "select %x %x %x", ready[0], ready[1], ready[2]);
}

OPERATION(epoll, epoll_create, 2)
{
	show(keep(epoll_create1(0), EPOLL)->number, "epoll_create");
}

OPERATION(epoll, epoll_ctl, 10)
{
	struct slot *set = pick(below(30) ? EPOLL : ANY), *slot = pick(ANY);
	int change = ONE_OF(EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_ADD,
			    EPOLL_CTL_MOD, EPOLL_CTL_MOD, EPOLL_CTL_DEL);
	struct epoll_event event = { some_events(), { .u32 = below(10) } };

	event.events |= ONE_OF(0, 0, 0, EPOLLET, EPOLLET, EPOLLET, EPOLLONESHOT,
			       EPOLLET | EPOLLONESHOT, EPOLLEXCLUSIVE);
	if (!set)
		return;
	event.data.u32 += slot->number * 10;
	show(epoll_ctl(set->fd, change, slot->fd, &event), "epoll_ctl(%d, %d, %d, %x)", set->number,
	     change, slot->number, event.events);
}

OPERATION(epoll, epoll_wait, 8)
{
	struct slot *set = pick(EPOLL);
	int room = ONE_OF(1, 1, 2, 8, 8, 8), size = 0, count;
	struct epoll_event events[8];
	char text[160] = "";

	if (!set)
		return;
	count = epoll_wait(set->fd, events, room, 0);
	for (int i = 0; i < count; i++)
		size += sprintf(text + size, " %02u:%x", events[i].data.u32, events[i].events);
	show(count, "epoll_wait(%d, %d)%s", set->number, room, text);
}

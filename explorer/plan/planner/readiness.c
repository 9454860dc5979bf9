// SPDX-License-Identifier: MIT
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "explorer/plan/planner/state.h"

/* One registration. Nothing stops a program from giving several the same @data. */
struct watch {
	__u32 epoll, object;
	int fd;
	__u64 data;
	struct watch *sibling; /* of the same object */
	struct watch *newer, *older; /* with the same @epoll and @data */
};

static struct watch *newest(const struct od_planner *planner, __u32 epoll, __u64 data)
{
	return pointer_in(od_map_get(&planner->watches, epoll, data));
}

static void watch_add(struct od_planner *planner, __u32 epoll, struct object *object, int fd,
		      __u64 data)
{
	struct watch *watch = allocate(planner, sizeof(*watch));

	if (!watch)
		return;
	*watch = (struct watch){
		.epoll = epoll,
		.object = object->number,
		.fd = fd,
		.data = data,
		.sibling = object->watches,
		.older = newest(planner, epoll, data),
	};
	if (!succeeded(planner, od_map_put(&planner->watches, epoll, data, (uintptr_t)watch))) {
		free(watch);
		return;
	}
	if (watch->older)
		watch->older->newer = watch;
	object->watches = watch;
}

static void watch_remove(struct od_planner *planner, struct watch **place)
{
	struct watch *watch = *place;

	if (watch->older)
		watch->older->newer = watch->newer;
	if (watch->newer)
		watch->newer->older = watch->older;
	else if (watch->older)
		od_map_put(&planner->watches, watch->epoll, watch->data, (uintptr_t)watch->older);
	else
		od_map_take(&planner->watches, watch->epoll, watch->data);
	*place = watch->sibling;
	free(watch);
}

void watches_remove(struct od_planner *planner, struct object *object)
{
	while (object->watches)
		watch_remove(planner, &object->watches);
}

void follow_watch(struct od_planner *planner)
{
	const struct call *call = &planner->call;
	const struct od_item *item = od_find_item(call->event, OD_ITEM_INPUT, 3);
	__u32 epoll = number_of(call->object);
	int operation = call->args[1], fd = call->args[2];
	struct watch **place;

	if (call->event->result || !call->second)
		return;
	place = &call->second->watches;
	while (*place && ((*place)->epoll != epoll || (*place)->fd != fd))
		place = &(*place)->sibling;
	if (*place)
		watch_remove(planner, place);
	if (operation != EPOLL_CTL_DEL && item && item->size == sizeof(struct epoll_event))
		watch_add(planner, epoll, call->second, fd,
			  ((const struct epoll_event *)od_item_data(item))->data.u64);
}

static void link_epoll_events(struct od_planner *planner)
{
	const struct call *call = &planner->call;
	const struct od_item *item = od_find_item(call->event, OD_ITEM_OUTPUT, OD_SLOT_DATA);

	for (size_t i = 0; item && i < item->size / sizeof(struct epoll_event); i++) {
		const struct epoll_event *event =
			(const struct epoll_event *)od_item_data(item) + i;
		const struct watch *watch = newest(planner, call->step.object, event->data.u64);

		add_link(planner, watch ? watch->object : 0, event->events);
	}
}

static void link_pollfds(struct od_planner *planner)
{
	const struct od_item *item =
		od_find_item(planner->call.event, OD_ITEM_OUTPUT, OD_SLOT_OTHER);

	for (size_t i = 0; item && i < item->size / sizeof(struct pollfd); i++) {
		const struct pollfd *entry = (const struct pollfd *)od_item_data(item) + i;

		if (entry->revents)
			add_link(planner, number_of(fd_object(planner, entry->fd)),
				 (__u16)entry->revents);
	}
}

static void link_fd_sets(struct od_planner *planner)
{
	static const __u16 meanings[] = { POLLIN, POLLOUT, POLLPRI };
	const struct od_item *sets[3];
	__s64 end = 0;

	for (int i = 0; i < 3; i++) {
		sets[i] = od_find_item(planner->call.event, OD_ITEM_OUTPUT, OD_SLOT_OTHER + i);
		if (sets[i] && end < 8ll * sets[i]->size)
			end = 8ll * sets[i]->size;
	}
	for (int fd = 0; fd < end && fd < (int)planner->call.args[0]; fd++) {
		__u32 byte = fd / 8, ready = 0;

		for (int i = 0; i < 3; i++)
			if (sets[i] && byte < sets[i]->size &&
			    (((const __u8 *)od_item_data(sets[i]))[byte] >> fd % 8 & 1))
				ready |= meanings[i];
		if (ready)
			add_link(planner, number_of(fd_object(planner, fd)), ready);
	}
}

void follow_poll(struct od_planner *planner)
{
	const struct call *call = &planner->call;

	if (call->event->result <= 0)
		return;
	if (call->row->args[0].type == OD_ARG_FD)
		link_epoll_events(planner);
	else if (call->row->args[1].type == OD_ARG_FD_SET)
		link_fd_sets(planner);
	else
		link_pollfds(planner);
}

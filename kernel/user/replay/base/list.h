/* SPDX-License-Identifier: MIT */
/*
 * Lists from which an item is removed in constant time. Each item has a pointer to the next, and
 * a link: the address of the pointer to itself. A removed item keeps its @next, so that a walk
 * which stands on it can go on.
 */
#ifndef OD_REPLAY_BASE_LIST_H
#define OD_REPLAY_BASE_LIST_H

#include "kernel/user/replay/base/assert.h"

/* Puts @item where *@place points, before the item that is there. */
#define od_list_insert(place, item, next, link)                                                    \
	do {                                                                                       \
		(item)->link = (place);                                                            \
		(item)->next = *(item)->link;                                                      \
		*(item)->link = (item);                                                            \
		if ((item)->next)                                                                  \
			(item)->next->link = &(item)->next;                                        \
	} while (0)

#define od_list_remove(item, next, link)                                                           \
	do {                                                                                       \
		od_assert(*(item)->link == (item));                                                \
		*(item)->link = (item)->next;                                                      \
		if ((item)->next)                                                                  \
			(item)->next->link = (item)->link;                                         \
	} while (0)

#endif

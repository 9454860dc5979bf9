// SPDX-License-Identifier: MIT
#include "logfmt/turns.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int od_turns_init(struct od_turns *turns, const struct od_log *log)
{
	/* A blank block at the end stops every walk along the array. */
	*turns = (struct od_turns){ .left = calloc(log->serial_count + 1, sizeof(*turns->left)) };
	if (!turns->left)
		return -ENOMEM;
	memcpy(turns->left, log->serials, log->serial_count * sizeof(*turns->left));
	for (size_t i = log->serial_count; i; i--)
		if (od_map_put(&turns->first, turns->left[i - 1].resource, 0, i))
			return -ENOMEM;
	return 0;
}

void od_turns_free(struct od_turns *turns)
{
	free(turns->left);
	od_map_free(&turns->first);
}

static __u64 lowest(const struct od_serials *serials, __u64 resource)
{
	if (serials->resource != resource)
		return 0;
	return serials->block * 64 + __builtin_ctzll(serials->present);
}

static bool is_due(const struct od_turns *turns, const struct od_order *order)
{
	__u64 first = od_map_get(&turns->first, order->resource, 0);
	__u64 due = lowest(&turns->left[first - 1], order->resource);

	return !due || order->serial <= due;
}

/* Two names can hash to one resource, and an event cannot wait for itself. */
static bool has_lower(const struct od_event *event, const struct od_order *order)
{
	od_for_each_item(item, event) {
		const struct od_order *other = od_item_data(item);

		if (item->type == OD_ITEM_ORDER && other->resource == order->resource &&
		    other->serial < order->serial)
			return true;
	}
	return false;
}

const struct od_order *od_turns_obstacle(const struct od_turns *turns, const struct od_event *event)
{
	od_for_each_item(item, event) {
		const struct od_order *order = od_item_data(item);

		if (item->type == OD_ITEM_ORDER && !is_due(turns, order) &&
		    !has_lower(event, order))
			return order;
	}
	return NULL;
}

__u64 od_turns_take(struct od_turns *turns, const struct od_order *order)
{
	struct od_entry *entry = od_map_slot(&turns->first, order->resource, 0);
	struct od_serials *first = &turns->left[entry->value - 1], *serials = first;
	__u64 block = order->serial / 64;

	while (serials->resource == order->resource && serials->block < block)
		serials++;
	if (serials->resource == order->resource && serials->block == block)
		serials->present &= ~(1ull << order->serial % 64);
	while (first->resource == order->resource && !first->present)
		first++;
	entry->value = first - turns->left + 1;
	return lowest(first, order->resource);
}

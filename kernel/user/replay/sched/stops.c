// SPDX-License-Identifier: MIT
#include "kernel/user/replay/sched/stops.h"
#include "kernel/user/maps.h"
#include "kernel/user/pages.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/snapshot.h"

#define TICKS_PER_NANOSECOND 5

static struct od_page_table contents;

void od_forget_stops(void)
{
	contents.root = NULL;
	od_snapshot_forget();
}

const void *od_stopped_page(const struct od_item *item, __u64 index)
{
	const struct od_pages *pages = od_item_data(item);
	const __u64 *known;

	if (item->slot)
		return (const char *)(pages + 1) + index * OD_PAGE;
	known = od_page_entry(&contents, pages->address + index * OD_PAGE);
	return known ? (const void *)*known : NULL;
}

static void restore_pages(const struct od_step *step, const struct od_item *item)
{
	const struct od_pages *pages = od_item_data(item);

	for (__u64 i = 0; i < pages->count; i++) {
		__u64 address = pages->address + i * OD_PAGE,
		      *known = od_page_entry(&contents, address);

		if (known)
			*known = (__u64)od_stopped_page(item, i);
		if (!known || !*known || address - OD_ZONE_START < OD_ZONE_END - OD_ZONE_START ||
		    od_poke(address, (void *)*known, OD_PAGE))
			od_end(OD_END_DIVERGED, "the memory of event %u has no place at 0x%lx",
			       step->number, (long)address);
	}
}

const struct od_step *od_stop_ahead(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	while (od_is_event(step, OD_EVENT_OWN, OD_OWN_PAGES))
		step = od_step_at(step->next);
	return od_is_stop(step) && od_item_of(step, OD_ITEM_REGISTERS, 0) ? step : NULL;
}

__u64 od_ticks_before(const struct od_step *stop)
{
	__u64 time = od_max(od_time_of(stop), od_world->now) - od_world->now;

	/* The times of a mutated recording are not those that its code took. */
	time += od_facts->flags & OD_FACTS_MUTATED ? OD_SECOND : 20 * OD_MILLISECOND;
	return TICKS_PER_NANOSECOND * time;
}

struct od_place_of_stop *od_places(void)
{
	return (void *)od_control + od_control->places;
}

const struct od_place_of_stop *od_place_of(const struct od_step *step)
{
	const struct od_place_of_stop *low = od_places(), *end = low + od_control->place_count;

	if (!od_is_stop(step))
		return NULL;
	for (const struct od_place_of_stop *high = end; low < high;) {
		const struct od_place_of_stop *middle = low + (high - low) / 2;

		if (middle->step < od_position(step))
			low = middle + 1;
		else
			high = middle;
	}
	return low < end && low->step == od_position(step) ? low : NULL;
}

bool od_is_short_of(const struct od_task *task, const struct od_step *step)
{
	return od_place_of(step) && task->passed_stop != od_position(step);
}

void od_restore_registers(const struct od_item *item)
{
	struct od_fpu fpu;

	if (item->slot)
		od_fpu_restore(memcpy(&fpu, od_item_data(item), od_min(item->size, sizeof(fpu))));
	else
		memcpy(&od_cpu()->regs, od_item_data(item), sizeof(od_cpu()->regs));
}

bool od_restore_stop(struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	if (!od_is_stop(step) || (od_hooks.runs_to_stop && od_hooks.runs_to_stop(task)))
		return false;
	od_take_step(task);
	task->restarting = false;
	task->call.result = 0;
	od_for_each_item(item, od_step_event(step)) {
		if (item->type == OD_ITEM_PAGES)
			restore_pages(step, item);
		else if (item->type == OD_ITEM_REGISTERS)
			od_restore_registers(item);
	}
	return true;
}

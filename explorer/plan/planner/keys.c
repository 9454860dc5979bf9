// SPDX-License-Identifier: MIT
/*
 * Every connection brings keys of its own, so a long recording can have tens of millions. The
 * table in memory therefore spills to a file when it is full, and the final one is then filled
 * in place, one window at a time.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/user.h>

#include "explorer/plan/planner/state.h"

#define FIRST_SLOTS 256
#define MOST_SLOTS (1u << 21)

struct window {
	struct keys table;
	size_t first; /* slot; it spans MOST_SLOTS */
};

/* @entry's steps must come after those that @keys has for the same key. */
static inline void insert(struct keys *keys, struct od_plan_key entry)
{
	struct od_plan_key *slot;

	for (size_t i = entry.key;; i++) {
		slot = &keys->slots[i & (keys->capacity - 1)];
		if (!slot->key || slot->key == entry.key)
			break;
	}
	if (slot->key) {
		slot->count += entry.count;
		slot->last = entry.last;
	} else {
		*slot = entry;
		keys->count++;
	}
}

static void enlarge(struct od_planner *planner)
{
	struct keys *keys = &planner->keys;
	struct keys larger = { .capacity = keys->capacity ? 2 * keys->capacity : FIRST_SLOTS };

	larger.slots = allocate(planner, larger.capacity * sizeof(*larger.slots));
	if (!larger.slots)
		return;
	for (size_t i = 0; i < keys->capacity; i++)
		if (keys->slots[i].key)
			insert(&larger, keys->slots[i]);
	free(keys->slots);
	*keys = larger;
}

static void spill(struct od_planner *planner)
{
	struct keys *keys = &planner->keys;

	for (struct od_plan_key *slot = keys->slots; slot < keys->slots + keys->capacity; slot++) {
		if (slot->key)
			spool_append(&planner->spilled_keys, slot, sizeof(*slot));
		slot->key = 0;
	}
	keys->count = 0;
}

/* Makes sure that one more key leaves the table under half full. */
static bool make_room(struct od_planner *planner)
{
	if (2 * (planner->keys.count + 1) < planner->keys.capacity)
		return true;
	if (planner->keys.capacity < MOST_SLOTS)
		enlarge(planner);
	else
		spill(planner);
	return !planner->error;
}

void keys_add(struct od_planner *planner, __u32 key, __u32 position)
{
	if (make_room(planner))
		insert(&planner->keys, (struct od_plan_key){ key, 1, position, position });
}

static void fill_window(void *context, const void *entries, size_t count)
{
	struct window *window = context;

	for (const struct od_plan_key *entry = entries; count--; entry++)
		if ((entry->key & (window->table.capacity - 1)) - window->first < MOST_SLOTS)
			insert(&window->table, *entry);
}

static void write_spilled(struct od_planner *planner)
{
	struct window window = { .table.capacity = MOST_SLOTS };
	struct spool *plan = &planner->plan;
	size_t size;

	spill(planner);
	free(planner->keys.slots);
	planner->keys = (struct keys){};
	while (window.table.capacity <= 2 * planner->spilled_keys.size / sizeof(struct od_plan_key))
		window.table.capacity *= 2;
	size = window.table.capacity * sizeof(struct od_plan_key);

	spool_align(plan, PAGE_SIZE);
	planner->header.keys = (struct od_section){ plan->size, window.table.capacity };
	/* A full disk must be an error here, and not a SIGBUS below. */
	if (!succeeded(planner, -posix_fallocate(plan->fd, plan->size, size)))
		return;
	window.table.slots =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, plan->fd, plan->size);
	if (!succeeded(planner, window.table.slots == MAP_FAILED ? -errno : 0))
		return;
	for (; window.first < window.table.capacity; window.first += MOST_SLOTS) {
		spool_read_back(&planner->spilled_keys, sizeof(struct od_plan_key), fill_window,
				&window);
		madvise(window.table.slots, size, MADV_DONTNEED);
	}
	munmap(window.table.slots, size);
}

void keys_write(struct od_planner *planner)
{
	const struct keys *keys = &planner->keys;

	if (!make_room(planner))
		return;
	if (planner->spilled_keys.size) {
		write_spilled(planner);
		return;
	}
	spool_align(&planner->plan, sizeof(*keys->slots));
	planner->header.keys = (struct od_section){ planner->plan.size, keys->capacity };
	spool_append(&planner->plan, keys->slots, keys->capacity * sizeof(*keys->slots));
}

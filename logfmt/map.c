// SPDX-License-Identifier: MIT
#include "logfmt/map.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int enlarge(struct od_map *map)
{
	struct od_map larger = { .capacity = map->capacity ? 2 * map->capacity : 16 };

	larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return -ENOMEM;
	larger.count = map->count;
	for (struct od_entry *entry = map->slots; entry < map->slots + map->capacity; entry++)
		if (entry->value)
			*od_map_slot(&larger, entry->major, entry->minor) = *entry;
	free(map->slots);
	*map = larger;
	return 0;
}

int od_map_put(struct od_map *map, __u64 major, __u64 minor, __u64 value)
{
	struct od_entry *entry = map->capacity ? od_map_slot(map, major, minor) : NULL;

	if (!entry || (!entry->value && 2 * map->count >= map->capacity)) {
		if (enlarge(map))
			return -ENOMEM;
		entry = od_map_slot(map, major, minor);
	}
	map->count += !entry->value;
	*entry = (struct od_entry){ major, minor, value };
	return 0;
}

__u64 od_map_take(struct od_map *map, __u64 major, __u64 minor)
{
	size_t mask = map->capacity - 1, hole;
	__u64 value;

	if (!map->count)
		return 0;
	hole = od_map_slot(map, major, minor) - map->slots;
	value = map->slots[hole].value;
	if (!value)
		return 0;

	/* A search stops at a free slot, so entries that were placed past this one move back. */
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		size_t home = od_mix(map->slots[i].major, map->slots[i].minor);

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].value = 0;
	map->count--;
	return value;
}

int od_map_copy(struct od_map *copy, const struct od_map *map)
{
	if (!map->count)
		return 0;
	if (od_grow(&copy->slots, &copy->capacity, map->capacity, sizeof(*map->slots)))
		return -ENOMEM;
	memcpy(copy->slots, map->slots, map->capacity * sizeof(*map->slots));
	copy->count = map->count;
	return 0;
}

void od_map_free(struct od_map *map)
{
	free(map->slots);
	*map = (struct od_map){};
}

int od_grow(void *array, size_t *capacity, size_t needed, size_t size)
{
	size_t count = needed > 2 * *capacity ? needed : 2 * *capacity;
	char *entries;

	if (needed <= *capacity)
		return 0;
	memcpy(&entries, array, sizeof(entries));
	entries = reallocarray(entries, count, size);
	if (!entries)
		return -ENOMEM;
	memset(entries + *capacity * size, 0, (count - *capacity) * size);
	memcpy(array, &entries, sizeof(entries));
	*capacity = count;
	return 0;
}

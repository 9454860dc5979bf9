/* SPDX-License-Identifier: MIT */
/* The two containers of the reader and the planner: a hash map and a growing array. */
#ifndef OD_MAP_H
#define OD_MAP_H

#include <stddef.h>

#include "kernel/core/hash.h"

struct od_entry {
	__u64 major, minor; /* the key */
	__u64 value; /* 0 in a free slot */
};

/* From a pair of numbers to a number that is not 0. A zeroed map is empty. */
struct od_map {
	struct od_entry *slots;
	size_t capacity; /* 0, or a power of two */
	size_t count;
};

/* The slot that holds the key, or the free one where it belongs. */
static inline struct od_entry *od_map_slot(const struct od_map *map, __u64 major, __u64 minor)
{
	for (size_t i = od_mix(major, minor);; i++) {
		struct od_entry *entry = &map->slots[i & (map->capacity - 1)];

		if (!entry->value || (entry->major == major && entry->minor == minor))
			return entry;
	}
}

/* Returns 0 for a key that is not there. */
static inline __u64 od_map_get(const struct od_map *map, __u64 major, __u64 minor)
{
	return map->count ? od_map_slot(map, major, minor)->value : 0;
}

/* Returns 0, or -ENOMEM with the map unchanged. Replacing a value cannot fail. */
int od_map_put(struct od_map *map, __u64 major, __u64 minor, __u64 value);

/* Returns the value that was removed, or 0. Later entries may move back, as far as its slot. */
__u64 od_map_take(struct od_map *map, __u64 major, __u64 minor);

/* Makes the empty map @copy equal to @map. Returns 0 or -ENOMEM. */
int od_map_copy(struct od_map *copy, const struct od_map *map);

void od_map_free(struct od_map *map);

/*
 * Makes the array that @array points to hold at least @needed entries of @size bytes. New ones
 * are zero. Returns 0, or -ENOMEM with the array unchanged.
 */
int od_grow(void *array, size_t *capacity, size_t needed, size_t size);

#endif

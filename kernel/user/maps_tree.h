/* SPDX-License-Identifier: MIT */
/*
 * The set behind maps.h: mappings in the order of their addresses. Each operation takes
 * logarithmic time, and an entry stays where it is until it is erased.
 */
#ifndef OD_MAPS_TREE_H
#define OD_MAPS_TREE_H

#include "kernel/abi/mapping.h"
#include "kernel/user/sys.h"

/* These return NULL if there is none. The first that ends after @address. */
struct od_mapping *od_maps_after(__u64 address);
/* The last that starts before @address. */
struct od_mapping *od_maps_before(__u64 address);
struct od_mapping *od_maps_next(const struct od_mapping *mapping);
/* The lowest address from @start on at which no mapping lies in the way of @size bytes. */
__u64 od_maps_gap(__u64 start, __u64 size);

/*
 * Only maps.c changes the set. It may move an entry's end just before it inserts or erases the one
 * that follows.
 */
bool od_tree_is_full(void);
void od_tree_insert(struct od_mapping mapping);
void od_tree_erase(struct od_mapping *mapping);

#endif

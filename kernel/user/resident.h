/* SPDX-License-Identifier: MIT */
/* Finds the pages that the program has touched, at no cost for the rest where the kernel allows. */
#ifndef OD_RESIDENT_H
#define OD_RESIDENT_H

#include "kernel/user/maps.h"

/* Set these if a seccomp filter may kill for mincore, or for the open and ioctl of a pagemap. */
extern bool od_mincore_is_fatal, od_pagemap_is_fatal;

struct od_census {
	void (*visit)(void *context, __u64 address);
	void *context;
	/* Leaves out the pages that a userfaultfd protects, and protects the rest. */
	bool tracked;
	bool asked; /* for @pagemap */
	int pagemap; /* negative if there is none to be had */
	__u32 loan; /* of its number */
	__u64 blocked; /* signals, as it began */
};

/* Until od_census_end, od_peek also survives a page past the end of a file. */
struct od_census od_census_begin(void (*visit)(void *context, __u64 address), void *context);

/*
 * Visits, in order, each readable page that this process may have written, and perhaps others. A
 * stack's start may lie below what @mapping says.
 */
void od_visit_written(struct od_census *census, const struct od_mapping *mapping);
/* These visit each readable page, and each that is in memory for any process. */
void od_visit_range(struct od_census *census, __u64 start, __u64 end);
void od_visit_resident(struct od_census *census, __u64 start, __u64 end);
void od_census_end(struct od_census *census);

/* Protects pages as a tracked census of all anonymous memory does. */
void od_protect_written(void);

/* Where the mapping starts by now. The kernel grows the stack as it is used. */
__u64 od_start_of(const struct od_mapping *mapping);

#endif

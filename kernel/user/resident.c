// SPDX-License-Identifier: MIT
#include "kernel/user/resident.h"
#include "kernel/user/cpu.h"
#include "kernel/user/loans.h"

#define CHUNK 4096 /* pages for each mincore */
#define SMALL_SHARED (64ul << 20)

/* Linux 6.7's, which the headers may lack. */
struct scan {
	__u64 size, flags, start, end, walk_end, regions, region_count, max_pages;
	__u64 inverted, all_of, any_of, reported;
};

struct region {
	__u64 start, end, categories;
};

#define SCAN_PAGEMAP _IOWR('f', 16, struct scan)
#define PROTECT_MATCHING (1 << 0)
#define FAIL_IF_UNTRACKED (1 << 1)
#define IS_WRITTEN (1 << 1)
#define IS_FILE (1 << 2)
#define IS_PRESENT (1 << 3)
#define IS_SWAPPED (1 << 4)

bool od_mincore_is_fatal, od_pagemap_is_fatal;

static const __u64 bus_error = OD_SIGNAL_BIT(SIGBUS);

struct od_census od_census_begin(void (*visit)(void *context, __u64 address), void *context)
{
	struct od_census census = { .visit = visit, .context = context };

	od_sys(rt_sigprocmask, SIG_UNBLOCK, &bus_error, &census.blocked, sizeof(bus_error));
	return census;
}

static void close_pagemap(struct od_census *census)
{
	if (census->asked && census->pagemap >= 0) {
		od_sys(close, census->pagemap);
		od_loan_end(census->loan);
	}
	census->pagemap = -EBADF;
}

/* A mapping may reach past the end of its file, or have guard pages. */
void od_visit_range(struct od_census *census, __u64 start, __u64 end)
{
	for (char byte; census->visit && start < end; start += OD_PAGE)
		if (!od_peek(&byte, start, sizeof(byte)))
			census->visit(census->context, start);
}

static int open_pagemap(struct od_census *census)
{
	int fd;

	census->loan = od_loan_begin();
	fd = od_sys(open, "/proc/thread-self/pagemap", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		od_loan_end(census->loan);
	return fd;
}

static bool has_pagemap(struct od_census *census)
{
	if (!census->asked)
		census->pagemap = od_pagemap_is_fatal ? -EPERM : open_pagemap(census);
	census->asked = true;
	return census->pagemap >= 0;
}

static const struct scan shared_pages = { .any_of = IS_PRESENT | IS_SWAPPED };
static const struct scan private_pages = { .inverted = IS_FILE,
					   .all_of = IS_FILE,
					   .any_of = IS_PRESENT | IS_SWAPPED };
static const struct scan unprotected_pages = { .flags = PROTECT_MATCHING | FAIL_IF_UNTRACKED,
					       .all_of = IS_WRITTEN,
					       .any_of = IS_PRESENT | IS_SWAPPED };

/* Returns how far it got. */
static __u64 visit_by_pagemap(struct od_census *census, __u64 start, __u64 end, struct scan scan)
{
	struct region regions[128];

	scan.size = sizeof(scan);
	scan.end = end;
	scan.regions = (__u64)regions;
	scan.region_count = od_count(regions);
	while (start < end && has_pagemap(census)) {
		long count;

		scan.start = start;
		count = od_sys(ioctl, census->pagemap, SCAN_PAGEMAP, &scan);
		if (count < 0 || scan.walk_end <= start) {
			if (!(scan.flags & FAIL_IF_UNTRACKED))
				close_pagemap(census);
			break;
		}
		for (long i = 0; i < count; i++)
			od_visit_range(census, regions[i].start, regions[i].end);
		start = od_max(scan.walk_end, count ? regions[count - 1].end : 0);
	}
	return start;
}

void od_visit_resident(struct od_census *census, __u64 start, __u64 end)
{
	for (__u64 count; start < end; start += count * OD_PAGE) {
		__u8 resident[CHUNK];
		long error;

		count = od_min((end - start) / OD_PAGE, (__u64)CHUNK);
		error = od_mincore_is_fatal ? -EPERM
					    : od_sys(mincore, start, count * OD_PAGE, resident);
		for (__u64 i = 0; i < count; i++)
			if (error || resident[i] & 1)
				od_visit_range(census, start + i * OD_PAGE,
					       start + (i + 1) * OD_PAGE);
	}
}

__u64 od_start_of(const struct od_mapping *mapping)
{
	const struct od_mapping *below;
	__u64 bottom = mapping->end;

	if (mapping->kind != OD_MAPPING_STACK)
		return mapping->start;
	below = od_maps_before(mapping->start);
	for (__u64 step = OD_MAX_STACK; step >= OD_PAGE; step /= 2)
		if (!od_sys(msync, bottom - step, step, MS_ASYNC))
			bottom -= step;
	return od_max(bottom, below ? below->end : 0);
}

void od_visit_written(struct od_census *census, const struct od_mapping *mapping)
{
	bool shared = mapping->kind == OD_MAPPING_SHARED;
	__u64 start = od_start_of(mapping);

	if (census->tracked && mapping->kind == OD_MAPPING_ANONYMOUS)
		start = visit_by_pagemap(census, start, mapping->end, unprotected_pages);
	/* The kernel drops a shared page from a page table a little sooner than from memory. */
	if (!shared || mapping->end - start > SMALL_SHARED)
		start = visit_by_pagemap(census, start, mapping->end,
					 shared ? shared_pages : private_pages);
	od_visit_resident(census, start, mapping->end);
}

void od_protect_written(void)
{
	struct od_census census = { 0 };

	for_each_mapping(mapping)
		if (mapping->kind == OD_MAPPING_ANONYMOUS && mapping->protection & PROT_WRITE)
			visit_by_pagemap(&census, mapping->start, mapping->end, unprotected_pages);
	close_pagemap(&census);
}

void od_census_end(struct od_census *census)
{
	close_pagemap(census);
	if (census->blocked & bus_error)
		od_sys(rt_sigprocmask, SIG_BLOCK, &bus_error, NULL, sizeof(bus_error));
}

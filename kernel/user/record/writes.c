// SPDX-License-Identifier: MIT
#include "kernel/user/record/writes.h"
#include "kernel/core/interrupt.h"
#include "kernel/user/resident.h"

#include <linux/userfaultfd.h>

/* Linux 6.7's, which the headers may lack. */
#define WP_UNPOPULATED (1 << 13)
#define WP_ASYNC (1 << 15)

#define LOOK_INTERVAL (5 * OD_MILLISECOND)
/* A stop logs fewer pages than this in a few milliseconds. */
#define MANY_PAGES 4096
/*
 * The first write to a protected page takes about a microsecond, and most programs are never
 * stopped. So each such fault puts the next baseline off by this much.
 */
#define DELAY_PER_FAULT (400 * OD_MICROSECOND)

struct usage {
	__u64 faults, peak; /* in pages */
};

static struct {
	bool tried, registered;
	__u64 looked_at;
	/* Of the latest baseline. */
	__u64 time, cost;
	struct usage usage;
} tracking;

static bool is_allowed(const struct od_task *task)
{
	return !task->process->descriptors_vary && !od_pagemap_is_fatal && !od_parallel() &&
	       !(od_obstacles & OD_OBSTACLE_USERFAULTFD) && od_logging(task);
}

/* Once false for a process with the descriptor, this stays false. */
static bool can_track(const struct od_task *task)
{
	return task->process->hidden[OD_HIDDEN_WRITES] >= 0 && is_allowed(task);
}

void od_prepare_tracking(struct od_task *task)
{
	struct uffdio_api api = { .api = UFFD_API, .features = WP_ASYNC | WP_UNPOPULATED };
	struct od_process *process = task->process;
	int fd, hidden;

	if (tracking.tried || process->threads > 1 || process->borrows_memory || !is_allowed(task))
		return;
	tracking.tried = true;
	fd = od_sys(userfaultfd, UFFD_USER_MODE_ONLY);
	if (fd < 0)
		return;
	hidden = od_sys(ioctl, fd, UFFDIO_API, &api) ? fd : od_hide(fd);
	if (hidden == fd) {
		od_sys(close, fd);
		return;
	}
	od_sys(fcntl, hidden, F_SETFD, FD_CLOEXEC);
	process->hidden[OD_HIDDEN_WRITES] = hidden;
}

void od_forget_tracking(struct od_task *task)
{
	int *fd = &task->process->hidden[OD_HIDDEN_WRITES];

	memset(&tracking, 0, sizeof(tracking));
	/* The table of descriptors may still be the parent's. */
	if (*fd < 0 || task->process->descriptors_vary)
		return;
	od_sys(close, *fd);
	*fd = -1;
}

/*
 * This cannot wait for the next baseline. The kernel joins a mapping to its neighbours only if
 * they are registered alike, and a moved one may keep protections that nothing would lift.
 */
void od_track_range(struct od_task *task, __u64 start, __u64 end)
{
	struct uffdio_register range = { .range = { start, od_page_up(end) - start },
					 .mode = UFFDIO_REGISTER_MODE_WP };
	const struct od_mapping *mapping;

	if (!tracking.registered || !can_track(task))
		return;
	mapping = od_maps_find(start);
	if (mapping && mapping->kind == OD_MAPPING_ANONYMOUS)
		od_sys(ioctl, task->process->hidden[OD_HIDDEN_WRITES], UFFDIO_REGISTER, &range);
}

static struct usage read_usage(void)
{
	struct rusage usage = { 0 };

	od_sys(getrusage, RUSAGE_SELF, &usage);
	return (struct usage){ usage.ru_minflt, usage.ru_maxrss * 1024 / OD_PAGE };
}

bool od_begin_baseline(struct od_task *task)
{
	od_prepare_tracking(task);
	if (!can_track(task))
		return false;
	if (!tracking.registered) {
		tracking.registered = true;
		for_each_mapping(mapping)
			od_track_range(task, mapping->start, mapping->end);
	}
	tracking.time = od_now();
	tracking.usage = read_usage();
	return true;
}

/* A huge page takes one fault, so growth is counted apart. The other faults are rewrites. */
static bool is_baseline_due(__u64 now)
{
	struct usage usage = read_usage();
	__u64 faults = usage.faults - tracking.usage.faults;
	__u64 growth = usage.peak - od_min(usage.peak, tracking.usage.peak);
	__u64 rewrites = faults - od_min(faults, growth);

	return growth + rewrites >= MANY_PAGES &&
	       now >= tracking.time + OD_STOP_SHARE * tracking.cost + DELAY_PER_FAULT * rewrites;
}

void od_consider_baseline(struct od_task *task)
{
	__u64 start;

	if (task->time < tracking.looked_at + LOOK_INTERVAL || !can_track(task))
		return;
	tracking.looked_at = task->time;
	if (!is_baseline_due(task->time))
		return;
	start = od_read_clock(CLOCK_THREAD_CPUTIME_ID);
	od_begin_baseline(task);
	od_protect_written();
	tracking.cost = od_read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
}

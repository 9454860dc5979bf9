// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/memory/allowance.h"
#include "kernel/user/replay/base/channel.h"

#include <linux/sysinfo.h>

#define SURELY_GRANTED (1ul << 30)

static bool exceeds(const struct od_task *task, int resource, __u64 more)
{
	__u64 limit = task->process->limits[resource].rlim_cur;

	if (limit == RLIM64_INFINITY || (resource == RLIMIT_DATA && !limit))
		return false;
	return more + (resource == RLIMIT_AS ? od_maps.size : od_maps.data_size) > limit;
}

static bool overcommits(__u64 size)
{
	struct sysinfo machine;

	if (size <= SURELY_GRANTED || od_sys(sysinfo, &machine) ||
	    size <= (machine.totalram + machine.totalswap) * machine.mem_unit)
		return false;
	od_guess("a request for %lu MB of memory was refused, as more than this machine has",
		 (long)(size >> 20));
	return true;
}

bool od_may_add(const struct od_task *task, const struct od_mapping *like, __u64 size,
		bool reserves)
{
	bool is_data = od_is_data(like);

	return !exceeds(task, RLIMIT_AS, size) && !(is_data && exceeds(task, RLIMIT_DATA, size)) &&
	       !(reserves && overcommits(size));
}

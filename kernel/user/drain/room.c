// SPDX-License-Identifier: MIT
#include "kernel/user/drain/room.h"

#include <sys/param.h>
#include <sys/quota.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "kernel/user/drain/probe.h"
#include "kernel/user/drain/util.h"

#define UNLIMITED (1ull << 62)
#define USUAL_BLOCK_SIZE 4096
/* Asking can cost a trip to a file server, so an answer serves for a while. */
#define LOOK_PERIOD (10 * MILLISECOND)
#define LOOKS_PER_RESERVE 16

struct supply {
	__u64 reserve;
	__u64 total, free; /* at the last look */
	__u64 promised; /* since then */
};

static struct supply bytes, inodes;
static int watched;
static bool leaves_its_size;
static bool has_quota[GRPQUOTA + 1];
static __s64 look_time;

static void apply_limit(struct supply *supply, __u64 limit, __u64 used)
{
	if (!limit)
		return;
	supply->total = MIN(supply->total, limit);
	supply->free = MIN(supply->free, limit - MIN(limit, used));
}

/* A soft limit turns hard once it has been exceeded for long enough. */
static bool look_at_quota(int type)
{
	struct dqblk quota;

	if (syscall(SYS_quotactl_fd, watched, QCMD((__u32)Q_GETQUOTA, type),
		    type == USRQUOTA ? geteuid() : getegid(), &quota))
		return false;
	apply_limit(&bytes, (quota.dqb_bsoftlimit ?: quota.dqb_bhardlimit) * QIF_DQBLKSIZE,
		    quota.dqb_curspace);
	apply_limit(&inodes, quota.dqb_isoftlimit ?: quota.dqb_ihardlimit, quota.dqb_curinodes);
	return true;
}

/* A project's quota shows in statfs. A total of 0 means that nothing is counted. */
static void look(void)
{
	struct statfs system;

	bytes.total = bytes.free = inodes.total = inodes.free = UNLIMITED;
	if (!fstatfs(watched, &system)) {
		apply_limit(&bytes, system.f_blocks * system.f_frsize,
			    (system.f_blocks - system.f_bavail) * system.f_frsize);
		apply_limit(&inodes, system.f_files, system.f_files - system.f_ffree);
	}
	for (size_t type = 0; type < ARRAY_SIZE(has_quota); type++)
		has_quota[type] = has_quota[type] && look_at_quota(type);
	bytes.promised = inodes.promised = 0;
	look_time = now(CLOCK_MONOTONIC);
}

/* The share of the total keeps one recording after another from whittling the reserve away. */
static void set_reserve(struct supply *supply, __u64 share_of_free, __u64 ceiling)
{
	supply->reserve = MAX(MIN(supply->free / share_of_free, ceiling),
			      MIN(supply->total / 10, ceiling / 16));
}

void room_watch(int directory, bool size_is_chosen)
{
	watched = directory;
	leaves_its_size = !size_is_chosen;
	has_quota[USRQUOTA] = has_quota[GRPQUOTA] = probe_survives(SYS_quotactl_fd);
	look();
	set_reserve(&bytes, 4, 4ull << 30);
	set_reserve(&inodes, 2, 1 << 16);
}

static bool can_spare(const struct supply *supply, __u64 wanted, __u64 kept)
{
	return !wanted || supply->free > supply->promised + wanted + MAX(supply->reserve, kept);
}

static bool has_room(__u64 size, bool file, __u64 total)
{
	return can_spare(&bytes, size, leaves_its_size ? total : 0) && can_spare(&inodes, file, 0);
}

static bool is_stale(const struct supply *supply, __u64 wanted)
{
	return supply->promised + wanted > supply->reserve / LOOKS_PER_RESERVE;
}

bool room_take(__u64 size, bool file, __u64 total)
{
	size += file ? USUAL_BLOCK_SIZE : 0;
	if (is_stale(&bytes, size) || is_stale(&inodes, file) || !has_room(size, file, total) ||
	    now(CLOCK_MONOTONIC) - look_time > LOOK_PERIOD)
		look();
	if (!has_room(size, file, total))
		return false;
	bytes.promised += size;
	inodes.promised += file;
	return true;
}

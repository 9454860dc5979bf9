// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/spool.h"
#include "kernel/core/hash.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/world.h"

#include <asm/statfs.h>

/* A run that stands still may fill this many times the room that it leaves. */
#define MAX_GREED 4
#define CHECK_EVERY (128 << 10) /* bytes */

struct outputs {
	__u64 used;
	__u64 written; /* at the control block's @looped_at */
	char spool[256 << 10];
};
OD_SHARED(struct outputs, outputs);

void od_write_all(int fd, const char *bytes, __u64 size)
{
	while (size) {
		long done = od_sys(write, fd, bytes, size);

		if (done == -EAGAIN)
			od_sys(poll, (&(struct pollfd){ fd, POLLOUT, 0 }), 1, -1);
		else if (done < 0 && fd == OD_FD_SPOOL)
			od_end(OD_END_FAILED,
			       "there is no room for the program's output (errno %ld)", -done);
		else if (done < 0)
			return;
		bytes += od_max(done, 0);
		size -= od_max(done, 0);
	}
}

void od_flush_outputs(void)
{
	__u64 used = outputs->used;

	outputs->used = 0;
	od_write_all(OD_FD_SPOOL, outputs->spool, used);
}

/* A program that loops on an error can fill a small disk between two of the explorer's looks. */
void od_check_room(__u64 size)
{
	__u64 before = od_control->looped_at == od_control->reached ? outputs->written : 0;
	struct statfs disk;

	outputs->written = before + size;
	od_control->looped = before;
	od_control->looped_at = od_control->reached;
	if (before && before / CHECK_EVERY != outputs->written / CHECK_EVERY &&
	    !od_sys(fstatfs, OD_FD_SPOOL, &disk) && disk.f_blocks &&
	    outputs->written / MAX_GREED > (__u64)disk.f_bavail * disk.f_bsize)
		od_end(OD_END_FAILED, "no progress, while it writes enough to fill the disk");
}

static void spool(const void *bytes, __u64 size)
{
	if (size > sizeof(outputs->spool) - outputs->used) {
		od_check_room(outputs->used + size);
		od_flush_outputs();
	}
	if (size > sizeof(outputs->spool))
		return od_write_all(OD_FD_SPOOL, bytes, size);
	memcpy(outputs->spool + outputs->used, bytes, size);
	outputs->used += size;
}

void od_spool(struct od_spooled record, const char *bytes)
{
	static const __u64 padding;

	spool(&record, sizeof(record));
	spool(bytes, record.size);
	spool(&padding, -record.size % 8);
}

void od_spool_guess(const char *text, __u64 size, bool steers)
{
	od_control->guessed = true;
	od_spool((struct od_spooled){ .size = size, .offset = !steers }, text);
}

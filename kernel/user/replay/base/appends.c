// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/appends.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"

#include <linux/fs.h>

struct appends {
	const struct od_inode *file;
	int fd;
	__u32 size;
	char bytes[16 << 10];
};
OD_SHARED(struct appends, appends);

bool od_hold_append(const struct od_inode *file, int fd, const void *bytes, __u64 size)
{
	if (fd != appends->fd || size > sizeof(appends->bytes) - appends->size)
		od_write_appends();
	if (!size || size > sizeof(appends->bytes))
		return false;
	memcpy(appends->bytes + appends->size, bytes, size);
	appends->file = file;
	appends->fd = fd;
	appends->size += size;
	return true;
}

const struct od_inode *od_appended_file(void)
{
	return appends->file;
}

void od_write_appends(void)
{
	struct iovec held;
	long done;

	if (!appends || !appends->file)
		return;
	held = (struct iovec){ appends->bytes, appends->size };
	appends->file = NULL;
	appends->size = 0;
	done = od_sys(pwritev2, appends->fd, &held, 1, 0, 0, RWF_APPEND);
	if (done != (long)held.iov_len)
		od_end(OD_END_FAILED,
		       "the sandbox has no room for what the program writes (errno %ld)",
		       done < 0 ? -done : ENOSPC);
}

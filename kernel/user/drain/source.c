// SPDX-License-Identifier: MIT
#include "kernel/user/drain/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "kernel/core/session.h"
#include "kernel/user/drain/util.h"

/* Room that was allocated and never written counts among a file's blocks, yet is a hole. */
static bool may_have_holes(const struct stat *status)
{
	return status->st_size > SMALL_FILE && (status->st_blocks * S_BLKSIZE < status->st_size ||
						(__u64)status->st_size > OD_LARGE_FILE);
}

static int reopen(int fd)
{
	struct fd_link link = fd_link(fd);

	return openat(link.directory, link.name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool source_open(struct source *source, int fd, const struct stat *status)
{
	int flags = fcntl(fd, F_GETFL);
	bool readable = !(flags & (O_PATH | O_DIRECT)) && (flags & O_ACCMODE) != O_WRONLY;

	*source = (struct source){ .fd = -1, .device = status->st_dev, .size = status->st_size };
	/* The search for holes moves the offset. */
	if (may_have_holes(status) || !readable)
		source->fd = reopen(fd);
	if (may_have_holes(status) && source->fd >= 0)
		source->has_holes = (__u64)lseek(source->fd, 0, SEEK_HOLE) < source->size;
	/* The drain may have no right to open the file. */
	if (source->fd < 0 && readable)
		source->fd = dup(fd);
	return source->fd >= 0;
}

bool source_next_data(const struct source *source, struct extent *data)
{
	off_t start = data->end, end = source->size;

	if (source->has_holes) {
		off_t found = lseek(source->fd, start, SEEK_DATA);

		if (found < 0 && errno == ENXIO)
			return false;
		/* After any other failure, all the rest counts as data. */
		start = MAX(start, found);
		found = lseek(source->fd, start, SEEK_HOLE);
		end = found > start ? found : end;
	}
	if ((__u64)start >= source->size)
		return false;
	*data = (struct extent){ start - start % BLOCK, MIN(roundup(end, BLOCK), source->size) };
	return true;
}

__u64 source_data_size(const struct source *source, __u64 enough)
{
	__u64 size = 0;

	for (struct extent data = { 0 }; size <= enough && source_next_data(source, &data);)
		size += data.end - data.start;
	return size;
}

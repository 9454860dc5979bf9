// SPDX-License-Identifier: MIT
/* The copy is a list of files, each a header and then its extents. It leaves out the holes. */
#include "kernel/user/replay/checkpoint/files.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/assert.h"

#include <linux/falloc.h>

#define MAX_FILES (1 << 16)
#define CHUNK (64ul << 10)
#define BLOCK 512

struct header {
	int fd;
	struct stat status;
};

/* Followed by @size bytes. The last has none, and the file's size as its @offset. */
struct extent {
	__u64 offset, size;
};

struct dirent {
	__u64 inode, offset;
	__u16 size;
	__u8 type;
	char name[];
};

static struct {
	bool declared;
	__u32 count;
	int fds[MAX_FILES];
} * files;

void od_files_setup(void)
{
	files = od_session_memory(sizeof(*files));
}

void od_declare_file(int fd)
{
	od_assert(files->count < MAX_FILES);
	files->declared = true;
	files->fds[files->count++] = fd;
}

bool od_files_are_declared(void)
{
	return files->declared;
}

static bool is_nameless(int fd)
{
	struct stat status;

	return (fd == OD_FD_CONTROL_BLOCK || fd >= OD_FIRST_REAL_FD) &&
	       !od_sys(fstat, fd, &status) && S_ISREG(status.st_mode) && !status.st_nlink;
}

/* Returns a number above all descriptors, or a negative errno. */
static int find_files(void)
{
	int table = od_sys(open, "/proc/self/fd", O_RDONLY | O_DIRECTORY), limit = 0;
	__u64 entries[512];
	long size;

	if (table < 0)
		return table;
	files->count = 0;
	while ((size = od_sys(getdents64, table, entries, sizeof(entries))) > 0) {
		for (const struct dirent *entry = (void *)entries;
		     (void *)entry < (void *)entries + size; entry = (void *)entry + entry->size) {
			int fd = od_parse(&(const char *){ entry->name });

			limit = od_max(limit, fd + 1);
			if (is_nameless(fd) && files->count < MAX_FILES)
				files->fds[files->count++] = fd;
		}
	}
	od_sys(close, table);
	return size ?: files->count < MAX_FILES ? limit : -EFBIG;
}

/* The replay's own descriptor may lack the access, or append, and a read would set the atime. */
static int reopen(int fd)
{
	char path[32];
	int copy = -1;

	od_format(path, sizeof(path), "/proc/self/fd/%d", fd);
	for (int i = 0; !files->declared && copy < 0 && i < 2; i++)
		copy = od_sys(open, path, (i ? O_RDONLY : O_RDWR) | O_NOATIME | O_NONBLOCK);
	return copy < 0 ? od_sys(dup, fd) : copy;
}

static bool append(int copies, const void *bytes, __u64 size)
{
	return od_sys(write, copies, bytes, size) == (long)size;
}

static bool save_extents(int copies, int file, __u64 size)
{
	long start, end = 0;

	while ((start = od_sys(lseek, file, end, SEEK_DATA)) >= 0) {
		end = od_sys(lseek, file, start, SEEK_HOLE);
		if (end <= start ||
		    !append(copies, &(struct extent){ start, end - start }, sizeof(struct extent)))
			return false;
		while (start < end)
			if (od_sys(sendfile, copies, file, &start, end - start) <= 0)
				return false;
	}
	return start == -ENXIO &&
	       append(copies, &(struct extent){ size, 0 }, sizeof(struct extent));
}

static bool save_file(int copies, int fd)
{
	struct header header = { .fd = fd };
	int file = reopen(fd);
	bool saved = !od_sys(fstat, file, &header.status) &&
		     append(copies, &header, sizeof(header)) &&
		     save_extents(copies, file, header.status.st_size);

	od_sys(close, file);
	return saved;
}

int od_save_files(struct od_copies *copies, __u64 room)
{
	int limit = files->declared ? 0 : find_files();
	__u64 size = 0;

	if (limit < 0)
		return limit;
	for (__u32 i = 0; i < files->count; i++) {
		struct stat status = { 0 };

		od_sys(fstat, files->fds[i], &status);
		size += status.st_blocks * BLOCK;
	}
	if (size > room)
		return -EFBIG;
	*copies =
		(struct od_copies){ od_sys(memfd_create, "checkpoint", 0), files->count, size, 0 };
	if (copies->fd < 0)
		return -ENOMEM;
	copies->limit = od_max(limit, copies->fd + 1);
	for (__u32 i = 0; i < files->count; i++) {
		if (!save_file(copies->fd, files->fds[i])) {
			od_sys(close, copies->fd);
			return -ENOMEM;
		}
	}
	return 0;
}

struct reader {
	int fd;
	__u64 at;
};

static bool take(struct reader *reader, void *to, __u64 size)
{
	reader->at += size;
	return od_sys(pread64, reader->fd, to, size, reader->at - size) == (long)size;
}

static bool make_hole(int file, long start, long end)
{
	long data = start < end ? od_sys(lseek, file, start, SEEK_DATA) : -ENXIO;

	return data == -ENXIO || data >= end ||
	       !od_sys(fallocate, file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start,
		       end - start);
}

static bool restore_extent(struct reader *reader, int file, struct extent extent)
{
	static char wanted[CHUNK], found[CHUNK];

	for (__u64 at = extent.offset, end = at + extent.size; at < end; at += CHUNK) {
		long size = od_min(end - at, CHUNK);

		if (!take(reader, wanted, size))
			return false;
		if ((od_sys(pread64, file, found, size, at) != size ||
		     memcmp(found, wanted, size)) &&
		    od_sys(pwrite64, file, wanted, size, at) != size)
			return false;
	}
	return true;
}

static bool restore_contents(struct reader *reader, int file, long size)
{
	struct extent extent;

	if (od_sys(lseek, file, 0, SEEK_END) != size && od_sys(ftruncate, file, size))
		return false;
	for (__u64 end = 0;; end = extent.offset + extent.size) {
		if (!take(reader, &extent, sizeof(extent)) || !make_hole(file, end, extent.offset))
			return false;
		if (!extent.size)
			return true;
		if (!restore_extent(reader, file, extent))
			return false;
	}
}

static void get_times(const struct stat *status, struct timespec *times)
{
	times[0] = (struct timespec){ status->st_atime, status->st_atime_nsec };
	times[1] = (struct timespec){ status->st_mtime, status->st_mtime_nsec };
}

static bool restore_status(int file, const struct stat *wanted)
{
	struct timespec times[2], found_times[2];
	struct stat found;

	if (od_sys(fstat, file, &found) ||
	    (found.st_mode != wanted->st_mode && od_sys(fchmod, file, wanted->st_mode & ~S_IFMT)))
		return false;
	get_times(wanted, times);
	get_times(&found, found_times);
	return !memcmp(times, found_times, sizeof(times)) || !od_sys(utimensat, file, NULL, times);
}

static bool restore_file(struct reader *reader)
{
	struct header header;
	int file = take(reader, &header, sizeof(header)) ? reopen(header.fd) : -1;
	bool restored = file >= 0 && restore_contents(reader, file, header.status.st_size) &&
			restore_status(file, &header.status);

	od_sys(close, file);
	return restored;
}

bool od_restore_files(const struct od_copies *copies)
{
	struct reader reader = { copies->fd, 0 };

	for (__u32 i = 0; i < copies->count; i++)
		if (!restore_file(&reader))
			return false;
	for (__u32 i = copies->count; files->declared && i < files->count; i++)
		od_sys(ftruncate, files->fds[i], 0);
	return true;
}

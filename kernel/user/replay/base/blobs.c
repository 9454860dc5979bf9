// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/steps.h"

/* One call moves less than this. A file may be larger than the engine's whole zone. */
#define STRIDE (2ul << 30)

/* This process's mappings of them, by id. Each starts at a stride, and spans two at most. */
static struct window {
	__u32 file;
	__u64 offset, size;
	const char *bytes;
} windows[256];

struct span {
	__u64 start, end;
};

static const struct od_file *file_of(__u32 file)
{
	if (!file || file >= od_plan->files.count)
		od_end(OD_END_FAILED, "the recording names file %u, which it does not store", file);
	return &od_section_of(struct od_file, files)[file];
}

int od_blob_open(__u32 file)
{
	const __u8 *hash = file_of(file)->hash;
	char name[33];
	int fd;

	for (int i = 0; i < 16; i++)
		od_format(name + 2 * i, 3, "%x%x", hash[i] >> 4, hash[i] & 15);
	fd = od_sys(openat, OD_FD_FILES, name, O_RDONLY);
	if (fd < 0)
		od_end(OD_END_FAILED, "the recording's file %s cannot be opened (errno %d)", name,
		       -fd);
	return fd;
}

static void move_window(struct window *window, __u32 file, __u64 offset)
{
	__u64 size = od_min(file_of(file)->size - offset, 2 * STRIDE);
	int fd = od_blob_open(file);
	long address;

	if (window->file)
		od_sys(munmap, window->bytes, window->size);
	address = od_sys(mmap, size <= window->size ? (__u64)window->bytes : od_zone_hint(size),
			 size, PROT_READ, MAP_SHARED, fd, offset);
	od_sys(close, fd);
	if (od_failed(address))
		od_end(OD_END_FAILED, "there is no room to map a stored file");
	*window = (struct window){ file, offset, size, (char *)address };
}

const char *od_blob_bytes(__u32 file, __u64 offset, __u64 *size)
{
	struct window *window = &windows[file % od_count(windows)];
	__u64 whole = file_of(file)->size, start = offset - offset % STRIDE;

	*size = offset < whole ? od_min(*size, whole - offset) : 0;
	if (!*size)
		return "";
	if (window->file != file || window->offset != start)
		move_window(window, file, start);
	return window->bytes + (offset - start);
}

/* Moves @span to the next part of @fd below @size that is no hole. Returns false at the end. */
static bool next_data(int fd, __u64 size, struct span *span)
{
	long start = od_sys(lseek, fd, span->end, SEEK_DATA), end;

	if (start == -ENXIO)
		return false;
	/* After any other failure, all the rest counts as data. */
	span->start = od_max(start, (long)span->end);
	end = od_sys(lseek, fd, span->start, SEEK_HOLE);
	span->end = end > (long)span->start ? od_min((__u64)end, size) : size;
	return span->start < size;
}

/* Compares @fd with the stored file wherever @guide, which is one of the two, has data. */
static bool agrees(int fd, __u32 file, int guide)
{
	static char chunk[64 << 10];

	for (struct span span = { 0 }; next_data(guide, file_of(file)->size, &span);) {
		for (__u64 at = span.start; at < span.end; at += sizeof(chunk)) {
			__u64 size = od_min(span.end - at, sizeof(chunk));
			const char *bytes = od_blob_bytes(file, at, &size);

			if (od_sys(pread64, fd, chunk, size, at) != (long)size ||
			    memcmp(chunk, bytes, size))
				return false;
		}
	}
	return true;
}

bool od_holds_blob(int fd, __u32 file)
{
	__u64 size = file_of(file)->size;
	int stored = od_blob_open(file);
	bool holds = od_sys(lseek, fd, 0, SEEK_END) == (long)size && agrees(fd, file, stored) &&
		     (od_sys(lseek, stored, 0, SEEK_HOLE) == (long)size || agrees(fd, file, fd));

	od_sys(close, stored);
	return holds;
}

void od_write_blob(int fd, __u32 file, __u64 size)
{
	int stored = od_blob_open(file);
	long done = 0;

	size = od_min(size, file_of(file)->size);
	if (od_sys(lseek, fd, 0, SEEK_END) < (long)size)
		done = od_sys(ftruncate, fd, size);
	for (struct span span = { 0 }; done >= 0 && next_data(stored, size, &span);) {
		for (__u64 at = span.start; done >= 0 && at < span.end; at += done) {
			__u64 part = od_min(span.end - at, STRIDE);

			done = od_sys(pwrite64, fd, od_blob_bytes(file, at, &part), part, at)
				       ?: -EIO;
		}
	}
	if (done < 0)
		od_end(OD_END_FAILED,
		       "there is no room for a file that the program maps (errno %ld)", -done);
	od_sys(close, stored);
}

const char *od_data_of(const struct od_step *step, __u64 *size)
{
	const struct od_item *data = od_item_of(step, OD_ITEM_OUTPUT, OD_SLOT_DATA);
	const struct od_range *range = od_bytes_of(step, OD_ITEM_RANGE, 0);

	*size = data ? data->size : range ? od_max(od_result_of(step), 0) : 0;
	if (data)
		return od_item_data(data);
	return range ? od_blob_bytes(range->file, range->offset, size) : "";
}

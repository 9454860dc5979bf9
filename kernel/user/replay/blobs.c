// SPDX-License-Identifier: MIT
/* The files that the recording stores. */
#include "kernel/user/replay/objects.h"

/* One call moves less than this. A file may be larger than the engine's whole zone. */
#define STRIDE (2ul << 30)

/* This process's mappings of them, by id. Each starts at a stride, and spans two at most. */
static struct window {
	__u32 file;
	__u64 offset, size;
	const char *bytes;
} windows[256];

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

const char *od_data_of(const struct od_step *step, __u64 *size)
{
	const struct od_item *data = od_item_of(step, OD_ITEM_OUTPUT, OD_SLOT_DATA);
	const struct od_range *range = od_bytes_of(step, OD_ITEM_RANGE, 0);

	*size = data ? data->size : range ? od_max(od_result_of(step), 0) : 0;
	if (data)
		return od_item_data(data);
	return range ? od_blob_bytes(range->file, range->offset, size) : "";
}

// SPDX-License-Identifier: MIT
/* The files that the recording stores. */
#include "kernel/user/replay/objects.h"

/* This process's mappings of them, by id. */
static struct {
	__u32 file;
	const char *bytes;
} mapped[256];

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

const char *od_blob_bytes(__u32 file, __u64 offset, __u64 *size)
{
	__auto_type slot = &mapped[file % od_count(mapped)];
	__u64 whole = file_of(file)->size;
	int fd;

	*size = offset < whole ? od_min(*size, whole - offset) : 0;
	if (!*size)
		return "";
	if (slot->file != file) {
		if (slot->file)
			od_sys(munmap, slot->bytes, file_of(slot->file)->size);
		fd = od_blob_open(file);
		slot->file = file;
		slot->bytes =
			(char *)od_sys(mmap, od_zone_hint(whole), whole, PROT_READ, MAP_SHARED, fd);
		od_sys(close, fd);
		if (od_failed((long)slot->bytes))
			od_end(OD_END_FAILED, "there is no room to map a stored file");
	}
	return slot->bytes + offset;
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

// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/intern.h"
#include "kernel/core/hash.h"
#include "kernel/user/replay/base/arena.h"

struct value {
	struct value *next;
	__u64 size;
	char bytes[];
};

struct values {
	struct value *buckets[1 << 12];
};
OD_SHARED(struct values, values);

const void *od_intern(const void *bytes, __u64 size)
{
	struct value **bucket =
		&values->buckets[od_crc(0, bytes, size) % od_count(values->buckets)];
	struct value *value;

	for (value = *bucket; value; value = value->next)
		if (value->size == size && !memcmp(value->bytes, bytes, size))
			return value->bytes;
	value = od_alloc(sizeof(*value) + size);
	*value = (struct value){ *bucket, size };
	*bucket = value;
	return memcpy(value->bytes, bytes, size);
}

// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/deferred.h"
#include "kernel/user/replay/base/appends.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/objects/objects.h"

#define MAX_BYTES (8ul << 20)
#define MAX_WRITES 256

struct write {
	struct write *next;
	struct od_object *file;
	__u32 position;
	__u64 offset, size;
	char bytes[];
};

struct deferred {
	struct write *first; /* by position */
	__u64 bytes, count;
};
OD_SHARED(struct deferred, deferred);

bool od_can_defer(const struct od_object *file, __u64 size)
{
	return !(file->descriptor.open_flags & O_APPEND) && deferred->count < MAX_WRITES &&
	       size <= MAX_BYTES - deferred->bytes;
}

bool od_defer_write(const struct od_task *task, struct od_object *file, const char *bytes,
		    __u64 size, __u64 offset)
{
	struct write **link = &deferred->first, *write;

	if (!od_is_early(task))
		return false;
	while (*link && (*link)->position < task->latest)
		link = &(*link)->next;
	write = od_alloc(sizeof(*write) + size);
	*write = (struct write){ *link, file, task->latest,
				 offset == OD_NO_OFFSET ? file->offset : offset, size };
	memcpy(write->bytes, bytes, size);
	*link = write;
	deferred->count++;
	deferred->bytes += size;
	file->offset += offset == OD_NO_OFFSET ? size : 0;
	file->users++;
	file->deferred++;
	return true;
}

void od_write_deferred(const struct od_step *step)
{
	for (struct write *write;
	     (write = deferred->first) && write->position < od_position(step);) {
		long done;

		od_write_appends();
		done = od_sys(pwrite64, write->file->real, write->bytes, write->size,
			      write->offset);
		deferred->first = write->next;
		deferred->count--;
		deferred->bytes -= write->size;
		if (done != (long)write->size)
			od_end(OD_END_FAILED,
			       "the sandbox has no room for what the program writes (errno %ld)",
			       done < 0 ? -done : ENOSPC);
		write->file->deferred--;
		od_object_put(write->file);
		od_free(write, sizeof(*write) + write->size);
	}
}

// SPDX-License-Identifier: MIT
#include "kernel/user/drain/carried.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernel/user/drain/output.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/store.h"
#include "kernel/user/drain/util.h"

static void *origins;
static struct blob **startup; /* its log is the last */
static size_t startup_count;

static int by_id(const void *left, const void *right)
{
	return COMPARE(((const struct origin *)left)->id, ((const struct origin *)right)->id);
}

struct origin *carried_find(__u32 id)
{
	return set_find(&origins, &(struct origin){ .id = id }, by_id);
}

void carried_note(__u32 id, struct blob *blob, int fd)
{
	struct origin *origin;
	struct stat status;

	if (!freeze || !freeze->expected || fstat(fd, &status) || carried_find(id))
		return;
	origin = must(malloc(sizeof(*origin)));
	*origin =
		(struct origin){ id, store_cuts(), blob, fd_path(fd), status.st_dev, status.st_ino,
				 -1 };
	set_add(&origins, origin, by_id);
}

/* A descriptor of the program's own could keep a lock of the program's. */
void carried_hold(__u32 id, int fd)
{
	struct origin *origin = carried_find(id);
	struct fd_link link = fd_link(fd);

	if (origin && origin->held < 0)
		origin->held = openat(link.directory, link.name, O_PATH | O_CLOEXEC);
}

void carried_repeat(__u32 id)
{
	struct origin *origin = carried_find(id);

	origin->cut = store_cuts();
	store_log(NEXT_LOG, origin->blob, id);
}

static void pin(struct blob *blob)
{
	if (blob->kept && !blob->pinned)
		*APPEND(startup, startup_count) = blob;
	blob->pinned = true;
}

static bool pin_origin(void *item)
{
	pin(((struct origin *)item)->blob);
	return false;
}

void carried_keep_startup(int fd)
{
	struct source source;
	struct stat status;
	struct blob *blob;

	if (!fstat(fd, &status) && source_open(&source, fd, &status)) {
		blob = blobs_add(&source);
		close(source.fd);
		if (blob && blob->kept) {
			set_sweep(&origins, by_id, pin_origin);
			pin(blob);
		}
	}
	close(fd);
}

void carried_repeat_startup(void)
{
	__u32 id = 0;

	for_each(blob, startup, startup_count) id = store_log(ALL_LOGS, *blob, store_new_id());
	if (id)
		output_frame(NEXT_LOG, OD_FRAME_STARTUP, 0, &id, sizeof(id));
}

static bool forget(void *item)
{
	struct origin *origin = item;

	if (origin->cut == store_cuts())
		return false;
	if (origin->held >= 0)
		close(origin->held);
	free(origin->path);
	return true;
}

void carried_sweep(void)
{
	set_sweep(&origins, by_id, forget);
}

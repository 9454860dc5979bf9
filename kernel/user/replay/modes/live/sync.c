// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/live/sync.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/objects/objects.h"

static bool is_on_disk(const struct od_object *object)
{
	return object && (object->kind == OD_OBJECT_FILE || object->kind == OD_OBJECT_DIRECTORY);
}

void od_take_output_files(void)
{
	for (int number = OD_STDOUT; number <= OD_STDERR; number++) {
		int fd;

		od_receive_reply(&fd);
		if (fd < 0)
			continue;
		od_sys(dup2, fd, number - OD_STDIN);
		od_sys(close, fd);
	}
}

/* The engine's descriptor for @object, if that is stdout or stderr and leads to a file; or 0. */
static int output_file(const struct od_object *object)
{
	struct stat status;
	int fd = object ? object->number - OD_STDIN : 0;

	return (fd == 1 || fd == 2) && !od_sys(fstat, fd, &status) && S_ISREG(status.st_mode) ? fd
											      : 0;
}

static long sync_all(void)
{
	int root = od_sys(open, "/", O_RDONLY);
	long result = root < 0 ? root : od_sys(syncfs, root);

	od_sys(close, root);
	return result;
}

bool od_live_sync(struct od_task *task)
{
	struct od_call *call = &task->call;
	int fd;

	switch (call->number) {
	case __NR_sync:
		sync_all();
		call->result = 0;
		return true;
	case __NR_msync:
		call->result = od_syscall(call->number, call->args);
		return true;
	case __NR_fsync:
	case __NR_fdatasync:
	case __NR_syncfs:
	case __NR_sync_file_range:
		fd = is_on_disk(task->objects[0]) ? od_real_fd(task->objects[0])
						  : output_file(task->objects[0]);
		if (!fd)
			return false;
		/* A directory that has been renamed is no longer found by its path. */
		call->passed[0] = fd;
		call->result = fd < 0 ? sync_all() : od_syscall(call->number, call->passed);
		return true;
	}
	return false;
}

void od_sync_written(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_transfer args = od_transfer_of(call->number);
	const struct od_object *file =
		task->objects[call->row->family == OD_TRANSFER && args.from < args.to];
	__u32 flags = call->number == __NR_pwritev2 ? call->args[5] : 0;

	if (!is_on_disk(file) || !file->real)
		return;
	if (flags & RWF_SYNC || file->descriptor.open_flags & __O_SYNC)
		call->result = od_sys(fsync, file->real) ?: call->result;
	else if (flags & RWF_DSYNC || file->descriptor.open_flags & O_DSYNC)
		call->result = od_sys(fdatasync, file->real) ?: call->result;
}

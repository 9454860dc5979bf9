// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/objects/objects.h"

int od_memfd(const char *name, __u32 flags)
{
	int fd;

	if (flags & MFD_NOEXEC_SEAL) {
		fd = flags & MFD_EXEC
			     ? -EINVAL
			     : od_memfd(name, (flags & ~MFD_NOEXEC_SEAL) | MFD_ALLOW_SEALING);
		od_sys(fchmod, fd, 0666);
		return fd;
	}
	fd = od_sys(memfd_create, name, flags | MFD_EXEC);
	return fd == -EINVAL ? od_sys(memfd_create, name, flags & ~MFD_EXEC) : fd;
}

int od_file_of(const void *bytes, __u64 size)
{
	int fd = od_memfd("made up", 0);

	od_sys(write, fd, bytes, size);
	return fd;
}

void od_use_umask(const struct od_task *task)
{
	static __u32 real = ~0u;

	if (real != task->place->umask)
		od_sys(umask, real = task->place->umask);
}

bool od_has_blob(const struct od_object *object)
{
	return object->descriptor.file && !object->real &&
	       !(od_mutated() && object->inode && object->inode->altered);
}

/* For a file that has lost its name while the recording answered for it. */
static int open_nameless(const struct od_object *object)
{
	int fd;

	if (object->descriptor.file)
		return od_blob_open(object->descriptor.file);
	fd = od_memfd("removed", 0);
	od_sys(ftruncate, fd, od_facts_of(object->inode)->size);
	return fd;
}

int od_real_fd(struct od_object *object)
{
	const char *path;
	int fd;

	if (object->real || !object->node)
		return object->real ?: -EBADF;
	if (object->kind == OD_OBJECT_FILE && object->inode && !object->inode->node) {
		fd = open_nameless(object);
	} else {
		path = od_node_path(od_node_of(object));
		od_resolve(od_root(), od_root(), path, OD_FETCH);
		fd = od_sys(open, path, O_RDONLY | O_NONBLOCK);
	}
	object->real = od_max(fd, 0);
	return fd;
}

const char *od_real_path(const struct od_object *object)
{
	char *path = od_room(32);

	od_format(path, 32, "/proc/self/fd/%d", object->real);
	return path;
}

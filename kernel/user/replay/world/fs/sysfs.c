// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/sysfs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/real.h"

bool od_is_in_sysfs(const struct od_node *node)
{
	if (!node->special)
		return false;
	for (; node->parent->parent; node = node->parent)
		if (node->swap)
			return false;
	return od_equal(node->name, "sys");
}

struct od_kernel_file od_read_sysfs(const struct od_node *node, bool follows,
				    struct od_bytes *contents)
{
	int fd = od_ask(OD_FILE_KERNEL, &follows, sizeof(follows), node);
	struct od_kernel_file file = { 0 };
	struct stat status = { 0 };

	od_sys(fstat, fd, &status);
	od_sys(pread64, fd, &file, sizeof(file), 0);
	contents->size = od_max((__u64)status.st_size, sizeof(file)) - sizeof(file);
	contents->bytes = od_room(contents->size);
	od_sys(pread64, fd, contents->bytes, contents->size, sizeof(file));
	od_sys(close, fd);
	if (file.mode || file.error) {
		od_assume("%s, as this machine has it", od_node_path(node));
		return file;
	}
	od_guess("%s could not be found, since the sandbox is not the recorded machine",
		 od_node_path(node));
	return (struct od_kernel_file){ .error = ENOENT };
}

int od_open_sysfs(const struct od_node *node, int flags)
{
	struct od_bytes contents;
	struct od_kernel_file file = od_read_sysfs(node, true, &contents);

	if (file.mode && flags & O_ACCMODE && !S_ISDIR(file.mode)) {
		od_guess("%s could not be changed, since the sandbox is not the recorded machine",
			 od_node_path(node));
		return -EROFS;
	}
	if (file.error)
		return -file.error;
	if (S_ISDIR(file.mode))
		return flags & O_ACCMODE ? -EISDIR : od_sys(open, "/", O_RDONLY);
	return flags & O_DIRECTORY ? -ENOTDIR : od_file_of(contents.bytes, contents.size);
}

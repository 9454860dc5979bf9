// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/rights/path_uses.h"
#include "kernel/core/table_abi.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/subjects.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <linux/limits.h>

#define MAX_LINKS 40
#define UTIME_NOW ((1l << 30) - 1)

static void use_for_open(const struct od_call *call, struct od_use *use)
{
	static const __u32 by_mode[] = { OD_USE_READ, OD_USE_WRITE, OD_USE_READ | OD_USE_WRITE,
					 OD_USE_READ | OD_USE_WRITE };
	int flags = od_open_flags(call);

	use->follows = !(flags & O_NOFOLLOW);
	use->type = S_IFREG;
	if (flags & O_PATH)
		return;
	if (flags & O_CREAT && flags & O_EXCL) {
		use->follows = false;
		use->flags = OD_USE_CREATE | OD_USE_EXCLUSIVE;
	}
	use->flags |= OD_USE_OPENS | by_mode[flags & O_ACCMODE] |
		      (flags & O_CREAT ? OD_USE_CREATE : 0) |
		      (flags & O_TRUNC ? OD_USE_TRUNCATE : 0);
	if (flags & __O_TMPFILE)
		use->flags = OD_USE_WRITE | OD_USE_EXECUTE;
}

static __u32 use_for_times(const struct od_call *call, int arg)
{
	const struct timespec *times = od_input(call, arg + 1);

	return !times || (call->number == __NR_utimensat && times[0].tv_nsec == UTIME_NOW &&
			  times[1].tv_nsec == UTIME_NOW)
		       ? OD_USE_TOUCH
		       : OD_USE_OWN;
}

static __u32 use_for_attribute(const struct od_call *call, __u32 usual)
{
	const char *name = od_input(call, 1) ?: "";

	return od_after(name, "user.") ? usual : usual == OD_USE_WRITE ? OD_USE_OWN : 0;
}

static __u32 make(struct od_use *use, __u32 type)
{
	use->type = type;
	return OD_USE_CREATE | OD_USE_EXCLUSIVE;
}

/* For the file in argument @arg, which is the call's @second or not. */
static __u32 flags_of(const struct od_call *call, int arg, bool second, struct od_use *use)
{
	switch (call->number) {
	case __NR_access:
	case __NR_faccessat:
	case __NR_faccessat2:
		return call->args[arg + 1] & (OD_USE_READ | OD_USE_WRITE | OD_USE_EXECUTE);
	case __NR_execve:
	case __NR_execveat:
		return OD_USE_EXECUTE | OD_USE_OPENS;
	case __NR_chdir:
	case __NR_fchdir:
	case __NR_chroot:
		return OD_USE_EXECUTE;
	case __NR_inotify_add_watch:
		return od_is_path(call->row->args[arg].type) ? OD_USE_READ : 0;
	case __NR_truncate:
		return OD_USE_TRUNCATE;
	case __NR_mkdir:
	case __NR_mkdirat:
		return make(use, S_IFDIR);
	case __NR_mknod:
	case __NR_mknodat:
		return make(use, call->args[arg + 1] & S_IFMT ?: S_IFREG);
	case __NR_symlink:
	case __NR_symlinkat:
		return make(use, S_IFLNK);
	case __NR_link:
	case __NR_linkat:
		return second ? make(use, 0) : OD_USE_LINK;
	case __NR_unlink:
	case __NR_unlinkat:
	case __NR_rmdir:
		return OD_USE_REMOVE;
	case __NR_rename:
	case __NR_renameat:
	case __NR_renameat2:
		return OD_USE_REMOVE | (second ? OD_USE_CREATE : 0);
	case __NR_chmod:
	case __NR_fchmod:
	case __NR_fchmodat:
	case __NR_fchmodat2:
		return OD_USE_OWN;
	case __NR_chown:
	case __NR_lchown:
	case __NR_fchown:
	case __NR_fchownat:
		use->uid = call->args[arg + 1];
		use->gid = call->args[arg + 2];
		return OD_USE_GIVE;
	case __NR_utime:
	case __NR_utimes:
	case __NR_futimesat:
	case __NR_utimensat:
		return use_for_times(call, arg);
	case __NR_getxattr:
	case __NR_lgetxattr:
	case __NR_fgetxattr:
		return use_for_attribute(call, OD_USE_READ);
	case __NR_setxattr:
	case __NR_lsetxattr:
	case __NR_fsetxattr:
	case __NR_removexattr:
	case __NR_lremovexattr:
	case __NR_fremovexattr:
		return use_for_attribute(call, OD_USE_WRITE);
	}
	return 0;
}

static int use_for_socket(struct od_task *task, struct od_use *use)
{
	const struct od_call *call = &task->call;
	const char *address = od_input(call, 1);
	__u32 size = address ? od_min(call->inputs[1].size, (__u32)OD_SOCKADDR_MAX) : 0;
	char *path;

	if (size < 3 || *(__u16 *)address != OD_AF_UNIX || !address[2])
		return 0;
	path = memset(od_room(OD_SOCKADDR_MAX), 0, OD_SOCKADDR_MAX);
	*use = (struct od_use){ task->place->cwd, memcpy(path, address + 2, size - 2),
				.follows = call->number == __NR_connect };
	use->flags = use->follows ? OD_USE_WRITE : make(use, S_IFSOCK);
	return 1;
}

int od_path_uses(struct od_task *task, struct od_use uses[2])
{
	const struct od_call *call = &task->call;
	const struct od_row *row = call->row;
	int count = 0;

	if (row->family == OD_BIND || row->family == OD_CONNECT)
		return use_for_socket(task, uses);
	for (int i = 0; i < row->arg_count && count < 2; i++) {
		bool by_path = od_is_path(row->args[i].type);
		struct od_use *use = &uses[count];

		if (!by_path && row->args[i].type != OD_ARG_FD)
			continue;
		*use = (struct od_use){ .base = od_base_node(task, by_path ? od_path_base(call, i)
									   : (int)call->args[i]),
					.path = by_path ? od_input(call, i) ?: "" : "" };
		if (row->family == OD_OPEN) {
			use_for_open(call, use);
		} else {
			use->follows = od_follows_link(call, i);
			use->flags = flags_of(call, i, count, use);
		}
		count += *use->path || (use->flags && row->family != OD_OPEN);
	}
	return count;
}

struct walk {
	const struct od_task *task;
	long (*enter)(struct od_trial *trial, struct od_node *directory);
	struct od_trial *trial;
	int links;
	long error;
};

static bool is_in_proc(const struct od_node *node)
{
	return node->special && od_after(od_node_path(node), "/proc/");
}

/* These links of /proc would lead to the engine's files, with no look at what lies on the way. */
static struct od_node *follow_magic(struct walk *walk, struct od_node *node)
{
	const struct od_object *object = od_named_object(walk->task, od_node_path(node));
	const char *path = od_node_path(node);
	__u32 pid = walk->task->process->pid;

	if (object)
		return object->kind == OD_OBJECT_STREAM ? NULL : object->node;
	if (!is_in_proc(node))
		return node;
	if (od_is_own_entry(path, pid, "/root"))
		return walk->task->place->root;
	if (od_is_own_entry(path, pid, "/cwd"))
		return walk->task->place->cwd;
	if (od_is_own_executable(path, pid))
		return walk->task->process->executable;
	if (od_equal(node->name, "root") || od_equal(node->name, "cwd") ||
	    od_equal(node->parent->name, "map_files"))
		walk->error = walk->task->step ? 0 : -EACCES;
	return walk->error ? NULL : node;
}

static struct od_node *follow(struct walk *walk, struct od_node *node, const char *path,
			      bool follows)
{
	struct od_node *root = walk->task->place->root;
	char name[NAME_MAX + 1];

	for (node = *path == '/' ? root : node; node && *path; path += *path == '/') {
		__u64 size = 0;

		while (*path && *path != '/' && size < sizeof(name))
			name[size++] = *path++;
		if (!size)
			continue;
		if (size == sizeof(name) || node->missing ||
		    (walk->enter && (walk->error = walk->enter(walk->trial, node))))
			return NULL;
		name[size] = '\0';
		node = od_resolve(root, node, name, walk->task->step ? 0 : OD_FETCH);
		if (!node || (!*path && !follows))
			break;
		if (node->special)
			node = follow_magic(walk, node);
		else if (node->target)
			node = ++walk->links > MAX_LINKS
				       ? NULL
				       : follow(walk, node->parent,
						memcpy(od_room(OD_PATH_MAX), node->target,
						       strlen(node->target) + 1),
						true);
	}
	return node;
}

long od_walk(const struct od_task *task, struct od_use *use,
	     long (*enter)(struct od_trial *trial, struct od_node *directory),
	     struct od_trial *trial)
{
	struct walk walk = { task, enter, trial, 0, 0 };

	use->node = follow(&walk, use->base, use->path, use->follows);
	return walk.error;
}

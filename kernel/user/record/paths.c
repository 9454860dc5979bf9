// SPDX-License-Identifier: MIT
/* Has the drain note what each path was when the program first reached it. */
#include "kernel/user/files.h"
#include "kernel/user/record/posts.h"

#include <linux/fs.h>

#define NUMBER_MASK ((__u64)OD_MAX_DIRECTORY) /* in od_common.directories */

static __u32 identify(__u32 *known, const char *path)
{
	struct stat status;

	if (!*known && !od_sys(stat, path, &status))
		*known = od_identity_of(status.st_dev, status.st_ino);
	return *known;
}

static __u32 base_identity(struct od_task *task, int base, const char *path)
{
	if (task->process->directories_vary)
		task->process->root = task->process->cwd = 0;
	if (path[0] == '/')
		return identify(&task->process->root, "/");
	if (base == AT_FDCWD)
		return identify(&task->process->cwd, ".");
	return od_fd(task, base)->identity;
}

/* What is known of directories holds while this stays the same. */
static __u64 era(void)
{
	return od_load(&od_common()->removals) + od_freeze()->cuts;
}

/* Of the directory that the first @size bytes of @path name. */
static __u64 hash_directory(__u64 era, __u32 base, const char *path, __u64 size)
{
	return od_hash_path(era << 32 | base, path, size);
}

static __u64 hash_now(struct od_task *task, int base, const char *path, __u64 size)
{
	return hash_directory(era(), base_identity(task, base, path), path, size);
}

/* Up to the slash before its last name. */
static __u64 directory_size(const char *path)
{
	__u64 size = strlen(path);

	while (size && path[--size] != '/')
		;
	return size;
}

static __u64 *slot_of(__u64 hash)
{
	return &od_common()->directories[hash % od_count(od_common()->directories)];
}

/* Returns 0 if it is not known. */
static __u32 number_of(__u64 hash)
{
	__u64 known = od_load(slot_of(hash));

	return (known ^ hash) <= NUMBER_MASK ? known & NUMBER_MASK : 0;
}

static void set_number(__u64 hash, __u32 number)
{
	if (number)
		od_store(slot_of(hash), (hash & ~NUMBER_MASK) | number);
}

static bool note_anew(struct od_task *task, int base, const char *path, __u32 flags)
{
	__u64 then = era();
	__u32 identity = base_identity(task, base, path);
	__u64 hash = hash_directory(then, identity, path, directory_size(path));
	struct od_posted_directory posted = { 0 };
	__u32 number = number_of(hash);

	if (number && od_post_path(task, number, base, path, flags, &posted)) {
		/* Its names may be given after its path, or beside a descriptor of it. */
		if (posted.number) {
			set_number(hash_directory(then, identity, path, strlen(path)),
				   posted.number);
			set_number(hash_directory(then, posted.identity, "", 0), posted.number);
		}
		return true;
	}
	if (!od_store_path(task->ring.channel, base, path, flags, &number))
		return false;
	if (path[strlen(path) - 1] != '/')
		set_number(hash, number);
	return true;
}

void od_note_path(struct od_task *task, int base, const char *path, __u32 flags)
{
	__u64 seed, hash, *known;

	if (!od_is_worth_noting(path) || !od_logging(task))
		return;
	seed = od_load(&od_common()->redirections) + od_freeze()->cuts;
	hash = od_hash_path((seed << 4 | flags) << 32 | base_identity(task, base, path), path,
			    strlen(path));
	known = &od_common()->paths[hash % od_count(od_common()->paths)];
	if (od_load(known) != hash && note_anew(task, base, path, flags))
		od_store(known, hash);
}

const char *od_translate_path(struct od_task *task, const char *path)
{
	char *held;

	if (od_guest || !od_is_own_executable(path, task->process->pid))
		return path;
	held = od_scratch(32);
	od_format(held, 32, "/proc/self/fd/%d", task->process->hidden[OD_HIDDEN_PROGRAM]);
	return held;
}

/* Such a call follows no final link, and changes nothing that exists. */
static bool only_creates(const struct od_call *call)
{
	switch (call->number) {
	case __NR_open:
	case __NR_openat:
		return (od_open_flags(call) & (O_CREAT | O_EXCL | O_PATH)) == (O_CREAT | O_EXCL);
	case __NR_mkdir:
	case __NR_mkdirat:
	case __NR_symlink:
	case __NR_symlinkat:
		return true;
	}
	return false;
}

/* The drain would have nothing to log, and unpacking a tree does this for every file. */
static bool creates_in_new_directory(struct od_task *task, int arg)
{
	const char *path = od_input(&task->call, arg);

	return only_creates(&task->call) &&
	       number_of(hash_now(task, od_path_base(&task->call, arg), path,
				  directory_size(path))) == OD_MADE_DIRECTORY;
}

/* It was stored as the call began, and no path leads on from it. Many programs save files so. */
static bool has_named_plain_file(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	int from = od_find_arg(call->row, OD_ARG_CHANGED_PATH, 0);
	int to = from < 0 ? from : od_find_arg(call->row, OD_ARG_CHANGED_PATH, from + 1);
	struct stat status;

	return to >= 0 && !task->filter &&
	       !(call->number == __NR_renameat2 && call->args[4] & RENAME_EXCHANGE) &&
	       !od_sys(newfstatat, od_path_base(call, to), od_input(call, to), &status,
		       AT_SYMLINK_NOFOLLOW) &&
	       S_ISREG(status.st_mode);
}

void od_follow_paths(struct od_task *task)
{
	const struct od_call *call = &task->call;
	int arg = call->number == __NR_mkdirat;
	__u64 hash;

	if (od_redirects_paths(call) && !has_named_plain_file(task))
		od_add(&od_common()->redirections, 1);
	switch (call->number) {
	case __NR_mkdir:
	case __NR_mkdirat:
		hash = hash_now(task, od_path_base(call, arg), od_input(call, arg),
				strlen(od_input(call, arg)));
		set_number(hash, OD_MADE_DIRECTORY);
		if (od_load(&od_common()->removals) && od_logging(task))
			od_store_path(task->ring.channel, od_path_base(call, arg),
				      od_input(call, arg), OD_ASK_MADE, NULL);
		break;
	case __NR_rename:
	case __NR_renameat:
	case __NR_renameat2:
	case __NR_unlink:
	case __NR_unlinkat:
	case __NR_rmdir:
	case __NR_mount:
	case __NR_umount2:
	case __NR_pivot_root:
	case __NR_chroot:
	case __NR_setns:
		od_add(&od_common()->removals, 1);
	}
}

void od_note_paths(struct od_task *task)
{
	struct od_call *call = &task->call;

	od_for_each_bit(arg, call->has_input)
	{
		int type = call->row->args[arg].type;
		const char *path = call->inputs[arg].bytes;

		if (!od_is_path(type))
			continue;
		if (!creates_in_new_directory(task, arg))
			od_note_path(task, od_path_base(call, arg), path,
				     od_path_request(call, arg));
		call->passed[arg] = (__u64)od_translate_path(task, path);
	}
}

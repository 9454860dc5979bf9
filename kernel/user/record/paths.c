// SPDX-License-Identifier: MIT
/* Has the drain note what each path was when the program first reached it. */
#include "kernel/core/hash.h"
#include "kernel/user/files.h"
#include "kernel/user/record/task.h"

static __u32 identify(__u32 *known, const char *path)
{
	struct stat status;

	if (!*known && !od_sys(stat, path, &status))
		*known = od_mix(status.st_dev, status.st_ino) | 1;
	return *known;
}

static __u32 base_identity(struct od_task *task, int base, const char *path)
{
	if (path[0] == '/')
		return identify(&task->process->root, "/");
	if (base == AT_FDCWD)
		return identify(&task->process->cwd, ".");
	return od_fd(task, base)->identity;
}

static __u64 hash_text(__u64 hash, const char *text)
{
	__u64 size = strlen(text), last = 0;

	for (; size >= 8; size -= 8, text += 8)
		hash = od_mix(hash, od_load64(text));
	memcpy(&last, text, size);
	return od_mix(hash, last);
}

void od_note_path(struct od_task *task, int base, const char *path, __u32 flags)
{
	__u64 hash, *known;

	if (!*path || !od_logging(task) || od_after(path, "/proc/") || od_after(path, "/sys/"))
		return;
	hash = hash_text((__u64)flags << 32 | base_identity(task, base, path), path);
	known = &od_common()->paths[hash % od_count(od_common()->paths)];
	if (od_load(known) == hash)
		return;
	od_await_opens();
	if (od_store_path(task->ring.channel, base, path, flags))
		od_store(known, hash);
}

const char *od_translate_path(struct od_task *task, const char *path)
{
	char *held;

	if (!od_is_own_executable(path, task->process->pid))
		return path;
	held = od_scratch(32);
	od_format(held, 32, "/proc/self/fd/%d", task->process->hidden[OD_HIDDEN_PROGRAM]);
	return held;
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
		od_note_path(task, od_path_base(call, arg), path, od_path_request(call, arg));
		call->passed[arg] = (__u64)od_translate_path(task, path);
	}
}

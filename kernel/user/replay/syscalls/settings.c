// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/settings.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/syscalls/sockets.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/io/locks.h"
#include "kernel/user/replay/world/io/observers.h"
#include "kernel/user/replay/world/io/pipes.h"
#include "kernel/user/replay/world/io/socket_options.h"
#include "kernel/user/replay/world/memory/advice.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/hints.h"

#include <asm/ioctls.h>
#include <linux/wait.h>

static bool names_task(const struct od_call *call, int arg)
{
	return call->number == __NR_setpriority || call->number == __NR_ioprio_set
		       ? arg == 1
		       : !arg && od_after(call->row->name, "sched_");
}

/* A copy of the process makes the call, so that the replayer is not left with its effect. */
static long try_hint(struct od_task *task)
{
	struct od_call *call = &task->call;
	int status = 0, pid;

	for (int i = 0; i < 2; i++)
		call->passed[i] = names_task(call, i) ? 0 : call->passed[i];
	pid = od_sys(clone, CLONE_FILES);
	if (!pid)
		od_sys(exit_group, -od_min(od_syscall(call->number, call->passed), 0l));
	while (od_sys(wait4, pid, &status, __WALL) == -EINTR)
		;
	status = status & 0x7f ? 0 : status >> 8;
	if (!task->process->uids[1] && (status == EPERM || status == EACCES || status == ENOMEM))
		return 0;
	return -status;
}

/* Runtimes make these for each thread, or all the time. The recorded machine's cores are gone. */
static bool always_works(const struct od_call *call)
{
	const char *cores = call->number == __NR_sched_setaffinity ? od_input(call, 2) : NULL;

	for (__u32 i = 0; cores && i < call->inputs[2].size; i++)
		if (cores[i])
			return true;
	return call->number == __NR_membarrier || call->number == __NR_mlockall ||
	       call->number == __NR_msync ||
	       (call->number == __NR_prctl &&
		(call->args[0] == PR_SET_NAME || call->args[0] == PR_SET_VMA ||
		 call->args[0] == PR_SET_PTRACER));
}

static long set_for_descriptor(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	bool is_file = object->kind == OD_OBJECT_FILE || object->kind == OD_OBJECT_DIRECTORY ||
		       S_ISREG(object->descriptor.mode) || S_ISBLK(object->descriptor.mode);

	if (call->number == __NR_fadvise64)
		return S_ISFIFO(object->descriptor.mode) ? -ESPIPE : 0;
	if (od_is_cache_hint(call))
		return is_file || call->number == __NR_syncfs ? 0 : -EINVAL;
	if (call->number == __NR_inotify_add_watch)
		return ++od_world->names;
	if (call->number == __NR_ioctl)
		return call->args[1] == FIOASYNC || S_ISCHR(object->descriptor.mode) ? 0 : -ENOTTY;
	if (call->number == __NR_fcntl && call->args[1] == F_SETPIPE_SZ)
		return od_resize_pipe(object, call->args[2]);
	if (call->number == __NR_fcntl && call->args[1] == F_ADD_SEALS)
		return object->real ? od_sys(fcntl, object->real, F_ADD_SEALS, call->args[2])
				    : -EINVAL;
	return 0;
}

static long set_anew(struct od_task *task)
{
	struct od_call *call = &task->call;
	int path = od_find_arg(call->row, OD_ARG_PATH, 0);
	const struct od_node *node =
		path >= 0 && od_input(call, path) ? od_resolve_arg(task, path, OD_FETCH) : NULL;

	if (call->row->args[0].type == OD_ARG_FD && !task->objects[0])
		return -EBADF;
	if (node && node->missing)
		return -ENOENT;
	if (od_is_task_hint(call))
		return always_works(call) ? 0 : try_hint(task);
	if (call->has_output || call->flow == OD_RECEIVES || call->number == __NR_msgget) {
		od_guess("%s, which the recording does not answer, failed", call->row->name);
		return -ENOSYS;
	}
	return task->objects[0] ? set_for_descriptor(task, task->objects[0]) : 0;
}

static void remember(struct od_task *task)
{
	const struct od_call *call = &task->call;

	if (call->number == __NR_prctl && call->args[0] == PR_SET_PDEATHSIG)
		task->process->death_signal = call->args[1];
	else if (call->number == __NR_prctl && call->args[0] == PR_SET_CHILD_SUBREAPER)
		task->process->adopts = call->args[1];
	else if (call->number == __NR_fcntl && call->args[1] == F_SETPIPE_SZ && task->objects[0])
		od_resize_pipe(task->objects[0], call->args[2]);
	else if (call->number == __NR_signalfd || call->number == __NR_signalfd4)
		od_note_signalfd(task);
}

/* A new mount or user namespace brings a private working directory with it. */
static void unshare(struct od_task *task, __u64 flags)
{
	if (flags & CLONE_FILES && task->table->users > 1) {
		task->table->users--;
		task->table = od_table_copy(task->table);
	}
	if (flags & (CLONE_FS | CLONE_NEWNS | CLONE_NEWUSER)) {
		struct od_place *shared = task->place;

		task->place = od_inherit_place(shared, false);
		od_put_place(shared);
	}
}

void od_replay_setting(struct od_task *task)
{
	struct od_call *call = &task->call;

	od_follow_locks(task);
	if (call->number == __NR_unshare && (!task->step || !od_result_of(task->step)))
		unshare(task, call->args[0]);
	if (od_sets_attribute(call->number))
		return od_replay_attribute(task);
	if (!od_mutated())
		return od_answer_from(task, task->step);
	if (od_replay_lock(task))
		return;
	if (call->number == __NR_setsockopt)
		return od_set_option(task);
	if (call->number == __NR_listen)
		return od_replay_listen(task);
	if (task->step && (!task->replaced || od_is_unmodelled(call)))
		od_answer_from(task, task->step);
	else
		call->result = set_anew(task);
	if (call->result >= 0)
		remember(task);
}

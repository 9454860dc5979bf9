// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/settings.h"
#include "kernel/core/table_abi.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/ids.h"
#include "kernel/user/replay/syscalls/controls.h"
#include "kernel/user/replay/syscalls/file_events.h"
#include "kernel/user/replay/syscalls/metadata.h"
#include "kernel/user/replay/syscalls/sockets.h"
#include "kernel/user/replay/syscalls/traits.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/io/locks.h"
#include "kernel/user/replay/world/io/pipes.h"
#include "kernel/user/replay/world/io/socket_options.h"
#include "kernel/user/replay/world/memory/advice.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/hints.h"
#include "kernel/user/replay/world/process/signalfd.h"
#include "kernel/user/replay/world/time/deadlines.h"

#include <asm/ioctls.h>
#include <linux/fadvise.h>
#include <linux/ioprio.h>
#include <linux/membarrier.h>
#include <linux/timex.h>
#include <linux/wait.h>

/* A copy of the process makes the call, so that the replayer is not left with its effect. */
long od_try_hint(struct od_task *task)
{
	struct od_call *call = &task->call;
	int status = 0, pid;

	if (call->number == __NR_ioprio_set)
		call->passed[0] = IOPRIO_WHO_PROCESS, call->passed[1] = 0;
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

static long ask_sandbox(struct od_task *task)
{
	od_call_directly(task, 0);
	return task->call.result;
}

static long give_hint(struct od_task *task)
{
	struct od_call *call = &task->call;
	long result;

	switch (call->number) {
	case __NR_membarrier:
		return call->args[0] == MEMBARRIER_CMD_QUERY ? ask_sandbox(task) : 0;
	case __NR_msync:
		return ask_sandbox(task);
	case __NR_mlockall:
		/* A copy would have to fill all its pages in. */
		return call->args[0] & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) ||
				       !(call->args[0] & ~MCL_ONFAULT)
			       ? -EINVAL
			       : 0;
	case __NR_migrate_pages:
	case __NR_move_pages:
		if (call->args[0] && !od_find_task(call->args[0]))
			return od_no_such_process(call->args[0]);
		call->passed[0] = 0;
		break;
	case __NR_prctl:
		/* Runtimes make these for each thread, or all the time. */
		if (call->args[0] == PR_SET_VMA || call->args[0] == PR_SET_PTRACER) {
			od_assume("%s is known to the kernel", od_name_of(call));
			return 0;
		}
	}
	if (call->has_output && call->number != __NR_move_pages) {
		od_guess("%s, which the recording does not answer, failed", od_name_of(call));
		return -EINVAL;
	}
	result = call->has_output ? ask_sandbox(task) : od_try_hint(task);
	if (!result && (call->number == __NR_set_mempolicy || call->number == __NR_mbind ||
			(call->number == __NR_prctl && call->args[0] == PR_SET_SPECULATION_CTRL)))
		od_depart_in_hints(task);
	return result;
}

/* With no mode, it only asks. */
static long read_clock_state(struct od_task *task)
{
	const struct od_buffer *output = od_output(&task->call, OD_SLOT_OTHER);
	struct __kernel_timex *state = output ? output->copy : NULL;
	__u64 time = od_time_seen(task->process, od_world->now) + od_clock_offset(CLOCK_REALTIME);

	od_assume("the clock is adjusted as this machine's is");
	if (ask_sandbox(task) >= 0 && state) {
		state->time.tv_sec = time / OD_SECOND;
		state->time.tv_usec =
			time % OD_SECOND / (state->status & STA_NANO ? 1 : OD_MICROSECOND);
	}
	return task->call.result;
}

/* The call may only have moved. */
static long do_unmodelled(struct od_task *task)
{
	const struct od_step *like = od_like_step(task);
	struct od_call *call = &task->call;

	if (call->has_output || call->flow == OD_RECEIVES || call->number == __NR_msgget) {
		od_guess("%s, which the recording does not answer, failed", od_name_of(call));
		return -ENOSYS;
	}
	if (like && od_world->mode.fit(task, like) == OD_FITS)
		return od_result_of(like);
	od_guess("%s succeeded, though a replay cannot tell what comes of that", od_name_of(call));
	return 0;
}

static long set_for_descriptor(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	bool is_file = object->kind == OD_OBJECT_FILE || object->kind == OD_OBJECT_DIRECTORY ||
		       S_ISREG(object->descriptor.mode) || S_ISBLK(object->descriptor.mode);

	if (object->descriptor.open_flags & O_PATH)
		return -EBADF;
	if (call->number == __NR_fadvise64)
		return S_ISFIFO(object->descriptor.mode) ? -ESPIPE
		       : (long)call->args[2] < 0 || (__u32)call->args[3] > POSIX_FADV_NOREUSE
			       ? -EINVAL
			       : 0;
	if (call->number == __NR_readahead &&
	    (object->descriptor.open_flags & O_ACCMODE) == O_WRONLY)
		return -EBADF;
	if (od_is_cache_hint(call))
		return is_file || call->number == __NR_syncfs ? 0
		       : call->number == __NR_sync_file_range ? -ESPIPE
							      : -EINVAL;
	if (call->number == __NR_fcntl && call->args[1] == F_SETPIPE_SZ)
		return od_resize_pipe(object, call->args[2]);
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
		return give_hint(task);
	if (od_is_unmodelled(call))
		return do_unmodelled(task);
	if (call->number == __NR_adjtimex || call->number == __NR_clock_adjtime)
		return read_clock_state(task);
	return task->objects[0] ? set_for_descriptor(task, task->objects[0]) : 0;
}

static void remember(struct od_task *task)
{
	const struct od_call *call = &task->call;

	if (call->number == __NR_fcntl && call->args[1] == F_SETPIPE_SZ && task->objects[0])
		od_resize_pipe(task->objects[0], call->args[2]);
}

static long change_signalfd(struct od_task *task)
{
	long error = task->objects[0] ? od_set_signalfd(task, task->objects[0]) : -EBADF;

	/* One that was inherited has no mask here. */
	if (task->step && !task->replaced && od_result_of(task->step) >= 0)
		error = 0;
	return error ?: (int)task->call.args[0];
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
	if (od_replay_lock(task) || od_set_trait(task) || od_replay_control(task))
		return;
	if (call->number == __NR_inotify_add_watch || call->number == __NR_inotify_rm_watch)
		return od_replay_inotify(task);
	if (call->number == __NR_setsockopt)
		return od_set_option(task);
	if (call->number == __NR_listen)
		return od_replay_listen(task);
	if (call->number == __NR_signalfd || call->number == __NR_signalfd4)
		call->result = change_signalfd(task);
	else if (task->step && (!task->replaced || od_is_unmodelled(call)))
		od_answer_from(task, task->step);
	else
		call->result = set_anew(task);
	if (call->result >= 0)
		remember(task);
}

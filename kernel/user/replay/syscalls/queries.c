// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/queries.h"
#include "kernel/core/table_abi.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/ids.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/syscalls/controls.h"
#include "kernel/user/replay/syscalls/metadata.h"
#include "kernel/user/replay/syscalls/signals.h"
#include "kernel/user/replay/syscalls/sockets.h"
#include "kernel/user/replay/syscalls/timers.h"
#include "kernel/user/replay/syscalls/traits.h"
#include "kernel/user/replay/syscalls/usage.h"
#include "kernel/user/replay/world/io/locks.h"
#include "kernel/user/replay/world/io/pipes.h"
#include "kernel/user/replay/world/io/socket_options.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/time/usage.h"

#include <asm/ioctls.h>
#include <asm/prctl.h>
#include <linux/sysinfo.h>

static void give_int(struct od_call *call, int slot, int value)
{
	int *copy = od_room(sizeof(*copy));

	*copy = value;
	od_answer(call, slot, copy, sizeof(*copy));
	call->result = 0;
}

static bool counts_unread(const struct od_task *task)
{
	const struct od_object *object = task->objects[0];

	return task->call.number == __NR_ioctl && task->call.args[1] == FIONREAD && object &&
	       object->kind != OD_OBJECT_FILE &&
	       (!task->step || object->ready_unrecorded ||
		(object->diverged && od_is_inside(object)));
}

/* Whether a recorded call asked just what the added one does, and not only about the same thing. */
static bool asks_the_same(const struct od_call *call, const struct od_step *like)
{
	if (!like || od_step_event(like)->number != call->number)
		return false;
	for (int i = 0; i < call->row->arg_count; i++) {
		const struct od_item *input = od_item_of(like, OD_ITEM_INPUT, i);
		int type = call->row->args[i].type;

		if (type <= OD_ARG_ADDRESS
			    ? call->args[i] != od_arg_of(like, i)
			    : type != OD_ARG_FD && !call->args[i] != !od_arg_of(like, i))
			return false;
		if (type == OD_ARG_ADDRESS && call->args[i])
			return false;
		if (input && od_input(call, i) && !(call->row->flags & OD_HARMLESS) &&
		    (input->size != call->inputs[i].size ||
		     memcmp(od_item_data(input), od_input(call, i), input->size)))
			return false;
	}
	return true;
}

static void ask_sandbox(struct od_task *task)
{
	struct od_call *call = &task->call;
	const struct od_buffer *output = od_output(call, OD_SLOT_OTHER);

	od_assume("%s, as this machine answers it", od_name_of(call));
	if (call->number == __NR_sched_rr_get_interval && od_find_task(call->args[0]))
		call->passed[0] = 0;
	if (call->number == __NR_clock_getres && od_usage_of(task, call->args[0]))
		call->passed[0] = CLOCK_PROCESS_CPUTIME_ID;
	od_call_directly(task, 0);
	if (call->number == __NR_sysinfo && !call->result)
		((struct sysinfo *)output->copy)->uptime = od_world->now / OD_SECOND + 1;
}

/* A runtime reads its own memory so, where a plain load might fault. */
static long read_own_memory(struct od_call *call)
{
	char *bytes = od_room(call->data.size);
	struct iovec remote;
	__u64 got = 0;

	for (__u64 i = 0; i < call->args[4] && got < call->data.size; i++) {
		__u64 at, end;

		if (od_peek(&remote, call->args[3] + i * sizeof(remote), sizeof(remote)))
			return -EFAULT;
		at = (__u64)remote.iov_base;
		for (end = at + od_min(remote.iov_len, call->data.size - got); at < end;) {
			__u64 size = od_min(end, od_page_down(at) + OD_PAGE) - at;

			if (od_peek(bytes + got, at, size))
				goto cut_short;
			got += size, at += size;
		}
	}
	od_answer(call, OD_SLOT_DATA, bytes, got);
	return got;

cut_short:
	od_answer(call, OD_SLOT_DATA, bytes, got);
	return got ? (long)got : -EFAULT;
}

/* The sandbox would answer these for the replayer. Returns false for any other option. */
static bool tell_option(struct od_task *task)
{
	struct od_call *call = &task->call;

	call->result = 0;
	switch (call->args[0]) {
	case PR_GET_TID_ADDRESS:
		od_answer(call, OD_SLOT_OTHER, &task->exit_cleanup.clear_tid, sizeof(__u64));
		return true;
	case PR_GET_TSC:
		give_int(call, OD_SLOT_OTHER, PR_TSC_ENABLE);
		return true;
	case PR_GET_AUXV:
		od_assume("prctl PR_GET_AUXV is unknown, as before Linux 6.4");
		call->result = -EINVAL;
		return true;
	case PR_GET_SPECULATION_CTRL:
		if (task->traits.departed >> OD_TRAIT_OTHER & 1)
			od_guess("prctl did not tell what the change has set");
	}
	return false;
}

/* Returns false if the replay does not keep what the added call asks about. */
static bool answer_from_world(struct od_task *task)
{
	struct od_call *call = &task->call;

	switch (call->number) {
	case __NR_uname:
		od_answer(call, OD_SLOT_OTHER, od_facts->uname, sizeof(od_facts->uname));
		call->result = call->args[0] ? 0 : -EFAULT;
		return true;
	case __NR_prctl:
		return tell_option(task);
	case __NR_arch_prctl:
		call->result = 1;
		return call->args[0] == ARCH_GET_CPUID;
	case __NR_get_mempolicy:
		if (task->traits.departed >> OD_TRAIT_OTHER & 1)
			od_guess("get_mempolicy did not tell what the change has set");
		return false;
	case __NR_process_vm_readv:
		if (call->args[0] != task->process->pid && call->args[0] != task->tid)
			return false;
		call->result = call->args[5] ? -EINVAL : call->flow ? read_own_memory(call) : 0;
		return true;
	case __NR_fcntl:
		if (call->args[1] == F_GETPIPE_SZ)
			call->result = od_resize_pipe(task->objects[0], 0);
		return call->args[1] == F_GETPIPE_SZ;
	}
	return false;
}

static void answer_added(struct od_task *task)
{
	struct od_call *call = &task->call;
	const struct od_step *like;

	call->result = -EBADF;
	if ((call->row->args[0].type == OD_ARG_FD && !task->objects[0]) || answer_from_world(task))
		return;
	like = od_like_step(task);
	if (asks_the_same(call, like))
		return od_answer_from(task, like);
	if (call->row->flags & OD_HARMLESS || call->number == __NR_seccomp)
		return ask_sandbox(task);
	od_guess("%s, which the recording does not answer, failed", od_name_of(call));
	call->result = call->number == __NR_ioctl ? -ENOTTY : -ENOSYS;
}

/* These keep what they are asked about, and so see matched calls too. */
static od_handler *keeper_of(const struct od_call *call)
{
	switch (call->number) {
	case __NR_getitimer:
	case __NR_timer_gettime:
	case __NR_timer_getoverrun:
	case __NR_timerfd_gettime:
		return od_tell_timer;
	case __NR_getrusage:
		return od_tell_usage;
	case __NR_times:
		return od_tell_ticks;
	case __NR_rt_sigpending:
		return od_tell_pending;
	}
	return NULL;
}

void od_replay_query(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (task->objects[0]) {
		if (call->number == __NR_getsockopt)
			return od_get_option(task);
		if (call->number == __NR_getsockname || call->number == __NR_getpeername)
			return od_replay_socket_name(task);
		if (od_replay_lock(task))
			return;
	}
	if (keeper_of(call))
		keeper_of(call)(task);
	else if (counts_unread(task))
		give_int(call, OD_SLOT_OTHER, od_unread(task->objects[0]));
	else if (od_tell_trait(task) || od_replay_control(task))
		return;
	else if (task->step)
		od_answer_from(task, task->step);
	else
		answer_added(task);
}

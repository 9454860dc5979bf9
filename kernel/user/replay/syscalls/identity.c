// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/identity.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/ids.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/syscalls/timers.h"
#include "kernel/user/replay/world/memory/stack.h"
#include "kernel/user/replay/world/rights/credentials.h"

#define USUAL_NR_OPEN (1 << 20)

/* The process that a call names by its own id or a thread's, or by 0. */
static struct od_process *named(const struct od_task *task, int id)
{
	struct od_process *process = id ? od_find_process(id) : task->process;
	const struct od_task *thread = process ? NULL : od_find_task(id);

	return thread ? thread->process : process;
}

/* Whether the recording shows that the current call succeeds. */
static bool is_vouched_for(const struct od_task *task)
{
	return task->step && !task->replaced && !task->process->own_identity;
}

static long ask_of_stranger(struct od_task *task, int id)
{
	const struct od_step *like = task->step ?: od_like_step(task);

	if (!like || (int)od_arg_of(like, 0) != id)
		return od_no_such_process(id);
	od_answer_from(task, like);
	return task->call.result;
}

static long use_limits(struct od_task *task)
{
	struct od_call *call = &task->call;
	bool by_pid = call->number == __NR_prlimit64;
	struct od_process *process = named(task, by_pid ? call->args[0] : 0);
	const struct rlimit64 *new = od_input(call, 1 + by_pid);
	struct rlimit64 *old = od_room(sizeof(*old));
	__u32 resource = call->args[by_pid];

	if (!process)
		return ask_of_stranger(task, call->args[0]);
	if (resource >= od_count(process->limits))
		return -EINVAL;
	if (!by_pid && !call->args[1])
		return -EFAULT;
	*old = process->limits[resource];
	if (new &&resource == RLIMIT_NOFILE && !is_vouched_for(task) &&
	    new->rlim_max > od_max(old->rlim_max, USUAL_NR_OPEN))
		return -EPERM;
	od_answer(call, OD_SLOT_OTHER, old, sizeof(*old));
	if (!new)
		return 0;
	process->limits[resource] = *new;
	process->own_identity |= !task->step || task->replaced;
	if (resource == RLIMIT_STACK && process == task->process)
		od_limit_stack(new->rlim_cur);
	if (resource == RLIMIT_CPU && process->own_identity)
		od_limit_usage(process);
	return 0;
}

static bool has_group(__u32 group, __u32 session)
{
	for_each_process(member)
		if (member->pgid == group && (!session || member->sid == session))
			return true;
	return group == od_facts->pgid && session == od_facts->sid;
}

static long refuse_group(const struct od_task *task, const struct od_process *process, int group)
{
	const struct od_process *own = task->process;

	if (group < 0 || (task->call.args[0] && task->call.args[0] != process->pid))
		return -EINVAL;
	if (process != own && process->parent != own)
		return -ESRCH;
	if (process->sid != own->sid)
		return -EPERM;
	if (process != own && process->notices.has_executed)
		return -EACCES;
	if (process->sid == process->pid)
		return -EPERM;
	if ((__u32)group == process->pid || has_group(group, own->sid))
		return 0;
	if (!od_is_own_id(group))
		od_guess("setpgid found no group %d, which is not in the recording", group);
	return -EPERM;
}

static long use_groups(struct od_task *task)
{
	const struct od_call *call = &task->call;
	struct od_process *process = named(task, call->args[0]);
	long error;

	if (!process && call->number == __NR_setpgid)
		return (int)call->args[1] < 0 ? -EINVAL : -ESRCH;
	if (!process && call->args[0] == od_facts->ppid && !task->step && !od_like_step(task)) {
		od_assume("the program's parent is in its session, and leads a group");
		return call->number == __NR_getsid ? od_facts->sid : od_facts->ppid;
	}
	if (!process)
		return ask_of_stranger(task, call->args[0]);
	if (call->number == __NR_setpgid) {
		error = is_vouched_for(task)
				? 0
				: refuse_group(task, process, call->args[1] ?: process->pid);
		if (error)
			return error;
		process->pgid = call->args[1] ?: process->pid;
		process->own_identity |= !task->step || task->replaced;
		return 0;
	}
	if (call->number == __NR_setsid && !is_vouched_for(task) && has_group(process->pid, 0))
		return -EPERM;
	if (call->number == __NR_setsid)
		process->pgid = process->sid = process->pid;
	return call->number == __NR_getsid ? process->sid : process->pgid;
}

static bool is_about_groups(__u64 number)
{
	return number == __NR_getpgid || number == __NR_getpgrp || number == __NR_setpgid ||
	       number == __NR_getsid || number == __NR_setsid;
}

static long carry_out(struct od_task *task)
{
	struct od_process *process = task->process;
	struct od_call *call = &task->call;
	long umask = task->place->umask;

	switch (call->number) {
	case __NR_getpid:
		return process->pid;
	case __NR_gettid:
		return task->own_tid;
	case __NR_getppid:
		return process->ppid;
	case __NR_setfsuid:
		return task->confinement->own->uids[OD_FILE_ID];
	case __NR_setfsgid:
		return task->confinement->own->gids[OD_FILE_ID];
	case __NR_umask:
		task->place->umask = call->args[0] & 0777;
		return umask;
	case __NR_getrlimit:
	case __NR_setrlimit:
	case __NR_prlimit64:
		return use_limits(task);
	}
	return is_about_groups(call->number) ? use_groups(task) : 0;
}

static bool gets_credentials(__u64 number)
{
	return number == __NR_getuid || number == __NR_geteuid || number == __NR_getresuid ||
	       number == __NR_getgid || number == __NR_getegid || number == __NR_getresgid ||
	       number == __NR_getgroups;
}

/* A recorded failure stands, unless the change has touched what decides it. */
static bool fails_again(const struct od_task *task)
{
	return task->step && od_result_of(task->step) < 0 &&
	       (!is_about_groups(task->call.number) || is_vouched_for(task));
}

void od_replay_identity(struct od_task *task)
{
	const struct od_confinement *confinement = task->confinement;
	struct od_call *call = &task->call;
	const struct od_step *step = task->step;
	const struct od_process *subject;
	bool as_recorded = !task->process->own_identity;

	/* od_tell_credentials has left it to the recording. */
	if (gets_credentials(call->number) || fails_again(task))
		return od_answer_from(task, step ?: od_like_step(task));
	call->result = carry_out(task);
	if (od_sets_credentials(call)) {
		as_recorded = confinement->own == confinement->recorded;
	} else if ((!step || task->replaced) && (od_after(call->row->name, "set") ||
						 call->number == __NR_umask || od_input(call, 2))) {
		task->process->own_identity = true;
		as_recorded = false;
	} else if (is_about_groups(call->number) || call->number == __NR_prlimit64) {
		subject = named(task, call->args[0]);
		as_recorded &= !subject || (!task->replaced && !subject->own_identity);
	}
	if (step && as_recorded)
		od_answer_from(task, step);
}

// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/identity.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/world/memory/stack.h"
#include "kernel/user/replay/world/rights/credentials.h"

static long use_limits(struct od_process *own, struct od_call *call)
{
	bool by_pid = call->number == __NR_prlimit64;
	struct od_process *process = by_pid && call->args[0] ? od_find_process(call->args[0]) : own;
	const struct rlimit64 *new = od_input(call, 1 + by_pid);
	struct rlimit64 *old = od_room(sizeof(*old));
	__u32 resource = call->args[by_pid];

	if (resource >= od_count(own->limits))
		return -EINVAL;
	*old = (process ?: own)->limits[resource];
	od_answer(call, OD_SLOT_OTHER, old, sizeof(*old));
	if (!new || !process)
		return 0;
	process->limits[resource] = *new;
	if (resource == RLIMIT_STACK && process == own)
		od_limit_stack(new->rlim_cur);
	return 0;
}

static long use_groups(struct od_process *own, const struct od_call *call)
{
	struct od_process *process = call->args[0] ? od_find_process(call->args[0]) : own;

	if (!process)
		return -ESRCH;
	if (call->number == __NR_setpgid) {
		process->pgid = call->args[1] ?: process->pid;
		return 0;
	}
	if (call->number == __NR_setsid)
		process->pgid = process->sid = process->pid;
	return call->number == __NR_getsid ? process->sid : process->pgid;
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
	case __NR_getpgid:
	case __NR_getpgrp:
	case __NR_setpgid:
	case __NR_getsid:
	case __NR_setsid:
		return use_groups(process, call);
	case __NR_umask:
		task->place->umask = call->args[0] & 0777;
		return umask;
	case __NR_getrlimit:
	case __NR_setrlimit:
	case __NR_prlimit64:
		return use_limits(process, call);
	}
	return 0;
}

static bool gets_credentials(__u64 number)
{
	return number == __NR_getuid || number == __NR_geteuid || number == __NR_getresuid ||
	       number == __NR_getgid || number == __NR_getegid || number == __NR_getresgid ||
	       number == __NR_getgroups;
}

void od_replay_identity(struct od_task *task)
{
	const struct od_confinement *confinement = task->confinement;
	struct od_call *call = &task->call;
	const struct od_step *step = task->step;
	bool as_recorded = !task->process->own_identity;

	/* od_tell_credentials has left it to the recording. */
	if (gets_credentials(call->number))
		return od_answer_from(task, step ?: od_like_step(task));
	if (!step || od_result_of(step) >= 0)
		call->result = carry_out(task);
	if (od_sets_credentials(call)) {
		as_recorded = confinement->own == confinement->recorded;
	} else if ((!step || task->replaced) && (od_after(call->row->name, "set") ||
						 call->number == __NR_umask || od_input(call, 2))) {
		task->process->own_identity = true;
		as_recorded = false;
	}
	if (step && (as_recorded || od_result_of(step) < 0))
		od_answer_from(task, step);
}

// SPDX-License-Identifier: MIT
/* Process ids, credentials and limits, which are the recorded ones and not the sandbox's. */
#include "kernel/user/replay/world.h"

enum {
	REAL,
	EFFECTIVE,
	SAVED
};

static void set_id(__u32 *ids, int which, __u64 id)
{
	if ((__u32)id != ~0u)
		ids[which] = id;
}

static void set_ids(struct od_process *process, const struct od_call *call)
{
	__u64 number = call->number;
	bool user = number == __NR_setuid || number == __NR_setreuid || number == __NR_setresuid;
	__u32 *ids = user ? process->uids : process->gids;

	if (number != __NR_setuid && number != __NR_setgid) {
		for (int i = 0; i < call->row->arg_count; i++)
			set_id(ids, i, call->args[i]);
		return;
	}
	if (!process->uids[EFFECTIVE])
		ids[REAL] = ids[SAVED] = call->args[0];
	ids[EFFECTIVE] = call->args[0];
}

static long get_ids(struct od_call *call, const __u32 *ids)
{
	for (int i = REAL; i <= SAVED; i++)
		od_answer(call, OD_SLOT_OTHER + i, &ids[i], sizeof(*ids));
	return 0;
}

static long use_limits(struct od_process *process, struct od_call *call)
{
	bool by_pid = call->number == __NR_prlimit64;
	const struct rlimit64 *new = od_input(call, 1 + by_pid);
	struct rlimit64 *old = od_room(sizeof(*old));
	__u32 resource = call->args[by_pid];

	if (resource >= od_count(process->limits))
		return -EINVAL;
	*old = process->limits[resource];
	od_answer(call, OD_SLOT_OTHER, old, sizeof(*old));
	if (!new || (by_pid && call->args[0] && call->args[0] != process->pid))
		return 0;
	process->limits[resource] = *new;
	if (resource == RLIMIT_STACK)
		od_grow_stack(new->rlim_cur);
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
	case __NR_getuid:
	case __NR_geteuid:
		return process->uids[call->number == __NR_geteuid];
	case __NR_getgid:
	case __NR_getegid:
		return process->gids[call->number == __NR_getegid];
	case __NR_getresuid:
		return get_ids(call, process->uids);
	case __NR_getresgid:
		return get_ids(call, process->gids);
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
	case __NR_setuid:
	case __NR_setreuid:
	case __NR_setresuid:
	case __NR_setgid:
	case __NR_setregid:
	case __NR_setresgid:
		set_ids(process, call);
	}
	return 0;
}

void od_replay_identity(struct od_task *task)
{
	__u64 number = task->call.number;
	const struct od_step *step = task->step;

	if (!step && number == __NR_getgroups)
		step = od_like_step(task);
	if (!step || od_result_of(step) >= 0)
		task->call.result = carry_out(task);
	if (!step || task->replaced)
		task->process->own_identity |= od_after(task->call.row->name, "set") ||
					       number == __NR_umask || od_input(&task->call, 2);
	if (step &&
	    (!task->process->own_identity || od_result_of(step) < 0 || number == __NR_getgroups))
		od_answer_from(task, step);
}

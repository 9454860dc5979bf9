// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/rights/filters.h"
#include "kernel/user/bpf.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/intern.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/rights/rights.h"

#include <linux/audit.h>

#define MAX_ERRNO 4095
#define KNOWN_FLAGS                                                                                \
	(SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_LOG | SECCOMP_FILTER_FLAG_SPEC_ALLOW |    \
	 SECCOMP_FILTER_FLAG_TSYNC_ESRCH)
/* The kernel's bound on a task's filters, each of which counts for a little more than its code. */
#define MAX_INSTRUCTIONS 32768
#define FILTER_PENALTY 4

/* Interned. Strict mode is one with no code. */
struct od_filter {
	const struct od_filter *previous;
	__u32 count, total;
	struct sock_filter code[];
};

int od_seccomp_mode(const struct od_task *task)
{
	const struct od_filter *filter = task->confinement->filter;

	return !filter	       ? SECCOMP_MODE_DISABLED
	       : filter->count ? SECCOMP_MODE_FILTER
			       : SECCOMP_MODE_STRICT;
}

static __s32 action_of(__u32 verdict)
{
	return verdict & SECCOMP_RET_ACTION_FULL;
}

static __u32 run(const struct od_filter *filter, const struct seccomp_data *data)
{
	if (filter->count)
		return od_bpf_run(filter->code, filter->count, data);
	return data->nr == __NR_read || data->nr == __NR_write || data->nr == __NR_exit ||
			       data->nr == __NR_rt_sigreturn
		       ? SECCOMP_RET_ALLOW
		       : SECCOMP_RET_KILL_THREAD;
}

/* The most severe verdict holds, and among equals the newest. */
static __u32 judge(const struct od_filter *filter, const struct od_registers *regs)
{
	struct seccomp_data data = { regs->rax, AUDIT_ARCH_X86_64, regs->rip, { 0 } };
	__u32 verdict = SECCOMP_RET_ALLOW;

	/* The kernel's own vDSO would have made no call. */
	if (regs->rip - OD_VDSO_ADDRESS < OD_PAGE)
		return verdict;
	od_call_args(regs, data.args);
	for (; filter; filter = filter->previous) {
		__u32 other = run(filter, &data);

		if (action_of(other) < action_of(verdict))
			verdict = other;
	}
	return verdict;
}

static void describe_signal(const struct od_task *task, siginfo_t *info)
{
	memset(info, 0, sizeof(*info));
	info->si_signo = od_seccomp_mode(task) == SECCOMP_MODE_STRICT ? SIGKILL : SIGSYS;
	info->si_code = SYS_SECCOMP;
	info->si_errno = task->confinement->verdict & SECCOMP_RET_DATA;
	info->si_call_addr = (void *)od_cpu()->regs.rip;
	info->si_syscall = od_cpu()->regs.rax;
	info->si_arch = AUDIT_ARCH_X86_64;
}

/* The task's next step but for handovers, if that is a signal from a filter. */
static const struct od_step *next_signal(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);
	const siginfo_t *info;

	while (step && od_step_event(step)->kind == OD_EVENT_OWN)
		step = od_step_at(step->next);
	info = od_bytes_of(step, OD_ITEM_SIGINFO, 0);
	return info && od_is_filter_signal(info) ? step : NULL;
}

static bool kills(const struct od_task *task)
{
	switch ((__u32)action_of(task->confinement->verdict)) {
	case SECCOMP_RET_TRAP:
		return od_fault_effect(&task->handling, SIGSYS) == OD_KILLS;
	case SECCOMP_RET_ERRNO:
	case SECCOMP_RET_USER_NOTIF:
	case SECCOMP_RET_TRACE:
	case SECCOMP_RET_LOG:
	case SECCOMP_RET_ALLOW:
		return false;
	}
	return true;
}

void od_run_filters(struct od_task *task, __u64 *number, __u64 *args)
{
	struct od_confinement *confinement = task->confinement;
	const struct od_step *step;
	siginfo_t info;

	confinement->verdict = judge(confinement->filter, &od_cpu()->regs);
	if (!od_mutated() || !kills(task))
		return;
	describe_signal(task, &info);
	step = next_signal(task);
	if (step && (!od_arg_of(step, 1) || od_arg_of(step, 2) != *number))
		step = NULL;
	if (action_of(confinement->verdict) == SECCOMP_RET_KILL_THREAD &&
	    task->process->tasks > 1 && !step) {
		args[0] = od_kill_status(*number, info.si_signo);
		*number = __NR_exit;
		confinement->verdict = SECCOMP_RET_ALLOW;
		return;
	}
	task->call.number = *number;
	od_die_at_call(task, &info, step);
}

static void raise_trap(struct od_task *task)
{
	const siginfo_t *recorded = od_bytes_of(next_signal(task), OD_ITEM_SIGINFO, 0);
	siginfo_t info;

	describe_signal(task, &info);
	od_post_signal(task->process, task->tid, &info,
		       task->step && recorded && !memcmp(recorded, &info, sizeof(info)));
}

bool od_obey_verdict(struct od_task *task)
{
	__u32 verdict = task->confinement->verdict, action = action_of(verdict);
	struct od_call *call = &task->call;
	long result = -ENOSYS;

	/* Whatever answered the recorded call in a tracer's place answers again. */
	if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
	    (action == SECCOMP_RET_TRACE && task->step && od_result_of(task->step) != -ENOSYS))
		return false;
	if (action == SECCOMP_RET_ERRNO)
		result = -(long)od_min(verdict & SECCOMP_RET_DATA, (__u32)MAX_ERRNO);
	else if (task->step && next_signal(task))
		result = od_result_of(task->step);
	/* A call that the filter only says has succeeded is not one that did. */
	if (task->step &&
	    (od_result_of(task->step) != result ||
	     (!result && od_mutated() && !od_item_of(task->step, OD_ITEM_FILTERED, 0)))) {
		if (!od_mutated())
			return false;
		od_unmatch(task);
	}
	call->result = result;
	od_draft_item(&task->draft, OD_ITEM_FILTERED, 0, "", 0);
	if (action == SECCOMP_RET_TRAP && od_mutated())
		raise_trap(task);
	return true;
}

static long read_filter(const struct od_task *task, __u64 address, struct od_filter **filter)
{
	const struct od_filter *previous = task->confinement->filter;
	struct sock_fprog program;
	__u64 size;

	if (od_peek(&program, address, sizeof(program)))
		return -EFAULT;
	if (!program.len || program.len > BPF_MAXINSNS || !program.filter)
		return -EINVAL;
	size = program.len * sizeof(*program.filter);
	*filter = od_room(sizeof(**filter) + size);
	**filter = (struct od_filter){ previous, program.len,
				       program.len +
					       (previous ? previous->total + FILTER_PENALTY : 0) };
	if (od_peek((*filter)->code, (__u64)program.filter, size))
		return -EFAULT;
	if (!od_bpf_is_valid((*filter)->code, program.len))
		return -EINVAL;
	return (*filter)->total > MAX_INSTRUCTIONS ? -ENOMEM : 0;
}

/* A thread with a filter that the task lacks, or NULL. */
static const struct od_task *find_dissenter(const struct od_task *task)
{
	for_each_task(other) {
		const struct od_filter *filter = task->confinement->filter;

		while (filter && filter != other->confinement->filter)
			filter = filter->previous;
		if (other->process == task->process && filter != other->confinement->filter)
			return other;
	}
	return NULL;
}

static long add_filter(struct od_task *task, __u32 flags, __u64 address)
{
	bool all = flags & SECCOMP_FILTER_FLAG_TSYNC;
	const struct od_task *dissenter = all ? find_dissenter(task) : NULL;
	const struct od_filter *kept;
	struct od_filter *filter;
	long error = flags & ~KNOWN_FLAGS ? -EINVAL : read_filter(task, address, &filter);

	if (error)
		return error;
	if (dissenter)
		return flags & SECCOMP_FILTER_FLAG_TSYNC_ESRCH ? -ESRCH : (long)dissenter->own_tid;
	kept = od_intern(filter, sizeof(*filter) + filter->count * sizeof(*filter->code));
	for_each_task(other)
		if (other == task || (all && other->process == task->process))
			other->confinement->filter = kept;
	return 0;
}

static long enter_strict_mode(struct od_task *task)
{
	static const struct od_filter strict;

	if (task->confinement->filter)
		return -EINVAL;
	task->confinement->filter = &strict;
	return 0;
}

bool od_install_filter(struct od_task *task)
{
	struct od_call *call = &task->call;
	bool old = call->number == __NR_prctl && call->args[0] == PR_SET_SECCOMP;
	__u64 operation = old ? call->args[1] - 1 : call->args[0];
	__u32 flags = old ? 0 : call->args[1];

	if ((!old && call->number != __NR_seccomp) || call->row->family != OD_SETTING ||
	    operation > SECCOMP_SET_MODE_FILTER)
		return false;
	/* The recorded answer stands for want of a right, and where a library only tries out flags.
	 */
	if (task->step && od_result_of(task->step) &&
	    (!od_mutated() || od_result_of(task->step) == -EACCES ||
	     (!call->args[2] && call->args[1] == od_arg_of(task->step, 1))))
		return false;
	if (operation == SECCOMP_SET_MODE_FILTER)
		call->result = add_filter(task, flags, call->args[2]);
	else
		call->result = !old && (flags || call->args[2]) ? -EINVAL : enter_strict_mode(task);
	if (!od_mutated())
		call->result = 0;
	return true;
}

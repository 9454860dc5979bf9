// SPDX-License-Identifier: MIT
/*
 * Programs that sandbox themselves.
 *
 * The kernel sees the engine's calls among the program's, and the program's with other pointers.
 * So the engine runs the program's seccomp filters itself, and the kernel gets a wider one in place
 * of each (see needs.h). That one holds against code that has taken over the program.
 *
 * Landlock is the kernel's own, but must let every exec start the engine.
 */
#include "kernel/user/record/needs.h"
#include "kernel/user/resident.h"

#include <linux/audit.h>
#include <linux/landlock.h>

#define MAX_ERRNO 4095
#define UNKEPT                                                                                     \
	(~0u) /* the id of a filter for which there was no room, so only the kernel has it         \
	       */
#define ALLOWS(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_##name, 0, 1), ALLOW
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* It lies in od_common.filters, and never changes. Its id is 1 + its index there. */
struct filter {
	__u32 previous;
	__u16 count;
	bool strict;
	bool coarse; /* the kernel has only its outline */
	struct sock_filter code[];
};

static const struct sock_filter strict_mode[] = {
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_THREAD),
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	ALLOWS(read),
	ALLOWS(write),
	ALLOWS(exit),
	ALLOWS(rt_sigreturn),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_THREAD),
};

static struct filter *filter_of(__u32 id)
{
	static struct filter unkept = { .count = 1, .code = { ALLOW } };

	return id == UNKEPT ? &unkept : (struct filter *)&od_common()->filters[id - 1];
}

/* Servers install the same filter for each connection, so equal ones are kept once. */
static __u32 keep(const struct filter *filter)
{
	struct od_common *common = od_common();
	__u32 words = 1 + filter->count, size = words * sizeof(*common->filters), id;
	__u32 used = od_min(od_load(&common->filter_words), od_count(common->filters));

	for (id = 1; id + words <= used + 1; id += 1 + filter_of(id)->count)
		if (!memcmp(filter_of(id), filter, size))
			return id;
	if (used + words > od_count(common->filters))
		return UNKEPT;
	id = od_add(&common->filter_words, words) - words + 1;
	if (id + words > od_count(common->filters))
		return UNKEPT;
	memcpy(filter_of(id), filter, size);
	return id;
}

static long install(__u32 flags, const struct sock_filter *code, __u16 count)
{
	struct sock_fprog program = { count, (struct sock_filter *)code };

	return od_sys(seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

void od_confine(struct od_task *task, __u32 filter)
{
	task->filter = filter;
	if (!filter)
		return;
	/* The kernel's filter lets the engine open nothing in /proc. */
	od_obstacles |= OD_OBSTACLE_OWN_MEMORY;
	od_pagemap_is_fatal = true;
}

static long add_filter(struct od_task *task, __u32 flags, struct sock_fprog program)
{
	__u64 size = program.len * sizeof(*program.filter);
	struct filter *filter = od_scratch(sizeof(*filter) + size);
	struct sock_fprog widened;
	long result;

	*filter =
		(struct filter){ task->filter, program.len, program.filter == strict_mode, false };
	if (program.filter && od_peek(filter->code, (__u64)program.filter, size))
		return -EFAULT;
	if (!program.filter || !od_bpf_is_valid(filter->code, filter->count))
		return install(flags, NULL, program.len);
	widened = od_widen_filter(task->process, filter->code, filter->count, &filter->coarse);
	/* A filter needs this. Strict mode does not, but allows no call that could tell. */
	if (filter->strict)
		od_sys(prctl, PR_SET_NO_NEW_PRIVS, 1);
	result = install(flags, widened.filter, widened.len);
	if (result)
		return result;
	od_confine(task, keep(filter));
	for (struct od_task *other = od_tasks; other; other = other->next)
		if (flags & SECCOMP_FILTER_FLAG_TSYNC && other->process == task->process)
			other->filter = task->filter;
	if (filter->coarse)
		od_warn("the program's seccomp filter is too long for the kernel to take with the "
			"recorder's rules, so only the recorder checks the arguments of its calls");
	if (task->filter == UNKEPT)
		od_warn("replay may not be exact: the program has more seccomp filters than the "
			"recorder can keep, so only the kernel applies the rest");
	return 0;
}

static void record_seccomp(struct od_task *task, __u64 operation, __u32 flags, __u64 address)
{
	struct sock_fprog program = { od_count(strict_mode), (struct sock_filter *)strict_mode };

	if (operation == SECCOMP_SET_MODE_STRICT && !flags && !address)
		task->call.result = task->filter ? -EINVAL : add_filter(task, 0, program);
	else if (operation == SECCOMP_SET_MODE_FILTER &&
		 !od_peek(&program, address, sizeof(program)))
		task->call.result = add_filter(task, flags, program);
	else
		od_perform(task); /* a question, or a mistake */
}

/* Fails for a right that the set of rules does not handle. */
static long let_engine(const struct od_task *task, __u64 right)
{
	struct landlock_path_beneath_attr rule = { right, task->process->hidden[OD_HIDDEN_ENGINE] };

	return od_sys(landlock_add_rule, task->call.passed[0], LANDLOCK_RULE_PATH_BENEATH, &rule);
}

static void record_restriction(struct od_task *task)
{
	bool limits_exec = !let_engine(task, LANDLOCK_ACCESS_FS_EXECUTE);

	let_engine(task, LANDLOCK_ACCESS_FS_READ_FILE);
	od_perform(task);
	task->process->landlocked |= limits_exec && !task->call.result;
}

bool od_record_confinement(struct od_task *task)
{
	const struct od_call *call = &task->call;
	const __u64 *args = call->args;

	if (call->number == __NR_seccomp)
		record_seccomp(task, args[0], args[1], args[2]);
	else if (call->number == __NR_prctl && args[0] == PR_SET_SECCOMP)
		record_seccomp(task, args[1] - 1, 0, args[1] == SECCOMP_MODE_STRICT ? 0 : args[2]);
	else if (call->number == __NR_landlock_restrict_self)
		record_restriction(task);
	else
		return false;
	return true;
}

/* The most severe verdict holds, and among equals the newest. */
static __u32 judge(__u32 id, const struct seccomp_data *data)
{
	__u32 verdict = SECCOMP_RET_ALLOW;

	for (; id; id = filter_of(id)->previous) {
		__u32 other = od_bpf_run(filter_of(id)->code, filter_of(id)->count, data);

		if ((__s32)(other & SECCOMP_RET_ACTION_FULL) <
		    (__s32)(verdict & SECCOMP_RET_ACTION_FULL))
			verdict = other;
	}
	return verdict;
}

/* Whether the kernel's own vDSO would have answered with no call. */
static bool is_for_vdso(const struct od_registers *regs)
{
	int clock = regs->rdi;

	if (regs->rip - OD_VDSO_ADDRESS >= OD_PAGE)
		return false;
	return regs->rax != __NR_clock_gettime ||
	       (clock >= 0 && clock != CLOCK_PROCESS_CPUTIME_ID &&
		clock != CLOCK_THREAD_CPUTIME_ID);
}

/* Makes the current call the end of its thread. */
static void end_thread(struct od_task *task, int signal)
{
	__u64 args[6] = { od_kill_status(task->call.number, signal) };

	od_begin_call(task, __NR_exit, args);
	od_record_exit(task);
}

void od_check_trap(struct od_task *task, siginfo_t *trap)
{
	trap->si_call_addr = (void *)task->cpu.regs.rip;
	if (od_fault_effect(&task->handling, SIGSYS) == OD_KILLS)
		od_die_at_call(task, trap);
}

bool od_is_forbidden(struct od_task *task, siginfo_t *trap)
{
	const struct od_registers *regs = &task->cpu.regs;
	struct seccomp_data data = { task->call.number, AUDIT_ARCH_X86_64, regs->rip, { 0 } };
	__u32 verdict, action;

	if (is_for_vdso(regs))
		return false;
	od_call_args(regs, data.args);
	verdict = judge(task->filter, &data);
	action = verdict & SECCOMP_RET_ACTION_FULL;
	if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
		return false;
	memset(trap, 0, sizeof(*trap));
	task->call.result = action == SECCOMP_RET_ERRNO
				    ? -(long)od_min(verdict & SECCOMP_RET_DATA, (__u32)MAX_ERRNO)
				    : -ENOSYS;
	if (action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE ||
	    action == SECCOMP_RET_USER_NOTIF)
		return true;
	trap->si_signo = filter_of(task->filter)->strict ? SIGKILL : SIGSYS;
	trap->si_code = SYS_SECCOMP;
	trap->si_errno = verdict & SECCOMP_RET_DATA;
	trap->si_syscall = data.nr;
	trap->si_arch = data.arch;
	if (action == SECCOMP_RET_KILL_THREAD && task->process->threads > 1)
		end_thread(task, trap->si_signo);
	od_check_trap(task, trap);
	if (action != SECCOMP_RET_TRAP)
		od_die_at_call(task, trap);
	return true;
}

void od_install_coarse_filters(__u32 id)
{
	if (!id)
		return;
	od_install_coarse_filters(filter_of(id)->previous);
	if (filter_of(id)->coarse)
		install(0, filter_of(id)->code, filter_of(id)->count);
}

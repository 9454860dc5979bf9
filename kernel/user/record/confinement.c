// SPDX-License-Identifier: MIT
/*
 * Programs that sandbox themselves.
 *
 * A seccomp filter in the kernel would judge the engine's calls too. So the engine keeps the
 * program's filters and runs them itself, and the kernel gets one that allows all in place of each.
 * That one makes the kernel check permissions and flags, and answer questions, as it would have.
 *
 * Landlock is the kernel's own, but must let every exec start the engine.
 */
#include "kernel/user/bpf.h"
#include "kernel/user/record/task.h"

#include <linux/audit.h>
#include <linux/landlock.h>

#define MAX_ERRNO 4095
#define ALLOWS(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_##name, 0, 1), ALLOW
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* It lies in od_common.filters, and never changes. Its id is 1 + its index there. */
struct filter {
	__u32 previous;
	__u16 count;
	__u16 strict;
	struct sock_filter code[];
};

static const struct sock_filter allow_all[] = { ALLOW };
static const struct sock_filter strict_mode[] = {
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	ALLOWS(read),
	ALLOWS(write),
	ALLOWS(exit),
	ALLOWS(rt_sigreturn),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
};

static struct filter *filter_of(__u32 id)
{
	return (struct filter *)&od_common()->filters[id - 1];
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
		return 0;
	id = od_add(&common->filter_words, words) - words + 1;
	if (id + words > od_count(common->filters))
		return 0;
	memcpy(filter_of(id), filter, size);
	return id;
}

static long install(__u32 flags, const struct sock_filter *code, __u16 count)
{
	struct sock_fprog program = { count, (struct sock_filter *)code };

	return od_sys(seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

static long add_filter(struct od_task *task, __u32 flags, struct sock_fprog program)
{
	__u64 size = program.len * sizeof(*program.filter);
	struct filter *filter = od_scratch(sizeof(*filter) + size);
	long result;
	__u32 id;

	*filter = (struct filter){ task->filter, program.len, program.filter == strict_mode };
	if (program.filter && od_peek(filter->code, (__u64)program.filter, size))
		return -EFAULT;
	if (!program.filter || !od_bpf_is_valid(filter->code, filter->count))
		return install(flags, NULL, program.len);
	id = keep(filter);
	if (!id)
		return -ENOMEM;
	result = filter->strict ? 0 : install(flags, allow_all, od_count(allow_all));
	if (result)
		return result;
	task->filter = id;
	for (struct od_task *other = od_tasks; other; other = other->next)
		if (flags & SECCOMP_FILTER_FLAG_TSYNC && other->process == task->process)
			other->filter = id;
	od_warn("the recorder applies the program's seccomp filter in place of the kernel, so it "
		"does not hold against code that has taken over the program");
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

static void record_restriction(struct od_task *task)
{
	static const __u64 rights[] = { LANDLOCK_ACCESS_FS_EXECUTE, LANDLOCK_ACCESS_FS_READ_FILE };

	/* A rule may name only rights that the set handles. */
	for (__u64 i = 0; i < od_count(rights); i++)
		od_sys(landlock_add_rule, task->call.passed[0], LANDLOCK_RULE_PATH_BENEATH,
		       (&(struct landlock_path_beneath_attr){
			       rights[i], task->process->hidden[OD_HIDDEN_ENGINE] }));
	od_perform(task);
	task->process->landlocked |= !task->call.result;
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

bool od_is_forbidden(struct od_task *task, siginfo_t *trap)
{
	const struct od_registers *regs = &task->cpu.regs;
	struct seccomp_data data = { task->call.number, AUDIT_ARCH_X86_64, regs->rip, { 0 } };
	__u32 verdict, action;

	/* The kernel's own vDSO would have made no call. */
	if (regs->rip - OD_VDSO_ADDRESS < OD_PAGE)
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
	trap->si_call_addr = (void *)regs->rip;
	trap->si_syscall = data.nr;
	trap->si_arch = data.arch;
	if (action != SECCOMP_RET_TRAP || od_fault_effect(&task->handling, SIGSYS) == OD_KILLS)
		od_die_at_call(task, trap);
	return true;
}

void od_install_filters(__u32 id)
{
	if (!id)
		return;
	od_install_filters(filter_of(id)->previous);
	install(0, filter_of(id)->code, filter_of(id)->count);
}

// SPDX-License-Identifier: MIT
#include "kernel/user/record/needs.h"
#include "kernel/user/maps.h"
#include "kernel/user/record/foresight.h"
#include "kernel/user/record/turns.h"

#include <asm/prctl.h>
#include <linux/audit.h>
#include <linux/ipc.h>
#include <linux/ptrace.h>

#define CALL_NUMBERS 512 /* those of x32 follow */
#define MAX_CHECKS 3
#define PROT_ALL (OD_READ_WRITE | PROT_EXEC)
/* The flags that the engine sets or clears. See clone.c. */
#define OWN_CLONE_FLAGS (CLONE_VFORK | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)

extern const char od_text_start[], od_text_end[];

/* What the program may do, or has done, that calls for more from the engine. */
enum occasion {
	ALWAYS = 1 << 0,
	USES_PATHS = 1 << 1,
	LISTS = 1 << 2,
	TRANSFERS = 1 << 3,
	SPLICES = 1 << 4,
	SENDS_BATCHES = 1 << 5,
	RECEIVES_BATCHES = 1 << 6,
	EXECS = 1 << 7,
	CLONES = 1 << 8,
	FORKS = 1 << 9,
	SHARES = 1 << 10,
	WRITES_CODE = 1 << 11,
	FREES = 1 << 12,
	CONFINES = 1 << 13,
	LANDLOCKS = 1 << 14,
	ASKS_FOR_TRACER = 1 << 15,
	LOCKS_ALL = 1 << 16,
	RESTS = 1 << 17, /* for snapshots */
};

/* Holds if the bits @mask of a word of seccomp_data are @value. With no @mask, it is a minimum. */
struct check {
	__u8 word; /* 0 ends a list */
	__u32 mask, value;
};

struct need {
	__u16 number;
	__u32 occasions;
	struct check checks[MAX_CHECKS];
};

/* clang-format off */
#define NEED(name, occasions, ...) { __NR_##name, occasions, { __VA_ARGS__ } }
#define HAS(arg, mask, value) { OD_ARG_WORD(arg), mask, value }
#define IS(arg, value) HAS(arg, ~0u, value)
#define AT_LEAST(arg, value) HAS(arg, 0, value)
#define IS_NULL(arg) IS(arg, 0), { OD_ARG_WORD(arg) + 1, ~0u, 0 }

static const struct need needs[] = {
	/* Taking turns */
	NEED(futex, ALWAYS, HAS(1, FUTEX_CMD_MASK & ~FUTEX_WAKE, FUTEX_WAIT)),
	NEED(futex, ALWAYS, HAS(1, FUTEX_CMD_MASK, FUTEX_WAIT_BITSET)),
	NEED(sched_yield, ALWAYS),
	NEED(nanosleep, ALWAYS),
	NEED(restart_syscall, ALWAYS),
	NEED(poll, ALWAYS),
	NEED(ppoll, ALWAYS),
	NEED(pidfd_open, ALWAYS),
	NEED(tgkill, ALWAYS, IS(2, 0)),
	NEED(rt_tgsigqueueinfo, SHARES, IS(2, SIGSEGV)),

	/* Time */
	NEED(clock_gettime, ALWAYS),
	NEED(clock_getres, ALWAYS),
	NEED(gettimeofday, ALWAYS),
	NEED(time, ALWAYS),
	NEED(getcpu, ALWAYS),
	NEED(prctl, ALWAYS, IS(0, PR_SET_TSC)),
	NEED(arch_prctl, ALWAYS, IS(0, ARCH_SET_CPUID)),

	/* Signals. A new process has a pid that no filter can know. */
	NEED(rt_sigreturn, ALWAYS),
	NEED(rt_sigprocmask, ALWAYS),
	NEED(rt_sigaction, ALWAYS),
	NEED(timer_create, ALWAYS, IS(0, CLOCK_MONOTONIC)),
	NEED(timer_settime, ALWAYS),
	NEED(timer_delete, ALWAYS),
	NEED(rt_tgsigqueueinfo, FORKS),
	NEED(rt_sigqueueinfo, FORKS),

	/* Memory */
	NEED(mmap, ALWAYS, HAS(2, PROT_EXEC, 0), HAS(3, ~MAP_FIXED_NOREPLACE & ~MAP_NORESERVE,
						    MAP_PRIVATE | MAP_ANONYMOUS)),
	NEED(mmap, ALWAYS, IS(2, PROT_READ | PROT_EXEC),
	     IS(3, OD_PRIVATE_MEMORY | MAP_FIXED_NOREPLACE)),
	NEED(munmap, ALWAYS),
	NEED(mprotect, ALWAYS, HAS(2, PROT_EXEC, 0)),
	NEED(mprotect, ALWAYS, HAS(2, PROT_WRITE, 0)),
	NEED(mprotect, WRITES_CODE),
	NEED(mincore, ALWAYS),
	NEED(msync, ALWAYS, IS(2, MS_ASYNC)),
	NEED(madvise, FREES, IS(2, MADV_DONTNEED)),
	NEED(mlockall, LOCKS_ALL),
	NEED(mlock2, LOCKS_ALL),
	NEED(shmctl, SHARES, IS(1, IPC_STAT)),

	/* Descriptors */
	NEED(close, ALWAYS),
	NEED(fstat, ALWAYS),
	NEED(fstatfs, ALWAYS),
	NEED(lseek, ALWAYS, IS_NULL(1), IS(2, SEEK_CUR)),
	NEED(fcntl, ALWAYS, IS(1, F_GETFL)),
	NEED(fcntl, ALWAYS, IS(1, F_GETFD)),
	NEED(fcntl, ALWAYS, IS(1, F_SETFD)),
	NEED(fcntl, ALWAYS, IS(1, F_DUPFD)),
	NEED(prlimit64, ALWAYS, IS(0, 0), IS(1, RLIMIT_NOFILE)),
	NEED(getsockname, ALWAYS),
	NEED(getpeername, ALWAYS),
	NEED(getsockopt, ALWAYS, IS(1, OD_SOL_SOCKET)),
	NEED(getsockopt, ALWAYS, IS(1, OD_SOL_TCP), IS(2, OD_TCP_ULP)),
	NEED(open, USES_PATHS | RESTS, IS(1, O_PATH | O_CLOEXEC)),
	NEED(stat, USES_PATHS),
	NEED(newfstatat, LISTS),

	/* Data */
	NEED(pread64, TRANSFERS | EXECS),
	NEED(pipe2, SPLICES),
	NEED(tee, SPLICES),
	NEED(read, SPLICES),
	NEED(recvfrom, SPLICES, IS(3, OD_MSG_PEEK)),
	NEED(sendmsg, SENDS_BATCHES),
	NEED(recvmsg, RECEIVES_BATCHES),

	/* The beginning and the end of a task */
	NEED(getpid, ALWAYS),
	NEED(getppid, CLONES),
	NEED(gettid, ALWAYS),
	NEED(mmap, CLONES | RESTS, IS(1, OD_RING_SIZE), IS(2, OD_READ_WRITE), HAS(3, MAP_TYPE, MAP_SHARED)),
	NEED(arch_prctl, CLONES | EXECS, IS(0, ARCH_SET_GS)),
	NEED(arch_prctl, RESTS, IS(0, ARCH_GET_FS)),
	NEED(sigaltstack, CLONES | EXECS),
	NEED(prctl, CLONES | EXECS, IS(0, PR_SET_SYSCALL_USER_DISPATCH), IS(1, PR_SYS_DISPATCH_ON)),
	NEED(set_tid_address, ALWAYS),
	NEED(set_robust_list, ALWAYS),
	NEED(exit, ALWAYS),
	NEED(exit_group, ALWAYS),

	/* An exec, and the loading of its program */
	NEED(execve, EXECS),
	NEED(execveat, EXECS),
	NEED(faccessat, EXECS),
	NEED(faccessat2, EXECS),
	NEED(openat, EXECS, HAS(2, ~O_NOFOLLOW, O_RDONLY | O_NONBLOCK | O_NOCTTY)),
	NEED(dup, EXECS),
	NEED(geteuid, EXECS),
	NEED(getegid, EXECS),
	NEED(fgetxattr, EXECS),
	NEED(prlimit64, EXECS | LOCKS_ALL, IS(0, 0), IS_NULL(2)),
	NEED(personality, EXECS, IS(0, ~0u)),
	NEED(getrandom, EXECS),
	NEED(brk, EXECS),
	NEED(mmap, EXECS),
	NEED(madvise, EXECS, IS(2, MADV_DONTDUMP)),
	NEED(prctl, EXECS, IS(0, PR_GET_NO_NEW_PRIVS)),
	NEED(prctl, EXECS, IS(0, PR_SET_NAME)),
	NEED(prctl, EXECS, IS(0, PR_SET_MM), IS(1, PR_SET_MM_MAP)),
	NEED(write, EXECS, IS(0, 2)),

	/* Further confinement */
	NEED(seccomp, CONFINES | EXECS, IS(0, SECCOMP_SET_MODE_FILTER),
	     HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER, 0)),
	NEED(landlock_add_rule, LANDLOCKS),
	NEED(ptrace, ASKS_FOR_TRACER, IS(0, PTRACE_TRACEME)),
};

/* Each gives its @occasions if the filter can allow it. */
static const struct need causes[] = {
	NEED(getdents, LISTS),
	NEED(getdents64, LISTS),
	NEED(sendfile, TRANSFERS),
	NEED(copy_file_range, TRANSFERS),
	NEED(splice, TRANSFERS | SPLICES),
	NEED(sendmmsg, SENDS_BATCHES),
	NEED(recvmmsg, RECEIVES_BATCHES),
	NEED(execve, EXECS),
	NEED(execveat, EXECS),
	NEED(clone, CLONES),
	NEED(clone, FORKS, HAS(0, CLONE_THREAD, 0)),
	NEED(fork, CLONES | FORKS),
	NEED(vfork, CLONES | FORKS),
	NEED(mmap, SHARES, HAS(3, MAP_SHARED, MAP_SHARED)),
	NEED(shmat, SHARES),
	NEED(mmap, WRITES_CODE, HAS(2, PROT_ALL, PROT_ALL)),
	NEED(shmat, WRITES_CODE),
	NEED(madvise, FREES, IS(2, MADV_FREE)),
	NEED(mlockall, LOCKS_ALL),
	NEED(prctl, CONFINES, IS(0, PR_SET_SECCOMP)),
	NEED(seccomp, CONFINES),
	NEED(landlock_restrict_self, LANDLOCKS),
	NEED(ptrace, ASKS_FOR_TRACER, IS(0, PTRACE_TRACEME)),
};
/* clang-format on */

struct builder {
	const struct sock_filter *code; /* the program's */
	__u32 count;
	__u32 occasions;
	struct sock_filter *made; /* has room for BPF_MAXINSNS, and for a filter of that size */
	__u32 size;
};

static __u32 foresee(const struct builder *builder, const struct need *need)
{
	struct od_outline call = od_outline_of(need->number);

	for (int i = 0; i < MAX_CHECKS && need->checks[i].word; i++) {
		const struct check *check = &need->checks[i];

		call.words[check->word] =
			(struct od_bits){ check->mask, check->value & check->mask };
	}
	return od_foresee(builder->code, builder->count, &call);
}

static bool may_allow(const struct builder *builder, struct need need)
{
	return foresee(builder, &need) & OD_MAY_ALLOW;
}

static const struct od_row *usual_row(__u32 number)
{
	return od_row_of(number, (__u64[6]){ 0 });
}

static bool takes_path(__u32 number)
{
	return od_find_arg(usual_row(number), OD_ARG_PATH, 0) >= 0 ||
	       od_find_arg(usual_row(number), OD_ARG_CHANGED_PATH, 0) >= 0;
}

static __u32 find_occasions(const struct builder *builder, const struct od_process *process)
{
	__u32 occasions =
		ALWAYS | (od_space.group ? SHARES : 0) | (od_freeze()->expected ? RESTS : 0);

	if (process->awaits_tracer)
		occasions |= ASKS_FOR_TRACER;
	for_each_mapping(mapping)
		if (mapping->kind == OD_MAPPING_SHARED && mapping->protection == PROT_ALL)
			occasions |= WRITES_CODE;
	for (__u64 i = 0; i < od_count(causes); i++)
		if (may_allow(builder, causes[i]))
			occasions |= causes[i].occasions;
	for (__u32 number = 0; number < CALL_NUMBERS && !(occasions & USES_PATHS); number++)
		if (takes_path(number) && may_allow(builder, (struct need){ .number = number }))
			occasions |= USES_PATHS;
	return occasions;
}

static __u32 emit(struct builder *builder, __u16 code, __u32 operand, __u8 if_true, __u8 if_false)
{
	builder->made[builder->size] = (struct sock_filter){ code, if_true, if_false, operand };
	return builder->size++;
}

static void emit_load(struct builder *builder, __u32 word)
{
	emit(builder, BPF_LD | BPF_W | BPF_ABS, word * sizeof(__u32), 0, 0);
}

/* Returns the index of a jump, which is taken if the check fails. */
static __u32 emit_check(struct builder *builder, struct check check)
{
	emit_load(builder, check.word);
	if (check.mask && check.mask != ~0u)
		emit(builder, BPF_ALU | BPF_AND | BPF_K, check.mask, 0, 0);
	return emit(builder, BPF_JMP | (check.mask ? BPF_JEQ : BPF_JGE) | BPF_K, check.value, 0, 0);
}

/* Allows the call, unless the program's filter is sure to. */
static void emit_need(struct builder *builder, struct need need)
{
	__u32 jumps[1 + MAX_CHECKS], count = 0;

	if (!(need.occasions & builder->occasions) || !(foresee(builder, &need) & OD_MAY_REFUSE))
		return;
	jumps[count++] = emit_check(builder, (struct check){ OD_WORD_OF(nr), ~0u, need.number });
	for (int i = 0; i < MAX_CHECKS && need.checks[i].word; i++)
		jumps[count++] = emit_check(builder, need.checks[i]);
	emit(builder, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
	while (count--)
		builder->made[jumps[count]].jf = builder->size - jumps[count] - 1;
}

/* A bit for each argument for which the kernel may get another value than the program gave. */
static __u32 replaced_args(__u32 number)
{
	const struct od_row *row = usual_row(number);
	__u32 args = 0;

	for (int i = 0; i < row->arg_count; i++) {
		int type = row->args[i].type;

		args |= (type >= OD_ARG_PATH) << i;
		if (type == OD_ARG_SEND_IOVEC || type == OD_ARG_RECEIVE_IOVEC ||
		    type == OD_ARG_OUT_SOCKLEN)
			args |= 1 << row->args[i].count;
	}
	if (row->family == OD_TRANSFER)
		args |= 1 << od_transfer_of(number).size;
	if (number == __NR_close_range)
		args |= 1 << 0 | 1 << 1;
	if (number == __NR_pselect6)
		args |= 1 << 5;
	return args;
}

/* The kernel cannot judge these as the program meant, so only the engine looks at their details. */
static void emit_altered_calls(struct builder *builder)
{
	for (__u32 number = 0; number < CALL_NUMBERS; number++) {
		struct od_outline call = od_outline_of(number);
		__u32 prospects;

		call.watched = 3 << OD_WORD_OF(instruction_pointer);
		od_for_each_bit(arg, replaced_args(number)) call.watched |= 3 << OD_ARG_WORD(arg);
		prospects = od_foresee(builder->code, builder->count, &call);
		if (prospects & OD_MAY_ALLOW && prospects & OD_MAY_INSPECT)
			emit_need(builder, (struct need){ .number = number, .occasions = ALWAYS });
	}
}

/* The engine takes the bytes that a call would discard. */
static void emit_discarding(struct builder *builder, __u16 number, int flags)
{
	struct need need = { number, ALWAYS, { HAS(flags, OD_MSG_TRUNC, OD_MSG_TRUNC) } };
	bool discards = may_allow(builder, need);

	need.checks[0].value = 0;
	if (discards && !may_allow(builder, need))
		emit_need(builder, need);
}

static void emit_clones(struct builder *builder)
{
	struct need any = NEED(clone, CLONES, HAS(0, 0, 0));

	/* A flag that the filter requires, or forbids, stays so. */
	od_for_each_bit(bit, (__u32)~OWN_CLONE_FLAGS)
	{
		bool set = may_allow(builder,
				     (struct need)NEED(clone, 0, HAS(0, 1u << bit, 1u << bit)));

		if (set != may_allow(builder, (struct need)NEED(clone, 0, HAS(0, 1u << bit, 0)))) {
			any.checks[0].mask |= 1u << bit;
			any.checks[0].value |= (__u32)set << bit;
		}
	}
	if (may_allow(builder, (struct need)NEED(clone, 0)))
		emit_need(builder, any);
	if (may_allow(builder, (struct need)NEED(fork, 0)))
		emit_need(builder, (struct need)NEED(clone, FORKS, IS(0, SIGCHLD)));
	if (may_allow(builder, (struct need)NEED(vfork, 0)))
		emit_need(builder, (struct need)NEED(clone, FORKS,
						     HAS(0, ~OWN_CLONE_FLAGS, CLONE_VM | SIGCHLD)));
}

static void emit_needs(struct builder *builder, const struct od_process *process)
{
	int floor = process->hidden[OD_HIDDEN_SOCKET] < OD_SOCKET_FLOOR ? 0 : OD_SOCKET_FLOOR;
	const struct need own[] = {
		NEED(sendmsg, ALWAYS, AT_LEAST(0, floor), IS(2, OD_MSG_NOSIGNAL | OD_MSG_DONTWAIT)),
		NEED(rt_tgsigqueueinfo, ALWAYS, IS(0, process->pid)),
		NEED(rt_sigqueueinfo, ALWAYS, IS(0, process->pid)),
	};

	for (__u64 i = 0; i < od_count(needs); i++)
		emit_need(builder, needs[i]);
	for (__u64 i = 0; i < od_count(own); i++)
		emit_need(builder, own[i]);
	emit_clones(builder);
	emit_discarding(builder, __NR_recvfrom, 3);
	emit_discarding(builder, __NR_recvmsg, 2);
	emit_altered_calls(builder);
}

/* Returns the index of a long jump, which is taken unless the word compares with @value as told. */
static __u32 emit_guard(struct builder *builder, __u32 word, __u16 test, __u32 value, bool outcome)
{
	emit_load(builder, word);
	emit(builder, BPF_JMP | test | BPF_K, value, outcome, !outcome);
	return emit(builder, BPF_JMP | BPF_JA, 0, 0, 0);
}

static void emit_prologue(struct builder *builder, const struct od_process *process)
{
	__u64 start = (__u64)od_text_start, end = (__u64)od_text_end;
	__u32 site = OD_WORD_OF(instruction_pointer), jumps[4];

	jumps[0] = emit_guard(builder, OD_WORD_OF(arch), BPF_JEQ, AUDIT_ARCH_X86_64, true);
	/* The real vDSO makes this call for the engine if the clock cannot be read without. */
	emit_need(builder, (struct need)NEED(clock_gettime, ALWAYS, IS(0, CLOCK_MONOTONIC)));
	jumps[1] = emit_guard(builder, site + 1, BPF_JEQ, start >> 32, true);
	jumps[2] = emit_guard(builder, site, BPF_JGE, start, true);
	jumps[3] = emit_guard(builder, site, BPF_JGT, end, false);
	emit_needs(builder, process);
	for (__u64 i = 0; i < od_count(jumps); i++)
		builder->made[jumps[i]].k = builder->size - jumps[i] - 1;
	emit(builder, BPF_LD | BPF_IMM, 0, 0, 0);
}

static void emit_by_number(struct builder *builder)
{
	static const __u32 refusal = SECCOMP_RET_ERRNO | ENOSYS;

	emit_load(builder, OD_WORD_OF(arch));
	emit(builder, BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0);
	emit(builder, BPF_RET | BPF_K, refusal, 0, 0);
	emit_load(builder, OD_WORD_OF(nr));
	for (__u32 number = 0; number < CALL_NUMBERS; number++) {
		if (may_allow(builder, (struct need){ .number = number })) {
			emit(builder, BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
			emit(builder, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);
		}
	}
	emit(builder, BPF_RET | BPF_K, refusal, 0, 0);
}

struct sock_fprog od_widen_filter(const struct od_process *process, const struct sock_filter *code,
				  __u32 count, bool *coarse)
{
	struct builder builder = { code, count,
				   .made = od_scratch(2 * BPF_MAXINSNS * sizeof(*code)) };

	builder.occasions = find_occasions(&builder, process);
	emit_prologue(&builder, process);
	*coarse = builder.size + count > BPF_MAXINSNS;
	if (*coarse) {
		emit_by_number(&builder);
	} else {
		memcpy(builder.made + builder.size, code, count * sizeof(*code));
		builder.size += count;
	}
	return (struct sock_fprog){ builder.size, builder.made };
}

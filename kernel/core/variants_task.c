/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The calls that read or set one of a task's many properties. */
#include <asm/prctl.h>
#include <linux/prctl.h>
#include <linux/ptrace.h>
#include <linux/resource.h>

#include "kernel/core/rows.h"

#define TASK_NAME_SIZE 16

static const char undescribed[] = "this option is not described";

#define PRCTL(option, ...) CASE_ROW(prctl, option, .variant = #option, __VA_ARGS__)
#define GETS(...)                                                                                  \
	.family = OD_QUERY, .flags = OD_PRIVATE | OD_HARMLESS,                                     \
	ARGS(KEY_INT __VA_OPT__(, ) __VA_ARGS__)
#define SETS(...) .family = OD_SETTING, ARGS(KEY_INT __VA_OPT__(, ) __VA_ARGS__)

const struct od_row *od_select_prctl(const __u64 *args)
{
	switch ((__u32)args[0]) {
		PRCTL(PR_GET_NAME, GETS(OUT(char[TASK_NAME_SIZE])));
		PRCTL(PR_SET_NAME, SETS(STRING));
		PRCTL(PR_GET_PDEATHSIG, GETS(OUT(int)));
		PRCTL(PR_SET_PDEATHSIG, SETS(KEY_SIGNAL));
		PRCTL(PR_GET_CHILD_SUBREAPER, GETS(OUT(int)));
		PRCTL(PR_SET_CHILD_SUBREAPER, SETS(LONG));
		PRCTL(PR_GET_DUMPABLE, GETS());
		PRCTL(PR_SET_DUMPABLE, SETS(LONG));
		PRCTL(PR_SET_PTRACER, SETS(LONG));
		PRCTL(PR_GET_TID_ADDRESS, GETS(OUT(__u64)));
		PRCTL(PR_GET_AUXV, GETS(IN_OUT_ARRAY(char, 2), LONG));

		PRCTL(PR_GET_KEEPCAPS, GETS());
		PRCTL(PR_SET_KEEPCAPS, SETS(LONG));
		PRCTL(PR_GET_SECUREBITS, GETS());
		PRCTL(PR_SET_SECUREBITS, SETS(HEX));
		PRCTL(PR_GET_NO_NEW_PRIVS, GETS());
		PRCTL(PR_SET_NO_NEW_PRIVS, SETS(LONG));
		PRCTL(PR_CAPBSET_READ, GETS(KEY_LONG));
		PRCTL(PR_CAPBSET_DROP, SETS(KEY_LONG));
		PRCTL(PR_CAP_AMBIENT, SETS(KEY_LONG, KEY_LONG));
		PRCTL(PR_GET_SPECULATION_CTRL, GETS(KEY_LONG));
		PRCTL(PR_SET_SPECULATION_CTRL, SETS(KEY_LONG, HEX));

		PRCTL(PR_SCHED_CORE, SETS(KEY_LONG, INT, INT, IN_OUT(__u64)));
		PRCTL(PR_GET_TIMERSLACK, GETS());
		PRCTL(PR_SET_TIMERSLACK, SETS(LONG));
		PRCTL(PR_GET_TIMING, GETS());
		PRCTL(PR_SET_TIMING, SETS(LONG));
		PRCTL(PR_GET_IO_FLUSHER, GETS());
		PRCTL(PR_SET_IO_FLUSHER, SETS(LONG));
		PRCTL(PR_TASK_PERF_EVENTS_DISABLE, SETS());
		PRCTL(PR_TASK_PERF_EVENTS_ENABLE, SETS());

		PRCTL(PR_GET_THP_DISABLE, GETS());
		PRCTL(PR_SET_THP_DISABLE, SETS(LONG, HEX));
		PRCTL(PR_GET_MEMORY_MERGE, GETS());
		PRCTL(PR_SET_MEMORY_MERGE, SETS(LONG));
		PRCTL(PR_MCE_KILL_GET, GETS());
		PRCTL(PR_MCE_KILL, SETS(LONG, LONG));
		PRCTL(PR_SET_VMA, SETS(KEY_LONG, ADDRESS, LONG, ADDRESS));
		PRCTL(PR_SET_MM, UNKNOWN("replay does not move the bounds of the heap or stack"),
		      ARGS(KEY_INT, KEY_INT, ADDRESS, LONG));

		PRCTL(PR_GET_TSC, GETS(OUT(int)));
		PRCTL(PR_SET_TSC, REFUSED("the recorder reads the time stamp counter"),
		      ARGS(KEY_INT, LONG));
		PRCTL(PR_GET_SECCOMP, GETS());
		PRCTL(PR_SET_SECCOMP, SETS(LONG, ADDRESS));
		PRCTL(PR_GET_MDWE, GETS());
		PRCTL(PR_SET_MDWE, REFUSED("the recorder rewrites code"), ARGS(KEY_INT, HEX));
		PRCTL(PR_SET_SYSCALL_USER_DISPATCH,
		      REFUSED("the recorder dispatches system calls itself"), ARGS(KEY_INT, LONG));
	}
	RETURN_ROW(prctl, UNKNOWN(undescribed), ARGS(KEY_INT, LONG, LONG, LONG, LONG));
}

#define ARCH_PRCTL(option, ...) CASE_ROW(arch_prctl, option, .variant = #option, __VA_ARGS__)
#define SEGMENT_BASE .family = OD_THREAD, .flags = OD_PRIVATE, ARGS(KEY_HEX, ADDRESS)
#define FORBIDDEN(why) REFUSED(why), ARGS(KEY_HEX, LONG)

static const char shadow_stack[] = "a shadow stack forbids the recorder's jumps";

const struct od_row *od_select_arch_prctl(const __u64 *args)
{
	switch ((__u32)args[0]) {
		ARCH_PRCTL(ARCH_GET_FS, SEGMENT_BASE);
		ARCH_PRCTL(ARCH_SET_FS, SEGMENT_BASE);
		ARCH_PRCTL(ARCH_GET_GS, SEGMENT_BASE);
		ARCH_PRCTL(ARCH_SET_GS, FORBIDDEN("the recorder uses the GS segment"));
		ARCH_PRCTL(ARCH_GET_CPUID, GETS());
		ARCH_PRCTL(ARCH_SET_CPUID, FORBIDDEN("the recorder answers cpuid itself"));
		ARCH_PRCTL(ARCH_GET_XCOMP_SUPP, GETS(OUT(__u64)));
		ARCH_PRCTL(ARCH_GET_XCOMP_PERM, GETS(OUT(__u64)));
		ARCH_PRCTL(ARCH_REQ_XCOMP_PERM, FORBIDDEN("it would enlarge signal frames"));
		ARCH_PRCTL(ARCH_SHSTK_ENABLE, FORBIDDEN(shadow_stack));
		ARCH_PRCTL(ARCH_SHSTK_DISABLE, FORBIDDEN(shadow_stack));
		ARCH_PRCTL(ARCH_SHSTK_LOCK, FORBIDDEN(shadow_stack));
		ARCH_PRCTL(ARCH_SHSTK_UNLOCK, FORBIDDEN(shadow_stack));
		ARCH_PRCTL(ARCH_SHSTK_STATUS, FORBIDDEN(shadow_stack));
	}
	/* The rest are optional features of the processor, which C libraries probe for. */
	RETURN_ROW(arch_prctl, FORBIDDEN(undescribed));
}

#define LIMITS .family = OD_IDENTITY, ARGS(INT, KEY_INT, IN(struct rlimit64), OUT(struct rlimit64))

const struct od_row *od_select_prlimit64(const __u64 *args)
{
	if (!args[2])
		RETURN_ROW(prlimit64, MATCHES(getrlimit), LIMITS);
	if (!args[3])
		RETURN_ROW(prlimit64, MATCHES(setrlimit), LIMITS);
	RETURN_ROW(prlimit64, LIMITS);
}

/* The tracer gets what it got, but replay does nothing to the tracee. */
#define TRACING(...) UNKNOWN("it reaches into another process"), ARGS(INT, INT, __VA_ARGS__)
#define PTRACE(request, ...) CASE_ROW(ptrace, request, .variant = #request, TRACING(__VA_ARGS__))

const struct od_row *od_select_ptrace(const __u64 *args)
{
	switch ((__u32)args[0]) {
		PTRACE(PTRACE_PEEKTEXT, ADDRESS, OUT(long));
		PTRACE(PTRACE_PEEKDATA, ADDRESS, OUT(long));
		PTRACE(PTRACE_PEEKUSR, ADDRESS, OUT(long));
		PTRACE(PTRACE_GETEVENTMSG, ADDRESS, OUT(long));
		PTRACE(PTRACE_GETSIGMASK, ADDRESS, OUT(long));
		PTRACE(PTRACE_GETSIGINFO, ADDRESS, OUT(od_siginfo));
		PTRACE(PTRACE_GETREGS, ADDRESS, OUT(od_ptrace_registers));
		PTRACE(PTRACE_GETFPREGS, ADDRESS, OUT(od_float_registers));
		PTRACE(PTRACE_GETREGSET, ADDRESS, IRREGULAR(IOVEC));
		PTRACE(PTRACE_GET_SYSCALL_INFO, LONG, IN_OUT_ARRAY(char, 2));
	}
	RETURN_ROW(ptrace, TRACING(ADDRESS, ADDRESS));
}

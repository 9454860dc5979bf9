// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/process/hints.h"
#include "kernel/core/table_abi.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/io/socket_options.h"

#include <asm/ioctls.h>
#include <linux/elf.h>
#include <linux/ptrace.h>
#include <linux/wait.h>

bool od_is_task_hint(const struct od_call *call)
{
	switch (call->number) {
	case __NR_setpriority:
	case __NR_ioprio_set:
	case __NR_sched_setaffinity:
	case __NR_sched_setparam:
	case __NR_sched_setscheduler:
	case __NR_sched_setattr:
	case __NR_mlock:
	case __NR_mlock2:
	case __NR_munlock:
	case __NR_mlockall:
	case __NR_munlockall:
	case __NR_msync:
	case __NR_membarrier:
	case __NR_mbind:
	case __NR_set_mempolicy:
	case __NR_set_mempolicy_home_node:
	case __NR_migrate_pages:
	case __NR_move_pages:
	case __NR_personality:
	case __NR_prctl:
		return true;
	}
	return false;
}

bool od_is_cache_hint(const struct od_call *call)
{
	switch (call->number) {
	case __NR_fsync:
	case __NR_fdatasync:
	case __NR_sync:
	case __NR_syncfs:
	case __NR_sync_file_range:
	case __NR_fadvise64:
	case __NR_readahead:
		return true;
	}
	return false;
}

bool od_is_unmodelled(const struct od_call *call)
{
	switch (call->number) {
	case __NR_setsockopt:
		return od_is_telling_option(call);
	case __NR_fcntl:
		return call->args[1] == F_SETLEASE || call->args[1] == F_NOTIFY;
	case __NR_ioctl:
		return call->args[1] != FIOASYNC;
	case __NR_unshare:
		return call->args[0] & ~(CLONE_FILES | CLONE_FS | CLONE_SYSVSEM);
	case __NR_adjtimex:
	case __NR_clock_adjtime:
		return od_input(call, call->row->arg_count - 1) &&
		       *(int *)od_input(call, call->row->arg_count - 1);
	case __NR_listen:
	case __NR_flock:
	case __NR_signalfd:
	case __NR_signalfd4:
	case __NR_inotify_add_watch:
	case __NR_inotify_rm_watch:
	case __NR_capset:
	case __NR_seccomp:
	case __NR_landlock_add_rule:
	case __NR_landlock_restrict_self:
		return false;
	}
	return !od_is_task_hint(call) && !od_is_cache_hint(call) &&
	       !od_sets_attribute(call->number);
}

bool od_reads_registers(const struct od_call *call)
{
	return call->args[0] == PTRACE_GETREGS || call->args[0] == PTRACE_GETREGSET;
}

bool od_only_looks(const struct od_call *call)
{
	return call->number == __NR_ptrace &&
	       (call->args[0] == PTRACE_ATTACH || call->args[0] == PTRACE_DETACH ||
		od_reads_registers(call));
}

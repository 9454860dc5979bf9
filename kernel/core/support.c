// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <asm/prctl.h>
#include <linux/futex.h>
#include <linux/mman.h>
#include <linux/sched.h>

#include "kernel/core/support.h"
#include "kernel/core/table_abi.h"

bool od_is_withheld(const struct od_call *call)
{
	int operation = call->args[1] & FUTEX_CMD_MASK;

	/* The kernel would write to a lock that inherits priority at no sync point. */
	if (call->number == __NR_futex)
		return operation >= FUTEX_LOCK_PI && operation != FUTEX_WAIT_BITSET &&
		       operation != FUTEX_WAKE_BITSET;
	return call->number == __NR_clone3 ||
	       (call->number == __NR_clone && call->args[0] & CLONE_PIDFD);
}

/* Many programs try these, and do as well without. */
static bool is_routine(const struct od_call *call)
{
	switch (call->number) {
	case __NR_rseq:
	case __NR_io_uring_setup:
	case __NR_io_setup:
	case __NR_openat2:
	case __NR_name_to_handle_at:
	case __NR_pkey_alloc:
	case __NR_mseal:
	case __NR_ioctl:
	case __NR_getsockopt:
	case __NR_setsockopt:
		return true;
	case __NR_arch_prctl:
		return call->args[0] != ARCH_SET_GS;
	}
	return !call->row->reason;
}

void od_refuse(struct od_call *call)
{
	const struct od_row *row = call->row;

	call->result = -ENOSYS;
	if (!is_routine(call))
		od_warn("the program's %s failed with ENOSYS, because %s",
			row->variant ?: row->name, row->reason);
}

void od_warn_unknown(const struct od_call *call)
{
	if (od_failed(call->result))
		return;
	if (call->row->reason)
		od_warn("replay may not be exact: the program called %s, and %s", call->row->name,
			call->row->reason);
	else
		od_warn("replay may not be exact: the program made unknown system call %lu",
			(long)call->number);
}

void od_warn_unrecorded(const char *program, const char *why)
{
	od_warn("the recording is incomplete: %s ran unrecorded, because %s", program, why);
}

bool od_frees_lazily(const struct od_call *call)
{
	return call->number == __NR_madvise && (int)call->args[2] == MADV_FREE;
}

void od_begin_freeing(struct od_call *call, __u64 stop)
{
	call->passed[1] = stop - call->args[0];
	call->passed[2] = MADV_DONTNEED;
}

void od_end_freeing(struct od_call *call, __u64 stop)
{
	__u64 start = call->args[0], end = start + call->args[1];

	if (start < end && stop < end && (!call->result || call->result == -ENOMEM))
		call->result = -EINVAL;
}

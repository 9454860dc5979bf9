// SPDX-License-Identifier: MIT
/*
 * The calls of a function that the debugger has called. The recording has no answers for them, and
 * they must reach nothing that a checkpoint cannot restore. So they can have memory, and print.
 */
#include "kernel/user/debug/debug.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/world/memory/space.h"

static long print(int fd, __u64 address, __u64 size)
{
	char part[OD_PAGE];

	if (fd != 1 && fd != 2)
		return -ENOSYS;
	for (__u64 at = 0; at < size; at += sizeof(part)) {
		if (od_peek(part, address + at, od_min(size - at, sizeof(part))))
			return -EFAULT;
		od_print(fd, part, od_min(size - at, sizeof(part)));
	}
	return size;
}

static long print_vectors(int fd, __u64 address, __u64 count)
{
	struct iovec vector;
	long total = 0, done;

	for (__u64 i = 0; i < count; i++, total += done) {
		done = od_peek(&vector, address + i * sizeof(vector), sizeof(vector))
			       ?: print(fd, (__u64)vector.iov_base, vector.iov_len);
		if (done < 0)
			return total ?: done;
	}
	return total;
}

static long map(__u64 size, int protection, int flags)
{
	long start;

	if (!(flags & MAP_ANONYMOUS) || flags & MAP_FIXED || size - 1 >= OD_USER_END)
		return -ENOMEM;
	size = od_page_up(size);
	start = od_sys(mmap, od_added_address(size), size, protection,
		       OD_PRIVATE_MEMORY | MAP_FIXED_NOREPLACE, -1);
	if (!od_failed(start))
		od_maps_add((struct od_mapping){ start, start + size, .protection = protection });
	return start;
}

static long protect(__u64 start, __u64 size, int protection)
{
	long error = od_maps_find(start) ? od_sys(mprotect, start, size, protection) : -ENOMEM;

	if (!error)
		od_maps_protect(start, od_page_up(start + size), protection);
	od_cache_flush();
	return error;
}

static long read_clock(__u64 clock, __u64 address)
{
	const struct od_process *process = od_world->running->process;
	struct timespec time = od_timespec(process->clock_seen[clock % OD_CLOCKS]);

	return clock < OD_CLOCKS ? od_poke(address, &time, sizeof(time)) : -EINVAL;
}

/* The debugger sees a signal, and can then give the call up. */
static long refuse(int signal)
{
	od_cpu()->trap = (siginfo_t){ .si_signo = signal };
	od_reach_signal(signal);
	return -EINTR;
}

static long answer(__u64 number, const __u64 *args)
{
	int operation = args[1] & FUTEX_CMD_MASK;

	switch (number) {
	case __NR_write:
		return print(args[0], args[1], args[2]);
	case __NR_writev:
		return print_vectors(args[0], args[1], args[2]);
	case __NR_lseek: /* stdio asks before it prints */
		return -ESPIPE;
	case __NR_brk:
		return od_maps_brk(args[0]);
	case __NR_mmap:
		return map(args[1], args[2], args[3]);
	case __NR_mprotect:
		return protect(args[0], args[1], args[2]);
	case __NR_munmap:
	case __NR_madvise:
	case __NR_rt_sigprocmask:
		return 0;
	case __NR_getpid:
		return od_world->running->process->pid;
	case __NR_gettid:
		return od_world->running->own_tid;
	case __NR_clock_gettime:
		return read_clock(args[0], args[1]);
	case __NR_futex: /* no other thread will run */
		return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ? refuse(SIGSTOP)
										 : 0;
	case __NR_tgkill:
		return args[2] - 1 < OD_SIGNALS ? refuse(args[2]) : -EINVAL;
	case __NR_exit:
	case __NR_exit_group:
		return refuse(SIGKILL);
	}
	return -ENOSYS;
}

void od_call_aside(struct od_registers *regs)
{
	__u64 args[6];

	od_call_args(regs, args);
	regs->rax = answer(regs->rax, args);
}

// SPDX-License-Identifier: MIT
/* Reads the time through the kernel's own vDSO, which the program no longer sees. */
#include "kernel/user/elf.h"
#include "kernel/user/record/turns.h"

/* Events need no finer time, and the digits below it would not compress. */
#define GRAIN 256ul

typedef long (*vdso_function)(__u64, __u64, __u64);

static vdso_function clock_gettime, gettimeofday, time, getcpu;

static const void *dynamic_entry(const Elf64_Ehdr *header, long tag)
{
	const Elf64_Phdr *segments = (const void *)header + header->e_phoff;

	for (int i = 0; i < header->e_phnum; i++)
		for (const Elf64_Dyn *entry = (const void *)header + segments[i].p_offset;
		     segments[i].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
			if (entry->d_tag == tag)
				return (const void *)header + entry->d_un.d_ptr;
	return NULL;
}

static vdso_function find(const void *vdso, const char *name)
{
	const Elf64_Sym *symbols = dynamic_entry(vdso, DT_SYMTAB);
	const char *names = dynamic_entry(vdso, DT_STRTAB);
	const __u32 *hash = dynamic_entry(vdso, DT_HASH);

	for (__u32 i = 0; hash && i < hash[1]; i++)
		if (od_equal(names + symbols[i].st_name, name))
			return (vdso_function)(vdso + symbols[i].st_value);
	return NULL;
}

void od_clock_setup(const void *vdso)
{
	if (!vdso)
		return;
	clock_gettime = find(vdso, "__vdso_clock_gettime");
	gettimeofday = find(vdso, "__vdso_gettimeofday");
	time = find(vdso, "__vdso_time");
	getcpu = find(vdso, "__vdso_getcpu");
}

__u64 od_now(void)
{
	struct timespec now;

	if (!clock_gettime || od_task()->traps)
		return od_read_clock(CLOCK_MONOTONIC) & -GRAIN;
	clock_gettime(CLOCK_MONOTONIC, (__u64)&now, 0);
	return od_nanoseconds(&now) & -GRAIN;
}

__u32 od_processor(void)
{
	__u32 processor = ~0u;

	if (getcpu)
		getcpu((__u64)&processor, 0, 0);
	return processor;
}

bool od_clock_call(struct od_task *task)
{
	struct od_call *call = &task->call;
	vdso_function function = call->number == __NR_clock_gettime  ? clock_gettime
				 : call->number == __NR_gettimeofday ? gettimeofday
				 : call->number == __NR_time	     ? time
				 : call->number == __NR_getcpu	     ? getcpu
								     : NULL;

	if (!function || task->traps || (function == clock_gettime && !call->args[1]))
		return false;
	call->result = function(call->passed[0], call->passed[1], 0);
	if (function != time)
		call->result = (int)call->result;
	od_measure(call);
	return true;
}

/* As od_capture would log clock_gettime, or gettimeofday with no time zone. */
struct reading {
	struct od_event event;
	__u64 args[2];
	struct od_item item;
	__u64 value[2];
};

/* Some servers read the clock a dozen times for each request. */
bool od_clock_shortcut(struct od_task *task)
{
	struct od_registers *regs = &task->cpu.regs;
	bool by_id = regs->rax == __NR_clock_gettime;
	__u64 address = by_id ? regs->rsi : regs->rdi, value[2];
	struct reading *reading;

	if (!(by_id || (regs->rax == __NR_gettimeofday && !regs->rsi)) || !address ||
	    !gettimeofday || task->traps || od_is_awaited(task) || od_chaos() || !od_logging(task))
		return false;
	if ((int)(by_id ? clock_gettime(regs->rdi, (__u64)value, 0)
			: gettimeofday((__u64)value, 0, 0)) ||
	    od_poke(address, value, sizeof(value)))
		return false;
	reading = od_ring_reserve(&task->ring, sizeof(*reading));
	if (!reading)
		return false;
	*reading = (struct reading){
		{ sizeof(*reading), OD_EVENT_SYSCALL, od_count(reading->args), regs->rax, 0, 0 },
		{ by_id ? (__u64)(int)regs->rdi : regs->rdi, regs->rsi },
		{ OD_ITEM_OUTPUT, OD_SLOT_OTHER, sizeof(value) },
		{ value[0], value[1] },
	};
	od_ring_publish(&task->ring);
	regs->rax = 0;
	return true;
}

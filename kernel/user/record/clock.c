// SPDX-License-Identifier: MIT
/* Reads the time through the kernel's own vDSO, which the program no longer sees. */
#include "kernel/core/order.h"
#include "kernel/user/elf.h"
#include "kernel/user/record/task.h"

typedef long (*vdso_function)(__u64, __u64, __u64);

const void *od_real_vdso;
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
	od_real_vdso = vdso;
	clock_gettime = find(vdso, "__vdso_clock_gettime");
	gettimeofday = find(vdso, "__vdso_gettimeofday");
	time = find(vdso, "__vdso_time");
	getcpu = find(vdso, "__vdso_getcpu");
}

__u64 od_now(void)
{
	struct timespec now;

	if (!clock_gettime || od_task()->traps)
		return od_event_time(od_read_clock(CLOCK_MONOTONIC));
	clock_gettime(CLOCK_MONOTONIC, (__u64)&now, 0);
	return od_event_time(od_nanoseconds(&now));
}

bool od_vdso_time(__u64 number, int clock, void *value)
{
	if (!gettimeofday || !clock_gettime)
		return false;
	if (number == __NR_clock_gettime)
		return !(int)clock_gettime(clock, (__u64)value, 0);
	return !(int)gettimeofday((__u64)value, 0, 0);
}

long od_seconds(void)
{
	return time ? time(0, 0, 0) : od_sys(time, NULL);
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

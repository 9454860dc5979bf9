// SPDX-License-Identifier: MIT
/* Follows the replayer: its start and end, its programs, its signals and its output. */
#include "kernel/user/debug/debug.h"
#include "kernel/user/elf.h"
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"
#include "kernel/user/replay/objects.h"
#include "kernel/user/replay/overlap.h"

#define MAX_SITES (1 << 16)

OD_WRAP(od_objects_setup);
OD_WRAP(od_start_watchdog);
OD_WRAP(od_may_overlap);
OD_WRAP(od_linger);
OD_WRAP(od_patch_reset);
OD_WRAP(od_patch_evict);
OD_WRAP(od_patch_instructions);
OD_WRAP(od_signals_enter);
OD_WRAP(od_signals_enter_at);
OD_WRAP(od_end_process);
OD_WRAP(od_emit);

struct od_debug *od_debug;
struct od_program_image od_image;

static const struct od_step *unfinished_exec;

/* Where an rdtsc or a cpuid was made to trap. */
static struct {
	__u32 count;
	__u64 addresses[MAX_SITES];
} sites;

void __wrap_od_objects_setup(void)
{
	__real_od_objects_setup();
	/* Its limit of zeros halts the first moment. */
	od_debug = od_session_memory(sizeof(*od_debug));
	od_debug->orders.event = OD_NEVER;
	od_cache_setup();
	od_moments_setup();
	od_watch_setup();
	od_checkpoint_setup();
	od_stores_setup();
	od_recur_setup();
	od_profile_setup();
}

/* Ticks take the place of time, since every run must be the same. */
void __wrap_od_start_watchdog(void)
{
}

/* Ticks are counted across all processes. */
bool __wrap_od_may_overlap(void)
{
	return false;
}

void __wrap_od_linger(void)
{
	if (od_sys(getpid) == 1)
		od_sys(exit_group, 1);
	for (;;)
		od_halt(OD_AT_END, 0);
}

void __wrap_od_patch_reset(void)
{
	__real_od_patch_reset();
	od_cache_flush();
	od_profile_exec();
	sites.count = 0;
	unfinished_exec = od_world->running->step;
}

bool od_finish_exec(void)
{
	const struct od_step *step = unfinished_exec;
	const __u64 *auxv;

	if (!step)
		return false;
	unfinished_exec = NULL;
	od_image = (struct od_program_image){
		step->number, *(const __u32 *)od_bytes_of(step, OD_ITEM_MAPPED, 0), { 0 }, ""
	};
	auxv = od_stack_auxv((__u64 *)od_bytes_of(step, OD_ITEM_STACK, 0));
	for (int i = 0; auxv[i] != AT_NULL && i < OD_MAX_AUXV - 2; i += 2) {
		od_image.auxv[i] = auxv[i];
		od_image.auxv[i + 1] = auxv[i + 1];
		if (auxv[i] == AT_EXECFN)
			od_peek_string(od_image.name, auxv[i + 1], sizeof(od_image.name) - 8);
	}
	return true;
}

/* The replayer calls this before it changes any mapping. */
void __wrap_od_patch_evict(__u64 start, __u64 end)
{
	__real_od_patch_evict(start, end);
	for (const struct od_mapping *mapping = od_maps_overlap(start, end);
	     mapping && mapping < od_maps.entries + od_maps.count && mapping->start < end;
	     mapping++)
		if (mapping->protection & PROT_EXEC)
			return od_cache_flush();
}

void __wrap_od_patch_instructions(__u64 start, __u64 size, __u64 offset, const __u64 *offsets,
				  __u64 count)
{
	__real_od_patch_instructions(start, size, offset, offsets, count);
	for (__u64 i = 0; i < count && sites.count < MAX_SITES; i++)
		if (offsets[i] - offset < size)
			sites.addresses[sites.count++] = start + offsets[i] - offset;
}

void od_hide_patches(__u8 *copy, __u64 address, __u64 size)
{
	for (__u32 i = 0; i < sites.count; i++)
		if (sites.addresses[i] - address < size &&
		    copy[sites.addresses[i] - address] == OD_HLT)
			copy[sites.addresses[i] - address] = 0x0f;
}

bool __wrap_od_signals_enter(struct od_handling *handling, const siginfo_t *info, __u64 mask,
			     bool fault, struct od_cpu *cpu)
{
	od_reach_signal(info->si_signo);
	return __real_od_signals_enter(handling, info, mask, fault, cpu);
}

void __wrap_od_signals_enter_at(struct od_handling *handling, int signal, __u64 mask,
				__u64 frame_at, struct od_registers *regs)
{
	od_reach_signal(signal);
	__real_od_signals_enter_at(handling, signal, mask, frame_at, regs);
}

void __wrap_od_end_process(struct od_process *process, int status, bool as_recorded)
{
	if (process == od_world->running->process && status & 0x7f)
		od_reach_signal(status & 0x7f);
	__real_od_end_process(process, status, as_recorded);
}

/* The log has vouched for the bytes, and nothing is kept that could not go back. */
void __wrap_od_emit(struct od_task *task, struct od_object *object, const char *bytes, __u64 size)
{
	(void)task;
	if (od_ordered(OD_RUN_ECHO) && (object->number == OD_STDOUT || object->number == OD_STDERR))
		od_print(object->number - OD_STDIN, bytes, size);
}

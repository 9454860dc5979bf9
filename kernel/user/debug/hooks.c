// SPDX-License-Identifier: MIT
/* The stepper's table of hooks. It follows the replayer's start and end, programs and output. */
#include "kernel/user/debug/debug.h"
#include "kernel/user/elf.h"
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/world/objects/objects.h"

#define MAX_SITES (1 << 16)

struct od_debug *od_debug;
struct od_program_image od_image;

static const struct od_step *unfinished_exec;

/* Where an rdtsc or a cpuid was made to trap. */
static struct {
	__u32 count;
	__u64 addresses[MAX_SITES];
} sites;

static void setup(void)
{
	/* Its limit of zeros halts the first moment. */
	od_debug = od_session_memory(sizeof(*od_debug));
	od_debug->orders.event = OD_NEVER;
	od_cache_setup();
	od_moments_setup();
	od_watch_setup();
	od_stores_setup();
	od_recur_setup();
	od_profile_setup();
}

static void linger(void)
{
	if (od_sys(getpid) == 1)
		od_sys(exit_group, 1);
	for (;;)
		od_halt(OD_AT_END, 0);
}

static void forget_program(void)
{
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

static void forget_code(__u64 start, __u64 end)
{
	for (const struct od_mapping *mapping = od_maps_overlap(start, end); mapping;
	     mapping = mapping->end < end ? od_maps_overlap(mapping->end, end) : NULL)
		if (mapping->protection & PROT_EXEC)
			return od_cache_flush();
}

static void note_sites(__u64 start, __u64 size, __u64 offset, const __u64 *offsets, __u64 count)
{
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

/* The log has vouched for the bytes, and nothing is kept that could not go back. */
static void echo(struct od_object *object, const char *bytes, __u64 size)
{
	if (od_ordered(OD_RUN_ECHO) && (object->number == OD_STDOUT || object->number == OD_STDERR))
		od_print(object->number - OD_STDIN, bytes, size);
}

static bool is_focus(const struct od_task *task)
{
	return task->number == od_debug->orders.focus;
}

const struct od_hooks od_hooks = {
	.setup = setup,
	.resume = od_resume_travel,
	.linger = linger,
	.counts_ticks = true,
	.handlers = { [OD_OPEN] = od_open_in_store,
		      [OD_CREATE] = od_create_in_store,
		      [OD_MODIFY] = od_modify_store,
		      [OD_MEMORY] = od_map_store },
	.write_file = od_write_store,
	.emit = echo,
	.runs_to_stop = od_runs_to_stop,
	.needs_task = is_focus,
	.unmapped_program = forget_program,
	.loaded = od_profile_program,
	.changes_mappings = forget_code,
	.patched = note_sites,
	.signal_acts = od_reach_signal,
};

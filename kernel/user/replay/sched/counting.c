// SPDX-License-Identifier: MIT
#include "kernel/user/replay/sched/counting.h"
#include "kernel/abi/control.h"
#include "kernel/core/hash.h"
#include "kernel/user/patch.h"
#include "kernel/user/translate/cache.h"

static struct {
	bool has_cache, is_current;
	struct od_target target; /* that the translations are for */
	struct od_tally *volatile tally; /* while they run */
	__u64 fuel, countdown; /* as they began */
} counting;

static bool make_probe(__u64 pc, struct od_probe *probe)
{
	const struct od_target *target = &counting.target;
	struct od_code_shape shape;

	if (!od_read_shape(&shape, pc, target->opening) || shape.hash != target->shape)
		return false;
	probe->always = shape.is_string;
	for (int role = 0; role < OD_ROLES; role++) {
		__u8 number = shape.registers[role];

		if (!(target->watched >> role & 1) || number == OD_NO_REGISTER)
			continue;
		/* In other code of this shape, one register may have two roles. */
		probe->always |= probe->watched >> number & 1;
		probe->watched |= 1 << number;
		probe->values[number] = target->values[role];
	}
	return true;
}

static void translate_for(const struct od_target *target)
{
	/* Calls must come back here, and a shape must be that of the program's own bytes. */
	od_patch_evict(0, OD_USER_END);
	if (!counting.has_cache)
		od_cache_setup();
	counting.has_cache = true;
	if (counting.is_current && !memcmp(target, &counting.target, sizeof(*target)))
		return;
	counting.target = *target;
	counting.is_current = true;
	od_cache_style(&(struct od_style){ .awaited = target->awaited, .make_probe = make_probe });
	od_cache_flush();
}

static void take_counts(void)
{
	counting.tally->ticks += counting.fuel - od_fuel;
	counting.tally->arrivals += counting.countdown - od_countdown;
	counting.tally = NULL;
}

static __u64 arrivals_until_seen(const struct od_tally *tally)
{
	if (!tally->arrivals)
		return 1;
	return tally->wanted_arrival > tally->arrivals ? tally->wanted_arrival - tally->arrivals
						       : OD_NEVER;
}

enum od_pause od_run_counting(const struct od_target *target, struct od_tally *tally)
{
	struct od_registers *regs = &od_cpu()->regs;

	translate_for(target);
	for (bool continues = tally->arrived;; continues = true) {
		const struct od_block *block = od_cache_find(regs->rip, false);

		if (!block)
			return OD_LEAVES_CODE;
		tally->arrived = block->probed && !tally->arrived;
		tally->arrivals += tally->arrived;
		if (tally->arrived && tally->arrivals == 1)
			tally->first_arrival = tally->ticks;
		if (tally->arrived)
			return OD_ARRIVES;
		if (block->control == OD_ASKS_KERNEL) {
			od_cache_pass_call(block, regs);
			return OD_MAKES_CALL;
		}
		if (tally->ticks >= tally->last_tick)
			return OD_RUNS_OUT;
		od_fuel = counting.fuel = tally->last_tick - tally->ticks;
		od_countdown = counting.countdown = arrivals_until_seen(tally);
		counting.tally = tally;
		od_cache_run(block, continues);
		take_counts();
	}
}

__u64 od_sighted_roles(const struct od_target *target)
{
	struct od_code_shape shape;
	const struct od_registers *regs = &od_cpu()->regs;
	__u64 sighted = 0;

	if (!target->watched || !od_read_shape(&shape, regs->rip, 0))
		return 0;
	for (int role = 0; role < OD_ROLES; role++)
		if (shape.registers[role] != OD_NO_REGISTER &&
		    od_register_value(regs, shape.registers[role]) == target->values[role])
			sighted |= 1ul << role;
	return sighted & target->watched;
}

__u64 od_state_at_arrival(const struct od_registers *regs)
{
	__u64 state = od_mix(regs->rip, regs->rsp);
	struct od_code_shape shape;

	od_read_shape(&shape, regs->rip, 0);
	for (int number = 0; number < OD_REGISTERS; number++)
		if (shape.live >> number & 1)
			state = od_mix(state, od_register_value(regs, number));
	return state;
}

void od_run_into_string(struct od_tally *tally, __u64 remaining)
{
	if (od_cpu()->regs.rcx <= remaining)
		return;
	counting.fuel = od_fuel;
	counting.countdown = od_countdown;
	counting.tally = tally;
	od_cache_run_string(remaining);
	take_counts();
}

bool od_is_counting(void)
{
	return counting.tally;
}

void od_interrupt_counting(struct od_registers *regs)
{
	if (!counting.tally)
		return;
	take_counts();
	od_cache_recover(regs);
}

void od_forget_translations(void)
{
	counting.is_current = false;
}

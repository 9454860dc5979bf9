// SPDX-License-Identifier: MIT
#include "kernel/user/futex_pi.h"
#include "kernel/user/signals.h"

static enum od_futex_pi done(struct od_registers *regs, long result)
{
	regs->rax = result;
	return OD_PI_DONE;
}

enum od_futex_pi od_futex_pi_begin(struct od_registers *regs, __u64 *args, __u32 tid)
{
	int operation = args[1] & FUTEX_CMD_MASK;
	__u32 word, owner;

	if (regs->rax != __NR_futex ||
	    (operation != FUTEX_LOCK_PI2 &&
	     (operation < FUTEX_LOCK_PI || operation > FUTEX_TRYLOCK_PI)))
		return OD_NOT_PI;
	if (od_peek(&word, args[0], sizeof(word)))
		return done(regs, -EFAULT);
	owner = word & FUTEX_TID_MASK;
	if (operation == FUTEX_UNLOCK_PI) {
		if (owner != tid)
			return done(regs, -EPERM);
		od_poke(args[0], &(__u32){ 0 }, sizeof(word));
		args[1] += FUTEX_WAKE - operation;
		args[2] = __INT_MAX__; /* each that loses marks the lock as awaited again */
		return OD_PI_WAKES;
	}
	if (owner && (owner == tid || operation == FUTEX_TRYLOCK_PI))
		return done(regs, owner == tid ? -EDEADLK : -EAGAIN);
	word |= owner ? FUTEX_WAITERS : tid;
	if (od_poke(args[0], &word, sizeof(word)) || !owner)
		return done(regs, owner ? -EFAULT : 0);
	args[1] += FUTEX_WAIT_BITSET - operation;
	args[1] |= operation == FUTEX_LOCK_PI ? FUTEX_CLOCK_REALTIME : 0;
	args[2] = word;
	args[5] = FUTEX_BITSET_MATCH_ANY;
	return OD_PI_WAITS;
}

void od_futex_pi_end(enum od_futex_pi step, struct od_registers *regs)
{
	if (step == OD_PI_WAKES)
		regs->rax = 0;
	else if (regs->rax != (__u64)-ETIMEDOUT && regs->rax != (__u64)-EINVAL)
		od_restart_call(regs, __NR_futex);
}

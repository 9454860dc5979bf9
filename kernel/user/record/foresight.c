// SPDX-License-Identifier: MIT
/* Jumps only go forward, so one pass finds what is known of the accumulator at each step. */
#include "kernel/user/record/foresight.h"

#include <linux/audit.h>

struct state {
	struct od_bits a;
	bool reached;
};

/* Only the holder of the turn uses it. */
static struct state states[BPF_MAXINSNS];

static struct od_bits exactly(__u32 value)
{
	return (struct od_bits){ ~0u, value };
}

struct od_outline od_outline_of(__u32 number)
{
	struct od_outline call = { 0 };

	call.words[OD_WORD_OF(nr)] = exactly(number);
	call.words[OD_WORD_OF(arch)] = exactly(AUDIT_ARCH_X86_64);
	return call;
}

static void reach(struct state *state, struct od_bits a)
{
	if (state->reached)
		a.known &= state->a.known & ~(a.value ^ state->a.value);
	*state = (struct state){ { a.known, a.value & a.known }, true };
}

/* Whether the condition of a jump can come out as @outcome. */
static bool can_be(struct sock_filter step, struct od_bits a, bool outcome)
{
	__u32 least = a.value, most = a.value | ~a.known;

	if (BPF_SRC(step.code) == BPF_X)
		return true;
	switch (BPF_OP(step.code)) {
	case BPF_JEQ:
		return outcome ? (step.k & a.known) == a.value : least != most || least != step.k;
	case BPF_JGT:
		return outcome ? most > step.k : least <= step.k;
	case BPF_JGE:
		return outcome ? most >= step.k : least < step.k;
	}
	return outcome ? most & step.k : !(least & step.k);
}

static struct od_bits compute(struct sock_filter step, struct od_bits a,
			      const struct od_outline *call)
{
	switch (step.code) {
	case BPF_LD | BPF_W | BPF_ABS:
		return call->words[step.k / sizeof(__u32)];
	case BPF_LD | BPF_IMM:
		return exactly(step.k);
	case BPF_ALU | BPF_AND | BPF_K:
		return (struct od_bits){ a.known | ~step.k, a.value & step.k };
	case BPF_ST:
	case BPF_STX:
	case BPF_MISC | BPF_TAX:
		return a;
	}
	return BPF_CLASS(step.code) == BPF_LDX ? a : (struct od_bits){ 0 };
}

static __u32 prospects_of(struct od_bits verdict)
{
	__u32 action = verdict.value & SECCOMP_RET_ACTION_FULL;

	if (~verdict.known & SECCOMP_RET_ACTION_FULL)
		return OD_MAY_ALLOW | OD_MAY_REFUSE;
	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ? OD_MAY_ALLOW
									: OD_MAY_REFUSE;
}

static bool inspects(const struct sock_filter *step, __u32 watched)
{
	return step->code == (BPF_LD | BPF_W | BPF_ABS) && watched >> step->k / sizeof(__u32) & 1 &&
	       (step[1].code != (BPF_JMP | BPF_JEQ | BPF_K) || step[1].k);
}

__u32 od_foresee(const struct sock_filter *code, __u32 count, const struct od_outline *call)
{
	__u32 prospects = 0;

	memset(states, 0, count * sizeof(*states));
	reach(states, exactly(0));
	for (__u32 i = 0; i < count; i++) {
		struct sock_filter step = code[i];
		struct state *next = &states[i + 1];
		struct od_bits a = states[i].a;

		if (!states[i].reached)
			continue;
		if (BPF_CLASS(step.code) == BPF_RET) {
			prospects |=
				prospects_of(BPF_RVAL(step.code) == BPF_A ? a : exactly(step.k));
		} else if (step.code == (BPF_JMP | BPF_JA)) {
			reach(next + step.k, a);
		} else if (BPF_CLASS(step.code) == BPF_JMP) {
			if (can_be(step, a, true))
				reach(next + step.jt, a);
			if (can_be(step, a, false))
				reach(next + step.jf, a);
		} else {
			prospects |= inspects(&code[i], call->watched) ? OD_MAY_INSPECT : 0;
			/* A division by zero kills. */
			prospects |= step.code == (BPF_ALU | BPF_DIV | BPF_X) ? OD_MAY_REFUSE : 0;
			reach(next, compute(step, a, call));
		}
	}
	return prospects;
}

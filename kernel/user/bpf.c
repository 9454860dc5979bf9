// SPDX-License-Identifier: MIT
#include "kernel/user/bpf.h"

static bool is_valid(const struct sock_filter *step, __u32 following)
{
	bool constant = BPF_SRC(step->code) == BPF_K;
	int operation = BPF_OP(step->code);

	switch (step->code) {
	case BPF_LD | BPF_W | BPF_ABS:
		return step->k < sizeof(struct seccomp_data) && step->k % 4 == 0;
	case BPF_LD | BPF_MEM:
	case BPF_LDX | BPF_MEM:
	case BPF_ST:
	case BPF_STX:
		return step->k < BPF_MEMWORDS;
	case BPF_JMP | BPF_JA:
		return step->k < following;
	case BPF_ALU | BPF_DIV | BPF_K:
		return step->k;
	case BPF_LD | BPF_W | BPF_LEN:
	case BPF_LDX | BPF_W | BPF_LEN:
	case BPF_LD | BPF_IMM:
	case BPF_LDX | BPF_IMM:
	case BPF_MISC | BPF_TAX:
	case BPF_MISC | BPF_TXA:
	case BPF_ALU | BPF_NEG:
	case BPF_RET | BPF_K:
	case BPF_RET | BPF_A:
		return true;
	}
	if (step->code > 0xff)
		return false;
	if (BPF_CLASS(step->code) == BPF_JMP)
		return operation >= BPF_JEQ && operation <= BPF_JSET && step->jt < following &&
		       step->jf < following;
	if (constant && (operation == BPF_LSH || operation == BPF_RSH) && step->k >= 32)
		return false;
	return BPF_CLASS(step->code) == BPF_ALU && (operation <= BPF_RSH || operation == BPF_XOR);
}

bool od_bpf_is_valid(const struct sock_filter *code, __u32 count)
{
	for (__u32 i = 0; i < count; i++)
		if (!is_valid(&code[i], count - i - 1))
			return false;
	return count && count <= BPF_MAXINSNS && BPF_CLASS(code[count - 1].code) == BPF_RET;
}

static __u32 load(struct sock_filter step, const __u32 *memory, const struct seccomp_data *data)
{
	switch (BPF_MODE(step.code)) {
	case BPF_ABS:
		return ((const __u32 *)data)[step.k % sizeof(*data) / 4];
	case BPF_MEM:
		return memory[step.k % BPF_MEMWORDS];
	case BPF_LEN:
		return sizeof(*data);
	}
	return step.k;
}

static __u32 compute(int operation, __u32 a, __u32 b)
{
	switch (operation) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_DIV:
		return a / b;
	case BPF_OR:
		return a | b;
	case BPF_AND:
		return a & b;
	case BPF_LSH:
		return a << b % 32;
	case BPF_RSH:
		return a >> b % 32;
	case BPF_NEG:
		return -a;
	}
	return a ^ b;
}

static __u32 distance(struct sock_filter step, __u32 a, __u32 b)
{
	switch (BPF_OP(step.code)) {
	case BPF_JEQ:
		return a == b ? step.jt : step.jf;
	case BPF_JGT:
		return a > b ? step.jt : step.jf;
	case BPF_JGE:
		return a >= b ? step.jt : step.jf;
	case BPF_JSET:
		return a & b ? step.jt : step.jf;
	}
	return step.k;
}

__u32 od_bpf_run(const struct sock_filter *code, __u32 count, const struct seccomp_data *data)
{
	__u32 a = 0, x = 0, memory[BPF_MEMWORDS] = { 0 };

	for (__u64 i = 0; i < count; i++) {
		struct sock_filter step = code[i];
		__u32 operand = BPF_SRC(step.code) == BPF_X ? x : step.k;

		switch (BPF_CLASS(step.code)) {
		case BPF_LD:
			a = load(step, memory, data);
			break;
		case BPF_LDX:
			x = load(step, memory, data);
			break;
		case BPF_ST:
		case BPF_STX:
			memory[step.k % BPF_MEMWORDS] = step.code == BPF_ST ? a : x;
			break;
		case BPF_ALU:
			if (BPF_OP(step.code) == BPF_DIV && !operand)
				return 0;
			a = compute(BPF_OP(step.code), a, operand);
			break;
		case BPF_JMP:
			i += distance(step, a, operand);
			break;
		case BPF_RET:
			return BPF_RVAL(step.code) == BPF_A ? a : step.k;
		case BPF_MISC:
			a = x = BPF_MISCOP(step.code) == BPF_TAX ? a : x;
		}
	}
	return 0;
}

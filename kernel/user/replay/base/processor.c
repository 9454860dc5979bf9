// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/processor.h"
#include "kernel/core/events.h"
#include "kernel/user/fpu.h"

#include <cpuid.h>

#define UD2 0x0b0f /* which compilers trap with, and no processor runs */

static bool is_another_model;

void od_processor_setup(void)
{
	__u32 model, ebx, ecx, edx;

	__cpuid(1, model, ebx, ecx, edx);
	is_another_model = model != od_cpuid_answer(od_facts, 1, 0).eax;
	od_fpu_adapt();
}

bool od_may_lack_instruction(const siginfo_t *info)
{
	__u16 code;

	return is_another_model && info->si_signo == SIGILL &&
	       !od_peek(&code, (__u64)info->si_addr, sizeof(code)) && code != UD2;
}

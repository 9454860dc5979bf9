// SPDX-License-Identifier: MIT
/* Keeps values in AVX-512's registers, which AMD and Intel save at different offsets. */
#include <cpuid.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "cases.h"

struct vectors {
	unsigned long mask, low[8], high[8]; /* k7, zmm15 and zmm31 */
};

#define LOAD "kmovq (%[v]), %%k7; vmovdqu64 8(%[v]), %%zmm15; vmovdqu64 72(%[v]), %%zmm31;"
#define STORE "kmovq %%k7, (%[v]); vmovdqu64 %%zmm15, 8(%[v]); vmovdqu64 %%zmm31, 72(%[v]);"

static struct vectors vectors = { 70, { [7] = 150 }, { [7] = 310 } };
static volatile int rang;

static void show(void)
{
	say("%lu %lu %lu", vectors.mask, vectors.low[7], vectors.high[7]);
}

static unsigned long *last_word(const ucontext_t *context, int component)
{
	unsigned int size, offset, ecx, edx;

	__cpuid_count(0xd, component, size, offset, ecx, edx);
	return (unsigned long *)((char *)context->uc_mcontext.fpregs + offset + size) - 1;
}

static void count_in_frame(int number, siginfo_t *info, void *context)
{
	for (int component = 5; component <= 7; component++)
		++*last_word(context, component);
	rang = true;
}

CASE(in_a_frame)
{
	long call = SYS_kill;

	handle(SIGUSR1, count_in_frame, 0);
	__asm__ volatile(LOAD "syscall;" STORE
			 : "+a"(call)
			 : "D"(getpid()), "S"(SIGUSR1), [v] "r"(&vectors)
			 : "rcx", "r11", "xmm15", "memory");
	show();
}

/* No call comes between the load and the signal, so a replay takes the values from the log. */
CASE(at_a_stop)
{
	handle(SIGVTALRM, count_in_frame, 0);
	CHECK(setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 30000 }, NULL));
	__asm__ volatile(LOAD "1: cmpl $0, %[rang]; je 1b;" STORE
			 :
			 : [v] "r"(&vectors), [rang] "m"(rang)
			 : "xmm15", "cc", "memory");
	show();
}

/* The lazy binder saves the registers below the stack pointer, with a mask that is the vendor's. */
CASE(after_binding)
{
	const unsigned int *stack = __builtin_frame_address(0);
	int masks = 0;

	getppid();
	for (volatile const unsigned int *word = stack - 1024; word < stack; word++)
		masks += word[0] == 0x1f80 && (word[1] & 0xffff) == 0xffff;
	say("%d", masks);
}

CASE(enabled_state)
{
	unsigned int enabled;

	__asm__ volatile("xgetbv" : "=a"(enabled) : "c"(0) : "edx");
	say("%u", enabled);
}

/* No processor has a use for the opcode 0f 04. */
CASE(refused_instruction)
{
	const char *kind = getenv("REFUSED") ?: "";

	if (!strcmp(kind, "unknown"))
		__asm__ volatile(".byte 0x0f, 0x04");
	if (!strcmp(kind, "trap"))
		__builtin_trap();
}

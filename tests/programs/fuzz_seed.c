// SPDX-License-Identifier: MIT
/* A small program with every table that the search for instructions reads, Go's included. */

void *__gcc_personality_v0, *_Unwind_Resume;

unsigned int identify(void)
{
	unsigned int leaf = 0;

	__asm__ volatile("cpuid" : "+a"(leaf) : : "rbx", "rcx", "rdx");
	return leaf ^ 0x310f; /* the bytes of rdtsc, inside another instruction */
}

static void finish(unsigned int *processor)
{
	__builtin_ia32_rdtscp(processor);
}

void (*volatile hook)(void);

void _start(void)
{
	__attribute__((cleanup(finish))) unsigned int processor = identify();

	hook();
}

/* Only the line table lists this function. */
__asm__(".text\n"
	"1:	rdtsc\n"
	"	ret\n"
	".section .gopclntab, \"aw\"\n"
	"	.long 0xfffffff1, 0x08010000\n"
	"	.quad 1, 0, 1b, 0, 0, 0, 0, 72\n"
	"	.long 0, 0, 3, 0\n"
	".section .go.buildinfo, \"aw\"\n"
	"	.quad 0\n"
	".section .go.module, \"aw\"\n"
	"	.fill 24, 8, 0\n"
	".text");

// SPDX-License-Identifier: MIT
/* Values that differ from run to run, and that come by no ordinary read. */
#include "cases.h"

#include <cpuid.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <x86intrin.h>

CASE(clocks)
{
	unsigned long first = now();
	struct timespec used;
	struct timeval day;

	CHECK(gettimeofday(&day, NULL));
	CHECK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used));
	say("~ %lu %ld %ld %ld", first, day.tv_usec, time(NULL), used.tv_nsec);
	CHECK(usleep(2000));
	say("slept long enough: %d", now() - first >= 2000000);
}

CASE(randomness)
{
	unsigned long device;

	CHECK(read(CHECK(open("/dev/urandom", O_RDONLY)), &device, sizeof(device)));
	say("~ %lx %lx %lx", entropy(), device, *(unsigned long *)getauxval(AT_RANDOM));
}

CASE(machine)
{
	struct sysinfo system;
	struct rusage usage;
	struct tms ticks;

	CHECK(sysinfo(&system));
	CHECK(getrusage(RUSAGE_SELF, &usage));
	say("~ %d %d %d", getpid(), getppid(), sched_getcpu());
	say("~ %lu %ld %ld", system.freeram, usage.ru_minflt, times(&ticks));
	say("~ %.36s", get(CHECK(open("/proc/sys/kernel/random/uuid", O_RDONLY))));
}

CASE(rdtsc)
{
	unsigned long long first = __rdtsc(), second;
	unsigned int processor;

	second = __rdtscp(&processor);
	say("~ %llu %llu %u", first, second, processor);
	say("advances: %d", second > first);
}

/* The site gets rewritten. Every fifth round jumps to the instruction that its jump covers. */
CASE(frequent_rdtsc)
{
	unsigned long last = 0, wrong = 0;

	for (unsigned long round = 0; round < 200; round++) {
		register unsigned long r11 __asm__("r11") = ~round;
		unsigned long rcx = round, low = 7, high = 0, copy, skips = round % 5 == 4;
		unsigned char carry;

		__asm__ volatile("test %[skips], %[skips]; stc; jnz 1f; rdtsc\n"
				 "1: mov %%rax, %[copy]; setc %[carry]"
				 : "+a"(low), "+d"(high), "+c"(rcx),
				   "+r"(r11), [copy] "=&r"(copy), [carry] "=&q"(carry)
				 : [skips] "r"(skips));
		wrong += rcx != round || r11 != ~round || !carry || copy != low;
		wrong += skips ? low != 7 : (high << 32 | low) <= last;
		last = skips ? last : high << 32 | low;
	}
	say("~ %lu", last);
	say("wrong: %lu", wrong);
}

CASE(rdtsc_before_an_address)
{
	static const char mark;
	int wrong = 0;

	for (int round = 0; round < 200; round++) {
		register const char *high __asm__("r14");
		const char *low;

		__asm__ volatile("rdtsc; lea %1, %0" : "=D"(low) : "m"(mark) : "rax", "rdx");
		__asm__ volatile("rdtsc; lea %1, %0" : "=r"(high) : "m"(mark) : "rax", "rdx");
		wrong += low != &mark || high != &mark;
	}
	say("wrong: %d", wrong);
}

CASE(cpuid)
{
	unsigned int a, b, c, d;

	__cpuid(0, a, b, c, d);
	say("vendor %x %x %x", b, d, c);
	/* EBX names the core that ran the instruction. */
	__cpuid(1, a, b, c, d);
	say("model %x", a);
	say("~ %x %x %x", b, c, d);
}

CASE(generated_rdtsc)
{
	static const unsigned char code[] = { 0x0f, 0x31 /* rdtsc */, 0xc3 /* ret */ };
	unsigned int (*low_half)(void) = executable(code, sizeof(code));

	for (int i = 0; i < 3; i++)
		say("~ %u", low_half());
}

static bool traps_cpuid(void)
{
	char facts[8192] = "";

	CHECK(read(CHECK(open("/proc/cpuinfo", O_RDONLY)), facts, sizeof(facts) - 1));
	return strstr(facts, " cpuid_fault");
}

CASE(generated_cpuid)
{
	static const unsigned char code[] = {
		0x53, /* push %rbx */
		0x89, 0xf8, /* mov %edi, %eax */
		0x0f, 0xa2, /* cpuid */
		0x89, 0xd8, /* mov %ebx, %eax */
		0x5b, /* pop %rbx */
		0xc3, /* ret */
	};
	unsigned int (*ebx_of)(int leaf) = executable(code, sizeof(code));

	say("vendor %x", ebx_of(0));
	/* This names the core, so it repeats only where the processor can trap the instruction. */
	say("~ %x", traps_cpuid() ? ebx_of(1) : 0);
}

CASE(generated_system_call)
{
	static const unsigned char code[] = {
		0xb8, 39,   0, 0, 0, /* mov $__NR_getpid, %eax */
		0x0f, 0x05, /* syscall */
		0xc3, /* ret */
	};
	int (*own_pid)(void) = executable(code, sizeof(code));

	for (int i = 0; i < 3; i++)
		say("agrees: %d", own_pid() == getpid());
	say("~ %d", own_pid());
}

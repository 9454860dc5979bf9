/* SPDX-License-Identifier: MIT */
/*
 * The kernel's interface, for code that runs inside the program.
 *
 * Such code leaves no trace there. It has no libc, and uses none of the program's stack, heap,
 * thread-local storage or vector registers. The build enforces this.
 */
#ifndef OD_SYS_H
#define OD_SYS_H

#include "kernel/core/call.h"
#include "kernel/user/freeze.h"
#include "kernel/user/guest.h"

#include <asm/stat.h>
#include <asm/unistd.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/memfd.h>
#include <linux/mman.h>
#include <linux/poll.h>
#include <linux/prctl.h>
#include <linux/resource.h>
#include <linux/sched.h>
#include <linux/signal.h>
#include <linux/stat.h>
#include <linux/time.h>
#include <stdarg.h>

#include "kernel/user/newer.h"

/* The program's addresses all lie outside this zone, which is clear of AddressSanitizer's too. */
#define OD_ZONE_START OD_VDSO_ADDRESS
#define OD_ZONE_HEAP (OD_ZONE_START + (1ul << 32))
#define OD_ZONE_END (OD_ZONE_START + OD_ZONE_SIZE)
#define OD_USER_END 0x7ffffffff000ul

#define OD_READ_WRITE (PROT_READ | PROT_WRITE)
#define OD_PRIVATE_MEMORY (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static inline long od_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

#define od_sys_(number, a, b, c, d, e, f, ...)                                                     \
	od_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* od_sys(close, fd) makes the call, and returns a negative errno on failure. */
#define od_sys(name, ...) od_sys_(__NR_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)

static inline long od_syscall(long number, const __u64 *args)
{
	return od_syscall6(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

static inline __u64 od_page_down(__u64 address)
{
	return address & ~(OD_PAGE - 1);
}

static inline __u64 od_page_up(__u64 address)
{
	return od_page_down(address + OD_PAGE - 1);
}

static inline struct timespec od_timespec(__u64 nanoseconds)
{
	return (struct timespec){ nanoseconds / OD_SECOND, nanoseconds % OD_SECOND };
}

static inline __u64 od_nanoseconds(const struct timespec *time)
{
	return od_min((__u64)time->tv_sec, 1ul << 32) * OD_SECOND + time->tv_nsec;
}

static inline __u64 od_read_clock(int clock)
{
	struct timespec now = { 0 };

	od_sys(clock_gettime, clock, &now);
	return od_nanoseconds(&now);
}

/* Sleeps while *@word is @value, for at most @nanoseconds. Works between processes. */
static inline long od_futex_wait(__u32 *word, __u32 value, __u64 nanoseconds)
{
	struct timespec timeout = od_timespec(nanoseconds);

	return od_sys(futex, word, FUTEX_WAIT, value, &timeout);
}

static inline void od_futex_wake(__u32 *word, int count)
{
	od_sys(futex, word, FUTEX_WAKE, count);
}

#define od_load(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define od_store(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define od_add(place, value) __atomic_add_fetch(place, value, __ATOMIC_SEQ_CST)
#define od_swap_if(place, expected, value) __sync_bool_compare_and_swap(place, expected, value)

/* trap.c: the od_obstacles of session.h. Only the recorder has any. */
extern __u32 od_obstacles;

/* string.c */
void *memmove(void *to, const void *from, size_t size);
size_t strlen(const char *text);
bool od_equal(const char *a, const char *b);
/* Returns what follows @prefix in @text, or NULL if @text starts otherwise. */
const char *od_after(const char *text, const char *prefix);
/* Reads decimal digits, and moves *@text past them. */
__u64 od_parse(const char **text);

/* format.c: %s, %d, %u, %x and their "l" forms. The text is cut to fit; returns its length. */
__u64 od_vformat(char *to, __u64 room, const char *format, va_list args);
__u64 od_format(char *to, __u64 room, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* scratch.c */
#define OD_SCRATCH_SIZE (2ul << 20)

struct od_scratch {
	char *base; /* OD_SCRATCH_SIZE bytes */
	__u64 used;
	struct od_overflow *overflow; /* mappings for what did not fit */
};

/* Zeroed private memory in the engine's zone, or NULL. */
void *od_map_memory(__u64 size);
/* An address in that zone at which @size bytes are likely to be free. */
__u64 od_zone_hint(__u64 size);
void od_scratch_free(struct od_scratch *scratch);

/* Gives back the end of the latest block. */
void od_scratch_shrink(struct od_scratch *scratch, void *block, __u64 size);

static inline void od_scratch_reset(struct od_scratch *scratch)
{
	scratch->used = 0;
	if (scratch->overflow)
		od_scratch_free(scratch);
}

#endif

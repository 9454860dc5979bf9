// SPDX-License-Identifier: MIT
/*
 * A library to preload, which does the least that a recorder in the program's process must.
 *
 * It arms Syscall User Dispatch, without which calls could be missed. For the commonest calls it
 * reads the clock, and copies their arguments and what they received into memory. It stores no
 * file, sums no output, orders nothing, compresses nothing and writes nothing, so no recorder can
 * cost less.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/prctl.h>
#include <pthread.h>
#include <stdlib.h>

#define RING_SIZE (1 << 20)
#define MOST_COPIED (RING_SIZE / 2)
#define EPOLL_EVENT_SIZE 12
#define STAT_SIZE 144

/* The headers that declare these also declare the wrapped calls, with other types. */
int prctl(int option, ...);
void *memcpy(void *to, const void *from, size_t size);

static __thread __attribute__((tls_model("initial-exec"))) struct {
	char *bytes;
	size_t used;
} ring;

static void note(const long *event, size_t event_size, long received, long size)
{
	static char selector = SYSCALL_DISPATCH_FILTER_ALLOW;

	if (!ring.bytes) {
		ring.bytes = malloc(RING_SIZE);
		prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0l, 0l, &selector);
	}
	size = size < 0 ? 0 : size < MOST_COPIED ? size : MOST_COPIED;
	if (ring.used + event_size + size > RING_SIZE)
		ring.used = 0;
	memcpy(ring.bytes + ring.used, event, event_size);
	memcpy(ring.bytes + ring.used + event_size, (void *)received, size);
	ring.used += event_size + size;
}

static void forget(void)
{
	ring.bytes = NULL;
}

static __attribute__((constructor)) void start(void)
{
	pthread_atfork(NULL, NULL, forget);
}

/* The call has stored @size bytes at @received. Those that return an int leave junk above it. */
#define WRAP(name, received, size)                                                                 \
	long name(long a, long b, long c, long d, long e, long f)                                  \
	{                                                                                          \
		static __typeof__(name) *real;                                                     \
		long result;                                                                       \
                                                                                                   \
		real = real ?: dlsym(RTLD_NEXT, #name);                                            \
		result = real(a, b, c, d, e, f);                                                   \
		note((long[]){ __builtin_ia32_rdtsc(), result, a, b, c }, 5 * sizeof(long),        \
		     received, size);                                                              \
		return result;                                                                     \
	}

WRAP(read, b, result)
WRAP(pread64, b, result)
WRAP(recv, b, result)
WRAP(recvfrom, b, result)
WRAP(epoll_wait, b, (int)result *EPOLL_EVENT_SIZE)
WRAP(fstat64, b, (int)result ? 0 : STAT_SIZE)
WRAP(stat64, b, (int)result ? 0 : STAT_SIZE)
WRAP(gettimeofday, a, a ? 2 * sizeof(long) : 0)
WRAP(write, a, 0)
WRAP(writev, a, 0)
WRAP(send, a, 0)
WRAP(sendto, a, 0)
WRAP(sendmsg, a, 0)
WRAP(sendfile64, a, 0)
WRAP(epoll_ctl, a, 0)
WRAP(poll, a, 0)
WRAP(open64, a, 0)
WRAP(close, a, 0)

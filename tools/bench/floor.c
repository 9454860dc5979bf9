// SPDX-License-Identifier: MIT
/*
 * A library to preload, which does the least that a recorder in the program's process must.
 *
 * It arms Syscall User Dispatch, without which calls could be missed. For the commonest calls it
 * notes the time, the arguments, the result, what they received and a checksum of what they sent.
 * Another process compresses that and writes it to a file. It misses the calls that libc makes for
 * itself, saves no registers, orders nothing and stores no file, so nothing could replay its log.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <zstd.h>

#define CHUNK (128 << 10)
#define CHUNKS 2 /* for each thread */
#define MOST_THREADS 256
#define NAP 1000000 /* nanoseconds */
#define EPOLL_EVENT_SIZE 12
#define STAT_SIZE 144

struct chunk {
	_Atomic size_t full; /* its size, until it is stored */
	char bytes[CHUNK] __attribute__((aligned(64)));
};

static struct {
	_Atomic size_t threads;
	struct chunk chunks[MOST_THREADS][CHUNKS];
} * shared;

static __thread __attribute__((tls_model("initial-exec"))) struct {
	struct chunk *chunks;
	size_t current, used;
} own;

/* @link ends once the program has, or has begun another. */
static void store(int link)
{
	static char compressed[ZSTD_COMPRESSBOUND(CHUNK)];
	ZSTD_CCtx *context = ZSTD_createCCtx();
	FILE *file = tmpfile();

	while (!ppoll(&(struct pollfd){ .fd = link }, 1, &(struct timespec){ .tv_nsec = NAP },
		      NULL)) {
		size_t count = MIN(shared->threads, MOST_THREADS) * CHUNKS;

		for (struct chunk *chunk = *shared->chunks; count--; chunk++) {
			if (!chunk->full)
				continue;
			fwrite(compressed, 1,
			       ZSTD_compressCCtx(context, compressed, sizeof(compressed),
						 chunk->bytes, chunk->full, 1),
			       file);
			chunk->full = 0;
		}
	}
	_exit(0);
}

static void forget(void)
{
	own = (__typeof__(own)){ 0 };
}

/* A thread would cost more: it makes the kernel count references to each of the program's files. */
static __attribute__((constructor)) void start(void)
{
	int link[2];

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (pipe2(link, O_CLOEXEC))
		abort();
	if (!fork()) {
		close(link[1]);
		store(link[0]);
	}
	pthread_atfork(NULL, NULL, forget);
}

/* It never waits, and overwrites what has yet to be stored. */
static void note(const long *event, size_t event_size, long received, long size)
{
	char *end;

	if (!shared)
		return;
	if (!own.chunks) {
		own.chunks = shared->chunks[shared->threads++ % MOST_THREADS];
		/* Allowing a range of addresses costs less than a selector does. */
		prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0l, ~0l, NULL);
	}
	size = MIN(MAX(size, 0), CHUNK / 2);
	if (own.used + event_size + size > CHUNK) {
		own.chunks[own.current].full = own.used;
		own.current = (own.current + 1) % CHUNKS;
		own.used = 0;
	}
	end = own.chunks[own.current].bytes + own.used;
	memcpy(mempcpy(end, event, event_size), (void *)received, size);
	own.used += event_size + size;
}

static long sum(long bytes, long size)
{
	unsigned long checksum = 0, word;

	for (long at = 0; at + (long)sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, (char *)bytes + at, sizeof(word));
		checksum = __builtin_ia32_crc32di(checksum, word);
	}
	return checksum;
}

static long sum_vectors(long vectors, int count)
{
	long checksum = 0;

	for (const long *vector = (long *)vectors; count-- > 0; vector += 2)
		checksum ^= sum(vector[0], vector[1]);
	return checksum;
}

/* As in a recording, it is the time since the last, without the digits that would not compress. */
static long elapsed(void)
{
	static __thread __attribute__((tls_model("initial-exec"))) long last;
	long before = last;

	last = __builtin_ia32_rdtsc() >> 9;
	return last - before;
}

/* The call has stored @size bytes at @received. Those that return an int leave junk above it. */
#define WRAP(name, received, size, ...)                                                            \
	long wrap_##name(long, long, long, long, long, long) __asm__(#name);                       \
	long wrap_##name(long a, long b, long c, long d, long e, long f)                           \
	{                                                                                          \
		static __typeof__(wrap_##name) *real;                                              \
		long result;                                                                       \
                                                                                                   \
		real = real ?: dlsym(RTLD_NEXT, #name);                                            \
		result = real(a, b, c, d, e, f);                                                   \
		{                                                                                  \
			const long event[] = { result, a, __VA_ARGS__ };                           \
                                                                                                   \
			note(event, sizeof(event), received, size);                                \
		}                                                                                  \
		return result;                                                                     \
	}

WRAP(gettimeofday, a, a ? 2 * sizeof(long) : 0)
WRAP(clock_gettime, b, 2 * sizeof(long))
WRAP(read, b, result, b, c, elapsed())
WRAP(pread64, b, result, b, c, elapsed())
WRAP(recv, b, result, b, c, elapsed())
WRAP(recvfrom, b, result, b, c, elapsed())
WRAP(epoll_wait, b, (int)result *EPOLL_EVENT_SIZE, b, elapsed())
WRAP(fstat64, b, (int)result ? 0 : STAT_SIZE, b, elapsed())
WRAP(stat64, b, (int)result ? 0 : STAT_SIZE, b, elapsed())
WRAP(write, a, 0, sum(b, result), elapsed())
WRAP(send, a, 0, sum(b, result), elapsed())
WRAP(sendto, a, 0, sum(b, result), elapsed())
WRAP(writev, a, 0, sum_vectors(b, c), elapsed())
WRAP(sendmsg, a, 0, elapsed())
WRAP(sendfile64, a, 0, b, elapsed())
WRAP(epoll_ctl, a, 0, (int)b, (int)c, elapsed())
WRAP(poll, a, 0, elapsed())
WRAP(open64, a, 0, (int)b, elapsed())
WRAP(close, a, 0, elapsed())
WRAP(fcntl, a, 0, (int)b, elapsed())
WRAP(fcntl64, a, 0, (int)b, elapsed())
WRAP(lseek, a, 0, b, elapsed())

// SPDX-License-Identifier: MIT
/*
 * A library to preload, which does the least that a recorder in the program's process must.
 *
 * It arms Syscall User Dispatch, without which calls could be missed. For the commonest calls it
 * notes the time, the arguments, the result, what they received and a checksum of what they sent.
 * Another thread compresses that and writes it to a file. It misses the calls that libc makes for
 * itself, saves no registers, orders nothing and stores no file, so nothing could replay its log.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/prctl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <zstd.h>

#define CHUNK (128 << 10)
#define EPOLL_EVENT_SIZE 12
#define STAT_SIZE 144

/* The headers that declare these also declare the wrapped calls, with other types. */
int prctl(int option, ...);
void *memcpy(void *to, const void *from, size_t size);

struct chunk {
	size_t size;
	char bytes[CHUNK];
};

static __thread __attribute__((tls_model("initial-exec"))) struct {
	struct chunk *pair, *current;
	pthread_t storer; /* of the other one */
	int has_storer;
} own;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *store(void *argument)
{
	static char compressed[ZSTD_COMPRESSBOUND(CHUNK)];
	static ZSTD_CCtx *context;
	static FILE *file;
	const struct chunk *chunk = argument;
	size_t size;

	pthread_mutex_lock(&lock);
	context = context ?: ZSTD_createCCtx();
	file = file ?: tmpfile();
	size = ZSTD_compressCCtx(context, compressed, sizeof(compressed), chunk->bytes, chunk->size,
				 1);
	fwrite(compressed, 1, size, file);
	pthread_mutex_unlock(&lock);
	return NULL;
}

static void hand_over(void)
{
	pthread_attr_t attributes;
	sigset_t all;

	if (own.has_storer)
		pthread_join(own.storer, NULL);
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	own.has_storer = !pthread_create(&own.storer, &attributes, store, own.current);
	pthread_attr_destroy(&attributes);
	own.current = own.pair + (own.current == own.pair);
	own.current->size = 0;
}

static void note(const long *event, size_t event_size, long received, long size)
{
	static char selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	char *end;

	if (!own.pair) {
		own.current = own.pair = mmap(NULL, 2 * sizeof(*own.pair), PROT_READ | PROT_WRITE,
					      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0l, 0l, &selector);
	}
	size = size < 0 ? 0 : size < CHUNK / 2 ? size : CHUNK / 2;
	if (own.current->size + event_size + size > CHUNK)
		hand_over();
	end = own.current->bytes + own.current->size;
	memcpy(end, event, event_size);
	memcpy(end + event_size, (void *)received, size);
	own.current->size += event_size + size;
}

static void forget(void)
{
	own = (__typeof__(own)){ 0 };
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static __attribute__((constructor)) void start(void)
{
	pthread_atfork(NULL, NULL, forget);
}

static long sum(long bytes, long size)
{
	unsigned long checksum = 0, word;

	for (long at = 0; at + (long)sizeof(word) <= size; at += sizeof(word)) {
		__builtin_memcpy(&word, (char *)bytes + at, sizeof(word));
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
	long name(long a, long b, long c, long d, long e, long f)                                  \
	{                                                                                          \
		static __typeof__(name) *real;                                                     \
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

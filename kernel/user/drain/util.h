/* SPDX-License-Identifier: MIT */
/* Messages, memory and clocks for the rest of the drain. */
#ifndef OD_DRAIN_UTIL_H
#define OD_DRAIN_UTIL_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (1u << (n))
#define __printf(string, first) __attribute__((format(printf, string, first)))

#define MILLISECOND 1000000ll
#define SECOND (1000 * MILLISECOND)

enum exit_status {
	EXIT_TROUBLE = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNALLED = 128, /* plus the signal */
};

/* Prints one line on stderr, with control characters escaped. */
void say(const char *format, ...) __printf(1, 2);
/* Whether say() shows @text as it is. */
bool is_printable(const char *text);

/* These end the drain when memory runs out, which leaves a valid log and a running program. */
void *must(void *allocation);
char *text_of(const char *format, ...) __printf(1, 2);

/* A set is a tsearch() tree, which starts as NULL. It holds pointers to the caller's items. */
typedef int set_order(const void *left, const void *right);
void *set_find(void *const *set, const void *key, set_order *order);
void set_add(void **set, void *item, set_order *order);

/* Frees the items that @is_spent says so of. It may release what they hold. */
void set_sweep(void **set, set_order *order, bool (*is_spent)(void *item));

/* Makes *@array, which has *@count items of @size bytes, one longer. Returns the zeroed item. */
void *array_extend(void *array, size_t *count, size_t size);
#define APPEND(array, count) ((__typeof__(array))array_extend(&(array), &(count), sizeof(*(array))))
#define for_each(item, array, count)                                                               \
	for (__typeof__(&*(array)) item = (array); item < (array) + (count); item++)

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

static inline __s64 nanoseconds(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline __s64 now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return nanoseconds(time);
}

/* The link in /proc that names and reopens a descriptor. */
struct fd_link {
	int directory; /* held open, since the way to it costs more than the link does */
	char name[16];
};

struct fd_link fd_link(int fd);

/* What that link says, which the caller frees. */
char *fd_path(int fd);

#endif

// SPDX-License-Identifier: MIT
/*
 * Stands in for AddressSanitizer's library, which cannot share a process with the program.
 *
 * The compiler calls this before each access to memory. Freed parts of the arena are filled with a
 * word that no state holds, so a checkpoint takes the marks back with the rest. The number of
 * accesses measures work, whatever else the machine is doing.
 */
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/assert.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/world.h"

#define POISON 0xdeadf4eed0b10c55
#define ASKS_FOR_COST 77 /* as the exit status of the first process */
#define UNHEARD_OF (1ul << 30) /* a block of this size comes from the end of what is used */
#define MAX_AT_ONE_EVENT (1 << 26) /* accesses */
/* The first word of a free block holds the allocator's link, so the second speaks for both. */
#define AFTER_LINK (POISON + 1)
#define BLOCK 64

struct tally {
	__u64 accesses;
	__u64 events; /* at the latest look */
	__u64 start, end; /* of all that has been poisoned */
	bool told;
};
OD_SHARED(struct tally, tally);

static bool is_link(const __u64 *word)
{
	return (__u64)word % BLOCK == 0 && word[1] == AFTER_LINK;
}

static bool is_poisoned(const __u64 *word)
{
	return *word == POISON || *word == AFTER_LINK || is_link(word);
}

void __asan_poison_memory_region(void *start, size_t size)
{
	__u64 *word = (__u64 *)OD_ALIGN8((__u64)start), *end = start + size;

	if (tally) {
		tally->start = od_min(tally->start ?: (__u64)word, (__u64)word);
		tally->end = od_max(tally->end, (__u64)end);
	}
	if ((__u64)word % BLOCK == 0 && word < end) {
		word[1] = AFTER_LINK;
		word += 2;
	}
	for (; word + 1 <= end; word++)
		*word = POISON;
}

void __asan_unpoison_memory_region(void *start, size_t size)
{
	for (__u64 *word = start; (char *)word < (char *)start + size; word++) {
		if (is_link(word))
			word[1] = POISON;
		else if (is_poisoned(word))
			*word = 0;
	}
}

/* For tests/support/checked_engine.py. */
static void __attribute__((noinline)) tell(void)
{
	tally->told = true;
	od_assume("cost %lu %lu %lu", (long)tally->accesses,
		  (char *)od_alloc(UNHEARD_OF) - (char *)tally,
		  (long)(od_zone_hint(0) - OD_ZONE_HEAP));
}

static void __attribute__((noinline, noreturn)) complain(const char *fault, void *caller)
{
	char text[96];

	tally = NULL;
	od_format(text, sizeof(text), "%s at 0x%lx", fault, (long)caller);
	od_internal_error(text);
}

static void __attribute__((noinline)) check_progress(void *caller)
{
	const struct od_counts *counts = &od_control->counts;
	__u64 events = counts->matched + counts->added + counts->deleted + counts->replaced;

	if (events == tally->events && !od_world->live)
		complain("it loops", caller);
	tally->events = events;
}

static inline void check(__u64 address, void *caller)
{
	if (!tally)
		return;
	if (++tally->accesses % MAX_AT_ONE_EVENT == 0)
		check_progress(caller);
	if (address >= tally->start && address < tally->end &&
	    is_poisoned((__u64 *)(address & ~7ul)))
		complain("it uses memory that is not allocated", caller);
	if (od_control->status == ASKS_FOR_COST && !tally->told)
		tell();
}

#define CHECKER(access)                                                                            \
	void __asan_##access##_noabort(__u64 address)                                              \
	{                                                                                          \
		check(address, __builtin_return_address(0));                                       \
	}
#define CHECKERS(size) CHECKER(load##size) CHECKER(store##size)

CHECKERS(1)
CHECKERS(2)
CHECKERS(4)
CHECKERS(8)
CHECKERS(16)
CHECKERS(N)

void __asan_handle_no_return(void)
{
}

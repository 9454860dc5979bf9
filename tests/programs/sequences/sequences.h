/* SPDX-License-Identifier: MIT */
/*
 * Random sequences of calls, whose results in a replay must be Linux's. See support/sequences.py.
 *
 * An operation makes a few calls and prints what they gave. It must print the same in every native
 * run, so no pid, time or descriptor number, and must never wait for good. Each sequence has a
 * process and a working directory of its own.
 */
#pragma once

#include "check.h"

struct operation {
	struct operation *next;
	const char *family, *name;
	unsigned int weight;
	void (*run)(void);
};

/* Defines an operation, which is drawn in proportion to its weight if its family is asked for. */
#define OPERATION(family, name, weight)                                                            \
	static void run_##name(void);                                                              \
	static void __attribute__((constructor)) enlist_##name(void)                               \
	{                                                                                          \
		static struct operation self = { NULL, #family, #name, weight, run_##name };       \
		enlist(&self);                                                                     \
	}                                                                                          \
	static void run_##name(void)

#define ONE_OF(...)                                                                                \
	({                                                                                         \
		const long choices[] = { __VA_ARGS__ };                                            \
		choices[below(sizeof(choices) / sizeof(*choices))];                                \
	})

/* What a slot holds. Each is a bit, so that an operation can ask for one of several. */
enum kind {
	PIPE = 1 << 0,
	EVENTFD = 1 << 1,
	EPOLL = 1 << 2,
	REGULAR = 1 << 3,
	UNIX_STREAM = 1 << 4,
	UNIX_PACKETS = 1 << 5,
	UNIX_DATAGRAMS = 1 << 6,
	TCP = 1 << 7,
	UDP = 1 << 8,
	TIMERFD = 1 << 9,
	SIGNALFD = 1 << 10,
	PIDFD = 1 << 11,
	INOTIFY = 1 << 12,
	UNIX = UNIX_STREAM | UNIX_PACKETS | UNIX_DATAGRAMS,
	SOCKET = UNIX | TCP | UDP,
	ANY = ~0,
};

#define SLOTS 10

/* A descriptor that later operations may use. It does not block. */
struct slot {
	int number; /* which stands for it in what is printed */
	int fd;
	enum kind kind; /* 0 if the slot is free */
};

extern struct slot slots[SLOTS];
extern unsigned int seed;
/* Whether the recorded program has some of this sequence's operations too. */
extern bool mixed;

void enlist(struct operation *operation);
/* An operation's numbers depend only on the seed and on its place in the sequence. */
unsigned int below(unsigned int limit);
/* One of the slots that hold these kinds, or NULL. */
struct slot *pick(enum kind kinds);
/* Puts @fd in a slot, and closes another descriptor if none is free. NULL if @fd is negative. */
struct slot *keep(int fd, enum kind kind);
void drop(struct slot *slot);
/* Prints the text, then @result or the name of errno if that is -1. Returns @result. */
long show(long result, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define MAX_BYTES (300 << 10)

/* MAX_BYTES of them, others each time. */
const char *some_bytes(void);
/* A size that is small, or near a boundary that matters to @slot. */
size_t some_size(const struct slot *slot);
/* False for a Unix datagram socket that is not connected. */
bool has_recipient(const struct slot *slot);
unsigned int digest(const void *bytes, long size);

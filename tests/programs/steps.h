/* SPDX-License-Identifier: MIT */
/*
 * The steps from which generator.py makes concurrent programs.
 *
 * Each task folds all that it observes into a digest, which it prints when it ends. No step
 * blocks for good, but for receive(), which needs a send() to the same task by the same route.
 * This header includes nothing, so that a generated program compiles quickly.
 */
#pragma once

#define MAX_TASKS 8

enum kind {
	THREAD,
	PROCESS
};

enum memory {
	PRIVATE,
	ANONYMOUS,
	MAPPED_FILE,
	POSIX,
	SYSTEM_V,
	MEMORIES
};

/* PRIVATE_CONDITION joins only the threads of one process. */
enum route {
	PIPE,
	STREAM,
	DATAGRAM,
	EVENT,
	SEMAPHORE,
	PRIVATE_CONDITION,
	SHARED_CONDITION,
	SIGNAL
};

/* The generated program defines these. Task 0 is the first. */
extern void (*const tasks[])(void);
extern const int task_count;

void observe(unsigned long value);
void trace(int line);

/* A task waits for those that it spawned before it ends. */
void spawn(int task, enum kind kind);

volatile unsigned long *counter(enum memory memory);
void lock(enum memory memory);
void unlock(enum memory memory);

void send_to(int task, enum route route);
void receive(enum route route);

/* Every task may write to one pipe and one file, and read what has come so far. */
void offer(void);
void grab(void);
void append(void);
void measure(void);

void interrupt(int task);
void arm_timer(int microseconds);
void await_timer(int microseconds);
void nap(int microseconds);
void yield(void);
void read_clock(void);

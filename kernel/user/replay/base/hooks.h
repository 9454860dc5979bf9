/* SPDX-License-Identifier: MIT */
/*
 * Where the debugger follows the replayer, or takes its place.
 *
 * Each program that is built from the replayer defines one table: main/alone.c the replayer's own,
 * and kernel/user/debug the stepper's. A member is NULL unless that program needs it.
 */
#ifndef OD_REPLAY_BASE_HOOKS_H
#define OD_REPLAY_BASE_HOOKS_H

#include "kernel/user/elf.h"
#include "kernel/user/replay/base/world.h"

struct od_hooks {
	/* Before the first fork. */
	void (*setup)(void);
	/* Runs the program's code, from the registers in od_cpu(). Never NULL, and never returns.
	 */
	void (*resume)(void);
	/* The replay has ended. Likewise. */
	void (*linger)(void);
	/* Every run must be the same to the instruction: no timer stops code, and none overlaps. */
	bool counts_ticks;

	/* These take the place of the replayer's own, which they may call. */
	od_handler *handlers[OD_FAMILY_COUNT];
	long (*write_file)(struct od_task *task, struct od_object *object, const char *bytes,
			   __u64 size, __u64 offset);
	void (*emit)(struct od_object *object, const char *bytes, __u64 size);
	/* Whether the task's next step is a forced stop that its code is to run up to. */
	bool (*runs_to_stop)(struct od_task *task);
	/* Whether a task that has ended must not be freed. */
	bool (*needs_task)(const struct od_task *task);

	/* The rest are only told. */
	void (*unmapped_program)(void);
	void (*loaded)(const struct od_elf *elf);
	void (*changes_mappings)(__u64 start, __u64 end);
	/* The arguments are those of od_patch_instructions. */
	void (*patched)(__u64 start, __u64 size, __u64 offset, const __u64 *sites, __u64 count);
	/* A signal is about to enter its handler, or to end the running process. */
	void (*signal_acts)(int signal);
};

extern const struct od_hooks od_hooks;

#define od_hook(name, ...) (od_hooks.name ? od_hooks.name(__VA_ARGS__) : (void)0)

/* Leaves the engine for the program's code. */
static inline void __attribute__((noreturn)) od_run_program(void)
{
	od_hooks.resume();
	__builtin_unreachable();
}

#endif

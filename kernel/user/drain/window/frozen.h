/* SPDX-License-Identifier: MIT */
/* What the processes say of themselves while they rest. See kernel/user/freeze.h. */
#ifndef OD_DRAIN_FROZEN_H
#define OD_DRAIN_FROZEN_H

#include "kernel/abi/mapping.h"
#include "kernel/user/drain/window/descriptions.h"
#include "kernel/user/freeze.h"

struct descriptor {
	struct od_frozen_fd fd;
	struct description *description;
};

struct place {
	int fd; /* or -1 */
	char *path; /* NULL if it has none */
	int root; /* in which @path is its name */
};

struct process {
	pid_t pid;
	__u32 fd_limit;
	char *status; /* from /proc */
	bool is_described;
	struct od_frozen_process frozen;
	char *stack;
	size_t stack_size;
	struct od_frozen_thread *threads;
	size_t thread_count;
	struct od_mapping *mappings;
	struct description **backings; /* by mapping; NULL for a private one */
	size_t mapping_count;
	struct descriptor *descriptors; /* by number */
	size_t descriptor_count;
	struct place root, cwd;
	__u32 main_task; /* has its pid. It is one of @threads, unless it has ended. */
};

extern struct process *processes;
extern size_t process_count;

/* Why there will be no snapshot, or NULL. */
extern char *frozen_failure;

/* Forgets all, and takes descriptions for @attempt, or for none. */
void frozen_reset(__u32 attempt);

/* Expects one of @pid, of which @tid is a thread. Pointers to the others may move. */
struct process *frozen_expect(pid_t pid, pid_t tid);
struct process *frozen_find(pid_t pid);

/* Serves OD_ASK_DESCRIBE. It sets those of @attached to -1 that it keeps. */
void frozen_take(const struct od_request *request, const char *bytes, size_t size, int *attached);

void frozen_fail(pid_t pid, const char *reason);

#endif

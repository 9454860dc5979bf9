// SPDX-License-Identifier: MIT
#include "kernel/user/drain/window/frozen.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernel/user/drain/proc.h"

#define MAX_STACK (1ul << 30)

struct process *processes;
size_t process_count;
char *frozen_failure;

static __u32 awaited;

static void forget_place(struct place *place)
{
	if (place->fd >= 0)
		close(place->fd);
	free(place->path);
}

void frozen_reset(__u32 attempt)
{
	for_each(process, processes, process_count)
	{
		free(process->status);
		free(process->stack);
		free(process->threads);
		free(process->mappings);
		free(process->backings);
		free(process->descriptors);
		forget_place(&process->root);
		forget_place(&process->cwd);
	}
	descriptions_clear();
	free(processes);
	free(frozen_failure);
	processes = NULL;
	frozen_failure = NULL;
	process_count = 0;
	awaited = attempt;
}

struct process *frozen_find(pid_t pid)
{
	for_each(process, processes, process_count) if (process->pid == pid) return process;
	return NULL;
}

struct process *frozen_expect(pid_t pid, pid_t tid)
{
	struct process *process = frozen_find(pid);

	if (process)
		return process;
	process = APPEND(processes, process_count);
	process->pid = pid;
	process->root.fd = process->cwd.fd = -1;
	process->status = proc_read(NULL, "%d/task/%d/status", pid, tid);
	process->fd_limit = proc_number(process->status, "FDSize:", 10, 0);
	if (!process->fd_limit)
		frozen_fail(pid, "/proc does not show it");
	return process;
}

void frozen_fail(pid_t pid, const char *reason)
{
	frozen_failure = frozen_failure ?: text_of("process %d: %s", pid, reason);
}

static bool take_descriptors(struct process *process, const char *bytes, size_t size, int *attached)
{
	for (size_t i = 0; i < size / sizeof(struct od_frozen_fd); i++) {
		struct descriptor *descriptor;

		if (i == OD_MAX_ATTACHED || attached[i] < 0) {
			frozen_fail(process->pid,
				    "the recorder's own limit on open files is too low");
			break;
		}
		descriptor = APPEND(process->descriptors, process->descriptor_count);
		memcpy(&descriptor->fd, bytes + i * sizeof(descriptor->fd), sizeof(descriptor->fd));
		descriptor->description = descriptions_add(attached[i]);
		attached[i] = -1;
		if ((__u32)descriptor->fd.fd >= process->fd_limit)
			return false;
	}
	return true;
}

static void take_place(struct place *place, int *fd, int root)
{
	struct stat status;

	if (place->fd >= 0 || fstat(*fd, &status))
		return;
	*place = (struct place){ *fd, fd_path(*fd), -1 };
	place->root = descriptions_find_root(place->path, status.st_dev, status.st_ino, root);
	if (place->root < 0) {
		free(place->path);
		place->path = NULL;
	}
	*fd = -1;
}

static bool take_process(struct process *process, const char *bytes, size_t size)
{
	if (size != sizeof(process->frozen))
		return false;
	memcpy(&process->frozen, bytes, size);
	for_each(descriptor, process->descriptors, process->descriptor_count)
		descriptions_name(descriptor->description, process->root.fd);
	process->is_described = process->frozen.helper < OD_CHANNELS && process->thread_count &&
				process->stack_size >= sizeof(__u64);
	return process->is_described;
}

/* Returns false if it is none that the engine would send. */
static bool take_part(struct process *process, __u32 part, const char *bytes, size_t size,
		      int *attached)
{
	struct od_frozen_thread *thread;

	switch (part) {
	case OD_PART_STACK:
		process->stack = must(realloc(process->stack, process->stack_size + size + 1));
		*(char *)mempcpy(process->stack + process->stack_size, bytes, size) = '\0';
		return (process->stack_size += size) < MAX_STACK;
	case OD_PART_THREADS:
		if (size != sizeof(*thread))
			return false;
		thread = memcpy(APPEND(process->threads, process->thread_count), bytes, size);
		return thread->fpu_size <= sizeof(thread->fpu);
	case OD_PART_MAPPINGS:
		for (; size >= sizeof(struct od_mapping); size -= sizeof(struct od_mapping)) {
			memcpy(APPEND(process->mappings, process->mapping_count), bytes,
			       sizeof(struct od_mapping));
			bytes += sizeof(struct od_mapping);
		}
		return !size;
	case OD_PART_DESCRIPTORS:
		return take_descriptors(process, bytes, size, attached);
	case OD_PART_PLACES:
		take_place(&process->root, &attached[0], attached[0]);
		take_place(&process->cwd, &attached[1], process->root.fd);
		return true;
	case OD_PART_PROCESS:
		return take_process(process, bytes, size);
	case OD_PART_FAILURE:
		frozen_fail(process->pid, bytes);
		return true;
	}
	return false;
}

void frozen_take(const struct od_request *request, const char *bytes, size_t size, int *attached)
{
	struct process *process =
		awaited && request->value == awaited ? frozen_find(request->serial) : NULL;

	if (process && !process->is_described &&
	    !take_part(process, request->flags, bytes, size, attached))
		frozen_fail(process->pid, "it overwrote the recorder's memory");
}

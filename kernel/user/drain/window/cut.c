// SPDX-License-Identifier: MIT
#include "kernel/user/drain/window/cut.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "kernel/user/drain/carried.h"
#include "kernel/user/drain/facts.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/rings.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/store.h"
#include "kernel/user/drain/tree.h"
#include "kernel/user/drain/window/frozen.h"

/* Tasks round their times down to this, and none of theirs may fall before the window. */
#define TIME_GRAIN 256

struct numbers {
	__u32 *of;
	size_t count;
};

/* What some shared mappings show. */
struct backing {
	__u64 object; /* for anonymous memory */
	const struct origin *origin; /* for a file */
	bool is_written;
	struct description *description;
	__u32 file;
};

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const __u32 *)left, *(const __u32 *)right);
}

static void add(struct numbers *numbers, __u32 number)
{
	if (number)
		*APPEND(numbers->of, numbers->count) = number;
}

static void make_distinct(struct numbers *numbers)
{
	size_t kept = 0;

	if (numbers->count)
		qsort(numbers->of, numbers->count, sizeof(*numbers->of), by_value);
	for_each(number, numbers->of, numbers->count) if (!kept || *number != numbers->of[kept - 1])
		numbers->of[kept++] = *number;
	numbers->count = kept;
}

/* A thread that execs takes over its process's id, so the first process's may be another task's. */
static void list_tasks(struct numbers *tasks)
{
	add(tasks, 1);
	for_each(process, processes, process_count)
	{
		for_each(thread, process->threads, process->thread_count)
		{
			add(tasks, thread->task);
			if ((pid_t)thread->tid == process->pid)
				process->main_task = thread->task;
		}
		if (process->pid == (pid_t)session->facts.pid && process->main_task > 1)
			frozen_fail(process->pid, "a thread other than its first has called exec");
		else if (process->pid == (pid_t)session->facts.pid)
			process->main_task = 1;
		else if (!process->main_task)
			process->main_task =
				__atomic_add_fetch(&session->last_task, 1, __ATOMIC_SEQ_CST);
		add(tasks, process->main_task);
	}
	make_distinct(tasks);
}

static bool is_shared(const struct od_mapping *mapping)
{
	return mapping->kind == OD_MAPPING_SHARED ||
	       (mapping->kind == OD_MAPPING_VIEW && mapping->file);
}

static void list_files(struct numbers *files, const struct process *process)
{
	add(files, process->frozen.program);
	if (!carried_find(process->frozen.program))
		frozen_fail(process->pid, "its program is not stored");
	for_each(mapping, process->mappings, process->mapping_count)
	{
		const struct origin *origin = carried_find(mapping->file);

		add(files, mapping->file);
		if (mapping->file && (!origin || (is_shared(mapping) && origin->held < 0)))
			frozen_fail(process->pid, "the recorder has lost a file that it maps");
	}
	for_each(descriptor, process->descriptors, process->descriptor_count)
	{
		if (carried_find(descriptor->fd.file))
			add(files, descriptor->description->file = descriptor->fd.file);
	}
}

static struct backing *backing_of(struct backing **backings, size_t *count,
				  const struct od_mapping *mapping)
{
	const struct origin *origin = carried_find(mapping->file);

	for_each(backing, *backings,
		 *count) if (origin ? backing->origin &&
					      backing->origin->device == origin->device &&
					      backing->origin->inode == origin->inode
				    : backing->object == mapping->object) return backing;
	*APPEND(*backings, *count) =
		(struct backing){ .object = origin ? 0 : mapping->object, origin };
	return &(*backings)[*count - 1];
}

/* A shared file is stored as it is now. The pages of anonymous memory come from a helper. */
static void back(struct backing *backing, const struct process *process)
{
	int held = backing->origin ? backing->origin->held : -1;
	struct od_stored stored;

	backing->description =
		descriptions_add_backing(held, backing->is_written ? O_RDWR : O_RDONLY);
	descriptions_name(backing->description, process->root.fd);
	if (held < 0)
		return;
	if (store_file(held, OD_ASK_MAPPED | (backing->is_written ? STORE_ANEW : 0), &stored))
		backing->file = stored.file;
	else
		frozen_fail(process->pid, "the recorder cannot read a file that it shares");
}

static void back_shared_mappings(void)
{
	struct backing *backings = NULL;
	size_t count = 0;

	for_each(process, processes, process_count)
		for_each(mapping, process->mappings, process->mapping_count) if (is_shared(mapping))
			backing_of(&backings, &count, mapping)
				->is_written |= mapping->kind == OD_MAPPING_SHARED;
	for_each(process, processes, process_count)
	{
		process->backings =
			must(calloc(process->mapping_count + 1, sizeof(*process->backings)));
		for_each(mapping, process->mappings, process->mapping_count)
		{
			struct backing *backing =
				is_shared(mapping) ? backing_of(&backings, &count, mapping) : NULL;
			off_t end = mapping->offset + mapping->end - mapping->start, *size;

			if (!backing)
				continue;
			if (!backing->description)
				back(backing, process);
			process->backings[mapping - process->mappings] = backing->description;
			mapping->file = backing->file;
			size = &backing->description->status.st_size;
			*size = backing->origin ? *size : MAX(*size, end);
		}
	}
	free(backings);
}

static void describe_start(struct od_facts *facts, __u64 time)
{
	const struct process *first = frozen_find(facts->pid);
	const char *cwd = (first ?: processes)->cwd.path;

	facts->flags |= OD_FACTS_SNAPSHOT;
	facts->monotonic = time;
	facts->realtime = now(CLOCK_REALTIME) - (now(CLOCK_MONOTONIC) - time);
	snprintf(facts->cwd, sizeof(facts->cwd), "%s", cwd ?: "/");
	if (first)
		facts_describe_process(facts, first->status);
}

static void write_numbering(const struct od_window_numbers *window, const struct numbers *tasks,
			    const struct numbers *files)
{
	size_t size = sizeof(*window) + (tasks->count + files->count) * sizeof(__u32);
	char *body = must(malloc(size)), *end = mempcpy(body, window, sizeof(*window));

	end = mempcpy(end, tasks->of, tasks->count * sizeof(__u32));
	memcpy(end, files->of, files->count * sizeof(__u32));
	output_begin_window(body, size);
	free(body);
}

__u64 cut_make(void)
{
	__u64 time = (now(CLOCK_MONOTONIC) & -TIME_GRAIN) - TIME_GRAIN;
	struct numbers tasks = { 0 }, files = { 0 };
	struct od_facts facts = session->facts;
	struct od_window_numbers window;

	list_tasks(&tasks);
	for_each(process, processes, process_count) list_files(&files, process);
	make_distinct(&files);
	describe_start(&facts, time);
	if (frozen_failure || !output_begin(NEXT_LOG, &facts)) {
		free(tasks.of);
		free(files.of);
		return 0;
	}
	window.tasks = (struct od_numbering){ load(session->last_task), tasks.count };
	window.files = (struct od_numbering){ store_cut(), files.count };
	write_numbering(&window, &tasks, &files);
	rings_cut((struct cut){ window.tasks.base, tasks.of, tasks.count });
	for_each(file, files.of, files.count) carried_repeat(*file);
	free(files.of);
	trees[1]->logs = NEXT_LOG;
	back_shared_mappings();
	descriptions_finish();
	return time;
}

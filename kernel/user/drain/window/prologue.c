// SPDX-License-Identifier: MIT
#include "kernel/user/drain/window/prologue.h"

#include <asm/prctl.h>
#include <elf.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "kernel/user/drain/carried.h"
#include "kernel/user/drain/proc.h"
#include "kernel/user/drain/rings.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/walk.h"
#include "kernel/user/drain/window/openings.h"

#define PAGE 4096
#define THREAD_FLAGS                                                                               \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)
#define ROBUST_HEAD_SIZE 24
#define NAME_SIZE 16

/* Memory is restored at this time, and tasks go on just after it. */
static __u64 restoring_time;
static int first_status;

static struct script begin_task(__u32 task, pid_t tid)
{
	struct script script = { task, restoring_time, NULL, 0, 0 };

	script_event(&script, OD_EVENT_OWN, OD_OWN_START, 0, &(__u64){ tid }, 1);
	return script;
}

static void add_clone(struct script *script, __u32 task, pid_t tid, __u64 flags)
{
	SCRIPT_CALL(script, clone, tid, flags, 0, 0, 0, 0);
	script_item(script, OD_ITEM_CHILD, 0, &(struct od_child){ task, flags },
		    sizeof(struct od_child));
}

/* The path by which the program was run. The auxiliary vector follows two lists. */
static const char *name_of(const struct process *process)
{
	const __u64 *words = (const void *)process->stack;
	size_t count = process->stack_size / sizeof(*words), at = 1;
	__u64 bottom = process->frozen.image.stack_top - process->stack_size;

	for (int lists = 0; at < count && lists < 2; at++)
		lists += !words[at];
	for (; at + 1 < count && words[at] != AT_NULL; at += 2)
		if (words[at] == AT_EXECFN && words[at + 1] - bottom < process->stack_size)
			return process->stack + (words[at + 1] - bottom);
	return "";
}

static void add_exec(struct script *script, const struct process *process)
{
	struct od_image image = process->frozen.image;

	image.ignored_signals = image.blocked_signals = 0;
	for_each(mapping, process->mappings,
		 process->mapping_count) if (mapping->kind == OD_MAPPING_STACK) image.stack_limit =
		MAX(image.stack_limit, image.stack_top - mapping->start);
	SCRIPT_CALL(script, execve, 0, GIVEN, 0, 0);
	script_item(script, OD_ITEM_INPUT, 0, name_of(process), strlen(name_of(process)));
	script_item(script, OD_ITEM_MAPPED, 0, &process->frozen.program, sizeof(__u32));
	script_item(script, OD_ITEM_IMAGE, 0, &image, sizeof(image));
	script_item(script, OD_ITEM_STACK, 0, process->stack, process->stack_size);
}

/* A debugger finds a library by its path. */
static void note_library(const struct process *process, __u32 file)
{
	const struct origin *origin = carried_find(file);
	int root = descriptions_find_root(origin->path, origin->device, origin->inode,
					  process->root.fd);

	if (root >= 0)
		walk_note(root, origin->path, file, false);
}

static void add_mapping(struct script *script, const struct process *process, size_t index)
{
	const struct od_mapping *mapping = &process->mappings[index];
	const struct description *backing = process->backings[index];
	__u64 size = mapping->end - mapping->start;
	int flags = backing ? MAP_SHARED : MAP_PRIVATE | (mapping->file ? 0 : MAP_ANONYMOUS);

	SCRIPT_CALL(script, mmap, mapping->start, mapping->start, size, mapping->protection,
		    flags | MAP_FIXED, backing ? openings_slot(backing) : -1,
		    flags & MAP_ANONYMOUS ? 0 : mapping->offset);
	if (mapping->file)
		script_item(script, OD_ITEM_MAPPED, 0, &mapping->file, sizeof(mapping->file));
	if (mapping->file && mapping->protection & PROT_EXEC && !backing)
		note_library(process, mapping->file);
	if (mapping->traits & OD_MAPPING_NOT_FORKED)
		SCRIPT_CALL(script, madvise, 0, mapping->start, size, MADV_DONTFORK);
	if (mapping->traits & OD_MAPPING_WIPED)
		SCRIPT_CALL(script, madvise, 0, mapping->start, size, MADV_WIPEONFORK);
}

static void add_memory(struct script *script, const struct process *process)
{
	__u64 heap = roundup(process->frozen.image.brk, PAGE);

	/* From such a mapping on, a replay has cpuid trap as the recorder has. */
	if (process->frozen.generates_code) {
		SCRIPT_CALL(script, mmap, heap, heap, PAGE, PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
		SCRIPT_CALL(script, munmap, 0, heap, PAGE);
	}
	SCRIPT_CALL(script, brk, process->frozen.brk, process->frozen.brk);
	for (size_t i = 0; i < process->mapping_count; i++)
		if (process->mappings[i].kind != OD_MAPPING_STACK)
			add_mapping(script, process, i);
}

static void add_places(struct script *script, const struct process *process)
{
	const struct place *cwd = &process->cwd, *root = &process->root;

	if (cwd->path) {
		walk_note(cwd->root, cwd->path, 0, false);
		SCRIPT_CALL(script, chdir, 0, GIVEN);
		script_item(script, OD_ITEM_INPUT, 0, cwd->path, strlen(cwd->path));
	}
	if (root->path && root->path[1]) {
		walk_note(root->root, root->path, 0, false);
		SCRIPT_CALL(script, chroot, 0, GIVEN);
		script_item(script, OD_ITEM_INPUT, 0, root->path, strlen(root->path));
	}
}

static void add_settings(struct script *script, const struct process *process)
{
	static const __u64 default_action[4];

	for (size_t signal = 1; signal < ARRAY_SIZE(process->frozen.actions); signal++) {
		const __u64 *action = process->frozen.actions[signal];

		if (!memcmp(action, default_action, sizeof(default_action)) || signal == SIGKILL ||
		    signal == SIGSTOP)
			continue;
		SCRIPT_CALL(script, rt_sigaction, 0, signal, GIVEN, 0, sizeof(__u64));
		script_item(script, OD_ITEM_INPUT, 1, action, sizeof(default_action));
	}
	SCRIPT_CALL(script, umask, session->facts.umask,
		    proc_number(process->status, "Umask:", 8, 0));
	if ((pid_t)proc_number(process->status, "NSpgid:", 10, 0) == process->pid)
		SCRIPT_CALL(script, setpgid, 0, 0, 0);
	add_places(script, process);
}

static void add_thread(struct script *script, const struct od_frozen_thread *thread)
{
	char name[NAME_SIZE] = "",
	     *text = proc_read(NULL, "%d/task/%d/comm", thread->tid, thread->tid);

	SCRIPT_CALL(script, arch_prctl, 0, ARCH_SET_FS, thread->fs_base);
	SCRIPT_CALL(script, set_tid_address, thread->tid, thread->clear_tid);
	SCRIPT_CALL(script, set_robust_list, 0, thread->robust_list, ROBUST_HEAD_SIZE);
	SCRIPT_CALL(script, rt_sigprocmask, 0, SIG_SETMASK, GIVEN, 0, sizeof(thread->mask));
	script_item(script, OD_ITEM_INPUT, 1, &thread->mask, sizeof(thread->mask));
	if (thread->signal_stack[2]) {
		SCRIPT_CALL(script, sigaltstack, 0, GIVEN, 0);
		script_item(script, OD_ITEM_INPUT, 0, thread->signal_stack,
			    sizeof(thread->signal_stack));
	}
	if (text) {
		memcpy(name, text, MIN(strcspn(text, "\n"), sizeof(name) - 1));
		SCRIPT_CALL(script, prctl, 0, PR_SET_NAME, GIVEN);
		script_item(script, OD_ITEM_INPUT, 1, name, strlen(name));
	}
	free(text);
}

static void add_threads(struct script *main, const struct process *process)
{
	for_each(thread, process->threads, process->thread_count)
	{
		struct script own;

		if (thread->task == process->main_task)
			continue;
		add_clone(main, thread->task, thread->tid, THREAD_FLAGS);
		own = begin_task(thread->task, thread->tid);
		add_thread(&own, thread);
		script_flush(&own);
	}
	for_each(thread, process->threads,
		 process->thread_count) if (thread->task == process->main_task)
		add_thread(main, thread);
}

static struct process *parent_of(const struct process *process)
{
	return frozen_find(proc_number(process->status, "PPid:", 10, 0));
}

/* The first process also stands in for the parents that have ended. They get no SIGCHLD. */
static void add_forks(struct script *script, pid_t pid)
{
	for_each(child, processes, process_count)
	{
		const struct process *parent = parent_of(child);

		if (child->pid != (pid_t)session->facts.pid &&
		    (parent ? parent->pid : (pid_t)session->facts.pid) == pid)
			add_clone(script, child->main_task, child->pid, parent ? SIGCHLD : 0);
	}
}

static struct script begin_first(const struct process *model)
{
	struct script script = { 1, restoring_time, NULL, 0, 0 };

	add_exec(&script, model);
	openings_make(&script);
	add_forks(&script, session->facts.pid);
	return script;
}

static void add_process(struct script *script, const struct process *process)
{
	add_memory(script, process);
	openings_arrange(script, process);
	add_settings(script, process);
	add_threads(script, process);
	script_flush(script);
}

static void add_first_ending(struct script *script)
{
	siginfo_t info = { .si_signo = WTERMSIG(first_status) };

	if (!WIFSIGNALED(first_status))
		return SCRIPT_CALL(script, exit_group, 0, WEXITSTATUS(first_status));
	script_event(script, OD_EVENT_SIGNAL, info.si_signo, 0,
		     (__u64[]){ OD_SIGNAL_AFTER, true, 0 }, 3);
	script_item(script, OD_ITEM_SIGINFO, 0, &info, sizeof(info));
}

void prologue_begin(__u64 time, int status)
{
	const struct process *first = frozen_find(session->facts.pid);
	struct route *routes = must(calloc(process_count, sizeof(*routes)));
	struct script script;

	restoring_time = time - 2;
	first_status = status;
	script = begin_first(first ?: processes);
	if (first) {
		add_process(&script, first);
	} else {
		add_first_ending(&script);
		script_flush(&script);
	}
	for_each(process, processes, process_count)
	{
		routes[process - processes] =
			(struct route){ process->frozen.helper, process->main_task };
		if (process == first)
			continue;
		script = begin_task(process->main_task, process->pid);
		add_forks(&script, process->pid);
		add_exec(&script, process);
		add_process(&script, process);
	}
	rings_route(routes, process_count);
	free(routes);
}

static void add_resumption(const struct od_frozen_thread *thread)
{
	struct script script = { thread->task, 1, NULL, 0, 0 };

	/* A task that has logged nothing counts from 0, and so is at worst a nanosecond late. */
	script_event(&script, OD_EVENT_OWN, OD_OWN_RESUME, thread->time ?: 1, NULL, 0);
	script_item(&script, OD_ITEM_REGISTERS, 0, &thread->regs, sizeof(thread->regs));
	script_item(&script, OD_ITEM_REGISTERS, 1, thread->fpu, thread->fpu_size);
	if (thread->waits)
		script_item(&script, OD_ITEM_WAITS, 0, "", 0);
	script_flush(&script);
}

void prologue_finish(void)
{
	for_each(process, processes, process_count)
	{
		struct script main = { .task = process->main_task };
		bool has_ended = true;

		for_each(thread, process->threads, process->thread_count)
		{
			add_resumption(thread);
			has_ended &= thread->task != process->main_task;
		}
		if (has_ended)
			SCRIPT_CALL(&main, exit, 0, 0);
		script_flush(&main);
	}
}

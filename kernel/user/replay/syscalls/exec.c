// SPDX-License-Identifier: MIT
/*
 * exec, carried out in place.
 *
 * An exact replay maps the stored files where they were, and copies the recorded stack. A mutated
 * one loads what the sandbox has, and keeps the recorded addresses and auxiliary vector.
 */
#include "kernel/user/replay/syscalls/exec.h"
#include "kernel/user/elf.h"
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/processor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/sched/stops.h"
#include "kernel/user/replay/syscalls/settle.h"
#include "kernel/user/replay/syscalls/traits.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/procfs.h"
#include "kernel/user/replay/world/fs/saved_paths.h"
#include "kernel/user/replay/world/fs/swaps.h"
#include "kernel/user/replay/world/memory/advice.h"
#include "kernel/user/replay/world/memory/space.h"
#include "kernel/user/replay/world/memory/stack.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/namesakes.h"
#include "kernel/user/replay/world/process/tasks.h"
#include "kernel/user/replay/world/rights/confinement.h"
#include "kernel/user/replay/world/time/random.h"
#include "kernel/user/replay/world/time/timers.h"

#define MAX_STRING (128ul << 10)
#define RANDOM_SIZE 16
#define MAX_AUXV 128 /* words */

/* All that a new program needs, in the engine's memory. */
struct launch {
	struct od_program program;
	struct od_node *node;
	const char *name;
	char **argv, **envp;
	__u64 argc, envc;
};

static struct od_node *last_opened;

/* Whether the current exec runs what the sandbox has. A snapshot fits only the stored program. */
static bool is_anew(const struct od_task *task)
{
	return od_mutated() && !od_restores(task->step);
}

static bool is_executable(int fd)
{
	struct stat status;

	return !od_sys(fstat, fd, &status) && S_ISREG(status.st_mode) && status.st_mode & 0111;
}

static int open_node(struct od_node *node)
{
	int fd = node ? od_sys(open, od_node_path(node), O_RDONLY | O_NONBLOCK) : -ELOOP;

	od_swap_used(node);
	if (fd < 0 || is_executable(fd))
		return fd;
	od_sys(close, fd);
	return -EACCES;
}

static int open_path(const char *path)
{
	struct od_task *task = od_world->running;
	struct od_node *node = od_resolve(task->place->root, task->place->cwd, path,
					  OD_FOLLOW | OD_FETCH | OD_FILL);
	struct od_elf elf;
	int fd;

	od_save_path(task, task->place->cwd, path, OD_ASK_OPENING | OD_ASK_MAPPED);
	fd = open_node(node);
	/* A script's process shows its interpreter as its executable. */
	if (!last_opened && fd >= 0 && !od_elf_read(&elf, fd))
		last_opened = node;
	return fd;
}

static char *copy_string(const char *address)
{
	char *copy = od_room(MAX_STRING + 8);
	long size = od_peek_string(copy, (__u64)address, MAX_STRING);

	if (size < 0)
		return NULL;
	od_scratch_shrink(od_cpu()->scratch, copy, size + 1);
	return copy;
}

static char **copy_list(__u64 address, __u64 *count)
{
	char **list = od_peek_list(address, od_count(((struct od_program *)0)->words), count);

	for (__u64 i = 0; list && i < *count; i++)
		if (!(list[i] = copy_string(list[i])))
			return NULL;
	return list;
}

static long find_program(struct launch *launch, int fd, struct od_node *node)
{
	struct od_program *program = &launch->program;
	struct od_elf elf;
	long error;

	last_opened = fd >= 0 && !od_elf_read(&elf, fd) ? node ?: od_root() : NULL;
	error = od_program_find(program, fd, launch->name, open_path);
	if (error)
		return error == -ELIBBAD ? -ENOEXEC : error;
	launch->node = last_opened == od_root() ? NULL : last_opened;
	if (program->word_count) {
		launch->argv += !!launch->argc - program->word_count;
		launch->argc += program->word_count - !!launch->argc;
		memcpy(launch->argv, program->words, program->word_count * sizeof(*launch->argv));
	}
	return 0;
}

/* Finds what the current call would run. The caller closes its files. */
static long prepare(struct od_task *task, struct launch *launch)
{
	const struct od_call *call = &task->call;
	bool at = call->number == __NR_execveat;
	const char *path = od_input(call, at);
	struct od_object *object;
	struct od_node *node;
	int fd;

	launch->argv = copy_list(call->args[at + 1], &launch->argc);
	launch->envp = copy_list(call->args[at + 2], &launch->envc);
	if (!path || !launch->argv || !launch->envp)
		return -EFAULT;
	launch->name = path;
	object = *path ? od_named_object(task, path)
		 : at  ? od_object_at(task, call->args[0])
		       : NULL;
	if (!*path && object)
		od_format((char *)(launch->name = od_room(32)), 32, "/dev/fd/%d",
			  (int)call->args[0]);
	if (object && object->seals & F_SEAL_EXEC && !is_executable(object->real))
		return -EACCES;
	if (object && object->real) {
		od_swap_used(object->node);
		return find_program(launch, od_sys(dup, object->real), object->node);
	}
	node = od_resolve_arg(task, at, OD_FOLLOW | OD_FETCH | OD_FILL);
	fd = open_node(node);
	if (fd >= 0)
		od_save_path(task, od_root(), od_node_path(node) + 1,
			     OD_ASK_OPENING | OD_ASK_MAPPED);
	return find_program(launch, fd, node);
}

void od_prepare_exec(struct od_task *task)
{
	struct launch launch;

	task->foreseen = prepare(task, &launch);
	if (!task->foreseen)
		od_program_close(&launch.program);
}

static void *push(char **top, const void *bytes, __u64 size)
{
	return memcpy(*top -= size, bytes, size);
}

static void push_list(char **top, char **list, __u64 count)
{
	while (count--)
		list[count] = push(top, list[count], strlen(list[count]) + 1);
}

/* Where an address in the recorded stack lies in the plan. */
static const void *in_recorded(const struct od_step *model, __u64 address)
{
	const struct od_item *stack = od_item_of(model, OD_ITEM_STACK, 0);
	const struct od_image *image = od_bytes_of(model, OD_ITEM_IMAGE, 0);

	return od_item_data(stack) + stack->size -
	       od_min(image->stack_top - address, (__u64)stack->size);
}

static bool is_same_list(const struct od_step *model, const __u64 *recorded, char **list,
			 __u64 count)
{
	for (__u64 i = 0; i < count; i++)
		if (!recorded[i] || !od_equal(in_recorded(model, recorded[i]), list[i]))
			return false;
	return !recorded[count];
}

/* The program's directory does not count, since build tools give theirs random names. */
static bool has_same_name(const struct od_step *model, const struct launch *launch)
{
	const __u64 *stack = od_bytes_of(model, OD_ITEM_STACK, 0);

	return launch->argc && stack[0] &&
	       od_equal(od_program_name(in_recorded(model, stack[1])),
			od_program_name(launch->argv[0]));
}

static bool has_same_command(const struct od_step *model, const void *command)
{
	const __u64 *stack = od_bytes_of(model, OD_ITEM_STACK, 0);
	const struct launch *launch = command;

	return has_same_name(model, launch) && stack[0] == launch->argc &&
	       is_same_list(model, stack + 2, launch->argv + 1, launch->argc - 1);
}

static bool has_same_strings(const struct od_step *model, const struct launch *launch)
{
	const __u64 *stack = od_bytes_of(model, OD_ITEM_STACK, 0);
	const struct od_item *name = od_item_of(model, OD_ITEM_INPUT, 0);

	return name && name->size == strlen(launch->name) &&
	       !memcmp(od_item_data(name), launch->name, name->size) &&
	       is_same_list(model, stack + 1, launch->argv, launch->argc) &&
	       is_same_list(model, stack + stack[0] + 2, launch->envp, launch->envc);
}

/* No less than build_stack needs. */
static __u64 stack_needed(const struct launch *launch)
{
	__u64 size = (MAX_AUXV + launch->argc + launch->envc + 16) * sizeof(__u64) +
		     strlen(launch->name);

	for (__u64 i = 0; i < launch->argc; i++)
		size += strlen(launch->argv[i]) + 1;
	for (__u64 i = 0; i < launch->envc; i++)
		size += strlen(launch->envp[i]) + 1;
	return size;
}

/* Lays the stack out as the kernel does, from @stack up to @top. */
static void build_stack(const struct od_step *model, bool keeps_random, struct launch *launch,
			__u64 *stack, char *top)
{
	const __u64 *recorded = od_stack_auxv((__u64 *)od_bytes_of(model, OD_ITEM_STACK, 0));
	__u64 *auxv = stack + launch->argc + launch->envc + 3, size = 0;

	top -= sizeof(__u64);
	launch->name = push(&top, launch->name, strlen(launch->name) + 1);
	push_list(&top, launch->envp, launch->envc);
	push_list(&top, launch->argv, launch->argc);
	for (; recorded[size] != AT_NULL && size < MAX_AUXV - 2; size += 2) {
		__u64 type = auxv[size] = recorded[size], *value = &auxv[size + 1];

		*value = type == AT_EXECFN ? (__u64)launch->name : recorded[size + 1];
		if (type == AT_PLATFORM)
			*value = (__u64)push(&top, "x86_64", sizeof("x86_64"));
		if (type == AT_RANDOM)
			*value = (__u64)push(&top, in_recorded(model, *value), RANDOM_SIZE);
		if (type == AT_RANDOM && !keeps_random)
			od_fill_random((void *)*value, RANDOM_SIZE);
	}

	stack[0] = launch->argc;
	memcpy(stack + 1, launch->argv, launch->argc * 8);
	memcpy(stack + launch->argc + 2, launch->envp, launch->envc * 8);
}

static void load(struct od_task *task, struct od_elf *elf, __u64 *base, int slot)
{
	const struct od_item *sites = od_item_of(task->step, OD_ITEM_SITES, slot);
	int error = od_elf_map(elf, *base, od_added_address(elf->high - elf->low), 0);
	struct od_stored stored;

	if (error || (!od_mutated() && elf->base != *base))
		od_end(OD_END_FAILED, "the program cannot be loaded at its address (errno %d)",
		       -error);
	*base = elf->base;
	od_hook(loaded, elf);
	if (od_mutated()) {
		od_store_mapped(elf->fd, true, &stored);
		od_draft_mapped(&task->draft, slot, &stored, true);
		od_elf_patch(elf, od_stored_sites(&stored), stored.site_count, od_patch_code);
	} else if (sites) {
		od_elf_patch(elf, od_item_data(sites), sites->size / sizeof(__u64), od_patch_code);
	}
}

static void find_strings(const __u64 *stack)
{
	char *const *words = (char *const *)stack + 1, *const *environment = words + stack[0] + 1;

	od_strings.arguments = od_strings.end = stack[0] ? words[0] : environment[0];
	for (; *words; words++)
		od_strings.end = *words + strlen(*words) + 1;
	od_strings.environment = od_strings.end;
	for (; *environment; environment++)
		od_strings.end = *environment + strlen(*environment) + 1;
}

/* @model is the step whose addresses are used. */
static void load_image(struct od_task *task, const struct od_step *model, struct launch *launch)
{
	const struct od_item *recorded = od_item_of(model, OD_ITEM_STACK, 0);
	struct od_image image = *(const struct od_image *)od_bytes_of(model, OD_ITEM_IMAGE, 0);
	struct od_elf *program = &launch->program.elf;
	struct od_elf *interpreter =
		launch->program.interpreter.fd < 0 ? NULL : &launch->program.interpreter;
	struct od_elf *first = interpreter ?: program;
	__u64 *stack = (__u64 *)(image.stack_top - recorded->size);
	bool keeps_random = (task->step || task->process->namesake) && !task->process->stranger &&
			    od_spend(model);
	bool rebuilds = is_anew(task) &&
			(model != task->step || !keeps_random || !has_same_strings(model, launch));

	/* The recorded limit holds, unless the changed program has set another. */
	if (is_anew(task) && (!task->step || task->process->own_identity))
		image.stack_limit = task->process->limits[RLIMIT_STACK].rlim_cur;
	/* Programs draw names and seeds from stack addresses, so new arguments grow it upwards. */
	if (rebuilds) {
		__u64 old_top = image.stack_top;

		image.stack_top = od_min(
			od_max(image.stack_top, od_page_up((__u64)stack + stack_needed(launch))),
			OD_USER_END);
		stack = (__u64 *)od_min((__u64)stack,
					(image.stack_top - stack_needed(launch)) & ~15ul);
		image.stack_limit =
			od_min(image.stack_limit, OD_MAX_STACK) + image.stack_top - old_top;
	}
	od_unmap_program();
	od_forget_stops();
	od_map_stack(image.stack_top,
		     od_max(image.stack_limit, od_page_up(image.stack_top - (__u64)stack)),
		     OD_READ_WRITE | (od_elf_wants_executable_stack(program) ? PROT_EXEC : 0));
	load(task, program, &image.program_base, 0);
	if (interpreter)
		load(task, interpreter, &image.interpreter_base, 1);
	od_program_close(&launch->program);
	if (rebuilds) {
		build_stack(model, keeps_random, launch, stack, (char *)image.stack_top);
		task->replaced = true;
	} else if (od_poke((__u64)stack, od_item_data(recorded), recorded->size)) {
		od_end(OD_END_FAILED, "the recorded stack does not fit");
	}
	find_strings(stack);
	od_elf_describe(od_stack_auxv(stack), program, interpreter);
	if (is_anew(task) && (image.brk < program->base + program->high ||
			      image.brk - program->base > program->high + (1ul << 30)))
		image.brk = program->base + program->high;
	od_maps.heap_start = od_maps.brk = image.brk;
	image.blocked_signals = task->handling.mask;
	image.ignored_signals = od_signals_ignored(task->handling.actions);
	od_draft_value(&task->draft, OD_ITEM_IMAGE, 0, image);
	od_draft_item(&task->draft, OD_ITEM_STACK, 0, stack, image.stack_top - (__u64)stack);
	od_cpu()->regs = (struct od_registers){ .rip = first->base + first->header.e_entry,
						.rsp = (__u64)stack,
						.rflags = OD_FIXED_FLAGS };
}

static void open_stored(const struct od_step *step, struct od_elf *elf, int slot)
{
	const __u32 *file = od_bytes_of(step, OD_ITEM_MAPPED, slot);

	elf->fd = -1;
	if (file ? od_elf_read(elf, od_blob_open(*file)) : !slot)
		od_end(OD_END_FAILED, "the recording does not hold the program of event %u",
		       step->number);
}

static void start_draft(struct od_task *task, const char *name)
{
	const struct od_item *recorded = name ? NULL : od_item_of(task->step, OD_ITEM_INPUT, 0);
	const struct od_call *call = &task->call;

	od_draft_start(&task->draft, OD_EVENT_SYSCALL, __NR_execve,
		       call->args + (call->number == __NR_execveat), 3);
	if (recorded)
		od_draft_item(&task->draft, OD_ITEM_INPUT, 0, od_item_data(recorded),
			      recorded->size);
	if (name)
		od_draft_item(&task->draft, OD_ITEM_INPUT, 0, name, strlen(name));
}

static const struct od_step *find_namesake(const struct od_task *task, const struct launch *launch)
{
	const struct od_step *own = task->step;

	if (!is_anew(task) || (own && !od_is_spent(own) && has_same_command(own, launch)))
		return NULL;
	return od_find_namesake(task, has_same_command, launch);
}

static void __attribute__((noreturn)) run(struct od_task *task, struct launch *launch)
{
	const struct od_step *model = task->step ?: od_step_at(od_plan->first_step);

	if (!od_item_of(model, OD_ITEM_IMAGE, 0) || !od_item_of(model, OD_ITEM_STACK, 0))
		od_end(OD_END_FAILED, "event %u is an exec with no image", model->number);
	task->process->namesake = find_namesake(task, launch);
	model = task->process->namesake ?: model;
	task->process->stranger = is_anew(task) && task->step && !has_same_name(model, launch) &&
				  od_may_mix_up_jobs(task->process);
	if (!is_anew(task)) {
		open_stored(model, &launch->program.elf, 0);
		open_stored(model, &launch->program.interpreter, 1);
	}
	if (od_world->overlaps)
		od_unpin();
	task->process->executable = launch->node;
	task->exit_cleanup = (struct od_exit_cleanup){ 0 };
	od_signals_reset(&task->handling, od_signals_ignored(task->handling.actions));
	load_image(task, model, launch);
	if (launch->name)
		od_reset_traits(task, launch->name);
	od_set_fs_base(task->fs_base = 0);
	od_fpu_reset();
	task->call.row = NULL;
	task->call.result = 0;
	od_complete(task);
	od_settle(task);
	od_run_program();
}

static void close_for_exec(struct od_task *task)
{
	struct od_fd_table *table = task->table;

	if (table->users > 1) {
		table->users--;
		table = task->table = od_table_copy(table);
	}
	for (__u32 fd = 0; fd < table->size; fd++)
		if (table->fds[fd].close_on_exec)
			od_close(table, fd);
}

static void inherit_descriptors(struct od_task *task, const struct od_step *step)
{
	struct od_descriptor *saved = od_room(step->link_count * sizeof(*saved) + 8);
	__u32 count = 0;

	od_for_each_item(item, od_step_event(step)) {
		const struct od_descriptor *descriptor = od_item_data(item);
		struct od_object *object;

		if (item->type != OD_ITEM_DESCRIPTOR || count == step->link_count)
			continue;
		object = od_linked_object(step, count, OD_OBJECT_STREAM);
		object->descriptor = saved[count++] = *descriptor;
		object->drained = S_ISCHR(descriptor->mode) && descriptor->rdev == OD_DEVICE_NULL;
		od_install(task, object, descriptor->fd, descriptor->fd, false);
	}
	od_draft_array(&task->draft, OD_ITEM_DESCRIPTOR, 0, saved, sizeof(*saved), count);
}

void od_replay_exec(struct od_task *task)
{
	struct launch launch = { 0 };

	task->call.result = task->step ? od_result_of(task->step) : task->foreseen;
	if (!task->call.result && is_anew(task))
		task->call.result = prepare(task, &launch);
	if (task->call.result)
		return;
	od_end_threads(task->process, task);
	if (task->tid != task->process->pid)
		task->tid = task->own_tid = task->process->pid;
	close_for_exec(task);
	od_drop_timers(task->process, false);
	task->process->notices.has_executed = true;
	od_confine_exec(task);
	od_release_vfork_parent(task);
	/* The child of a vfork moves out, and goes on from here in its own process. */
	if (task->space->tasks > 1) {
		od_space_move(task);
		od_follow_fork();
	}
	start_draft(task, launch.name);
	if (od_restores(task->step))
		inherit_descriptors(task, task->step);
	run(task, &launch);
}

static char **block_list(__u32 offset, __u64 count)
{
	__u64 spare = od_count(((struct od_program *)0)->words);
	char **list = (char **)od_room((spare + count + 1) * sizeof(*list)) + spare;
	char *text = (char *)od_control + offset;

	for (__u64 i = 0; i < count; i++, text += strlen(text) + 1)
		list[i] = text;
	return list;
}

static void prepare_first(struct od_task *task, struct launch *launch)
{
	char **command = block_list(od_control->command, od_control->command_count);
	struct od_node *node;
	long error;

	launch->name = command[0];
	launch->argv = command + 1;
	launch->argc = od_control->command_count - 1;
	launch->envc = od_control->environment_count;
	launch->envp = block_list(od_control->environment, launch->envc);
	node = od_resolve(od_root(), task->place->cwd, launch->name,
			  OD_FOLLOW | OD_FETCH | OD_FILL);
	od_save_path(task, task->place->cwd, launch->name, OD_ASK_OPENING | OD_ASK_MAPPED);
	error = find_program(launch, open_node(node), node);
	if (error)
		od_end(OD_END_FAILED, "%s cannot be run: %s", launch->name,
		       error == -ENOENT	  ? "it or its interpreter is missing"
		       : error == -EACCES ? "it is not an executable file"
					  : "it is not an x86-64 program");
}

void od_first_exec(struct od_task *task)
{
	const struct od_image *image;
	struct launch launch = { 0 };

	task->step = od_take_step(task);
	image = od_bytes_of(task->step, OD_ITEM_IMAGE, 0);
	if (image) {
		task->handling.mask = image->blocked_signals;
		od_signals_reset(&task->handling, image->ignored_signals);
	}
	if (is_anew(task))
		prepare_first(task, &launch);
	start_draft(task, launch.name);
	inherit_descriptors(task, task->step);
	run(task, &launch);
}

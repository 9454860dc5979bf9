// SPDX-License-Identifier: MIT
/*
 * The recorder's first steps, in place of a program's.
 *
 * The kernel has built a stack with the program's arguments, so the program keeps it. The last
 * variable of its environment says what to load. The first recorder, which the drain starts, only
 * joins the session and makes the first exec, so that all programs begin in the same way.
 */
#include "kernel/core/hash.h"
#include "kernel/user/elf.h"
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"
#include "kernel/user/record/parallel.h"
#include "kernel/user/record/rest.h"
#include "kernel/user/resident.h"

#include <linux/personality.h>
#include <linux/random.h>

#define PROGRAM_BASE 0x555555550000ul
#define PROGRAM_RANGE (1ul << 40) /* as in the kernel; ThreadSanitizer refuses more */
#define BRK_RANGE (32ul << 20)
#define MAX_INHERITED 1024
#define STACK_ESTIMATE (1ul << 20)

static struct od_process process;

static void __attribute__((noreturn)) fail(const char *what, long error)
{
	char text[160];

	od_sys(write, 2, text,
	       od_format(text, sizeof(text), "overdub: %s (errno %ld)\n", what, -error));
	for (;;)
		od_sys(exit_group, 125);
}

static int next_number(const char **text)
{
	int number = od_parse(text);

	++*text;
	return number;
}

static __u64 *auxv_entry(__u64 *auxv, __u64 type)
{
	while (auxv[0] != type && auxv[0] != AT_NULL)
		auxv += 2;
	return auxv + 1;
}

int od_join_session(struct od_task *task, int fd)
{
	int error = od_session_map(fd, OD_RINGS_OFFSET);

	if (error)
		return error;
	od_facts = &od_session->facts;
	od_obstacles = od_session->obstacles;
	od_patch_in_company = od_parallel() ? &od_space.threaded : NULL;
	od_mincore_is_fatal = od_obstacles & OD_OBSTACLE_MINCORE;
	task->process->pid = od_sys(getpid);
	return 0;
}

static void join(struct od_task *task, int fd)
{
	int error = od_join_session(task, fd);

	if (error)
		fail("cannot reach the recording", error);
}

static void attach(struct od_task *task, struct od_channel *channel)
{
	int error;

	od_task_connect(task, channel);
	error = od_task_attach(task);
	if (error)
		fail("this kernel has no Syscall User Dispatch; Linux 5.11 added it", error);
	od_space_begin(task);
}

static void __attribute__((noreturn))
make_first_exec(struct od_task *task, __u64 *stack, const char *text)
{
	__u64 ignored = 0;
	int session;

	od_sys(rt_sigprocmask, SIG_BLOCK, &(__u64){ ~0ul }, &task->handling.mask, sizeof(__u64));
	for (int signal = 1; signal <= OD_SIGNALS; signal++) {
		struct sigaction action = { 0 };

		od_sys(rt_sigaction, signal, NULL, &action, sizeof(action.sa_mask));
		ignored |= action.sa_handler == SIG_IGN ? OD_SIGNAL_BIT(signal) : 0;
	}
	od_signals_reset(&task->handling, ignored);
	process.hidden[OD_HIDDEN_SOCKET] = od_hide(next_number(&text));
	process.hidden[OD_HIDDEN_ENGINE] = od_hide(next_number(&text));
	process.hidden[OD_HIDDEN_PROGRAM] = process.hidden[OD_HIDDEN_WRITES] = -1;
	od_cpu_attach(&task->cpu, NULL);
	session = process.hidden[OD_HIDDEN_SESSION] = od_hide(od_session_receive());
	join(task, session);
	attach(task, od_channel_open());
	od_tell(OD_ASK_FAILED,
		-od_exec(task, AT_FDCWD, text, (__u64)(stack + 1), (__u64)(stack + stack[0] + 2),
			 0),
		"");
	for (;;)
		od_sys(exit_group, 126);
}

static __u64 random_below(__u64 limit)
{
	long persona = od_sys(personality, ~0u);
	__u64 value;

	if (!od_failed(persona) && persona & ADDR_NO_RANDOMIZE)
		return 0;
	/* Failing that, the kernel's own choice of a break is all the chance that there is. */
	if (od_sys(getrandom, &value, sizeof(value), GRND_INSECURE) != sizeof(value))
		value = od_mix(od_sys(brk, 0), od_read_clock(CLOCK_MONOTONIC));
	return value % limit;
}

/* Returns the stored file, or 0. */
static __u32 load(struct od_task *task, struct od_elf *elf, int fd, __u64 base, int slot)
{
	struct od_stored stored;
	bool is_stored = od_logging(task) && od_store_file(task->ring.channel, fd,
							   OD_ASK_MAPPED | OD_ASK_CODE, &stored);
	int error = od_elf_read(elf, fd) ?: od_elf_map(elf, base, 0, is_stored ? stored.file : 0);

	if (error)
		fail("cannot load the program", error);
	if (!is_stored) {
		od_session_stop(OD_PROGRAM_NOT_STORED);
		return 0;
	}
	od_draft_mapped(&task->draft, slot, &stored, true);
	od_elf_patch(elf, od_stored_sites(&stored), stored.site_count, od_patch_instructions);
	return stored.file;
}

static void add_inherited(struct od_task *task, const struct od_handoff *handoff)
{
	struct od_descriptor *descriptors = od_scratch(MAX_INHERITED * sizeof(*descriptors));
	int count = 0;

	for (int fd = 0; fd < MAX_INHERITED; fd++)
		if (!od_is_hidden(&process, fd) && fd != handoff->interpreter)
			count += od_describe(task, fd, -1, &descriptors[count]);
	for (int i = 0; i < count; i++)
		od_note_inherited(task, descriptors[i].fd);
	od_draft_array(&task->draft, OD_ITEM_DESCRIPTOR, 0, descriptors, sizeof(*descriptors),
		       count);
}

static void set_name(const char *path)
{
	const char *name = path;

	for (; *path; path++)
		if (*path == '/')
			name = path + 1;
	od_sys(prctl, PR_SET_NAME, name);
}

/* Makes /proc and core dumps show the program's environment, heap and auxiliary vector. */
static void describe_to_kernel(const struct od_elf *program, __u64 *stack, const char *strings_end)
{
	__u64 *auxv = od_stack_auxv(stack), end = program->base + program->high;
	__u64 environment = stack[stack[0] + 2] ?: (__u64)strings_end;
	struct prctl_mm_map map = {
		.start_code = program->base + program->low,
		.end_code = end,
		.start_data = end,
		.end_data = end,
		.start_brk = od_maps.heap_start,
		.brk = od_maps.heap_start + 1,
		.start_stack = (__u64)stack,
		.arg_start = stack[1],
		.arg_end = environment,
		.env_start = environment,
		.env_end = (__u64)strings_end,
		.auxv = auxv,
		.auxv_size = (auxv_entry(auxv, AT_NULL) + 1 - auxv) * sizeof(*auxv),
		.exe_fd = -1,
	};

	od_sys(prctl, PR_SET_MM, PR_SET_MM_MAP, &map, sizeof(map));
}

/* Loads the program, and returns its first instruction. */
static __u64 load_program(struct od_task *task, const struct od_handoff *handoff, __u64 *start,
			  const char *strings_end, struct od_image *image)
{
	bool dynamic = handoff->interpreter >= 0;
	struct od_elf program, interpreter;
	struct od_mapping stack = { image->stack_top - STACK_ESTIMATE, image->stack_top,
				    .protection = OD_READ_WRITE, .kind = OD_MAPPING_STACK };

	__u32 file = load(task, &program, process.hidden[OD_HIDDEN_PROGRAM],
			  PROGRAM_BASE + (random_below(PROGRAM_RANGE) & ~0xfffful), 0);
	if (dynamic)
		load(task, &interpreter, handoff->interpreter, 0, 1);
	od_sys(close, handoff->interpreter);
	od_elf_describe(od_stack_auxv(start), &program, dynamic ? &interpreter : NULL);
	if (od_elf_wants_executable_stack(&program))
		od_sys(mprotect, image->stack_top - OD_PAGE, OD_PAGE,
		       OD_READ_WRITE | PROT_EXEC | PROT_GROWSDOWN);
	od_maps_add(stack);
	image->program_base = program.base;
	image->interpreter_base = dynamic ? interpreter.base : 0;
	image->brk = od_page_up(program.base + program.high + random_below(BRK_RANGE));
	od_maps.heap_start = od_maps.brk = image->brk;
	describe_to_kernel(&program, start, strings_end);
	od_note_image(image, file, start, image->stack_top - (__u64)start);
	return dynamic ? interpreter.base + interpreter.header.e_entry
		       : program.base + program.header.e_entry;
}

static void __attribute__((noreturn))
begin_program(struct od_task *task, __u64 *stack, char *variable, const char *text)
{
	__u64 *auxv = od_stack_auxv(stack), *name = auxv_entry(auxv, AT_EXECFN);
	struct od_image image = { .stack_top = od_page_up(*name + strlen((char *)*name) + 1) };
	struct od_handoff handoff;
	__u32 index;

	join(task, next_number(&text));
	index = next_number(&text) % OD_CHANNELS;
	handoff = od_common()->handoffs[index];
	process.foreign = handoff.foreign;
	process.landlocked = handoff.landlocked;
	od_confine(task, handoff.filter);
	memcpy(process.hidden, handoff.hidden, sizeof(process.hidden));
	process.hidden[OD_HIDDEN_PROGRAM] = od_hide(process.hidden[OD_HIDDEN_PROGRAM]);
	od_sys(fcntl, process.hidden[OD_HIDDEN_PROGRAM], F_SETFD, FD_CLOEXEC);
	attach(task, &od_session->channels[index]);
	task->ring.time = handoff.last_time;
	task->handling.mask = image.blocked_signals = handoff.mask;
	od_signals_reset(&task->handling, image.ignored_signals = handoff.ignored);
	for (int signal = 1; signal <= OD_SIGNALS; signal++)
		if (od_signal_effect(&process.actions, signal) == OD_KILLS ||
		    OD_SIGNAL_BIT(signal) & OD_RESERVED_SIGNALS)
			od_catch(signal, 0);
	od_block(~OD_RESERVED_SIGNALS);

	memset(variable, 0, text - variable);
	*name = (__u64)text;
	set_name(text);
	od_clock_setup((void *)*auxv_entry(auxv, AT_SYSINFO_EHDR));
	image.stack_limit = od_get_limit(RLIMIT_STACK).rlim_cur;
	od_draft_start(&task->draft, OD_EVENT_SYSCALL, __NR_execve, handoff.args, 3);
	od_draft_item(&task->draft, OD_ITEM_INPUT, 0, text, strlen(text));
	if (handoff.first)
		add_inherited(task, &handoff);
	task->cpu.regs.rip = load_program(task, &handoff, stack, variable, &image);
	task->cpu.regs.rsp = (__u64)stack;
	task->cpu.regs.rflags = OD_FIXED_FLAGS;
	od_draft_value(&task->draft, OD_ITEM_IMAGE, 0, image);
	od_draft_item(&task->draft, OD_ITEM_STACK, 0, stack, image.stack_top - (__u64)stack);
	od_log(task, &task->draft, handoff.time);
	od_publish(task);
	od_install_mask(task);
	od_resume();
}

/* Takes the last variable out of the environment, and closes the gap. */
static char *take_variable(__u64 *stack)
{
	__u64 *auxv = od_stack_auxv(stack), *end = auxv_entry(auxv, AT_NULL) + 1;
	char *variable = (char *)auxv[-2];

	if (!variable || !od_after(variable, OD_ENGINE_VARIABLE))
		return NULL;
	memmove(auxv - 2, auxv - 1, (end - auxv + 1) * sizeof(*auxv));
	return variable;
}

void od_main(__u64 *stack)
{
	struct od_task *task;
	const char *text;
	char *variable;

	if ((__u64)stack - OD_GUEST_ADDRESS < OD_GUEST_ROOM)
		od_arrive((struct od_guest_thread *)stack);
	variable = take_variable(stack);
	task = od_task_new(&process);

	if (!task)
		fail("no memory for the recorder", -ENOMEM);
	process.threads = 1;
	text = variable ? od_after(variable, OD_ENGINE_VARIABLE "start:") : NULL;
	if (text)
		make_first_exec(task, stack, text);
	text = variable ? od_after(variable, OD_ENGINE_VARIABLE "exec:") : NULL;
	if (text)
		begin_program(task, stack, variable, text);
	fail("this program is part of \"overdub record\", and does not run by itself", -EINVAL);
}

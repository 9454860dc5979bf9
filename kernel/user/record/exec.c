// SPDX-License-Identifier: MIT
/* Replaces an exec of the program's with one of the engine, which then loads it (see start.c). */
#include "kernel/user/elf.h"
#include "kernel/user/record/rest.h"
#include "kernel/user/record/turns.h"
#include "kernel/user/loans.h"

#define X_OK 1
#define BAD_ADDRESS 1
#define MIN_ADDRESS_SPACE (4 * OD_RINGS_OFFSET)
#define MIN_DATA (16ul << 20)
#define NAME_MAX_SIZE (OD_PATH_MAX + 64)

/* Since Linux 6.8, an exec opens its file before it reads its arguments. Returns 0 if it could. */
static int try_exec(int base, const char *path, int flags)
{
	int error = od_sys(execveat, base, path, BAD_ADDRESS, NULL, flags);

	return error == -EFAULT ? 0 : error;
}

/* Landlock judges an exec by more than the access that faccessat asks about. */
static int may_execute(int base, const char *path, int flags)
{
	int error = od_sys(faccessat2, base, path, X_OK, AT_EACCESS | flags);

	/* Older containers' filters refuse that call. */
	if (error == -ENOSYS || error == -EPERM)
		error = *path ? od_sys(faccessat, base, path, X_OK) : 0;
	return error || !od_task()->process->landlocked ? error : try_exec(base, path, flags);
}

/* Returns -ELIBACC for a file that may be run but not read. */
static int open_at(int base, const char *path, int flags)
{
	int mode =
		O_RDONLY | O_NONBLOCK | O_NOCTTY | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0);
	int error = may_execute(base, path, flags), fd;
	char held[32];
	struct stat status;

	od_note_path(od_task(), base, path, OD_ASK_OPENING | (error ? 0 : OD_ASK_MAPPED));
	if (error)
		return error;
	od_format(held, sizeof(held), "/proc/self/fd/%d", base);
	fd = od_sys(openat, base, *path ? path : held, mode);
	if (fd < 0 && !*path)
		fd = od_sys(dup, base);
	if (fd < 0 || (!od_sys(fstat, fd, &status) && S_ISREG(status.st_mode)))
		return fd == -EACCES ? -ELIBACC : fd;
	od_sys(close, fd);
	return -EACCES;
}

static int open_path(const char *path)
{
	return open_at(AT_FDCWD, path, 0);
}

/* The loan ends early: a vfork child that execs could not end it. */
static int find_program(struct od_program *program, int base, const char *path, int flags,
			const char *name)
{
	__u32 loan = od_loan_begin();
	int error = od_program_find(program, open_at(base, path, flags), name, open_path);

	od_loan_end(loan);
	return error;
}

static bool gains_privileges(int fd)
{
	struct stat status;

	if (od_sys(fstat, fd, &status) || od_sys(prctl, PR_GET_NO_NEW_PRIVS) > 0)
		return false;
	return (status.st_mode & S_ISUID && status.st_uid != od_sys(geteuid)) ||
	       (status.st_mode & S_ISGID && status.st_gid != od_sys(getegid)) ||
	       (od_sys(geteuid) && od_sys(fgetxattr, fd, "security.capability") > 0);
}

/* A poke could kill the new program, and the thread takes over the id of its process. */
static void cast_threads(struct od_task *task, enum od_role own, enum od_role others)
{
	for (struct od_task *other = od_tasks; other; other = other->next)
		if (other != task && other->alive && other->process == task->process &&
		    other->ring.channel)
			od_store(&other->ring.channel->role, others);
	od_take_role(task, own);
}

/* Leaves the thread as the kernel expects to find it. Others may go on once exec has begun. */
static long call_exec(struct od_task *task, const __u64 *args, __u32 filter)
{
	enum od_role usual = od_guest ? OD_ROLE_GUEST : OD_ROLE_TASK;
	long error;

	cast_threads(task, OD_ROLE_EXECS, OD_ROLE_GONE);
	od_trap_counter(false);
	od_trap_cpuid(false);
	task->traps = task->meets_code = false;
	task->cpuid_trap_calls = 0;
	od_leave_for_good(task);
	od_meet_tracer(task->process);
	od_install_coarse_filters(filter);
	error = (int)args[0] == AT_FDCWD && !args[4] ? od_sys(execve, args[1], args[2], args[3])
						     : od_syscall(__NR_execveat, args);
	if (od_space.leaver == task)
		od_space.leaver = NULL;
	cast_threads(task, usual, usual);
	od_return(task);
	return error;
}

static void set_inherited(const struct od_process *process, bool inherited)
{
	for (int i = 0; i < OD_HIDDEN; i++)
		od_sys(fcntl, process->hidden[i], F_SETFD,
		       inherited && i < OD_HIDDEN_PROGRAM ? 0 : FD_CLOEXEC);
}

static long exec_unrecorded(struct od_task *task, const __u64 *args, const char *name,
			    const char *why)
{
	/* Once the kernel has a filter as it is, the engine cannot count on going on. */
	long error = task->filter ? may_execute(args[0], (const char *)args[1], args[4]) : 0;

	if (error)
		return error;
	od_warn_unrecorded(name, why);
	od_take_role(task, OD_ROLE_EXECS); /* while a poke can still arrive */
	set_inherited(task->process, false);
	od_block(task->handling.mask);
	error = call_exec(task, args, task->filter);
	set_inherited(task->process, true);
	return error;
}

static void fill_handoff(struct od_task *task, const struct od_program *program)
{
	struct od_handoff *handoff = &od_common()->handoffs[od_channel_index(task->ring.channel)];
	const __u64 *args = task->call.args;
	bool at = task->call.number == __NR_execveat;

	*handoff = (struct od_handoff){
		.last_time = task->ring.time,
		.time = task->time,
		.args = { args[at], args[at + 1], args[at + 2] },
		.mask = task->handling.mask,
		.ignored = od_signals_ignored(task->handling.actions),
		.interpreter = program->interpreter.fd,
		.filter = task->filter,
		.landlocked = task->process->landlocked,
		.first = !task->syncs,
		.foreign = task->process->foreign,
	};
	memcpy(handoff->hidden, task->process->hidden, sizeof(handoff->hidden));
	handoff->hidden[OD_HIDDEN_PROGRAM] = program->elf.fd;
	handoff->hidden[OD_HIDDEN_WRITES] = -1;
}

static long exec_engine(struct od_task *task, const struct od_program *program, const char *name,
			__u64 argv_at, __u64 envp_at)
{
	const struct od_process *process = task->process;
	char *variable = od_scratch(NAME_MAX_SIZE + 64);
	__u64 argc, envc;
	char **argv = od_peek_list(argv_at, od_count(program->words), &argc);
	char **envp = od_peek_list(envp_at, 0, &envc);

	if (!argv || !envp)
		return -EFAULT;
	if (program->word_count) {
		argv += !!argc - program->word_count;
		memcpy(argv, program->words, program->word_count * sizeof(*argv));
	}
	od_format(variable, NAME_MAX_SIZE + 64, OD_ENGINE_VARIABLE "exec:%d:%u:%s",
		  process->hidden[OD_HIDDEN_SESSION], od_channel_index(task->ring.channel), name);
	envp[envc] = variable;
	od_block(~0ul);
	/* It came too late for the old program's handler, so the new program gets it. */
	if (task->inbox.full)
		od_raise(task, &task->inbox.signal);
	task->inbox.full = false;
	task->time = od_now();
	fill_handoff(task, program);
	return call_exec(task,
			 (__u64[6]){ process->hidden[OD_HIDDEN_ENGINE], (__u64) "", (__u64)argv,
				     (__u64)envp, AT_EMPTY_PATH },
			 0);
}

long od_exec(struct od_task *task, int base, const char *path, __u64 argv, __u64 envp, int flags)
{
	const char *real_path = od_translate_path(task, path);
	const __u64 native[6] = { base, (__u64)real_path, argv, envp, flags };
	char *name = od_scratch(NAME_MAX_SIZE);
	struct od_program program;
	long error;

	if (base == AT_FDCWD || path[0] == '/')
		od_format(name, NAME_MAX_SIZE, "%s", path);
	else
		od_format(name, NAME_MAX_SIZE, "/dev/fd/%d%s%s", base, *path ? "/" : "", path);
	if (!od_logging(task))
		return exec_unrecorded(task, native, name, "recording had stopped");
	if (od_is_traced(task->process))
		return exec_unrecorded(task, native, name, "it is being traced");
	if (task->process->landlocked && !try_exec(AT_FDCWD, "/", 0))
		return exec_unrecorded(task, native, name,
				       "only then does Landlock judge it, before Linux 6.8");
	if (od_get_limit(RLIMIT_AS).rlim_cur < MIN_ADDRESS_SPACE ||
	    od_get_limit(RLIMIT_DATA).rlim_cur < MIN_DATA)
		return exec_unrecorded(task, native, name,
				       "its memory limit leaves the recorder no room");
	error = find_program(&program, base, real_path, flags, name);
	if (error == -EMFILE)
		return exec_unrecorded(task, native, name, "no descriptor was free");
	if (error == -ELIBBAD)
		return exec_unrecorded(task, native, name, OD_OTHER_ARCHITECTURE);
	if (error == -ELIBACC)
		return exec_unrecorded(task, native, name, "it cannot be read");
	if (error)
		return error;
	if (gains_privileges(program.elf.fd)) {
		od_program_close(&program);
		return exec_unrecorded(task, native, name, "it gains privileges");
	}
	error = exec_engine(task, &program, name, argv, envp);
	od_program_close(&program);
	return error;
}

void od_record_exec(struct od_task *task)
{
	struct od_call *call = &task->call;
	bool at = call->number == __NR_execveat;
	const char *path = od_input(call, at);

	/* The arguments may be in shared memory. */
	od_open_shared(task, 0, OD_USER_END);
	call->result =
		!path ? -EFAULT
		      : od_exec(task, at ? (int)call->passed[0] : AT_FDCWD, path,
				call->args[at + 1], call->args[at + 2], at ? call->args[4] : 0);
	task->time = od_now();
	od_install_mask(task);
}

// SPDX-License-Identifier: MIT
/*
 * Confines itself and tries things, as its arguments say, and prints what comes of each step.
 *
 * A step is VERB, VERB:WORD or VERB:WORD:WORD. After "listen", more steps come from stdin.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define FILE_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)
#define IS(name) (!strcmp(verb, name))

static char **steps, *program;
static pthread_barrier_t barrier;

static void run(const char *step);

static void on_trap(int signal, siginfo_t *info, void *context)
{
	greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;

	dprintf(1, "trap %d of call %d, here: %d\n", signal, info->si_syscall,
		regs[REG_RIP] == (greg_t)info->si_call_addr);
	regs[REG_RAX] = -EDOM;
}

static long filter(const char *kind, int number, int flags)
{
	__u32 verdict = !strcmp(kind, "errno")	  ? SECCOMP_RET_ERRNO | ENOANO
			: !strcmp(kind, "skip")	  ? SECCOMP_RET_ERRNO
			: !strcmp(kind, "trap")	  ? SECCOMP_RET_TRAP
			: !strcmp(kind, "thread") ? SECCOMP_RET_KILL_THREAD
						  : SECCOMP_RET_KILL_PROCESS;
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
		       &(struct sock_fprog){ 4, code });
}

/* All is allowed beneath @path, and nothing elsewhere. */
static long landlock(const char *path)
{
	struct landlock_ruleset_attr handled = { .handled_access_fs = FILE_RIGHTS };
	struct landlock_path_beneath_attr rule = { FILE_RIGHTS, open(path, O_PATH) };
	int set = syscall(SYS_landlock_create_ruleset, &handled, sizeof(__u64), 0);

	return syscall(SYS_landlock_add_rule, set, LANDLOCK_RULE_PATH_BENEATH, &rule, 0)
		       ?: syscall(SYS_landlock_restrict_self, set, 0);
}

static long keep_capabilities(__u32 mask)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { { mask, mask, 0 } };

	return syscall(SYS_capset, &header, sets);
}

static long use_port(int port)
{
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	return fd < 0 ? fd : bind(fd, (void *)&address, sizeof(address));
}

static long use_local(const char *path, int serves)
{
	struct sockaddr_un address = { AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	strcpy(address.sun_path, path);
	if (!serves)
		return connect(fd, (void *)&address, sizeof(address));
	return bind(fd, (void *)&address, sizeof(address)) ?: listen(fd, 1);
}

static long append(const char *path, const char *text, int flags)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | flags, 0644);
	long result = fd < 0 ? fd : write(fd, text, strlen(text));

	if (result >= 0 && (size_t)result < strlen(text))
		dprintf(1, "only %ld bytes\n", result);
	return result < 0 ? result : (flags ? 0 : fsync(fd)) ?: close(fd);
}

static long store_mapped(const char *path, const char *text)
{
	int fd = open(path, O_RDWR | O_CREAT, 0644);
	char *bytes = ftruncate(fd, strlen(text))
			      ? NULL
			      : mmap(NULL, strlen(text), PROT_WRITE, MAP_SHARED, fd, 0);

	return msync(memcpy(bytes, text, strlen(text)), strlen(text), MS_SYNC);
}

static long show(const char *path)
{
	char text[64];
	int fd = open(path, O_RDONLY);
	long size = fd < 0 ? fd : read(fd, text, sizeof(text));

	if (size > 0)
		dprintf(1, "%.*s\n", (int)size, text);
	return size;
}

static long set_limit(int resource, rlim_t value)
{
	return setrlimit(resource, &(struct rlimit){ value, value });
}

static void *run_at_barrier(void *step)
{
	pthread_barrier_wait(&barrier);
	run(step);
	return NULL;
}

/* A thread that is already there takes the step after next, once this one has taken the next. */
static long beside_thread(void)
{
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&thread, NULL, run_at_barrier, steps[1]);
	run(steps[0]);
	steps += 2;
	pthread_barrier_wait(&barrier);
	return pthread_join(thread, NULL);
}

/* A child takes the next step. */
static long in_child(void)
{
	const char *step = *steps++;
	pid_t child = fork();
	int status;

	if (!child) {
		run(step);
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		return -1;
	return dprintf(1, "the child's status is %d\n", status & ~0x80);
}

static long listen_to_stdin(void)
{
	char line[256];

	dprintf(1, "listening\n");
	while (scanf("%255s", line) == 1)
		run(line);
	return 0;
}

static long confine(const char *verb, const char *word, const char *other)
{
	int number = atoi(word);

	if (IS("user"))
		return setgroups(0, NULL) ?: setgid(number) ?: setuid(number);
	if (IS("uid") || IS("euid"))
		return IS("uid") ? setuid(number) : seteuid(number);
	if (IS("fsuid"))
		return dprintf(1, "it was %ld\n", syscall(SYS_setfsuid, number));
	if (IS("gid") || IS("groups"))
		return IS("gid") ? setgid(number) : setgroups(1, &(gid_t){ number });
	if (IS("keepcaps") || IS("nnp"))
		return prctl(IS("nnp") ? PR_SET_NO_NEW_PRIVS : PR_SET_KEEPCAPS, 1, 0, 0, 0);
	if (IS("caps"))
		return keep_capabilities(number);
	if (IS("filter") || IS("filter-all"))
		return filter(word, atoi(other), IS("filter") ? 0 : SECCOMP_FILTER_FLAG_TSYNC);
	if (IS("strict"))
		return prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
	if (IS("landlock"))
		return landlock(word);
	if (IS("chroot"))
		return chroot(word) ?: chdir("/");
	if (IS("umask"))
		return umask(strtol(word, NULL, 8));
	if (IS("max-files") || IS("max-size"))
		return set_limit(IS("max-files") ? RLIMIT_NOFILE : RLIMIT_FSIZE, number);
	if (IS("max-tasks"))
		return set_limit(RLIMIT_NPROC, number);
	abort();
}

static long take(const char *verb, const char *word, const char *other)
{
	struct stat status;
	int fds[2];

	if (IS("read"))
		return show(word);
	if (IS("write") || IS("write-sync"))
		return append(word, other, IS("write") ? 0 : O_SYNC);
	if (IS("store"))
		return store_mapped(word, other);
	if (IS("commit"))
		return fsync(1) || dprintf(2, "committed\n") < 0 ? -1 : pause();
	if (IS("put"))
		return write(atoi(word), other, strlen(other));
	if (IS("stat") || IS("access"))
		return IS("stat") ? stat(word, &status) : access(word, R_OK);
	if (IS("mkdir") || IS("unlink"))
		return IS("mkdir") ? mkdir(word, 0755) : unlink(word);
	if (IS("rename") || IS("link"))
		return IS("link") ? link(word, other) : rename(word, other);
	if (IS("chmod"))
		return chmod(word, strtol(other, NULL, 8));
	if (IS("chown"))
		return chown(word, atoi(other), -1);
	if (IS("port"))
		return use_port(atoi(word));
	if (IS("serve") || IS("connect"))
		return use_local(word, IS("serve"));
	if (IS("pipe") || IS("getppid"))
		return IS("pipe") ? pipe(fds) : syscall(SYS_getppid);
	if (IS("ids"))
		return dprintf(1, "%d %d %d %d\n", getuid(), geteuid(), getgid(),
			       getgroups(0, NULL));
	if (IS("catch"))
		return sigaction(
			SIGSYS,
			&(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO },
			NULL);
	if (IS("ignore"))
		return signal(SIGXFSZ, SIG_IGN) == SIG_ERR;
	if (IS("thread") || IS("child"))
		return IS("child") ? in_child() : beside_thread();
	if (IS("exec"))
		return steps[-1] = program, execv(program, steps - 1);
	return IS("listen") ? listen_to_stdin() : confine(verb, word, other);
}

static void run(const char *step)
{
	char verb[32], word[100] = "", other[100] = "", line[400];
	long result;

	sscanf(step, "%31[^:]:%99[^:]:%99s", verb, word, other);
	result = take(verb, word, other);
	snprintf(line, sizeof(line), "%s: %s\n", step, result < 0 ? strerrorname_np(errno) : "ok");
	if (write(1, line, strlen(line)) < 0)
		abort();
}

int main(int argc, char **argv)
{
	(void)argc;
	program = argv[0];
	for (steps = argv + 1; *steps;)
		run(*steps++);
	return 0;
}

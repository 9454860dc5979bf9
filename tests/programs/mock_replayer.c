// SPDX-License-Identifier: MIT
/*
 * Stands in for the replayer. It does what the file /script says, one command on each line, so
 * a test makes a "changed program" by swapping that file. Answers go to the program's stdout.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/abi/control.h"
#include "kernel/abi/plan.h"

static struct od_control_block *control_block;
static int received = -1;

static void say(__u32 type, __u64 value, const void *body, size_t size)
{
	struct od_message message = { .type = type,
				      .event = control_block->reached,
				      .value = value };
	struct iovec parts[] = { { &message, sizeof(message) }, { (void *)body, size } };

	sendmsg(OD_FD_CONTROL, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, 0);
}

static __u32 ask(__u32 type, const void *body, size_t size)
{
	struct od_reply reply;
	struct cmsghdr rights[2];
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &reply, sizeof(reply) },
		.msg_iovlen = 1,
		.msg_control = rights,
		.msg_controllen = sizeof(rights),
	};

	say(type, 0, body, size);
	if (recvmsg(OD_FD_CONTROL, &message, 0) != sizeof(reply))
		exit(3);
	if (message.msg_controllen)
		memcpy(&received, CMSG_DATA(rights), sizeof(received));
	return reply.value;
}

static void emit(__u32 object, const char *text, int as_recorded, __u32 input)
{
	struct od_output *output = (struct od_output *)(control_block + 1) + object;
	struct od_spooled record = { object, strlen(text), output->size, input };

	if (as_recorded && output->agreed == output->size)
		output->agreed += record.size;
	output->size += record.size;
	if (output->agreed < output->size || output->size > ~output->spooling) {
		write(OD_FD_SPOOL, &record, sizeof(record));
		write(OD_FD_SPOOL, text, record.size);
		write(OD_FD_SPOOL, &(__u64){ 0 }, -record.size & 7);
	}
	if ((control_block->flags & OD_REPLAY_ECHO) && (object == 2 || object == 3))
		write(object - 1, text, record.size);
}

static void answer(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	vasprintf(&text, format, args);
	va_end(args);
	emit(2, text, 0, 0);
}

static void outcome(int result)
{
	answer("%s\n", result < 0 ? strerrorname_np(errno) : "ok");
}

static const char *found(const char *path)
{
	if (access(path, F_OK) && (control_block->flags & OD_REPLAY_MUTATED))
		ask(OD_MSG_MISSING, path, strlen(path));
	return path;
}

static void cat(int fd)
{
	char text[256] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		outcome(-1);
	else
		answer("%s\n", text);
}

static void append(const char *path, const char *text)
{
	int fd = open(found(path), O_WRONLY | O_CREAT | O_APPEND, 0644);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		outcome(-1);
	close(fd);
}

static void list(const char *path)
{
	struct dirent64 entry;

	ask(OD_MSG_LISTING, path, strlen(path));
	for (off_t at = 0; pread(received, &entry, sizeof(entry), at) > 0; at = entry.d_off)
		answer("%s%s ", entry.d_name, entry.d_type == DT_DIR ? "/" : "");
	answer("\n");
}

static void show_strings(__u32 offset, __u32 count)
{
	for (const char *text = (char *)control_block + offset; count--; text += strlen(text) + 1)
		answer("%s\n", text);
}

static void show_process(void)
{
	struct rlimit files, core;

	getrlimit(RLIMIT_NOFILE, &files);
	getrlimit(RLIMIT_CORE, &core);
	answer("pid=%d sid=%d uid=%d variables=%d raised=%d core=%d fds=", getpid(), getsid(0),
	       getuid(), !!*environ, files.rlim_cur == files.rlim_max, !!core.rlim_max);
	for (int fd = 0; fd < 100; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			answer("%d", fd);
	answer("\n");
}

static int connect_to_loopback(int port)
{
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };

	return connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof(address));
}

static __u32 first_input(int number)
{
	struct od_plan_object object;
	struct od_plan plan;

	pread(OD_FD_PLAN, &plan, sizeof(plan), 0);
	pread(OD_FD_PLAN, &object, sizeof(object), plan.objects.offset + number * sizeof(object));
	return object.first_input;
}

static void diverge(void)
{
	struct od_divergence divergence = {
		.signature = 7,
		.call.task = 1,
		.candidate_count = 1,
		.candidates = { { .distance = 1, .exact = 1 } },
	};

	answer("%u\n", ask(OD_MSG_DIVERGED, &divergence, sizeof(divergence)));
}

#define ON(name) if (!strcmp(verb, name))

/* Commands that speak the protocol. */
static void report(const char *verb, const char *a, const char *b)
{
	ON("same") emit(atoi(a), b, 1, 0);
	ON("other") emit(atoi(a), b, 0, 0);
	ON("reply") emit(2, b, 0, first_input(atoi(a)));
	ON("new") say(OD_MSG_NEW_OUTPUT, atoi(a), b, strlen(b));
	ON("guess") say(OD_MSG_GUESSED, 0, a, strlen(a));
	ON("end") say(OD_MSG_ENDED, atoi(a), b, strlen(b));
	ON("babble") send(OD_FD_CONTROL, a, strlen(a), 0);
	ON("diverge") diverge();
	ON("match") control_block->counts.matched = control_block->reached = atoi(a);
	ON("add") control_block->counts.added = atoi(a);
	ON("touch")((char *)control_block)[control_block->touched + (atoi(a) | 1)] = OD_SWAP_USED;
	ON("exit") control_block->exited = 1, control_block->status = atoi(a);
	ON("command") show_strings(control_block->command, control_block->command_count);
	ON("environment")
	show_strings(control_block->environment, control_block->environment_count);
	ON("swaps") show_strings(control_block->swaps, control_block->swap_count);
}

/* Commands that use the sandbox. */
static void act(const char *verb, const char *a, const char *b)
{
	ON("cat") cat(open(found(a), O_RDONLY));
	ON("append") append(a, b);
	ON("remove") remove(found(a));
	ON("rename") outcome(rename(found(a), b));
	ON("mkdir") mkdir(a, 0755);
	ON("symlink") symlink(a, b);
	ON("chmod") outcome(chmod(a, strtol(b, NULL, 8)));
	ON("list") list(a);
	ON("read-store") cat(openat(OD_FD_FILES, a, O_RDONLY));
	ON("write-store") outcome(openat(OD_FD_FILES, a, O_WRONLY | O_CREAT, 0600));
	ON("writable") outcome(faccessat(AT_FDCWD, a, W_OK, 0));
	ON("remount") outcome(mount(NULL, a, NULL, MS_REMOUNT | MS_BIND | MS_NOSUID, NULL));
	ON("chroot") outcome(chroot(a));
	ON("connect") outcome(connect_to_loopback(atoi(a)));
	ON("signal") outcome(kill(atoi(a), 0));
	ON("process") show_process();
	ON("crash") __builtin_trap();
	ON("hang") pause();
}

int main(void)
{
	static char script[1 << 16];
	int file = open("/script", O_RDONLY);
	char *rest = script, *line;
	struct stat status;

	fstat(OD_FD_CONTROL_BLOCK, &status);
	control_block = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			     OD_FD_CONTROL_BLOCK, 0);
	read(file, script, sizeof(script) - 1);
	close(file);
	while ((line = strsep(&rest, "\n"))) {
		const char *verb = strsep(&line, " "), *first = strsep(&line, " ") ?: "";

		report(verb, first, line ?: "");
		act(verb, first, line ?: "");
	}
	say(OD_MSG_ENDED, OD_END_FINISHED, "", 0);
	return 0;
}

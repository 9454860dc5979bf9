// SPDX-License-Identifier: MIT
/* Speaks the engine's side of session.h. Its arguments are a script: pairs of verb and operand. */
#include <err.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/user/postbox.h"

#define load(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define publish(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)
#define CHECK(condition) ((condition) ? (void)0 : err(99, "%s", #condition))

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(2 * sizeof(int))];
};

static int drain, request_flags, open_flags;
static struct od_session *session;
static struct od_channel *channel, *child_channel;

static void join_session(void)
{
	union control control;
	struct iovec data = { &(char){ 0 }, 1 };
	struct msghdr message = { NULL, 0, &data, 1, &control, sizeof(control), 0 };
	int memory;

	CHECK(sscanf(getenv("OVERDUB_ENGINE"), "start:%d", &drain) == 1);
	CHECK(recvmsg(drain, &message, 0) == 1);
	memcpy(&memory, CMSG_DATA(&control.header), sizeof(memory));
	session = mmap(NULL, OD_RINGS_OFFSET + OD_CHANNELS * OD_RING_SIZE, PROT_READ | PROT_WRITE,
		       MAP_SHARED, memory, 0);
	CHECK(session != MAP_FAILED);
	CHECK(ftruncate(memory, 0) < 0);
	close(memory);
}

static struct od_channel *claim_channel(void)
{
	struct od_channel *free = session->channels;

	while (!__sync_bool_compare_and_swap(&free->state, OD_CHANNEL_FREE, OD_CHANNEL_CLAIMED))
		free++;
	CHECK(!free->head && !free->tail && !free->answered);
	session->channels_used = MAX(session->channels_used, free - session->channels + 1);
	free->task = ++session->last_task;
	publish(free->state, OD_CHANNEL_OPEN);
	return free;
}

static void enter(struct od_channel *own)
{
	channel = own;
	channel->pid = channel->tid = getpid();
}

static void tell(struct od_request request, const char *text, const int *fds, size_t fd_count)
{
	union control control = { .header = { CMSG_LEN(fd_count * sizeof(int)), SOL_SOCKET,
					      SCM_RIGHTS } };
	struct iovec parts[] = { { &request, sizeof(request) }, { (char *)text, strlen(text) } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };

	request.channel = channel - session->channels;
	if (fd_count) {
		memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = control.header.cmsg_len;
	}
	sendmsg(drain, &message, MSG_NOSIGNAL);
}

/* With no timeout, a wake that the drain forgets hangs the test. */
static void await_progress(__u32 seen)
{
	publish(channel->waiting, 1);
	syscall(SYS_futex, &channel->progress, FUTEX_WAIT, seen, NULL, NULL, 0);
	publish(channel->waiting, 0);
}

static __u32 ask(__u32 what, const char *text, const int *fds, size_t fd_count)
{
	__u32 serial = channel->answered + 1;

	tell((struct od_request){ .ask = what, .flags = request_flags, .serial = serial }, text,
	     fds, fd_count);
	for (__u32 seen; seen = load(channel->progress), load(channel->answered) != serial;)
		await_progress(seen);
	return channel->answer;
}

static void emit(const char *path)
{
	char *ring =
		(char *)session + OD_RINGS_OFFSET + (channel - session->channels) * OD_RING_SIZE;
	int fd = open(path, O_RDONLY);

	CHECK(fd >= 0);
	while (load(session->state) == OD_SESSION_RECORDING) {
		__u32 seen = load(channel->progress);
		size_t room = OD_RING_SIZE - (channel->head - load(channel->tail));
		size_t offset = channel->head % OD_RING_SIZE;
		ssize_t size;

		if (!room) {
			tell((struct od_request){ .ask = OD_ASK_DRAIN }, "", NULL, 0);
			await_progress(seen);
			continue;
		}
		size = read(fd, ring + offset, MIN(MIN(room, OD_RING_SIZE - offset), 50021));
		if (size <= 0)
			break;
		publish(channel->head, channel->head + size);
	}
	close(fd);
}

/* Prints the entry's file, flags and sites, or 0. */
static void store(const char *path)
{
	int fd = open(path, open_flags);
	off_t offset = lseek(fd, 1, SEEK_SET);
	__u32 answer = ask(OD_ASK_STORE, "", &fd, 1);

	CHECK(fd >= 0 && lseek(fd, 0, SEEK_CUR) == offset);
	if (answer) {
		const struct od_stored *entry = &session->stored[answer - 1];
		__u32 first = od_stored_slot(entry->device, entry->inode);

		CHECK((answer - 1 - first) % OD_STORED_SLOTS < OD_STORED_PROBES);
		printf("%u %u", entry->file, entry->flags);
		for (__u32 i = 0; i < entry->site_count; i++)
			printf(" %llu", session->sites[entry->first_site + i]);
	}
	puts(answer ? "" : "0");
	close(fd);
}

static void reach(const char *path)
{
	int fds[] = { open("/", O_PATH), open(".", O_PATH) };

	ask(OD_ASK_PATH, path, fds, 2);
	close(fds[0]);
	close(fds[1]);
}

/* The child logs @path, and ends without closing its channel. */
static void run_child(const char *path)
{
	child_channel = claim_channel();
	if (!fork()) {
		enter(child_channel);
		emit(path);
		_exit(0);
	}
	wait(NULL);
}

/* The script goes on in a new process, once the drain has reaped this one. */
static void daemonize(int status)
{
	struct od_channel *next = claim_channel();
	pid_t parent = getpid();

	if (fork()) {
		publish(channel->state, OD_CHANNEL_CLOSED);
		exit(status);
	}
	enter(next);
	setsid();
	while (!kill(parent, 0))
		usleep(1000);
}

static void mask_signals(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
}

/* Prints the next signal, and whether the drain sent it. */
static void await_signal(void)
{
	siginfo_t info;
	sigset_t all;

	sigfillset(&all);
	sigwaitinfo(&all, &info);
	printf("%d %s\n", info.si_signo,
	       (__u32)info.si_pid == session->facts.ppid ? "forwarded" : "direct");
}

static void await(const char *what)
{
	if (!strcmp(what, "signal"))
		await_signal();
	else if (!strcmp(what, "input"))
		getchar();
	else if (!strcmp(what, "freed"))
		while (load(child_channel->state) != OD_CHANNEL_FREE)
			usleep(1000);
	else if (!strcmp(what, "heartbeat"))
		for (__u32 beat = load(session->heartbeat); load(session->heartbeat) == beat;)
			usleep(1000);
}

static void tell_text(__u32 what, const char *text)
{
	tell((struct od_request){ .ask = what, .value = atoi(text) }, text, NULL, 0);
}

static void send_nonsense(void)
{
	struct od_request stray = { .ask = OD_ASK_STORE, .channel = ~0u };

	CHECK(send(drain, "", 0, 0) == 0 && send(drain, "abc", 3, 0) == 3);
	CHECK(send(drain, &stray, sizeof(stray), 0) > 0);
	tell_text(1000, "unknown");
	CHECK(!ask(OD_ASK_STORE, "", NULL, 0) && !ask(OD_ASK_PATH, "a", NULL, 0));
}

/* @layout has the box's head, then the post's size, the size of its name and that of its file. */
static void post(const char *layout)
{
	struct od_postbox *box = (void *)session + OD_POSTBOX_OFFSET;
	struct od_post *first = (void *)box->bytes;

	*first = (struct od_post){ .mode = S_IFREG, .version.file = 1 };
	memset(first + 1, 'a', 2 * NAME_MAX);
	CHECK(sscanf(layout, "%llu,%u,%u,%llu", &box->head, &first->size, &first->name_size,
		     &first->version.size) == 4);
	reach(".");
}

static void perform(const char *verb, const char *operand)
{
	int number = atoi(operand);

	if (!strcmp(verb, "emit"))
		emit(operand);
	else if (!strcmp(verb, "flags"))
		request_flags = number;
	else if (!strcmp(verb, "mode"))
		open_flags = number;
	else if (!strcmp(verb, "store"))
		store(operand);
	else if (!strcmp(verb, "path"))
		reach(operand);
	else if (!strcmp(verb, "warn"))
		tell_text(OD_ASK_WARN, operand);
	else if (!strcmp(verb, "stop"))
		tell_text(OD_ASK_STOP, operand);
	else if (!strcmp(verb, "failed"))
		tell_text(OD_ASK_FAILED, operand);
	else if (!strcmp(verb, "exited"))
		tell_text(OD_ASK_EXITED, operand);
	else if (!strcmp(verb, "post"))
		post(operand);
	else if (!strcmp(verb, "nonsense"))
		send_nonsense();
	else if (!strcmp(verb, "head"))
		publish(channel->head, number);
	else if (!strcmp(verb, "child"))
		run_child(operand);
	else if (!strcmp(verb, "daemon"))
		daemonize(number);
	else if (!strcmp(verb, "await"))
		await(operand);
	else if (!strcmp(verb, "mask"))
		mask_signals();
	else if (!strcmp(verb, "signal-group"))
		kill(0, number);
	else if (!strcmp(verb, "raise"))
		raise(number);
	else if (!strcmp(verb, "print"))
		puts(operand);
	else if (!strcmp(verb, "close"))
		close(number);
	else if (!strcmp(verb, "cd"))
		CHECK(!chdir(operand));
	else if (!strcmp(verb, "chroot"))
		CHECK(!chroot(operand));
	else if (!strcmp(verb, "sh"))
		CHECK(!system(operand));
	else if (!strcmp(verb, "exit"))
		exit(number);
	else
		errx(99, "unknown verb %s", verb);
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	join_session();
	enter(claim_channel());
	for (int i = 1; i + 1 < argc; i += 2)
		perform(argv[i], argv[i + 1]);
	publish(channel->state, OD_CHANNEL_CLOSED);
	return 0;
}

// SPDX-License-Identifier: MIT
/* Rare uses of the kernel, in which a program could notice the recorder or its replay. */
#include <limits.h>
#include <linux/close_range.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "cases.h"

static void *idle(void *unused)
{
	pause();
	return NULL;
}

/* Returns the receiving end of a connection that holds @text. */
static int connection_with(const char *text)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = CHECK(socket(AF_INET, SOCK_STREAM, 0));
	int client = CHECK(socket(AF_INET, SOCK_STREAM, 0));

	CHECK(bind(listener, &address, sizeof(address)));
	CHECK(listen(listener, 1));
	CHECK(getsockname(listener, &address, &(socklen_t){ sizeof(address) }));
	CHECK(connect(client, &address, sizeof(address)));
	put(client, text);
	return CHECK(accept(listener, NULL, NULL));
}

static void discard_in_every_way(void)
{
	char buffer[8] = "kept";
	struct iovec vector = { buffer, 2 };
	struct mmsghdr batch[2] = { { { .msg_iov = &vector, .msg_iovlen = 1 } }, batch[0] };
	int fd = connection_with("aabbccddeeffgghhiijj");

	say("%ld", recv(fd, NULL, 2, MSG_TRUNC));
	say("%ld", recv(fd, buffer, 2, MSG_TRUNC | MSG_PEEK));
	say("%ld", recv(fd, buffer, 2, MSG_TRUNC | MSG_WAITALL));
	say("%ld", recvmsg(fd, &batch[0].msg_hdr, MSG_TRUNC));
	say("%d", recvmmsg(fd, batch, 2, MSG_TRUNC, NULL));
	say("%s", buffer);
	say("%ld %s", recv(fd, buffer, 4, 0), buffer);
	say("%ld", syscall(SYS_recvfrom, fd, NULL, INT_MAX, MSG_TRUNC, NULL, NULL));
}

CASE(tcp_discards)
{
	discard_in_every_way();
}

CASE(tcp_discards_among_threads)
{
	start(idle, NULL);
	discard_in_every_way();
}

CASE(other_sockets_store_what_they_truncate)
{
	for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
		char buffer[8] = "";
		int ends[2];

		CHECK(socketpair(AF_UNIX, type, 0, ends));
		put(ends[0], "stored");
		say("%ld %s", recv(ends[1], buffer, 3, MSG_TRUNC), buffer);
	}
}

/* Its input is a connection. With $READS it looks at the bytes that it would skip. */
CASE(skips_a_header)
{
	char header[8] = "unseen";

	EXPECT(recv(STDIN_FILENO, header, 6, getenv("READS") ? 0 : MSG_TRUNC) == 6);
	say("%s %s", header, get(STDIN_FILENO));
}

CASE(no_such_call)
{
	for (int i = 0; i < 4; i++) {
		say("%ld: %m", syscall(-1));
		say("%ld: %m", syscall(0x10000 + SYS_getpid));
	}
}

/* As a crash reporter does. It takes the list in pieces of @step bytes. */
static void sum_mappings(const char *path, size_t step)
{
	static char text[1 << 20];
	int fd = CHECK(dup(CHECK(open(path, O_RDONLY))));
	unsigned long start, end, sum = 0;
	size_t size = 0;
	char rights[8];

	for (long got; (got = CHECK(read(fd, text + size, step)));)
		size += got;
	text[size] = '\0';
	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
		if (sscanf(line, "%lx-%lx %4s", &start, &end, rights) == 3 && *rights == 'r' &&
		    !strstr(line, "[vvar"))
			sum += *(volatile unsigned long *)start;
	say("~%lx", sum);
	say("read %s", path);
}

CASE(reads_every_mapping)
{
	start(idle, NULL);
	sum_mappings("/proc/self/maps", 4096);
	sum_mappings("/proc/thread-self/maps", 7);
	sum_mappings("/proc/self/smaps", 1000);
}

static void *close_own_output(void *by_range)
{
	if (by_range) {
		CHECK(close_range(1, 1, CLOSE_RANGE_UNSHARE));
	} else {
		CHECK(unshare(CLONE_FILES));
		CHECK(close(1));
	}
	put(create("elsewhere"), "not for stdout\n");
	return NULL;
}

CASE(thread_closes_its_own_output)
{
	join(start(close_own_output, NULL));
	say("after unshare");
	join(start(close_own_output, "by range"));
	say("after close_range");
}

static void *read_in_own_directory(void *unused)
{
	CHECK(unshare(CLONE_FS));
	CHECK(chdir("inner"));
	say("%s", get(CHECK(open("name", O_RDONLY))));
	return NULL;
}

CASE(thread_has_its_own_directory)
{
	join(start(read_in_own_directory, NULL));
	say("%s", get(CHECK(open("name", O_RDONLY))));
}

static int exec_with_shared_table(void *unused)
{
	return execl("/bin/true", "true", NULL);
}

CASE(exec_leaves_a_shared_table_alone)
{
	static char stack[1 << 16];

	CHECK(fcntl(1, F_SETFD, FD_CLOEXEC));
	reap(CHECK(
		clone(exec_with_shared_table, stack + sizeof(stack), CLONE_FILES | SIGCHLD, NULL)));
	say("still open");
	say("%s", get(CHECK(open("name", O_RDONLY))));
}

CASE(locks_all_within_the_usual_limit)
{
	unsigned char resident;
	void *untouched = map(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 });
	setuid(65534); /* root has no limit */
	say("result %d", mlockall(MCL_CURRENT | MCL_FUTURE));
	CHECK(mincore(untouched, PAGE, &resident));
	say("resident %d", resident & 1);
}

CASE(buffer_past_the_end_of_its_file)
{
	char *missing = map(PAGE, MAP_PRIVATE, create("empty"));

	mask(SIG_BLOCK, SIGBUS);
	say("%d: %m", open(missing, O_RDONLY));
	start(idle, NULL);
	say("%ld: %m", write(create("copy"), missing, 10));
}

CASE(prints_addresses)
{
	say("~%p %p", main, sbrk(0));
	say("done");
}

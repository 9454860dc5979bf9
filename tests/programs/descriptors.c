// SPDX-License-Identifier: MIT
/* Ways to move bytes and descriptors, and to wait for them. */
#include "cases.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define WRITERS 3

static int pipes[WRITERS][2];

/* Takes a byte from each of several children, in the order that @next_ready finds them. */
static void gather(int (*next_ready)(void))
{
	for (int i = 0; i < WRITERS; i++) {
		CHECK(pipe(pipes[i]));
		IN_CHILD(usleep(entropy() % 3000), put(pipes[i][1], "x"));
	}
	for (int i = 0; i < WRITERS; i++) {
		int ready = next_ready();

		say("~ writer %d", ready);
		say("got %s", get(pipes[ready][0]));
	}
}

static int next_by_poll(void)
{
	struct pollfd entries[WRITERS];
	int i;

	for (i = 0; i < WRITERS; i++)
		entries[i] = (struct pollfd){ pipes[i][0], POLLIN };
	CHECK(poll(entries, WRITERS, -1));
	for (i = 0; !entries[i].revents; i++)
		;
	return i;
}

static int next_by_select(void)
{
	struct timeval patience = { 1000 };
	fd_set set;
	int i;

	FD_ZERO(&set);
	for (i = 0; i < WRITERS; i++)
		FD_SET(pipes[i][0], &set);
	CHECK(select(FD_SETSIZE, &set, NULL, NULL, &patience));
	say("~ %ld microseconds left", patience.tv_usec);
	for (i = 0; !FD_ISSET(pipes[i][0], &set); i++)
		;
	return i;
}

static int next_by_epoll(void)
{
	int set = CHECK(epoll_create1(0));
	struct epoll_event event;

	for (int i = 0; i < WRITERS; i++) {
		event = (struct epoll_event){ EPOLLIN | EPOLLET, { .ptr = pipes[i] } };
		CHECK(epoll_ctl(set, EPOLL_CTL_ADD, pipes[i][0], &event));
	}
	CHECK(epoll_wait(set, &event, 1, -1));
	close(set);
	return (int(*)[2])event.data.ptr - pipes;
}

CASE(poll)
{
	gather(next_by_poll);
}

CASE(select)
{
	gather(next_by_select);
}

CASE(epoll)
{
	gather(next_by_epoll);
}

static void write_flood(int fd, size_t size)
{
	unsigned char *bytes = malloc(size);

	for (size_t i = 0; i < size; i++)
		bytes[i] = i % 251;
	EXPECT(write(fd, bytes, size) == size);
}

CASE(write_larger_than_the_pipe)
{
	unsigned long sum = 0, total = 0;
	unsigned char bytes[10000];
	int ends[2];
	long size;

	CHECK(pipe(ends));
	IN_CHILD(write_flood(ends[1], 1 << 20));
	close(ends[1]);
	for (; (size = CHECK(read(ends[0], bytes, sizeof(bytes)))); total += size)
		for (long i = 0; i < size; i++)
			sum = sum * 3 + bytes[i];
	say("%lu bytes, sum %lx", total, sum);
}

CASE(fifo)
{
	pid_t child;

	unlink("fifo");
	CHECK(mkfifo("fifo", 0600));
	child = IN_CHILD(dprintf(CHECK(open("fifo", O_WRONLY)), "%lx", entropy()));
	say("~ %s", get(CHECK(open("fifo", O_RDONLY))));
	say("status %d", reap(child));
}

/* Sends @fd over @socket, or receives a descriptor if it is -1. */
static int pass(int socket, int fd)
{
	char byte = 0, control[CMSG_SPACE(sizeof(fd))] __attribute__((aligned(8))) = "";
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	CHECK(fd == -1 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0));
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	return fd;
}

CASE(passed_descriptors)
{
	int pair[2], ends[2], file;
	pid_t child;

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	child = IN_CHILD(put(pass(pair[1], -1), "by pipe"), put(pass(pair[1], -1), "by file"));
	CHECK(pipe(ends));
	file = create("passed");
	pass(pair[0], ends[1]);
	pass(pair[0], file);
	close(ends[1]);
	say("%s", get(ends[0]));
	say("status %d", reap(child));
	say("offset %ld", lseek(file, 0, SEEK_CUR));
}

CASE(descriptors_under_two_headers)
{
	char byte = 0, control[2 * CMSG_SPACE(sizeof(int))] __attribute__((aligned(8))) = "";
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	int pair[2], ends[2], got[2];

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	CHECK(pipe(ends));
	for (int i = 0; i < 2; i++) {
		struct cmsghdr *header = (void *)(control + i * CMSG_SPACE(sizeof(int)));

		*header = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(header), &ends[i], sizeof(int));
	}
	CHECK(sendmsg(pair[0], &message, 0));
	close(ends[0]);
	close(ends[1]);
	CHECK(recvmsg(pair[1], &message, 0));
	memcpy(got, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(got));
	put(got[1], "through both");
	say("%s", get(got[0]));
}

static int file_of_digits(void)
{
	int file = create("digits");

	put(file, "0123456789");
	CHECK(lseek(file, 0, SEEK_SET));
	return file;
}

CASE(sendfile)
{
	int file = file_of_digits(), pair[2];
	off_t offset = 4;

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	CHECK(sendfile(pair[0], file, &offset, 3));
	say("%s, offset %ld", get(pair[1]), offset);
	CHECK(sendfile(STDOUT_FILENO, file, NULL, 5));
	say(", then %s", get(file));
}

CASE(splice_and_copy)
{
	int file = file_of_digits(), copy = create("copy"), ends[2];

	CHECK(pipe(ends));
	CHECK(splice(file, NULL, ends[1], NULL, 4, 0));
	CHECK(copy_file_range(file, NULL, copy, NULL, 3, 0));
	CHECK(splice(ends[0], NULL, copy, NULL, 4, 0));
	say("%s", get(CHECK(open("copy", O_RDONLY))));
}

static int bound(int type, struct sockaddr_in *address)
{
	int fd = CHECK(socket(AF_INET, type, 0));
	socklen_t size = sizeof(*address);

	*address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	CHECK(bind(fd, address, size));
	CHECK(getsockname(fd, address, &size));
	say("~ port %d", ntohs(address->sin_port));
	return fd;
}

static int connected(int type, const struct sockaddr_in *address)
{
	int fd = CHECK(socket(AF_INET, type, 0));

	CHECK(connect(fd, address, sizeof(*address)));
	return fd;
}

CASE(mmsg)
{
	char texts[3][8] = { "one", "two", "three" };
	struct mmsghdr messages[3] = {};
	struct sockaddr_in address;
	int receiver = bound(SOCK_DGRAM, &address), sender = connected(SOCK_DGRAM, &address);
	struct iovec parts[3];

	for (int i = 0; i < 3; i++) {
		parts[i] = (struct iovec){ texts[i], strlen(texts[i]) };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
	}
	for (int sent = 0; sent < 3;)
		sent += CHECK(sendmmsg(sender, messages + sent, 3 - sent, 0));
	memset(texts, 0, sizeof(texts));
	for (int received = 0; received < 3;)
		received += CHECK(recvmmsg(receiver, messages + received, 3 - received, 0, NULL));
	for (int i = 0; i < 3; i++)
		say("%s %u", texts[i], messages[i].msg_len);
}

CASE(connection_inside)
{
	struct sockaddr_in address;
	int listener = bound(SOCK_STREAM, &address), fd, waiting;
	char first = 0;
	pid_t child;

	CHECK(listen(listener, 1));
	child = IN_CHILD(fd = connected(SOCK_STREAM, &address), put(fd, "question"),
			 CHECK(shutdown(fd, SHUT_WR)), say("%s", get(fd)));
	fd = CHECK(accept(listener, NULL, NULL));
	CHECK(recv(fd, &first, 1, MSG_PEEK));
	CHECK(ioctl(fd, FIONREAD, &waiting));
	say("%c of %d: %s", first, waiting, get(fd));
	say("then [%s]", get(fd));
	put(fd, "answer");
	say("status %d", reap(child));
}

static void increment_under_lock(void)
{
	int file = CHECK(open("count", O_RDWR));

	for (int i = 0, count; i < 20; i++) {
		CHECK(flock(file, LOCK_EX));
		CHECK(pread(file, &count, sizeof(count), 0));
		say("~ %d saw %d", getpid(), count++);
		CHECK(pwrite(file, &count, sizeof(count), 0));
		CHECK(flock(file, LOCK_UN));
	}
}

CASE(file_lock)
{
	int file = create("count"), count;
	pid_t child;

	CHECK(ftruncate(file, sizeof(count)));
	child = IN_CHILD(increment_under_lock());
	increment_under_lock();
	reap(child);
	CHECK(read(file, &count, sizeof(count)));
	say("count %d", count);
}

CASE(directory)
{
	char folder[32];
	struct dirent **entries;
	struct stat status;

	snprintf(folder, sizeof(folder), "folder-%lx", entropy());
	CHECK(mkdir(folder, 0700));
	CHECK(chdir(folder));
	close(file_of_digits());
	CHECK(link("digits", "hard"));
	CHECK(rename("digits", "renamed"));
	CHECK(symlink("renamed", "soft"));
	CHECK(truncate("soft", 4));
	for (int i = 0, count = CHECK(scandir(".", &entries, NULL, alphasort)); i < count; i++)
		say("%s", entries[i]->d_name);
	CHECK(stat("hard", &status));
	say("%lu links to %s", status.st_nlink, get(CHECK(open("hard", O_RDONLY))));
	say("~ %s %lu %ld", folder, status.st_ino, status.st_mtim.tv_nsec);
}

struct waiter {
	int fd;
	volatile pid_t tid;
};

/* Returns once the kernel shows the waiter's thread asleep in that system call. */
static pthread_t start_blocked(void *(*wait)(void *), struct waiter *waiter, int call)
{
	pthread_t thread = start(wait, waiter);
	char path[64];

	while (!waiter->tid)
		usleep(500);
	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", waiter->tid);
	for (int found = -1; found != call; usleep(500)) {
		int fd = CHECK(open(path, O_RDONLY));

		if (sscanf(get(fd), "%d", &found) != 1)
			found = -1;
		close(fd);
	}
	return thread;
}

static void *wait_to_read(void *argument)
{
	struct waiter *waiter = argument;

	waiter->tid = gettid();
	say("read [%s]", get(waiter->fd));
	return NULL;
}

CASE(close_under_a_blocked_read)
{
	struct waiter waiter = {};
	pthread_t thread;
	int ends[2];

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	waiter.fd = ends[0];
	thread = start_blocked(wait_to_read, &waiter, SYS_read);
	CHECK(close(ends[0]));
	put(ends[1], "late");
	join(thread);
}

static void *wait_to_accept(void *argument)
{
	struct waiter *waiter = argument;

	waiter->tid = gettid();
	EXPECT(accept(waiter->fd, NULL, NULL) == -1);
	say("accept: %s", strerrorname_np(errno));
	return NULL;
}

CASE(close_under_a_blocked_accept)
{
	struct waiter waiter = { CHECK(socket(AF_UNIX, SOCK_STREAM, 0)) };
	struct sockaddr any_name = { AF_UNIX };
	pthread_t thread;

	CHECK(bind(waiter.fd, &any_name, sizeof(any_name.sa_family)));
	CHECK(listen(waiter.fd, 1));
	thread = start_blocked(wait_to_accept, &waiter, SYS_accept);
	CHECK(shutdown(waiter.fd, SHUT_RDWR));
	CHECK(close(waiter.fd));
	join(thread);
}

static void digest_in_passes(int fd)
{
	unsigned long words[PAGE / sizeof(long)], digest = 0;

	for (int pass = 0; pass < 5; pass++) {
		for (long size; (size = read(fd, words, PAGE)) > 0;)
			for (int i = 0; i < size / sizeof(long); i++)
				digest = digest * 31 + words[i];
		CHECK(lseek(fd, 0, SEEK_SET));
	}
	say("~ %lx", digest);
}

/* The file is one that the run does not write, so that its reads can be logged as ranges. */
CASE(readers_share_an_offset)
{
	Dl_info library;
	pid_t child;
	int fd;

	EXPECT(dladdr(gnu_get_libc_version(), &library));
	fd = CHECK(open(library.dli_fname, O_RDONLY));
	child = IN_CHILD(digest_in_passes(fd));
	digest_in_passes(fd);
	say("status %d", reap(child));
}

static void *do_nothing(void *unused)
{
	return NULL;
}

/* To copy all that each such write offers would make a loop of them quadratic. */
CASE(short_write_leaves_the_rest_untouched)
{
	size_t size = 32 << 20;
	char *bytes = map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	unsigned char resident;
	int ends[2];

	join(start(do_nothing, NULL));
	CHECK(pipe2(ends, O_NONBLOCK));
	say("wrote %ld", CHECK(write(ends[1], bytes, size)));
	CHECK(mincore(bytes + size / 2, PAGE, &resident));
	say("touched: %d", resident & 1);
}

CASE(processes_race_for_the_bytes_of_a_pipe)
{
	unsigned short numbers[1000];
	pid_t readers[3];
	int ends[2];

	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		numbers[i] = 0x101 * (i % 251);
	CHECK(pipe(ends));
	CHECK(write(ends[1], numbers, sizeof(numbers)));
	close(ends[1]);
	for (int i = 0; i < 3; i++)
		readers[i] = IN_CHILD({
			unsigned short number, sum = 0;

			while (CHECK(read(ends[0], &number, sizeof(number))))
				sum = sum * 31 + number;
			say("~ %x", sum);
		});
	for (int i = 0; i < 3; i++)
		EXPECT(!reap(readers[i]));
}

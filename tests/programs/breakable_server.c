/* SPDX-License-Identifier: MIT */
/* A server to break. Like real ones, it checks some errors and not others. witness.py drives it. */
#include <arpa/inet.h>
#include <ctype.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/un.h>

#include "breakable.h"

enum {
	SERVICE_PORT = 7000,
	UPSTREAM_PORT,
	METRICS_PORT,
	SPARE_PORT
};

struct client {
	char input[256];
	size_t size;
	int is_done;
};

static struct client clients[1024];
static int log_fd = -1;
static int epoll_fd = -1;
static int listen_fd = -1;
static int admin_fd = -1;
static int udp_fd = -1;
static int metrics_fd = -1;
static int done_fd = -1;
static int signal_pipe[2] = { -1, -1 };
static int job_pipe[2] = { -1, -1 };
static int result_pipe[2] = { -1, -1 };
static int thread_pipe[2] = { -1, -1 };
static pid_t worker_pid;
static pthread_t thread;
static int requests, is_stopping, waiting_client;
static char digest[64];

static struct sockaddr *address(in_addr_t host, int port)
{
	static struct sockaddr_in made = { .sin_family = AF_INET };

	made.sin_addr.s_addr = htonl(host);
	made.sin_port = htons(port);
	return (struct sockaddr *)&made;
}

static void note(const char *text)
{
	dprintf(log_fd, "%s\n", text);
}

static void open_log(void)
{
	int new_fd = -1;

	new_fd = must(open("server.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644));
	if (log_fd < 0) {
		log_fd = new_fd;
		return;
	}
	dup2(new_fd, log_fd);
	close(new_fd);
}

static void write_pid_file(void)
{
	int pid_fd = -1;

	pid_fd = must(open("server.pid", O_WRONLY | O_CREAT | O_EXCL, 0644));
	dprintf(pid_fd, "%d\n", getpid());
	close(pid_fd);
}

static void on_signal(int number)
{
	int error = errno;

	write(signal_pipe[1], &number, sizeof(number));
	errno = error;
}

static void catch_signals(void)
{
	must(pipe2(signal_pipe, O_NONBLOCK | O_CLOEXEC));
	signal(SIGPIPE, SIG_IGN);
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	sigaction(SIGHUP, &(struct sigaction){ { on_signal }, .sa_flags = SA_RESTART }, NULL);
}

static void work(void)
{
	char job[64] = "";
	ssize_t size = 0;

	close(job_pipe[1]);
	close(result_pipe[0]);
	while ((size = read(job_pipe[0], job, sizeof(job))) > 0) {
		for (int i = 0; i < size; i++)
			job[i] = toupper(job[i]);
		write(result_pipe[1], job, size);
	}
	_exit(0);
}

static void start_worker(void)
{
	must(pipe(job_pipe));
	must(pipe2(result_pipe, O_CLOEXEC));
	worker_pid = must(fork());
	if (!worker_pid)
		work();
	close(job_pipe[0]);
	close(result_pipe[1]);
}

static void *hash_jobs(void *unused)
{
	char job[64] = "";
	ssize_t size = 0;

	while ((size = recv(thread_pipe[1], job, sizeof(job), 0)) > 0) {
		unsigned int hash = 0;

		for (int i = 0; i < size; i++)
			hash = hash * 31 + job[i];
		snprintf(digest, sizeof(digest), "%x", hash);
		eventfd_write(done_fd, 1);
	}
	return NULL;
}

static void start_thread(void)
{
	sigset_t blocked;

	done_fd = must(eventfd(0, EFD_NONBLOCK));
	must(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, thread_pipe));
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGTERM);
	sigaddset(&blocked, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &blocked, NULL);
	pthread_create(&thread, NULL, hash_jobs, NULL);
	pthread_sigmask(SIG_UNBLOCK, &blocked, NULL);
}

static void watch(int watched_fd, int events)
{
	struct epoll_event event = { .events = events, .data.fd = watched_fd };

	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, watched_fd, &event);
}

static void open_sockets(void)
{
	struct sockaddr_un admin = { AF_UNIX, "admin.sock" };
	socklen_t size = sizeof(struct sockaddr_in);

	listen_fd = must(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
	setsockopt(listen_fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	must(bind(listen_fd, address(INADDR_LOOPBACK, SERVICE_PORT), size));
	listen(listen_fd, 16);
	fcntl(listen_fd, F_SETFL, O_NONBLOCK);

	admin_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	unlink("admin.sock");
	bind(admin_fd, (struct sockaddr *)&admin, sizeof(admin));
	chmod("admin.sock", 0600);
	must(listen(admin_fd, 4));

	udp_fd = must(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0));
	bind(udp_fd, address(INADDR_ANY, SERVICE_PORT), size);
	metrics_fd = socket(AF_INET, SOCK_DGRAM, 0);
	connect(metrics_fd, address(INADDR_LOOPBACK, METRICS_PORT), size);
}

static void accept_clients(void)
{
	int client_fd = -1;

	while ((client_fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK)) >= 0) {
		clients[client_fd] = (struct client){};
		setsockopt(client_fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		setsockopt(client_fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
		setsockopt(client_fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 0, 0 }, 8);
		watch(client_fd, EPOLLIN | EPOLLRDHUP | EPOLLET);
	}
}

static void hang_up(int client_fd)
{
	clients[client_fd].is_done = 1;
	epoll_ctl(epoll_fd, EPOLL_CTL_DEL, client_fd, NULL);
	close(client_fd);
}

static void answer(int client_fd, const char *body)
{
	char head[32] = "";

	snprintf(head, sizeof(head), "%zu:", strlen(body));
	send(client_fd, head, strlen(head), MSG_NOSIGNAL);
	if (write(client_fd, body, strlen(body)) < 0)
		note("a client left early");
}

/* The end of the stream ends this answer. The connection stays until the client closes it. */
static void send_page(int client_fd)
{
	struct stat status = {};
	int page_fd = -1;

	page_fd = open("page.txt", O_RDONLY);
	fstat(page_fd, &status);
	writev(client_fd, (struct iovec[]){ { "page", 4 }, { "\n", 1 } }, 2);
	sendfile(client_fd, page_fd, NULL, status.st_size);
	shutdown(client_fd, SHUT_WR);
	close(page_fd);
}

static void ask_worker(int client_fd, const char *job)
{
	char result[64] = "";

	must(write(job_pipe[1], job, strlen(job)));
	read(result_pipe[0], result, sizeof(result) - 1);
	answer(client_fd, result);
}

static void ask_upstream(int client_fd, const char *question)
{
	socklen_t size = sizeof(struct sockaddr_in);
	char reply[64] = "";
	int upstream_fd = -1;
	int error = 0;

	upstream_fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	connect(upstream_fd, address(INADDR_LOOPBACK, UPSTREAM_PORT), size);
	poll(&(struct pollfd){ upstream_fd, POLLOUT }, 1, -1);
	getsockopt(upstream_fd, SOL_SOCKET, SO_ERROR, &error, &size);
	send(upstream_fd, question, strlen(question), 0);
	shutdown(upstream_fd, SHUT_WR);
	poll(&(struct pollfd){ upstream_fd, POLLIN }, 1, -1);
	recv(upstream_fd, reply, sizeof(reply) - 1, 0);
	close(upstream_fd);
	answer(client_fd, error ? "no upstream" : reply);
}

static void serve(int client_fd, const char *request)
{
	requests++;
	note(request);
	if (!strcmp(request, "page")) {
		send_page(client_fd);
	} else if (!strncmp(request, "upper ", 6)) {
		ask_worker(client_fd, request + 6);
	} else if (!strncmp(request, "ask ", 4)) {
		ask_upstream(client_fd, request + 4);
	} else if (!strncmp(request, "hash ", 5)) {
		waiting_client = client_fd;
		send(thread_pipe[0], request, strlen(request), 0);
	} else if (!strcmp(request, "quit")) {
		write(client_fd, "bye\n", 4);
		hang_up(client_fd);
	} else {
		answer(client_fd, request);
	}
}

static void read_requests(int client_fd)
{
	struct client *client = &clients[client_fd];
	char piece[32] = "";
	ssize_t size = 0;

	while (!client->is_done && (size = read(client_fd, piece, sizeof(piece))) > 0) {
		for (int i = 0; i < size; i++) {
			client->input[client->size++ % 255] = piece[i] == '\n' ? 0 : piece[i];
			if (piece[i] != '\n')
				continue;
			client->size = 0;
			serve(client_fd, client->input);
		}
	}
	if (!client->is_done && (!size || errno != EAGAIN))
		hang_up(client_fd);
}

static void answer_datagram(void)
{
	struct sockaddr_in sender = {};
	socklen_t length = sizeof(sender);
	char text[64] = "";
	ssize_t size = 0;

	size = recvfrom(udp_fd, text, sizeof(text), 0, (struct sockaddr *)&sender, &length);
	if (size < 0)
		return;
	sendto(udp_fd, text, size, 0, (struct sockaddr *)&sender, length);
	send(metrics_fd, "datagrams:1", 11, MSG_DONTWAIT);
}

static void answer_admin(void)
{
	int client_fd = -1;

	client_fd = accept(admin_fd, NULL, NULL);
	dprintf(client_fd, "%d requests\n", requests);
	close(client_fd);
}

static void finish_hash(void)
{
	eventfd_t count = 0;

	if (eventfd_read(done_fd, &count) == 0)
		answer(waiting_client, digest);
}

static void obey_signal(void)
{
	int number = 0;

	read(signal_pipe[0], &number, sizeof(number));
	if (number == SIGHUP)
		open_log();
	if (number == SIGTERM)
		is_stopping = 1;
}

static void dispatch(int ready)
{
	if (ready == listen_fd)
		accept_clients();
	else if (ready == admin_fd)
		answer_admin();
	else if (ready == udp_fd)
		answer_datagram();
	else if (ready == done_fd)
		finish_hash();
	else if (ready == signal_pipe[0])
		obey_signal();
	else
		read_requests(ready);
}

static void stop(void)
{
	close(listen_fd);
	unlink("admin.sock");
	close(job_pipe[1]);
	waitpid(worker_pid, NULL, 0);
	shutdown(thread_pipe[0], SHUT_RDWR);
	pthread_join(thread, NULL);
	sendto(udp_fd, "stopped:1", 9, 0, address(INADDR_LOOPBACK, METRICS_PORT), 16);
	note("stopped");
	fsync(log_fd);
	unlink("server.pid");
}

int main(void)
{
	struct epoll_event events[16] = {};
	int count = 0;

	umask(027);
	must(chdir("run"));
	open_log();
	write_pid_file();
	start_worker();
	catch_signals();
	start_thread();
	open_sockets();
	epoll_fd = must(epoll_create1(EPOLL_CLOEXEC));
	watch(listen_fd, EPOLLIN);
	watch(admin_fd, EPOLLIN);
	watch(udp_fd, EPOLLIN);
	watch(done_fd, EPOLLIN);
	watch(signal_pipe[0], EPOLLIN);
	write(STDOUT_FILENO, "ready\n", 6);
	while (!is_stopping) {
		count = epoll_wait(epoll_fd, events, 8, -1);
		if (count < 0 && errno != EINTR)
			must(count);
		for (int i = 0; i < count; i++)
			dispatch(events[i].data.fd);
	}
	stop();
	return 0;
}

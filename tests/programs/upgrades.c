// SPDX-License-Identifier: MIT
/*
 * Servers whose next release is built differently, yet answers the same: compile with -DCHANGED=0
 * and with -DCHANGED=1. Each serves two clients on the Unix socket "socket", and ends when both
 * have hung up. The answer to a request is the request.
 */
#include "cases.h"

#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#define CLIENTS 2
#define IDLE_LIMIT 600000

static struct pollfd watched[CLIENTS + 1] = { [CLIENTS] = { .fd = -1 } };
static char requests[CLIENTS][64];
static int open_count;

static void accept_clients(void)
{
	struct sockaddr_un address = { AF_UNIX, "socket" };
	int listener = CHECK(socket(AF_UNIX, SOCK_STREAM, 0));

	CHECK(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	CHECK(listen(listener, CLIENTS));
	close(create("ready"));
	for (; open_count < CLIENTS; open_count++)
		watched[open_count] =
			(struct pollfd){ CHECK(accept(listener, NULL, NULL)), POLLIN };
}

/* Returns false, and drops whatever is unanswered, if the client has hung up. */
static int receive(int client)
{
	long size = CHECK(read(watched[client].fd, requests[client], sizeof(*requests) - 1));

	requests[client][size] = 0;
	if (!size) {
		close(watched[client].fd);
		watched[client].fd = -1;
		open_count--;
	}
	return size;
}

static void answer(int client)
{
	if (*requests[client])
		CHECK(write(watched[client].fd, requests[client], strlen(requests[client])));
	*requests[client] = 0;
}

/* Calls @ready for each descriptor that is. A timeout is a failure. */
static void serve(void (*ready)(int index))
{
	while (open_count) {
		EXPECT(CHECK(poll(watched, CLIENTS + 1, IDLE_LIMIT)));
		for (int i = 0; i <= CLIENTS; i++)
			if (watched[i].revents)
				ready(i);
	}
}

static void answer_at_once(int client)
{
	if (receive(client))
		answer(client);
}

static void answer_and_tidy(int client)
{
	answer_at_once(client);
	if (CHANGED)
		return;
	/* More of it than a wait looks ahead. */
	for (int i = 0; i < 6000; i++)
		close(dup(STDIN_FILENO));
}

CASE(removed_chores)
{
	accept_clients();
	serve(answer_and_tidy);
}

static void answer_when_writable(int client)
{
	if (watched[client].revents & ~POLLOUT)
		receive(client);
	else
		answer(client);
	watched[client].events = *requests[client] ? POLLIN | POLLOUT : POLLIN;
}

CASE(wait_for_room)
{
	accept_clients();
	serve(CHANGED ? answer_when_writable : answer_at_once);
}

/* The answer takes several trips round the loop. */
static void answer_in_stages(int index)
{
	eventfd_t stage = 0;

	if (index < CLIENTS)
		receive(index);
	else
		CHECK(eventfd_read(watched[CLIENTS].fd, &stage));
	if (stage < 5)
		CHECK(eventfd_write(watched[CLIENTS].fd, stage + 1));
	for (int client = 0; stage == 5 && client < CLIENTS; client++)
		answer(client);
}

CASE(deferred_work)
{
	watched[CLIENTS] = (struct pollfd){ CHECK(eventfd(0, 0)), POLLIN };
	accept_clients();
	serve(CHANGED ? answer_in_stages : answer_at_once);
}

CASE(delayed_answer)
{
	accept_clients();
	while (open_count) {
		int quiet = !CHECK(poll(watched, CLIENTS, *requests[0] || *requests[1] ? 500 : -1));

		for (int client = 0; client < CLIENTS; client++) {
			if (watched[client].revents)
				receive(client);
			if (quiet || !CHANGED)
				answer(client);
		}
	}
}

static void *serve_client(void *client)
{
	while (receive((long)client))
		answer((long)client);
	return NULL;
}

static void drain(int client)
{
	static int served[CLIENTS];
	long size;

	while ((size = recv(watched[client].fd, requests[client], 32, MSG_DONTWAIT)) > 0) {
		requests[client][size] = 0;
		answer(client);
		/* The clients take turns, so neither can get far ahead. */
		EXPECT(++served[client] - served[!client] <= 2);
	}
	if (!size)
		receive(client);
}

CASE(blocking_reads_become_a_loop)
{
	pthread_t helper;

	accept_clients();
	if (CHANGED)
		return serve(drain);
	helper = start(serve_client, (void *)1);
	serve_client(0);
	join(helper);
}

CASE(time_by_the_counter)
{
	unsigned long before = CHANGED ? __builtin_ia32_rdtsc() : 0;

	usleep(20000);
	/* No processor is slower than 100 MHz. */
	EXPECT(!CHANGED || __builtin_ia32_rdtsc() - before > 2000000);
	accept_clients();
	serve(answer_at_once);
}

static sem_t jobs;

static void *work(void *unused)
{
	for (;;) {
		struct timespec limit = { time(NULL) + 600, 0 };

		sem_timedwait(&jobs, &limit);
		if (!open_count)
			return unused;
		for (int client = 0; client < CLIENTS; client++)
			answer(client);
	}
}

static void hand_over(int client)
{
	if (receive(client))
		sem_post(&jobs);
}

CASE(work_for_an_idle_thread)
{
	pthread_t worker;

	sem_init(&jobs, 0, 0);
	accept_clients();
	EXPECT(!pthread_create(&worker, NULL, work, NULL));
	serve(CHANGED ? hand_over : answer_at_once);
	sem_post(&jobs);
	pthread_join(worker, NULL);
}

static int posted, unrelated;
static int head_size; /* of the part of an answer that is sent at once */

static void post(int *word)
{
	__atomic_store_n(word, 1, __ATOMIC_SEQ_CST);
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

static void *answer_when_posted(void *unused)
{
	while (open_count) {
		while (!__atomic_exchange_n(&posted, 0, __ATOMIC_SEQ_CST))
			syscall(SYS_futex, &posted, FUTEX_WAIT_PRIVATE, 0, NULL);
		for (int client = 0; client < CLIENTS; client++)
			answer(client);
	}
	return unused;
}

/* The change deletes the answer by matching the next call, and its wake matches another. */
static void post_after_a_call(int client)
{
	if (!receive(client))
		return;
	if (head_size) {
		CHECK(write(watched[client].fd, requests[client], head_size));
		memmove(requests[client], requests[client] + head_size,
			sizeof(*requests) - head_size);
	}
	if (!CHANGED)
		answer(client);
	getppid();
	post(CHANGED ? &posted : &unrelated);
}

static void serve_with_a_worker(void)
{
	pthread_t worker;

	accept_clients();
	EXPECT(!pthread_create(&worker, NULL, answer_when_posted, NULL));
	serve(post_after_a_call);
	post(&posted);
	pthread_join(worker, NULL);
}

CASE(woken_thread_owes_the_answer)
{
	serve_with_a_worker();
}

CASE(woken_thread_owes_the_rest_of_the_answer)
{
	head_size = 4;
	serve_with_a_worker();
}

/* Holds the requests in the order in which they were served. */
static int journal;

static void *serve_share(void *share)
{
	int set = CHECK(epoll_create1(0)), left = 0;
	struct epoll_event event;

	for (int client = 0; client < CLIENTS; client++) {
		event = (struct epoll_event){ EPOLLIN, { .fd = client } };
		if ((long)share & 1 << client)
			left += !CHECK(epoll_ctl(set, EPOLL_CTL_ADD, watched[client].fd, &event));
	}
	while (left) {
		EXPECT(CHECK(epoll_wait(set, &event, 1, IDLE_LIMIT)));
		left -= !receive(event.data.fd);
		dprintf(journal, "%s", requests[event.data.fd]);
		answer(event.data.fd);
	}
	return NULL;
}

static void serve_with_threads(int count)
{
	pthread_t helper;

	journal = create("journal");
	accept_clients();
	if (count > 1)
		EXPECT(!pthread_create(&helper, NULL, serve_share, (void *)2));
	serve_share((void *)(count > 1 ? 1l : 3l));
	if (count > 1)
		pthread_join(helper, NULL);
}

CASE(fewer_threads)
{
	serve_with_threads(CHANGED ? 1 : 2);
}

CASE(more_threads)
{
	serve_with_threads(CHANGED ? 2 : 1);
}

/* The thread that served is now only a manager, which waits for another from the start. */
static void *serve_all(void *unused)
{
	serve(answer_at_once);
	return unused;
}

static void *end_in_time(void *unused)
{
	for (int i = 0; i < 100 && open_count; i++)
		usleep(100000);
	EXPECT(!open_count);
	return unused;
}

CASE(serving_moves_to_a_thread)
{
	pthread_t watchdog, server;

	accept_clients();
	EXPECT(!pthread_create(&watchdog, NULL, end_in_time, NULL));
	if (CHANGED) {
		EXPECT(!pthread_create(&server, NULL, serve_all, NULL));
		pthread_join(server, NULL);
	} else {
		serve_all(NULL);
	}
	pthread_join(watchdog, NULL);
}

/* It notes the time after each wait. The change drops the wait that follows each answer. */
CASE(time_after_a_removed_wait)
{
	struct timespec woken;

	accept_clients();
	while (open_count) {
		CHECK(poll(watched, CLIENTS, IDLE_LIMIT));
		clock_gettime(CLOCK_REALTIME, &woken);
		for (int client = 0; client < CLIENTS; client++) {
			int pair[2];

			if (!watched[client].revents || !receive(client))
				continue;
			say("%ld", woken.tv_nsec);
			answer(client);
			CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
			close(pair[1]);
			if (!CHANGED) {
				CHECK(poll(&(struct pollfd){ pair[0], POLLIN }, 1, IDLE_LIMIT));
				clock_gettime(CLOCK_REALTIME, &woken);
			}
			close(pair[0]);
		}
	}
}

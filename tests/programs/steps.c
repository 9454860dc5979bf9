// SPDX-License-Identifier: MIT
#include "steps.h"
#include "check.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

/* Both are ignored by default, so one that comes late is harmless. */
#define INTERRUPTION SIGURG
#define TIMER_SIGNAL SIGWINCH

struct region {
	pthread_mutex_t mutex;
	volatile unsigned long counter;
};

struct mailbox {
	pthread_mutex_t mutex;
	pthread_cond_t filled;
	unsigned long count, senders;
};

struct address {
	sem_t known, semaphore;
	pid_t pid, tid;
	struct mailbox mailbox;
};

struct child {
	pid_t pid;
	pthread_t thread;
};

static struct {
	struct region region;
	struct mailbox mailboxes[MAX_TASKS];
} process;

static struct region *regions[MEMORIES];
static struct address *addresses;
static int channels[MAX_TASKS][EVENT + 1][2], commons[2], journal;

static __thread int self, child_count;
static __thread volatile unsigned long digest;
static __thread struct child children[MAX_TASKS];

void observe(unsigned long value)
{
	digest = (digest ^ value) * 0x100000001b3 + 1;
}

void trace(int line)
{
	fprintf(stderr, "task %d, line %d: %lx\n", self, line, digest);
}

static void await(sem_t *semaphore)
{
	RETRY(sem_wait(semaphore));
}

static void *run(void *task)
{
	self = (long)task;
	addresses[self].pid = getpid();
	addresses[self].tid = gettid();
	sem_post(&addresses[self].known);
	tasks[self]();
	for (int i = 0, status; i < child_count; i++) {
		if (children[i].pid)
			EXPECT(RETRY(waitpid(children[i].pid, &status, 0)) && !status);
		else
			join(children[i].thread);
	}
	say("task %d: %016lx", self, digest);
	return NULL;
}

void spawn(int task, enum kind kind)
{
	struct child *child = &children[child_count++];

	if (kind == THREAD) {
		child->thread = start(run, (void *)(long)task);
		return;
	}
	child->pid = CHECK(fork());
	if (child->pid)
		return;
	/* A thread that the fork left behind may have held a lock. */
	memset(&process, 0, sizeof(process));
	memset(children, 0, sizeof(children));
	child_count = 0;
	run((void *)(long)task);
	_exit(0);
}

volatile unsigned long *counter(enum memory memory)
{
	return &regions[memory]->counter;
}

void lock(enum memory memory)
{
	EXPECT(!pthread_mutex_lock(&regions[memory]->mutex));
}

void unlock(enum memory memory)
{
	EXPECT(!pthread_mutex_unlock(&regions[memory]->mutex));
}

static struct address *address_of(int task)
{
	await(&addresses[task].known);
	sem_post(&addresses[task].known);
	return &addresses[task];
}

static struct mailbox *mailbox_of(int task, enum route route)
{
	return route == PRIVATE_CONDITION ? &process.mailboxes[task] : &addresses[task].mailbox;
}

static void post(struct mailbox *mailbox)
{
	pthread_mutex_lock(&mailbox->mutex);
	mailbox->count++;
	mailbox->senders = mailbox->senders * MAX_TASKS + self;
	pthread_cond_signal(&mailbox->filled);
	pthread_mutex_unlock(&mailbox->mutex);
}

static void collect(struct mailbox *mailbox)
{
	pthread_mutex_lock(&mailbox->mutex);
	while (!mailbox->count)
		observe(pthread_cond_wait(&mailbox->filled, &mailbox->mutex));
	observe(mailbox->count-- + mailbox->senders);
	pthread_mutex_unlock(&mailbox->mutex);
}

void send_to(int task, enum route route)
{
	unsigned long message = route == EVENT ? 1 : digest;

	if (route <= EVENT)
		RETRY(write(channels[task][route][1], &message, sizeof(message)));
	else if (route == SEMAPHORE)
		CHECK(sem_post(&addresses[task].semaphore));
	else if (route == SIGNAL)
		CHECK(sigqueue(address_of(task)->pid, SIGRTMIN + task, (union sigval){ message }));
	else
		post(mailbox_of(task, route));
}

void receive(enum route route)
{
	sigset_t mine = only(SIGRTMIN + self);
	unsigned long message;
	siginfo_t info;

	if (route <= EVENT) {
		RETRY(read(channels[self][route][0], &message, sizeof(message)));
		observe(message);
	} else if (route == SEMAPHORE) {
		await(&addresses[self].semaphore);
	} else if (route == SIGNAL) {
		RETRY(sigwaitinfo(&mine, &info));
		observe(info.si_value.sival_int);
	} else {
		collect(mailbox_of(self, route));
	}
}

void offer(void)
{
	RETRY(write(commons[1], &self, 1));
}

void grab(void)
{
	struct pollfd entry = { commons[0], POLLIN };
	unsigned long bytes = 0;

	observe(poll(&entry, 1, 0));
	observe(read(commons[0], &bytes, 3));
	observe(bytes);
}

void append(void)
{
	RETRY(write(journal, &self, 1));
}

void measure(void)
{
	unsigned long bytes = 0;

	observe(pread(journal, &bytes, sizeof(bytes), 0));
	observe(bytes);
}

void interrupt(int task)
{
	struct address *address = address_of(task);

	/* The task may have ended. */
	observe(tgkill(address->pid, address->tid, INTERRUPTION));
}

void arm_timer(int microseconds)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL };
	struct itimerspec once = { .it_value.tv_nsec = microseconds * 1000L };
	timer_t timer;

	event._sigev_un._tid = gettid();
	CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	CHECK(timer_settime(timer, 0, &once, NULL));
}

void await_timer(int microseconds)
{
	struct itimerspec once = { .it_value.tv_nsec = microseconds * 1000L };
	int timer = CHECK(timerfd_create(CLOCK_MONOTONIC, 0));
	unsigned long expiries;

	CHECK(timerfd_settime(timer, 0, &once, NULL));
	RETRY(read(timer, &expiries, sizeof(expiries)));
	close(timer);
}

void nap(int microseconds)
{
	observe(usleep(microseconds));
}

void yield(void)
{
	sched_yield();
}

void read_clock(void)
{
	observe(now());
}

static void *map_file(int fd)
{
	CHECK(ftruncate(fd, PAGE));
	return map(PAGE, MAP_SHARED, fd);
}

static void share_mutex(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t shared;

	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(mutex, &shared);
}

static void make_regions(void)
{
	int segment = CHECK(shmget(IPC_PRIVATE, PAGE, 0600));
	char name[32];

	regions[SYSTEM_V] = (void *)CHECK((long)shmat(segment, NULL, 0));
	CHECK(shmctl(segment, IPC_RMID, NULL));
	snprintf(name, sizeof(name), "/overdub-test-%d", getpid());
	regions[POSIX] = map_file(CHECK(shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600)));
	CHECK(shm_unlink(name));
	regions[MAPPED_FILE] = map_file(create("mapped"));
	regions[ANONYMOUS] = shared_page();
	regions[PRIVATE] = &process.region;
	for (int memory = ANONYMOUS; memory < MEMORIES; memory++)
		share_mutex(&regions[memory]->mutex);
}

static void make_routes(int task)
{
	struct address *address = &addresses[task];
	int(*ends)[2] = channels[task];
	pthread_condattr_t shared;

	CHECK(pipe(ends[PIPE]));
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends[STREAM]));
	CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends[DATAGRAM]));
	ends[EVENT][0] = ends[EVENT][1] = CHECK(eventfd(0, EFD_SEMAPHORE));
	sem_init(&address->known, 1, 0);
	sem_init(&address->semaphore, 1, 0);
	share_mutex(&address->mailbox.mutex);
	pthread_condattr_init(&shared);
	pthread_condattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_cond_init(&address->mailbox.filled, &shared);
	mask(SIG_BLOCK, SIGRTMIN + task);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	observe(number);
}

int main(void)
{
	make_regions();
	addresses = shared_page();
	for (int task = 0; task < task_count; task++)
		make_routes(task);
	CHECK(pipe2(commons, O_NONBLOCK));
	journal = CHECK(open("journal", O_RDWR | O_CREAT | O_TRUNC | O_APPEND, 0600));
	handle(INTERRUPTION, on_signal, 0);
	handle(TIMER_SIGNAL, on_signal, SA_RESTART);
	run(0);
	for (int memory = 0; memory < MEMORIES; memory++)
		say("counter %d: %lx", memory, *counter(memory));
}

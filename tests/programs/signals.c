// SPDX-License-Identifier: MIT
/* Ways to send, hold back and take a signal. */
#include "cases.h"

#include <poll.h>
#include <setjmp.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <ucontext.h>

static volatile int taken;
static sigjmp_buf recovery;
static int ends[2];

static void count(int number, siginfo_t *info, void *context)
{
	taken++;
}

static void announce(int number, siginfo_t *info, void *context)
{
	say("signal %d, code %d", number, info->si_code);
}

static void tick_every(int microseconds)
{
	struct itimerval timer = { { 0, microseconds }, { 0, microseconds } };

	CHECK(setitimer(ITIMER_REAL, &timer, NULL));
}

static void suspend(void)
{
	sigset_t none;

	sigemptyset(&none);
	EXPECT(sigsuspend(&none) == -1 && errno == EINTR);
}

CASE(mask)
{
	sigset_t pending;

	handle(SIGUSR1, announce, 0);
	mask(SIG_BLOCK, SIGUSR1);
	CHECK(kill(getpid(), SIGUSR1));
	CHECK(kill(getpid(), SIGUSR1));
	CHECK(sigpending(&pending));
	say("pending %d", sigismember(&pending, SIGUSR1));
	mask(SIG_UNBLOCK, SIGUSR1);
	say("unblocked");
}

static void raise_others(int number, siginfo_t *info, void *context)
{
	say("enter");
	raise(SIGUSR2);
	if (!taken++)
		raise(number);
	say("leave");
}

CASE(nested_handlers)
{
	handle(SIGUSR1, raise_others, 0);
	handle(SIGUSR2, announce, 0);
	raise(SIGUSR1);
}

CASE(reset_handler)
{
	handle(SIGUSR1, announce, SA_RESETHAND);
	say("status %d", reap(IN_CHILD(raise(SIGUSR1), raise(SIGUSR1))));
}

static void recover(int number, siginfo_t *info, void *context)
{
	stack_t stack;

	CHECK(sigaltstack(NULL, &stack));
	say("signal %d, code %d, stack flags %d", number, info->si_code, stack.ss_flags);
	siglongjmp(recovery, 1);
}

static void *overflow(void *unused)
{
	static char room[1 << 16];

	CHECK(sigaltstack(&(stack_t){ room, 0, sizeof(room) }, NULL));
	if (!sigsetjmp(recovery, 1))
		asm volatile("1: push %%rax; jmp 1b" ::: "memory");
	return NULL;
}

CASE(alternate_stack)
{
	handle(SIGSEGV, recover, SA_ONSTACK);
	join(start(overflow, NULL));
	say("survived");
}

CASE(caught_faults)
{
	static const int faults[] = { SIGSEGV, SIGFPE, SIGILL, SIGTRAP, SIGBUS };
	volatile char *past_the_end = map(PAGE, MAP_SHARED, create("empty"));

	for (int i = 0; i < 5; i++)
		handle(faults[i], recover, 0);
	if (!sigsetjmp(recovery, 1))
		asm volatile("movb $0, 8");
	if (!sigsetjmp(recovery, 1))
		asm volatile("div %0" : : "c"(0) : "rax", "rdx");
	if (!sigsetjmp(recovery, 1))
		asm volatile("ud2");
	if (!sigsetjmp(recovery, 1))
		asm volatile("int3");
	if (!sigsetjmp(recovery, 1))
		*past_the_end = 1;
}

static void unprotect(int number, siginfo_t *info, void *context)
{
	taken++;
	CHECK(mprotect(info->si_addr, PAGE, PROT_READ | PROT_WRITE));
}

CASE(repaired_fault)
{
	volatile int *pages[] = { map(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1), shared_page() };

	handle(SIGSEGV, unprotect, 0);
	for (int i = 0; i < 6; i++) {
		CHECK(mprotect((void *)pages[i % 2], PAGE, PROT_READ));
		++*pages[i % 2];
	}
	say("%d faults, values %d %d", taken, *pages[0], *pages[1]);
}

static void skip_instruction(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	registers[REG_RIP] += 2;
	registers[REG_RAX] = 42;
}

CASE(handler_edits_registers)
{
	long value;

	handle(SIGILL, skip_instruction, 0);
	asm volatile("ud2" : "=a"(value));
	say("value %ld", value);
}

static void feed_on_third(int number, siginfo_t *info, void *context)
{
	if (++taken == 3)
		put(ends[1], "fed");
}

CASE(restarted_read)
{
	char text[8] = "";

	CHECK(pipe(ends));
	handle(SIGALRM, feed_on_third, SA_RESTART);
	tick_every(2000);
	CHECK(read(ends[0], text, sizeof(text) - 1));
	say("%s", text);
}

CASE(interrupted_calls)
{
	struct timespec left;
	char byte;

	CHECK(pipe(ends));
	handle(SIGALRM, count, 0);
	tick_every(2000);
	EXPECT(read(ends[0], &byte, 1) == -1 && errno == EINTR);
	/* These two are never restarted. */
	handle(SIGALRM, count, SA_RESTART);
	EXPECT(poll(NULL, 0, -1) == -1 && errno == EINTR);
	EXPECT(nanosleep(&(struct timespec){ 1000 }, &left) == -1 && errno == EINTR);
	say("~ %ld.%09ld left after %d", left.tv_sec, left.tv_nsec, taken);
}

CASE(mask_of_a_wait)
{
	sigset_t none;

	sigemptyset(&none);
	handle(SIGUSR1, announce, 0);
	mask(SIG_BLOCK, SIGUSR1);
	raise(SIGUSR1);
	EXPECT(ppoll(NULL, 0, NULL, &none) == -1 && errno == EINTR);
	raise(SIGUSR1);
	say("blocked again");
	suspend();
}

static void announce_value(int number, siginfo_t *info, void *context)
{
	say("signal %d, value %d", number - SIGRTMIN, info->si_value.sival_int);
}

static void queue_values(pid_t target)
{
	for (int i = 0; i < 6; i++)
		CHECK(sigqueue(target, SIGRTMIN + i % 2, (union sigval){ i }));
}

CASE(real_time_queue)
{
	for (int i = 0; i < 2; i++) {
		handle(SIGRTMIN + i, announce_value, 0);
		mask(SIG_BLOCK, SIGRTMIN + i);
	}
	reap(IN_CHILD(queue_values(getppid())));
	mask(SIG_UNBLOCK, SIGRTMIN + 1);
	mask(SIG_UNBLOCK, SIGRTMIN);
}

CASE(signalfd)
{
	sigset_t set = only(SIGCHLD);
	struct pollfd entry = { CHECK(signalfd(-1, &set, 0)), POLLIN };
	struct signalfd_siginfo info;
	pid_t child;

	mask(SIG_BLOCK, SIGCHLD);
	child = IN_CHILD(_exit(9));
	CHECK(poll(&entry, 1, -1));
	CHECK(read(entry.fd, &info, sizeof(info)));
	say("signal %d, status %d, %d", info.ssi_signo, info.ssi_status, info.ssi_pid == child);
}

static void *take_signal(void *unused)
{
	sigset_t set = only(SIGUSR1);
	siginfo_t info;

	CHECK(sigwaitinfo(&set, &info));
	say("signal %d, own: %d", info.si_signo, info.si_pid == getpid());
	EXPECT(sigtimedwait(&set, NULL, &(struct timespec){ 0, 1000000 }) == -1 && errno == EAGAIN);
	return NULL;
}

CASE(sigwait)
{
	pthread_t thread;

	mask(SIG_BLOCK, SIGUSR1);
	thread = start(take_signal, NULL);
	CHECK(kill(getpid(), SIGUSR1));
	join(thread);
}

static void await_ticks(void)
{
	unsigned long calls = 0;

	for (int seen = 0; seen < 3; calls++) {
		getppid();
		if (seen != taken)
			say("~ tick %d after %lu calls", seen = taken, calls);
	}
}

CASE(interval_timer)
{
	handle(SIGALRM, count, SA_RESTART);
	tick_every(1000);
	await_ticks();
}

CASE(posix_timer)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN };
	struct itimerspec period = { { 0, 1000000 }, { 0, 1000000 } };
	timer_t timer;

	handle(SIGRTMIN, count, SA_RESTART);
	CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	CHECK(timer_settime(timer, 0, &period, NULL));
	await_ticks();
	CHECK(timer_gettime(timer, &period));
	say("~ next in %ld, overrun %d", period.it_value.tv_nsec, timer_getoverrun(timer));
	CHECK(timer_delete(timer));
}

CASE(timerfd)
{
	struct itimerspec period = { { 0, 100000 }, { 0, 100000 } };
	int timer = CHECK(timerfd_create(CLOCK_MONOTONIC, 0));
	unsigned long expiries;

	CHECK(timerfd_settime(timer, 0, &period, NULL));
	for (int i = 0; i < 5; i++) {
		usleep(300);
		CHECK(read(timer, &expiries, sizeof(expiries)));
		say("~ %lu", expiries);
	}
}

static void control_job(int stop)
{
	pid_t child;
	int status;

	CHECK(pipe(ends));
	child = IN_CHILD(say("child got %s", get(ends[0])));
	CHECK(setpgid(child, child));
	CHECK(kill(-child, stop));
	CHECK(waitpid(child, &status, WUNTRACED));
	say("stopped %d by %d", WIFSTOPPED(status), WSTOPSIG(status));
	CHECK(kill(-child, SIGCONT));
	CHECK(waitpid(child, &status, WCONTINUED));
	say("continued %d", WIFCONTINUED(status));
	put(ends[1], "work");
	say("status %d", reap(child));
}

CASE(stop_and_continue)
{
	control_job(SIGSTOP);
}

CASE(terminal_stop_and_continue)
{
	control_job(SIGTSTP);
}

static void call_for_ever(void)
{
	put(ends[1], "running");
	for (;;)
		getppid();
}

static void kill_child(int number, bool busy)
{
	pid_t child;

	CHECK(pipe(ends));
	child = IN_CHILD(if (busy) call_for_ever(); put(ends[1], "waiting"); pause());
	close(ends[1]);
	say("%s", get(ends[0]));
	CHECK(kill(child, number));
	say("then [%s]", get(ends[0]));
	say("status %d", reap(child));
}

CASE(kill_a_waiting_child)
{
	kill_child(SIGKILL, false);
}

CASE(kill_a_busy_child)
{
	kill_child(SIGKILL, true);
}

CASE(terminate_a_busy_child)
{
	kill_child(SIGTERM, true);
}

CASE(broken_pipe)
{
	CHECK(pipe(ends));
	close(ends[0]);
	say("status %d", reap(IN_CHILD(put(ends[1], "lost"))));
	handle(SIGPIPE, announce, 0);
	EXPECT(write(ends[1], "lost", 4) == -1 && errno == EPIPE);
}

CASE(stop_while_using_shared_memory)
{
	volatile int *word = shared_page();
	pid_t child = IN_CHILD(*word = 1, raise(SIGSTOP), *word = 2);
	int status;

	CHECK(waitpid(child, &status, WUNTRACED));
	say("stopped: %d, at %d", WIFSTOPPED(status), *word);
	CHECK(kill(child, SIGCONT));
	EXPECT(!reap(child));
	say("ended at %d", *word);
}

CASE(signal_during_computation_spares_the_next_sleep)
{
	handle(SIGALRM, count, 0);
	ualarm(200, 0);
	for (volatile int i = 0; i < 5000000; i++)
		;
	say("slept: %d", !usleep(1000));
	say("taken %d", taken);
}

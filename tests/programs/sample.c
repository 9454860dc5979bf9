// SPDX-License-Identifier: MIT
/*
 * The program of the recordings in tests/stored. It makes one event of most kinds, and links no
 * library, so that its recording is small and asks nothing of the processor.
 */
#include <asm/unistd.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <linux/futex.h>
#include <time.h>

#define call(name, ...) call6(__NR_##name, (long[6]){ __VA_ARGS__ })
#define say(text) call(write, 1, (long)text, sizeof(text) - 1)
#define SA_RESTORER 0x04000000

static char buffer[64];

static inline __attribute__((always_inline)) long call6(long number, const long *args)
{
	register long r10 __asm__("r10") = args[3], r8 __asm__("r8") = args[4],
			  r9 __asm__("r9") = args[5];

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

static void say_number(unsigned long number)
{
	char text[17] = { [16] = '\n' };

	for (int i = 16; i--; number >>= 4)
		text[i] = "0123456789abcdef"[number & 15];
	call(write, 1, (long)text, sizeof(text));
}

static void echo(int fd)
{
	call(write, 1, (long)buffer, call(read, fd, (long)buffer, sizeof(buffer)));
}

static void use_chance(void)
{
	struct timespec time;
	unsigned long random;

	call(getrandom, (long)&random, sizeof(random));
	say_number(random);
	call(clock_gettime, CLOCK_REALTIME, (long)&time);
	say_number(time.tv_nsec);
	say_number(__builtin_ia32_rdtsc());
}

static void use_files(void)
{
	int input = call(open, (long)"link", O_RDONLY);

	echo(input);
	call(write, 1, call(mmap, 0, 4096, PROT_READ, MAP_PRIVATE, input), 7);
	call(write, 1,
	     call(mmap, 0, 4096, PROT_READ, MAP_PRIVATE, call(open, (long)"holes", O_RDONLY),
		  1 << 18),
	     13);
	call(open, (long)"missing", O_RDONLY);
	call(write, call(open, (long)"result", O_WRONLY | O_CREAT, 0644), (long)"written\n", 8);
}

static void use_socket(void)
{
	struct sockaddr_in address = { AF_INET, __builtin_bswap16(8080), { 0x0100007f } };
	struct epoll_event event = { EPOLLIN };
	int listener = call(socket, AF_INET, SOCK_STREAM), epoll = call(epoll_create1, 0);
	int client = call(socket, AF_INET, SOCK_STREAM);

	call(bind, listener, (long)&address, sizeof(address));
	call(listen, listener, 1);
	call(epoll_ctl, epoll, EPOLL_CTL_ADD, listener, (long)&event);
	call(connect, client, (long)&address, sizeof(address));
	call(write, client, (long)"from a socket\n", 14);
	call(epoll_wait, epoll, (long)&event, 1, -1);
	echo(call(accept, listener));
}

static void on_signal(int number)
{
	say("from a handler\n");
}

static __attribute__((naked)) void restore(void)
{
	__asm__("mov %0, %%eax; syscall" : : "i"(__NR_rt_sigreturn));
}

static void use_signal(void)
{
	long action[4] = { (long)on_signal, SA_RESTORER, (long)restore };

	call(rt_sigaction, SIGUSR1, (long)action, 0, 8);
	call(kill, call(getpid, 0), SIGUSR1);
}

static void use_process(void)
{
	int ends[2], status;

	call(pipe, (long)ends);
	if (!call(fork, 0)) {
		call(write, ends[1], (long)"from a child\n", 13);
		call(exit_group, 3);
	}
	echo(ends[0]);
	call(wait4, -1, (long)&status);
	say_number(status);
}

static __attribute__((used)) void run_thread(void)
{
	say("from a thread\n");
	call(exit, 0);
}

static void use_thread(void)
{
	static char stack[16384] __attribute__((aligned(16)));
	static volatile int running = 1;
	register long cleared __asm__("r10") = (long)&running;
	long result = __NR_clone;

	__asm__ volatile("syscall; test %%eax, %%eax; jnz 1f; call run_thread; 1:"
			 : "+a"(result)
			 : "D"(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
			       CLONE_CHILD_CLEARTID),
			   "S"(stack + sizeof(stack)), "r"(cleared)
			 : "rcx", "r11", "memory");
	while (running)
		call(futex, (long)&running, FUTEX_WAIT, 1);
}

__attribute__((force_align_arg_pointer)) void _start(void)
{
	echo(0);
	use_chance();
	use_files();
	use_socket();
	use_signal();
	use_process();
	use_thread();
	call(exit_group, 7);
}

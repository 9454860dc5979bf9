// SPDX-License-Identifier: MIT
/* Programs that look closely at themselves, or change where they live. */
#include <dirent.h>
#include <grp.h>
#include <poll.h>
#include <pty.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <termios.h>

#include "cases.h"

#define NOBODY 65534

static void run_case(const char *name)
{
	CHECK(execl("/proc/self/exe", "again", name, NULL));
}

static void set_descriptor_limit(rlim_t most)
{
	struct rlimit limit;

	CHECK(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = most + 8 < limit.rlim_max ? most : 500;
	CHECK(setrlimit(RLIMIT_NOFILE, &limit));
}

CASE(every_number_can_be_used)
{
	int next = 3, fd;

	set_descriptor_limit(2500);
	while ((fd = dup(0)) >= 0)
		EXPECT(fd == next++);
	say("%d descriptors, then %m", next);
}

CASE(lists_its_descriptors)
{
	for (int i = 0; i < 2; i++) {
		DIR *list = opendir(i ? "/proc/self/fdinfo" : "/proc/self/fd");

		for (struct dirent *entry; (entry = readdir(list));)
			say("%s", entry->d_name);
		closedir(list);
	}
}

static void *look_at_new_paths(void *stop)
{
	char path[32];

	for (int i = 0; !*(volatile bool *)stop; i++) {
		sprintf(path, i % 2 ? "missing-%d" : "missing-%d/file", i);
		access(path, F_OK);
	}
	return NULL;
}

CASE(open_gets_the_lowest_number)
{
	bool stop = false;
	pthread_t other = start(look_at_new_paths, &stop);
	int others = 0;

	for (int i = 0; i < 2000; i++) {
		int fd = CHECK(i % 2 ? open("/dev/null", O_RDONLY) : dup(0));

		others += fd != 3;
		close(fd);
	}
	stop = true;
	join(other);
	say("%d got another number", others);
}

static void *open_fifo(void *unused)
{
	return (void *)(long)close(CHECK(open("fifo", O_RDONLY)));
}

CASE(blocked_open_holds_nobody_up)
{
	pthread_t other;
	char path[32];

	CHECK(mkfifo("fifo", 0600));
	other = start(open_fifo, NULL);
	usleep(10000);
	for (int i = 0; i < 100; i++) {
		sprintf(path, "missing-%d/file", i);
		EXPECT(access(path, F_OK));
	}
	close(CHECK(open("fifo", O_WRONLY)));
	join(other);
	say("removed: %d", unlink("fifo"));
}

static size_t read_file(const char *path, void *bytes, size_t room)
{
	return CHECK(read(CHECK(open(path, O_RDONLY)), bytes, room));
}

CASE(reads_about_itself)
{
	static char text[1 << 17];
	unsigned long vector[128];
	size_t size = read_file("/proc/self/environ", text, sizeof(text));

	for (char **variable = environ; *variable; variable++)
		size -= strlen(*variable) + 1;
	say("environ has %zu bytes more", size);
	size = read_file("/proc/self/cmdline", text, sizeof(text));
	say("cmdline has %zu bytes", size);
	size = read_file("/proc/self/auxv", vector, sizeof(vector)) / sizeof(*vector);
	for (size_t i = 0; i < size; i += 2)
		if (vector[i] == AT_ENTRY || vector[i] == AT_PHDR || vector[i] == AT_BASE)
			say("entry %lu agrees: %d", vector[i],
			    vector[i + 1] == getauxval(vector[i]));
	text[read_file("/proc/self/comm", text, sizeof(text))] = '\0';
	say("name %sfile %s", text, realpath("/proc/self/exe", NULL));
	free(malloc(1));
	text[read_file("/proc/self/maps", text, sizeof(text) - 1)] = '\0';
	say("has a heap: %d", !!strstr(text, "[heap]"));
}

CASE(writes_itself_through_proc)
{
	static const char constant[8] = "before";
	int memory = CHECK(open("/proc/self/mem", O_RDWR));
	char variable[8] = "before";

	CHECK(pwrite(memory, "after", 6, (long)variable));
	CHECK(lseek(memory, (long)constant, SEEK_SET));
	put(memory, "AFTER");
	say("%s, %c", variable, *(volatile char *)constant);
}

CASE(page_state)
{
	char *pages = map(4 * PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	int pagemap = CHECK(open("/proc/self/pagemap", O_RDONLY));
	unsigned char resident[4];
	unsigned long entries[4];

	pages[PAGE] = pages[3 * PAGE] = 1;
	put(CHECK(open("/proc/self/clear_refs", O_WRONLY)), "4");
	pages[3 * PAGE] = 2;
	CHECK(mincore(pages, 4 * PAGE, resident));
	CHECK(pread(pagemap, entries, sizeof(entries), (long)pages / PAGE * sizeof(*entries)));
	for (int i = 0; i < 4; i++)
		say("resident %d, present %lu, dirty %lu", resident[i] & 1, entries[i] >> 63,
		    entries[i] >> 55 & 1);
}

CASE(code_through_two_views)
{
	static const char get_pid[] = "\xb8\x27\0\0\0\x0f\x05\xc3", seven[] = "\xb8\x07\0\0\0\xc3";
	int fd = CHECK(memfd_create("code", 0));
	char *writable = (CHECK(ftruncate(fd, PAGE)), map(PAGE, MAP_SHARED, fd));
	int (*code)(void) = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);

	memcpy(writable, get_pid, sizeof(get_pid));
	say("same pid: %d", code() == getpid() && code() == getpid());
	say("code unchanged: %d", !memcmp(writable, get_pid, sizeof(get_pid)));
	memcpy(writable, seven, sizeof(seven));
	say("then %d", code());
}

static void await_stop(pid_t job)
{
	int status;

	RETRY(waitpid(job, &status, WUNTRACED));
	say("stopped by %d", WIFSTOPPED(status) ? WSTOPSIG(status) : -1);
}

static void act_as_shell(int master, int slave)
{
	int ready[2];
	pid_t job;

	CHECK(setsid());
	CHECK(ioctl(slave, TIOCSCTTY, 0));
	CHECK(pipe(ready));
	job = IN_CHILD(CHECK(setpgid(0, 0)); for (;;) put(ready[1], get(slave)));
	await_stop(job);
	CHECK(tcsetpgrp(slave, job));
	CHECK(kill(job, SIGCONT));
	put(master, "typed\n");
	say("the job read %s", get(ready[0]));
	put(master, "\x1a");
	await_stop(job);
	CHECK(kill(job, SIGCONT));
	put(master, "\x03");
	say("then it ended with %d", reap(job));
}

CASE(job_control)
{
	int master, slave;

	signal(SIGINT, SIG_DFL);
	signal(SIGTSTP, SIG_DFL);
	signal(SIGTTIN, SIG_DFL);
	CHECK(openpty(&master, &slave, NULL, NULL, NULL));
	say("shell ended with %d", reap(IN_CHILD(act_as_shell(master, slave))));
}

static void ignore(int number, siginfo_t *info, void *context)
{
}

/* Returns once a timer's signal is well in the past. It makes no call meanwhile. */
static void compute_past_a_signal(void)
{
	struct itimerval soon = { .it_value.tv_usec = 500 };

	/* A timer of processor time would fire at a tick, which may be as the loop ends. */
	handle(SIGALRM, ignore, 0);
	CHECK(setitimer(ITIMER_REAL, &soon, NULL));
	for (volatile int i = 0; i < 30000000; i++)
		;
}

CASE(old_signal_spares_a_wait)
{
	struct timeval brief = { 0, 5000 };

	compute_past_a_signal();
	say("poll gave %d", poll(NULL, 0, 5));
	compute_past_a_signal();
	say("select gave %d", select(0, NULL, NULL, NULL, &brief));
}

static void write_file(const char *path, const char *text)
{
	int fd = CHECK(open(path, O_WRONLY | O_CREAT, 0644));

	put(fd, text);
	close(fd);
}

static void enter_namespaces(int flags)
{
	char user[32], group[32];

	sprintf(user, "0 %d 1", geteuid());
	sprintf(group, "0 %d 1", getegid());
	CHECK(unshare(CLONE_NEWUSER | flags));
	write_file("/proc/self/setgroups", "deny");
	write_file("/proc/self/uid_map", user);
	write_file("/proc/self/gid_map", group);
}

static void *idle(void *unused)
{
	return NULL;
}

CASE(changes_its_root)
{
	mkdir("jail", 0755);
	write_file("jail/inside", "seen");
	enter_namespaces(0);
	CHECK(chroot("jail"));
	CHECK(chdir("/"));
	say("%s at %s", get(CHECK(open("/../inside", O_RDONLY))), get_current_dir_name());
	say("child %d", reap(IN_CHILD(write_file("/made", "text"), join(start(idle, NULL)))));
	say("%s, and /proc gives %d", get(open("made", O_RDONLY)), access("/proc", F_OK));
}

CASE(mounts_its_own_files)
{
	char name[16];

	mkdir("place", 0755);
	enter_namespaces(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWNET | CLONE_NEWIPC);
	CHECK(mount("none", "place", "tmpfs", 0, NULL));
	CHECK(mkdir("place/below", 0755));
	write_file("place/below/file", "private");
	CHECK(sethostname("inside", 6));
	CHECK(gethostname(name, sizeof(name)));
	say("%s on %s", get(CHECK(open("place/below/file", O_RDONLY))), name);
	CHECK(umount2("place", MNT_DETACH));
	say("then %d", access("place/below", F_OK));
	run_case("page_state");
}

CASE(drops_privileges)
{
	if (!geteuid() && !setgroups(0, NULL) && !setgid(NOBODY))
		CHECK(setuid(NOBODY));
	say("user %d, child %d", getuid(), reap(IN_CHILD(join(start(idle, NULL)))));
	CHECK(execl("/bin/sh", "sh", "-c", "id -u | cat", NULL));
}

/* SPDX-License-Identifier: MIT */
/* A batch job to break. Like real ones, it checks some errors and not others. */
#include <dirent.h>

#include "breakable.h"

static int lock_fd = -1;
static int journal_fd = -1;
static pid_t daemon_pid;
static char text[4096];

static void note(const char *line)
{
	write(journal_fd, line, strlen(line));
}

static void begin(void)
{
	int busy_fd = -1;
	int pid_fd = -1;

	umask(027);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 });
	lock_fd = must(open("job.lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600));
	must(flock(lock_fd, LOCK_EX | LOCK_NB));
	journal_fd = open("journal", O_WRONLY | O_APPEND);
	note("begun\n");

	/* The daemon holds this lock throughout. */
	busy_fd = open("daemon.lock", O_RDONLY);
	if (flock(busy_fd, LOCK_SH | LOCK_NB) < 0)
		note("the daemon is up\n");
	close(busy_fd);

	pid_fd = must(open("daemon.pid", O_RDONLY | O_NOFOLLOW));
	read(pid_fd, text, 16);
	close(pid_fd);
	daemon_pid = atoi(text);
	must(kill(daemon_pid, 0));

	mkdir("out", 0755);
	mkdir("stage", 0700);
	mkdir("out/empty", 0770);
}

static void collect(void)
{
	ssize_t size = 0;
	int input_fd = -1;
	int copy_fd = -1;

	input_fd = must(open("input.txt", O_RDONLY));
	copy_fd = must(open("stage/all", O_WRONLY | O_CREAT | O_EXCL, 0666));
	lseek(input_fd, 7, SEEK_SET);
	while ((size = read(input_fd, text, 32)) > 0)
		write(copy_fd, text, size);
	while ((size = read(STDIN_FILENO, text, 64)) > 0)
		must(write(copy_fd, text, size));
	size = pread(input_fd, text, 7, 0);
	write(STDOUT_FILENO, text, size);
	close(input_fd);
	must(close(copy_fd));
}

/* sort <stage/all | tr a-z A-Z >stage/sorted */
static void sort(void)
{
	int sort_pipe[2] = { -1, -1 };
	pid_t sort_pid = 0;
	pid_t upper_pid = 0;
	int file_fd = -1;
	int status = 0;

	must(pipe2(sort_pipe, O_CLOEXEC));
	sort_pid = must(fork());
	if (!sort_pid) {
		file_fd = open("stage/all", O_RDONLY);
		dup2(file_fd, STDIN_FILENO);
		dup2(sort_pipe[1], STDOUT_FILENO);
		close(file_fd);
		execlp("sort", "sort", NULL);
		_exit(127);
	}
	close(sort_pipe[1]);
	upper_pid = fork();
	if (!upper_pid) {
		file_fd = open("stage/sorted", O_WRONLY | O_CREAT | O_TRUNC, 0644);
		dup2(sort_pipe[0], STDIN_FILENO);
		dup2(file_fd, STDOUT_FILENO);
		execlp("tr", "tr", "a-z", "A-Z", NULL);
		_exit(127);
	}
	close(sort_pipe[0]);
	waitpid(sort_pid, NULL, 0);
	waitpid(upper_pid, &status, 0);
	note(status ? "not sorted\n" : "sorted\n");
}

static void build_index(void)
{
	struct stat status = {};
	char *sorted = NULL;
	char *index = NULL;
	int sorted_fd = -1;
	int index_fd = -1;
	int lines = 0;

	sorted_fd = must(open("stage/sorted", O_RDONLY));
	fstat(sorted_fd, &status);
	sorted = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, sorted_fd, 0);
	index_fd = must(open("out/index", O_RDWR | O_CREAT | O_TRUNC, 0640));
	ftruncate(index_fd, 8192);
	index = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_SHARED, index_fd, 0);
	for (int i = 0; i < status.st_size; i++) {
		if (!i || sorted[i - 1] == '\n')
			index[4096 + lines++] = sorted[i];
	}
	msync(index, 8192, MS_SYNC);
	mprotect(index, 4096, PROT_READ);
	index[4096 + lines] = '\n';
	pwrite(index_fd, "index", 5, 0);
	write(STDOUT_FILENO, index + 4096, lines + 1);
	munmap(index, 8192);
	munmap(sorted, status.st_size);
	ftruncate(index_fd, 4200);
	close(index_fd);
	close(sorted_fd);
}

/* A child checks the locks and the counter. Nobody looks at how it ends. */
static void audit(int counter_fd)
{
	int go_pipe[2] = { -1, -1 };
	pid_t audit_pid = 0;
	int other_fd = -1;
	int *found = NULL;

	found = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pipe(go_pipe);
	audit_pid = fork();
	if (!audit_pid) {
		char *scratch = NULL;

		close(go_pipe[1]);
		read(go_pipe[0], text, 1);
		other_fd = open("job.lock", O_RDONLY);
		found[0] = flock(other_fd, LOCK_SH | LOCK_NB);
		found[1] = fcntl(counter_fd, F_SETLK, &(struct flock){ F_RDLCK, SEEK_SET, 0, 4 });
		scratch = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, counter_fd, 0);
		scratch[0] = '#';
		_exit(0);
	}
	fcntl(counter_fd, F_SETLKW, &(struct flock){ F_WRLCK, SEEK_SET, 0, 8 });
	write(go_pipe[1], "g", 1);
	close(go_pipe[1]);
	close(go_pipe[0]);
	waitpid(audit_pid, NULL, 0);
	dprintf(STDOUT_FILENO, "locks %d %d\n", found[0], found[1]);
}

static void count_run(void)
{
	char number[32] = "";
	int counter_fd = -1;

	counter_fd = must(open("counter", O_RDWR));
	audit(counter_fd);
	read(counter_fd, number, 8);
	snprintf(number, sizeof(number), "%07d\n", atoi(number) + 1);
	lseek(counter_fd, 0, SEEK_SET);
	write(counter_fd, number, 8);
	fdatasync(counter_fd);
	close(counter_fd);
}

static void write_report(void)
{
	int spool_fd = -1;
	int report_fd = -1;
	int saved_fd = -1;

	spool_fd = open("spool", O_RDWR | O_CREAT | O_EXCL, 0600);
	unlink("spool");
	saved_fd = dup(STDOUT_FILENO);
	dup2(spool_fd, STDOUT_FILENO);
	write(STDOUT_FILENO, "all is well\n", 12);
	dup2(saved_fd, STDOUT_FILENO);
	close(saved_fd);

	report_fd = must(open("report.new", O_WRONLY | O_CREAT | O_TRUNC, 0600));
	writev(report_fd, (struct iovec[]){ { "report", 6 }, { ": ", 2 } }, 2);
	sendfile(report_fd, spool_fd, &(off_t){ 0 }, 12);
	fchmod(report_fd, 0644);
	must(fsync(report_fd));
	close(report_fd);
	close(spool_fd);
	link("report", "report.old");
	must(rename("report.new", "report"));
}

static void publish(void)
{
	struct dirent **names = NULL;
	int out_fd = -1;
	int count = 0;

	out_fd = open("out", O_RDONLY | O_DIRECTORY);
	renameat(AT_FDCWD, "stage/sorted", out_fd, "sorted");
	unlink("stage/all");
	rmdir("stage");
	chdir("out");
	chmod("sorted", 0444);
	symlink("sorted", "latest");
	linkat(out_fd, "index", AT_FDCWD, "index.bak", 0);
	count = scandir(".", &names, NULL, alphasort);
	dprintf(STDOUT_FILENO, "%d entries\n", count);
	chdir("..");
	fsync(out_fd);
	close(out_fd);
	rename("out", "published");
	chmod("published", 0755);
	if (access("stale", F_OK) == 0)
		unlink("stale");
	truncate("cache", 4);
	unlinkat(AT_FDCWD, "old", AT_REMOVEDIR);
}

int main(void)
{
	must(chdir("run"));
	begin();
	collect();
	sort();
	build_index();
	count_run();
	write_report();
	publish();
	kill(daemon_pid, SIGHUP);
	note("done\n");
	flock(lock_fd, LOCK_UN);
	unlink("job.lock");
	return 0;
}

// SPDX-License-Identifier: MIT
/*
 * Changes to what a program does with files. Each case starts in a folder that
 * test_file_verdicts.py has filled, and prints the results of its calls.
 */
#include "cases.h"

#include <dirent.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#define SAY(call) show_result((call) < 0)

static void show_result(int failed)
{
	puts(failed ? strerror(errno) : "ok");
}

static int make(const char *path, int mode)
{
	int fd = CHECK(open(path, O_RDWR | O_CREAT, mode));

	CHECK(write(fd, "made", 4));
	return fd;
}

static void show_read(int fd)
{
	char text[5] = "";

	puts(read(fd, text, 4) < 0 ? strerror(errno) : text);
}

static void show(const char *path)
{
	show_read(open(path, O_RDONLY));
}

static void show_status(const char *path)
{
	struct stat status;

	if (lstat(path, &status))
		return show_result(1);
	printf("%o %d:%d %ld\n", status.st_mode, status.st_uid, status.st_gid,
	       S_ISDIR(status.st_mode) ? 0 : status.st_size);
}

static void show_entries(const char *path)
{
	struct dirent **entries;
	int count = CHECK(scandir(path, &entries, NULL, alphasort));

	for (int i = 0; i < count; i++)
		puts(entries[i]->d_name);
}

/* What is left behind */

CASE(mode_of_new_file)
{
	make("new", CHANGED ? 0644 : 0600);
}

CASE(mode_by_umask)
{
	if (!CHANGED)
		umask(077);
	make("new", 0666);
	CHECK(mkdir("folder", 0777));
	show_status("new");
	show_status("folder");
}

CASE(mode_by_another_way)
{
	int fd = make("new", CHANGED ? 0640 : 0666);

	if (!CHANGED)
		CHECK(fchmod(fd, 0640));
	if (CHANGED)
		CHECK(chmod("data/a", 0644));
	show_status("new");
}

CASE(mode_by_another_call)
{
	CHECK(CHANGED ? fchmod(open("file", O_RDONLY), 0600) : chmod("file", 0640));
	show_status("file");
}

CASE(mode_dropped)
{
	int fd = CHECK(open("file", O_RDONLY));

	if (!CHANGED)
		CHECK(fchmod(fd, 0600));
}

CASE(mode_by_access_list)
{
	static const unsigned list[] = { 2, 0x60001, ~0u, 0x40004, ~0u, 0x00020, ~0u };
	int fd = make("new", 0600);

	CHECK(CHANGED ? fchmod(fd, 0640)
		      : fsetxattr(fd, "system.posix_acl_access", list, sizeof(list), 0));
}

CASE(set_id_bit)
{
	CHECK(fchmod(make("new", 0700), CHANGED ? 04755 : 0755));
}

CASE(set_id_bit_lost)
{
	if (CHANGED)
		CHECK(chmod("privileged", 0755));
}

CASE(root_set_id_bit_before_owner)
{
	int fd = make("new", 0700);

	if (CHANGED)
		CHECK(fchmod(fd, 04755));
	CHECK(fchown(fd, 12, 34));
	if (!CHANGED)
		CHECK(fchmod(fd, 04755));
}

CASE(root_owner)
{
	make("new", 0600);
	CHECK(chown("new", CHANGED ? 13 : 12, 34));
	CHECK(rename("new", "data/new"));
	show_status("data/new");
}

CASE(root_owner_dropped)
{
	if (!CHANGED)
		CHECK(lchown("link", 12, -1));
}

CASE(root_owner_by_identity)
{
	CHECK(chmod(".", 0777));
	if (CHANGED)
		CHECK(seteuid(12));
	make("new", 0644);
}

CASE(root_identity_in_both)
{
	CHECK(chmod(".", 0777));
	CHECK(setgid(34) ?: setuid(12));
	make("new", 0644);
	if (CHANGED)
		CHECK(chown("new", 12, 34));
}

CASE(root_mode_that_refuses_for_a_while)
{
	CHECK(chmod(".", 0777));
	CHECK(setuid(12));
	CHECK(mkdir("folder", CHANGED ? 0555 : 0755));
	SAY(creat("folder/new", 0600));
	CHECK(chmod("folder", 0700));
}

CASE(root_group_of_directory)
{
	int fd = make("shared/new", 0600);

	if (CHANGED)
		CHECK(fchown(fd, -1, 34));
	show_status("shared/new");
}

CASE(root_device)
{
	CHECK(mknod("device", S_IFCHR | 0600, makedev(1, CHANGED ? 5 : 3)));
	show_status("device");
}

CASE(owner_as_it_was)
{
	if (CHANGED)
		CHECK(chown("file", getuid(), getgid()));
}

CASE(times_alone)
{
	if (CHANGED)
		CHECK(utimensat(AT_FDCWD, "file", NULL, 0));
}

CASE(attribute)
{
	char value[8] = "";

	CHECK(setxattr("file", "user.tag", CHANGED ? "new" : "old", 3, 0));
	SAY(setxattr("file", "user.tag", "x", 1, XATTR_CREATE));
	CHECK(getxattr("file", "user.tag", value, sizeof(value)));
	puts(value);
}

CASE(attribute_for_a_while)
{
	if (CHANGED)
		CHECK(fsetxattr(make("new", 0600), "user.tag", "x", 1, 0)
			      ?: removexattr("new", "user.tag"));
	else
		make("new", 0600);
}

CASE(fifo)
{
	CHECK(CHANGED ? mkfifo("new", 0600) : creat("new", 0600));
}

CASE(fifo_between_processes)
{
	pid_t child;

	if (!CHANGED)
		return;
	CHECK(mkfifo("new", 0600));
	SAY(open("new", O_WRONLY | O_NONBLOCK));
	fflush(stdout);
	child = IN_CHILD(CHECK(write(CHECK(open("new", O_WRONLY)), "sent", 4)));
	show("new");
	EXPECT(!reap(child));
}

static void *await_operator(void *unused)
{
	SAY(open("new", O_RDONLY));
	return unused;
}

CASE(fifo_that_nobody_opens)
{
	pthread_t thread;

	CHECK(mkfifo("new", 0600));
	EXPECT(!pthread_create(&thread, NULL, await_operator, NULL));
	usleep(10000);
}

CASE(hard_link)
{
	make("one", 0600);
	CHECK(CHANGED ? make("two", 0600) : link("one", "two"));
}

CASE(directory_made)
{
	if (CHANGED)
		CHECK(mkdir("folder", 0755));
}

CASE(directory_removed)
{
	if (CHANGED)
		CHECK(rmdir("empty"));
}

CASE(directory_for_a_while)
{
	if (CHANGED)
		CHECK(mkdir("folder", 0755) ?: rmdir("folder"));
}

CASE(directory_made_anew)
{
	if (!CHANGED)
		return;
	CHECK(rename("data", "old"));
	CHECK(mkdir("data", 0755));
	show("data/a");
	show_entries("data");
}

CASE(directory_renamed)
{
	show("data/a");
	show("data/deep/c");
	if (!CHANGED)
		return;
	CHECK(rename("data", "moved"));
	show("moved/a");
	show("moved/b");
	show("moved/deep/d");
	show("data/b");
	show_entries("moved");
}

CASE(directory_renamed_and_back)
{
	show("data/a");
	if (CHANGED)
		CHECK(rename("data", "moved") ?: access("moved/b", R_OK) ?: rename("moved", "data"));
	show("data/deep/c");
}

CASE(directory_renamed_by_both)
{
	struct stat status;

	CHECK(stat("data/a", &status));
	CHECK(rename("data", "moved"));
	if (CHANGED)
		CHECK(open("moved/deep/d", O_RDONLY));
}

CASE(directory_renamed_underfoot)
{
	int folder = CHECK(open("data/deep", O_RDONLY));

	CHECK(chdir("data"));
	if (CHANGED)
		CHECK(rename("../data", "../moved"));
	make("new", 0600);
	show_read(openat(folder, "c", O_RDONLY));
}

/* What calls get */

CASE(directory_not_empty)
{
	if (!CHANGED)
		return;
	SAY(rmdir("data/deep"));
	SAY(rename("empty", "data"));
}

CASE(unlink_dropped)
{
	CHECK(unlink("data/deep/c"));
	if (!CHANGED)
		CHECK(unlink("data/deep/d"));
	SAY(rmdir("data/deep"));
}

CASE(unlink_doubled)
{
	SAY(unlink("file"));
	if (CHANGED)
		SAY(unlink("file"));
}

CASE(mkdir_dropped)
{
	if (!CHANGED)
		CHECK(mkdir("folder", 0755));
	SAY(creat("folder/new", 0600));
}

CASE(chdir_dropped)
{
	if (!CHANGED)
		CHECK(chdir("data"));
	show("a");
}

CASE(stat_before_mkdir)
{
	if (CHANGED)
		show_status("folder");
	CHECK(mkdir("folder", 0755));
	show_status("folder");
}

CASE(open_before_unlink)
{
	if (CHANGED)
		show("file");
	CHECK(unlink("file"));
	show("file");
}

CASE(open_read_only)
{
	int fd = CHECK(open("file", CHANGED ? O_RDONLY : O_RDWR));

	SAY(write(fd, "x", 1));
	SAY(ftruncate(fd, 2));
	show_status("file");
}

CASE(open_flags)
{
	SAY(open("file", CHANGED ? O_DIRECTORY : 0));
	SAY(open("link", CHANGED ? O_NOFOLLOW : 0));
	SAY(open("data/a", CHANGED ? O_NOFOLLOW : 0));
	SAY(open("data/b", O_WRONLY | O_CREAT | (CHANGED ? O_EXCL : 0), 0600));
	show_read(open("data/deep/c", CHANGED ? O_PATH : 0));
}

CASE(open_creates_no_more)
{
	SAY(open("new", O_WRONLY | (CHANGED ? 0 : O_CREAT), 0600));
	show_status("new");
}

CASE(open_creates_first)
{
	if (CHANGED)
		SAY(open("new", O_CREAT, 0600));
	SAY(open("new", O_RDONLY));
}

CASE(open_appends)
{
	CHECK(write(open("file", O_WRONLY | (CHANGED ? O_APPEND : 0)), "x", 1));
	show("file");
	show_status("file");
}

CASE(path_through_no_directory)
{
	SAY(open(CHANGED ? "file/" : "file", O_RDONLY));
	SAY(access(CHANGED ? "none/../file" : "file", R_OK));
	SAY(link(CHANGED ? "file/." : "file", "other"));
	SAY(openat(CHANGED ? 99 : AT_FDCWD, "data/a", O_RDONLY));
	SAY(unlink(CHANGED ? "data/b/" : "data/b"));
}

CASE(path_spelled_otherwise)
{
	CHECK(chdir(CHANGED ? "data/" : "data"));
	CHECK(write(open("a", O_WRONLY | O_APPEND), "more", 4));
	CHECK(mkdir("folder", 0700));
	make("folder/new", 0600);
	CHECK(rename("folder/new", "b"));
	show_entries(".");
}

CASE(seek_to_where_it_is)
{
	int fd = CHECK(open("file", O_RDONLY));

	CHECK(lseek(fd, CHANGED ? 0 : 4, SEEK_SET));
	show_read(fd);
}

CASE(seek_dropped)
{
	int fd = CHECK(open("file", O_RDONLY));

	if (!CHANGED)
		CHECK(lseek(fd, -4, SEEK_END));
	show_read(fd);
}

CASE(offset_negative)
{
	char byte;

	SAY(pread(open("file", O_RDONLY), &byte, 1, CHANGED ? -1 : 1));
}

CASE(other_descriptor)
{
	int fds[] = { CHECK(open("file", O_RDONLY)), CHECK(open("file", O_RDONLY)) };

	show_read(fds[0]);
	show_read(fds[CHANGED]);
	show_read(fds[1]);
}

CASE(read_after_removal)
{
	int fd = CHECK(open("file", O_RDONLY));

	if (CHANGED)
		CHECK(rename("data/a", "file"));
	show_read(fd);
}

/* The recorder does not rely on its copy of a file that has only just changed. */
CASE(read_of_a_fresh_file_after_removal)
{
	int fd = (CHECK(chmod("file", 0644)), CHECK(open("file", O_RDONLY)));

	if (CHANGED)
		CHECK(unlink("file"));
	show_read(fd);
}

CASE(link_read_short)
{
	char text[8] = "";

	CHECK(readlink("link", text, CHANGED ? 2 : 7));
	puts(text);
}

// SPDX-License-Identifier: MIT
/* Gives the command what it would find on a machine that had booted normally. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/random.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/user/init/init.h"

#define SHARE_OPTIONS "trans=virtio,version=9p2000.L,msize=512000,cache=loose"

static void mount_new(const char *type, const char *target, const char *options)
{
	char action[64];

	snprintf(action, sizeof(action), "mount %s", target);
	mkdir(target, 0755);
	must(mount(type, target, type, 0, options), action);
}

/* The host's directory may lie below one of the guest's own file systems. */
static void make_directories(const char *path)
{
	char prefix[PATH_MAX];

	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		snprintf(prefix, sizeof(prefix), "%.*s", (int)(end - path), path);
		mkdir(prefix, 0755);
	}
}

static void add_standard_links(void)
{
	static const char *const links[][2] = {
		{ "/proc/self/fd", "/dev/fd" },
		{ "/proc/self/fd/0", "/dev/stdin" },
		{ "/proc/self/fd/1", "/dev/stdout" },
		{ "/proc/self/fd/2", "/dev/stderr" },
	};

	for (size_t i = 0; i < sizeof(links) / sizeof(*links); i++)
		must(symlink(links[i][0], links[i][1]), "make the links in /dev");
}

void enter_host_files(const char *directory)
{
	mkdir("/host", 0755);
	must(mount("root", "/host", "9p", MS_RDONLY, SHARE_OPTIONS), "mount the host's files");
	must(chdir("/host"), "enter the host's files");
	must(mount(".", "/", NULL, MS_MOVE, NULL), "move the root");
	must(chroot("."), "change the root");

	mount_new("proc", "/proc", NULL);
	mount_new("sysfs", "/sys", NULL);
	mount_new("devtmpfs", "/dev", NULL);
	mount_new("devpts", "/dev/pts", NULL);
	mount_new("tmpfs", "/dev/shm", NULL);
	mount_new("tmpfs", "/run", "mode=755");
	mount_new("tmpfs", "/run/tmp", NULL);
	if (!access("/sys/kernel/debug", F_OK))
		mount_new("debugfs", "/sys/kernel/debug", NULL);
	add_standard_links();

	make_directories(directory);
	must(mount("work", directory, "9p", 0, SHARE_OPTIONS), "mount the current directory");
	must(chdir(directory), "enter the current directory");
}

/*
 * The kernel boots on one processor. QEMU 7.2's emulation can crash if another is using a device
 * while that one moves devices in memory.
 */
void start_processors(void)
{
	glob_t found;

	if (glob("/sys/devices/system/cpu/cpu[1-9]/online", 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int fd = must(open(found.gl_pathv[i], O_WRONLY), "reach a processor");

		must(write(fd, "1", 1), "start a processor");
		close(fd);
	}
	globfree(&found);
}

void start_loopback(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = must(socket(AF_INET, SOCK_DGRAM, 0), "make a socket");

	must(ioctl(fd, SIOCSIFFLAGS, &request), "start the loopback interface");
	close(fd);
}

#define SEED_SIZE 64

/* The guest has no source of its own, and the first getrandom would wait for one. */
void seed_randomness(void)
{
	union {
		struct rand_pool_info info;
		char room[sizeof(struct rand_pool_info) + SEED_SIZE];
	} seed;
	int source = must(open("/seed", O_RDONLY), "open the seed");
	int pool = must(open("/dev/urandom", O_WRONLY), "open /dev/urandom");

	seed.info.buf_size =
		must(read(source, seed.room + sizeof(seed.info), SEED_SIZE), "read the seed");
	seed.info.entropy_count = seed.info.buf_size * CHAR_BIT;
	must(ioctl(pool, RNDADDENTROPY, &seed), "add the seed");
	close(pool);
	close(source);
}

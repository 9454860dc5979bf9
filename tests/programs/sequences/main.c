// SPDX-License-Identifier: MIT
/*
 * sequences FAMILIES FIRST COUNT [LEFT_OUT]	runs COUNT seeds; FAMILIES are joined by commas,
 *						and LEFT_OUT has a bit for each operation to skip
 * sequences isolate COMMAND...			runs COMMAND in a network of its own
 *
 * With CHANGED=1 in its environment it is the changed program. An even seed's operations are all
 * added. An odd seed's begin and end as recorded, and between those some are added or dropped.
 */
#include "sequences.h"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define LENGTH 60

struct slot slots[SLOTS];
unsigned int seed;
bool mixed;

static struct operation *operations;
static unsigned long state;
static unsigned int place;
static char noise[2 * MAX_BYTES];
static volatile int broken_pipes;

void enlist(struct operation *operation)
{
	struct operation **link = &operations;

	while (*link && strcmp((*link)->name, operation->name) < 0)
		link = &(*link)->next;
	operation->next = *link;
	*link = operation;
}

unsigned int below(unsigned int limit)
{
	unsigned long mix = state += 0x9e3779b97f4a7c15;

	mix = (mix ^ mix >> 30) * 0xbf58476d1ce4e5b9;
	mix = (mix ^ mix >> 27) * 0x94d049bb133111eb;
	return (mix ^ mix >> 31) % limit;
}

struct slot *pick(enum kind kinds)
{
	struct slot *found[SLOTS];
	unsigned int count = 0, choice = below(~0u);

	for (int i = 0; i < SLOTS; i++)
		if (slots[i].kind & kinds)
			found[count++] = &slots[i];
	return count ? found[choice % count] : NULL;
}

void drop(struct slot *slot)
{
	show(close(slot->fd), "close(%d)", slot->number);
	slot->kind = 0;
}

struct slot *keep(int fd, enum kind kind)
{
	static unsigned int evicted;
	struct slot *slot = slots;

	if (fd < 0)
		return NULL;
	while (slot < slots + SLOTS && slot->kind)
		slot++;
	if (slot == slots + SLOTS)
		drop(slot = &slots[evicted++ % SLOTS]);
	*slot = (struct slot){ slot - slots, fd, kind };
	return slot;
}

long show(long result, const char *format, ...)
{
	const char *signalled = broken_pipes ? " and SIGPIPE" : "";
	int error = errno;
	char text[200];
	va_list values;

	va_start(values, format);
	vsnprintf(text, sizeof(text), format, values);
	va_end(values);
	if (result == -1)
		say("%u.%u %s = %s%s", seed, place, text, strerrorname_np(error), signalled);
	else
		say("%u.%u %s = %ld%s", seed, place, text, result, signalled);
	broken_pipes = 0;
	errno = error;
	return result;
}

const char *some_bytes(void)
{
	return noise + below(MAX_BYTES);
}

/*
 * How much TCP takes at once, and when UDP drops, depend on timers and on the network's driver.
 * Versions of Linux differ on whether a close that loses an empty packet is a reset.
 */
size_t some_size(const struct slot *slot)
{
	size_t least = slot->kind == UNIX_PACKETS;

	if (slot->kind & (TCP | UDP) || below(3))
		return ONE_OF(least, 1, 7, 8, 8, 20, 100, 100, 1000, 1 + below(1500));
	return ONE_OF(4095, 4096, 4097, 8192, 65535, 65536, 65537, below(9000), below(MAX_BYTES));
}

unsigned int digest(const void *bytes, long size)
{
	unsigned int sum = 0;

	for (long i = 0; i < size; i += i < 256 || i > size - 256 ? 1 : 61)
		sum = sum * 31 + ((const unsigned char *)bytes)[i];
	return sum & 0xffff;
}

static bool is_listed(const char *word, const char *list)
{
	size_t size = strlen(word);

	for (const char *at = list; (at = strstr(at, word)); at += size)
		if ((at == list || at[-1] == ',') && (!at[size] || at[size] == ','))
			return true;
	return false;
}

/* Returns the sum of the weights. */
static unsigned int choose_families(const char *families)
{
	unsigned int total = 0;

	for (struct operation *each = operations; each; each = each->next)
		total += each->weight *= is_listed(each->family, families);
	EXPECT(total);
	return total;
}

static bool takes_part(bool changed)
{
	int role = below(4);

	if (!mixed)
		return changed;
	if (place < LENGTH / 3 || place >= 2 * LENGTH / 3)
		return true;
	return role < 2 ? changed : role == 2 ? !changed : true;
}

static void count_broken_pipe(int number, siginfo_t *info, void *context)
{
	broken_pipes++;
}

static void run_sequence(unsigned int total, bool changed, unsigned long left_out)
{
	char folder[32];

	snprintf(folder, sizeof(folder), "seed-%u", seed);
	CHECK(mkdir(folder, 0700));
	CHECK(chdir(folder));
	handle(SIGPIPE, count_broken_pipe, 0);
	mixed = seed & 1;
	for (place = 0; place < LENGTH; place++) {
		const struct operation *operation = operations;
		unsigned int drawn;

		state = (unsigned long)seed << 32 | place;
		for (drawn = below(total); drawn >= operation->weight; operation = operation->next)
			drawn -= operation->weight;
		if (takes_part(changed) && !(left_out >> place & 1))
			operation->run();
	}
}

static void write_setting(const char *path, const char *format, int id)
{
	int fd = CHECK(open(path, O_WRONLY));

	CHECK(dprintf(fd, format, id, id));
	close(fd);
}

static void isolate(char **command)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int uid = geteuid(), gid = getegid(), fd;

	if (unshare(CLONE_NEWNET)) {
		CHECK(unshare(CLONE_NEWUSER | CLONE_NEWNET));
		write_setting("/proc/self/setgroups", "deny", 0);
		write_setting("/proc/self/uid_map", "%d %d 1", uid);
		write_setting("/proc/self/gid_map", "%d %d 1", gid);
	}
	fd = CHECK(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	CHECK(ioctl(fd, SIOCSIFFLAGS, &loopback));
	CHECK(execvp(*command, command));
}

int main(int count, char **words)
{
	const char *changed = getenv("CHANGED");
	unsigned long left_out = count > 4 ? strtoul(words[4], NULL, 0) : 0;
	unsigned int total, end;

	if (count > 2 && !strcmp(words[1], "isolate"))
		isolate(words + 2);
	EXPECT(count > 3);
	total = choose_families(words[1]);
	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = below(256);
	seed = atoi(words[2]);
	for (end = seed + atoi(words[3]); seed < end; seed++) {
		int status =
			reap(IN_CHILD(run_sequence(total, changed && atoi(changed), left_out)));

		place = LENGTH;
		show(status, "status");
	}
}

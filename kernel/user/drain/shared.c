// SPDX-License-Identifier: MIT
#include "kernel/user/drain/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/user/drain/device.h"

struct od_session *session;
struct od_freeze *freeze;
struct od_postbox *postbox;

static int memory;
static bool is_device;
static __u32 ring_count = OD_CHANNELS;
static const __u8 *rings[OD_CHANNELS];

static off_t ring_offset(__u32 channel)
{
	return OD_RINGS_OFFSET + channel * OD_RING_SIZE;
}

int shared_send(int socket, const int *fds, size_t count)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(OD_MAX_ATTACHED * sizeof(int))];
	} control = { .bytes = { 0 } };
	struct iovec data = { .iov_base = "", .iov_len = 1 };
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(count * sizeof(int)),
	};

	control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
	return sendmsg(socket, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static int map_session(const struct od_facts *facts)
{
	void *mapping = mmap(NULL, sizeof(*session), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);

	if (mapping == MAP_FAILED)
		return -errno;
	session = mapping;
	session->facts = *facts;
	return 0;
}

/* The limit on a file's size holds for one in memory too. */
static __u32 count_rings(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur >= (rlim_t)ring_offset(OD_CHANNELS))
		return OD_CHANNELS;
	return limit.rlim_cur < OD_RINGS_OFFSET ? 0
						: (limit.rlim_cur - OD_RINGS_OFFSET) / OD_RING_SIZE;
}

int shared_create(const struct od_facts *facts)
{
	int error;

	ring_count = count_rings();
	if (!ring_count)
		return -EFBIG;
	memory = memfd_create("overdub-session", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (memory < 0 || ftruncate(memory, ring_offset(ring_count)))
		return -errno;
	/* Otherwise the program could shrink the file, and the drain would die of SIGBUS. */
	if (fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return -errno;
	error = map_session(facts);
	if (error)
		return error;
	session->missing_rings = OD_CHANNELS - ring_count;
	freeze = mmap(NULL, sizeof(*freeze), PROT_READ | PROT_WRITE, MAP_SHARED, memory,
		      OD_FREEZE_OFFSET);
	postbox = mmap(NULL, sizeof(*postbox), PROT_READ | PROT_WRITE, MAP_SHARED, memory,
		       OD_POSTBOX_OFFSET);
	return freeze == MAP_FAILED || postbox == MAP_FAILED ? -errno : memory;
}

int shared_open(int socket, const struct od_facts *facts)
{
	int fd = shared_create(facts);

	return fd < 0 ? fd : shared_send(socket, &fd, 1);
}

int shared_open_device(int device, const struct od_facts *facts)
{
	is_device = true;
	memory = fcntl(device, F_DUPFD_CLOEXEC, 0);
	return memory < 0 ? -errno : map_session(facts);
}

__u32 shared_channel_count(void)
{
	__u32 highest = load(session->channels_used);

	return highest < ring_count ? highest + 1 : ring_count;
}

const __u8 *shared_ring(__u32 channel)
{
	if (!rings[channel]) {
		void *ring = mmap(NULL, OD_RING_SIZE, PROT_READ, MAP_SHARED, memory,
				  ring_offset(channel));

		if (ring != MAP_FAILED)
			rings[channel] = ring;
	}
	return rings[channel];
}

void shared_release_ring(__u32 channel)
{
	if (!is_device)
		fallocate(memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, ring_offset(channel),
			  OD_RING_SIZE);
}

void shared_raise_progress(struct od_channel *channel)
{
	__atomic_add_fetch(&channel->progress, 1, __ATOMIC_SEQ_CST);
}

void shared_announce(__u32 *word, __u32 value)
{
	publish(*word, value);
	syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void shared_poke(struct od_channel *channel)
{
	siginfo_t poke = { .si_signo = SIGSEGV, .si_code = SI_QUEUE };

	poke.si_ptr = (void *)OD_POKE_VALUE;
	__atomic_add_fetch(&freeze->poking, 1, __ATOMIC_SEQ_CST);
	if (load(channel->role) < OD_ROLE_EXECS)
		syscall(SYS_rt_tgsigqueueinfo, load(channel->pid), load(channel->tid), SIGSEGV,
			&poke);
	__atomic_sub_fetch(&freeze->poking, 1, __ATOMIC_SEQ_CST);
}

void shared_wake(struct od_channel *channel)
{
	if (is_device)
		ioctl(memory, OVERDUB_WAKE);
	else
		syscall(SYS_futex, &channel->progress, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

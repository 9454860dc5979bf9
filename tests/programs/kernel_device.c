/* SPDX-License-Identifier: MIT */
/* Drains that misuse /dev/overdub. They run as root, in the guest. */
#include <poll.h>
#include <stddef.h>
#include <sys/ioctl.h>

#include "cases.h"

#include "kernel/core/session.h"
#include "kernel/linux/include/uapi/linux/overdub.h"

#define NOBODY 65534
#define SHARED_SIZE offsetof(struct od_session, engine)

static int open_device(void)
{
	int device = open("/dev/overdub", O_RDWR | O_CLOEXEC);

	EXPECT(device >= 0);
	return device;
}

static int join_error(int device, int version)
{
	return ioctl(device, OVERDUB_JOIN, version) ? errno : 0;
}

static int admit_error(int device, pid_t pid)
{
	return ioctl(device, OVERDUB_ADMIT, (long)pid) ? errno : 0;
}

CASE(stranger)
{
	int device;

	EXPECT(!setresuid(NOBODY, NOBODY, 0));
	device = open_device();
	EXPECT(admit_error(device, getppid()) == EPERM);
	EXPECT(admit_error(device, getpid()) == 0);
	EXPECT(!setresuid(0, 0, 0));
	EXPECT(join_error(device, OD_EVENTS_VERSION) == EPERM);
}

CASE(wrong_requests)
{
	int device = open_device(), another = open_device();
	struct overdub_request request;

	EXPECT(join_error(device, OD_EVENTS_VERSION) == EPERM);
	EXPECT(admit_error(device, -1) == ESRCH);
	EXPECT(!admit_error(device, getpid()) && !admit_error(another, getpid()));
	EXPECT(admit_error(device, getpid()) == EBUSY);
	EXPECT(join_error(device, OD_EVENTS_VERSION + 1) == EPROTO);
	EXPECT(ioctl(device, OVERDUB_RECEIVE, &request) && errno == EAGAIN);
	EXPECT(mmap(NULL, SHARED_SIZE, PROT_WRITE, MAP_PRIVATE, device, 0) == MAP_FAILED);
	EXPECT(join_error(device, OD_EVENTS_VERSION) == 0);
	EXPECT(join_error(another, OD_EVENTS_VERSION) == EBUSY);
}

static __u64 any_number(void)
{
	return (__u64)random() << 33 ^ random();
}

/* Answers so that the program gets further, but with spans and tails that are mostly wrong. */
static void answer_badly(int device, struct od_session *session)
{
	struct overdub_request request;
	struct od_channel *channel;
	__u32 slot = random() % OD_STORED_SLOTS;

	session->heartbeat++;
	session->channels_used = session->last_task = session->facts.cpuid_count = any_number();
	for (int i = 0; i < 8; i++)
		session->channels[i].tail = random() % 2 ? session->channels[i].head : any_number();
	if (!ioctl(device, OVERDUB_RECEIVE, &request)) {
		session->stored[slot] = (struct od_stored){
			.file = 1,
			.first_site = random() % 8 ? OD_MAX_SITES / 2 : any_number(),
			.site_count = random() % (OD_MAX_SITES / 2),
		};
		channel = &session->channels[request.channel];
		channel->answer = random() % 8 ? slot + 1 : any_number();
		__atomic_store_n(&channel->answered, request.serial, __ATOMIC_RELEASE);
		close(request.fds[0]);
		close(request.fds[1]);
	}
	EXPECT(!ioctl(device, OVERDUB_WAKE));
}

CASE(garbage)
{
	for (int round = 0; round < 5; round++) {
		int device = open_device(), status;
		struct od_session *session =
			mmap(NULL, SHARED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0);
		pid_t child = fork();

		EXPECT(session != MAP_FAILED && child >= 0);
		if (!child) {
			EXPECT(!admit_error(device, getpid()));
			EXPECT(!join_error(device, OD_EVENTS_VERSION));
			execlp("sh", "sh", "-c",
			       "test $(head -c 3000000 /dev/zero | wc -c) = 3000000", NULL);
			_exit(1);
		}
		while (!waitpid(child, &status, WNOHANG)) {
			poll(&(struct pollfd){ .fd = device, .events = POLLIN }, 1, 1);
			answer_badly(device, session);
		}
		EXPECT(status == 0);
		munmap(session, SHARED_SIZE);
		close(device);
	}
}

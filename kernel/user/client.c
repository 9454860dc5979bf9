// SPDX-License-Identifier: MIT
#include "kernel/user/client.h"
#include "kernel/user/freeze.h"
#include "kernel/user/loans.h"
#include "kernel/user/streak.h"

#define SHORT_NAP (200 * OD_MICROSECOND)
#define SPINS_PER_LOOK 512 /* at the clock */

struct attachment {
	struct od_cmsghdr header;
	int fds[OD_MAX_ATTACHED];
};

/* A wait for the drain, which lasts while it shows signs of life. */
struct vigil {
	__u32 heartbeat;
	__u64 looked,
		silence; /* when it last looked, and for how long the beat has been the same */
};

struct od_session *od_session;

bool od_receive_fds(int socket, int *fds, int count)
{
	struct attachment attachment = { 0 };
	char byte;
	struct iovec vector = { &byte, sizeof(byte) };
	struct od_msghdr message = { .vectors = &vector,
				     .vector_count = 1,
				     .control = &attachment,
				     .control_size = sizeof(attachment) };

	od_sys(recvmsg, socket, &message);
	memcpy(fds, attachment.fds, count * sizeof(*fds));
	return attachment.header.size == sizeof(attachment.header) + count * sizeof(*fds);
}

int od_session_receive(void)
{
	int fd;

	return od_receive_fds(od_session_socket(), &fd, 1) ? fd : -EBADF;
}

int od_session_map(int fd, __u64 size)
{
	long address = od_sys(mmap, od_zone_hint(size), size, OD_READ_WRITE, MAP_SHARED, fd);

	if (od_failed(address))
		return address;
	od_session = (void *)address;
	od_sys(madvise, address, size, MADV_DONTDUMP);
	return 0;
}

/*
 * Tasks that wait for this one cut its naps short, so it goes by the clock. A longer gap counts as
 * one nap: the drain was probably suspended along with the program.
 */
static bool still_alive(struct vigil *vigil)
{
	__u32 heartbeat = od_load(&od_session->heartbeat);
	__u64 now = od_read_clock(CLOCK_MONOTONIC);

	vigil->silence += od_min(now - vigil->looked, OD_DRAIN_NAP);
	if (heartbeat != vigil->heartbeat)
		vigil->silence = 0;
	vigil->heartbeat = heartbeat;
	vigil->looked = now;
	if (vigil->silence > OD_DRAIN_PATIENCE)
		od_store(&od_session->state, OD_SESSION_STOPPED);
	return od_recording();
}

static bool send_parts(struct iovec *parts, int count, const int *fds, int fd_count)
{
	struct attachment attachment = { { sizeof(attachment.header) + fd_count * sizeof(*fds),
					   OD_SOL_SOCKET, OD_SCM_RIGHTS },
					 { 0 } };
	struct od_msghdr message = { .vectors = parts,
				     .vector_count = count,
				     .control = &attachment,
				     .control_size =
					     fd_count ? OD_ALIGN8(attachment.header.size) : 0 };
	struct vigil vigil = { 0 };
	struct timespec nap = od_timespec(OD_DRAIN_NAP);
	long result;

	memcpy(attachment.fds, fds, fd_count * sizeof(*fds));
	while ((result = od_sys(sendmsg, od_session_socket(), &message,
				OD_MSG_NOSIGNAL | OD_MSG_DONTWAIT)) == -EAGAIN ||
	       result == -ETOOMANYREFS) {
		struct timespec left = result == -EAGAIN ? nap : od_timespec(SHORT_NAP);
		struct pollfd writable = { od_session_socket(), result == -EAGAIN ? POLLOUT : 0,
					   0 };

		od_sys(ppoll, &writable, 1, &left);
		if (!still_alive(&vigil))
			return false;
	}
	if (result == -EPIPE || result == -ECONNRESET || result == -ECONNREFUSED)
		od_store(&od_session->state, OD_SESSION_STOPPED);
	return result >= 0;
}

static bool send(struct od_request *request, const char *text, const int *fds, int fd_count)
{
	struct iovec parts[] = { { request, sizeof(*request) }, { (char *)text, strlen(text) } };

	return send_parts(parts, od_count(parts), fds, fd_count);
}

bool od_send(struct od_request request, const void *bytes, __u64 size, const int *fds, int fd_count)
{
	struct iovec parts[] = { { &request, sizeof(request) }, { (void *)bytes, size } };

	return send_parts(parts, od_count(parts), fds, fd_count);
}

void od_tell(enum od_ask ask, __s64 value, const char *text)
{
	send(&(struct od_request){ .ask = ask, .value = value }, text, NULL, 0);
}

void od_session_stop(const char *reason)
{
	if (od_swap_if(&od_session->state, OD_SESSION_RECORDING, OD_SESSION_STOPPED))
		od_tell(OD_ASK_STOP, 0, reason);
}

void od_warn(const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	od_vformat(text, sizeof(text), format, args);
	va_end(args);
	if (od_recording())
		od_tell(OD_ASK_WARN, 0, text);
}

/* Sleeps until the drain changes *@word from @seen, or for a nap. */
static bool nap(__u32 *word, __u32 seen, struct vigil *vigil)
{
	struct pollfd socket = { od_session_socket(), 0, 0 };

	od_futex_wait(word, seen, OD_DRAIN_NAP);
	if (od_load(word) != seen)
		return od_recording();
	if (od_sys(poll, &socket, 1, 0) > 0) /* the drain has died */
		od_store(&od_session->state, OD_SESSION_STOPPED);
	return still_alive(vigil);
}

bool od_await_change(__u32 *word, __u32 seen)
{
	struct vigil vigil = { 0 };

	while (od_load(word) == seen && nap(word, seen, &vigil))
		;
	return od_recording();
}

static void spin_for_answer(struct od_channel *channel, __u32 serial, __u64 deadline)
{
	for (__u32 spins = 1; od_load(&channel->answered) != serial; spins++) {
		if (spins % SPINS_PER_LOOK == 0 && od_read_clock(CLOCK_MONOTONIC) > deadline)
			return;
		__builtin_ia32_pause();
	}
}

static bool sleep_for_answer(struct od_channel *channel, __u32 serial)
{
	struct vigil vigil = { 0 };

	for (;;) {
		__u32 seen = od_load(&channel->progress);

		if (od_load(&channel->answered) == serial)
			return true;
		if (!nap(&channel->progress, seen, &vigil))
			return false;
	}
}

/* Returns whether it was sent. */
static bool ask(struct od_channel *channel, enum od_ask ask, __u32 flags, const char *text,
		const int *fds, int fd_count, __u32 *serial)
{
	struct od_request request = { ask, flags, od_channel_index(channel), channel->answered + 1,
				      0 };

	*serial = request.serial;
	return od_recording() && send(&request, text, fds, fd_count);
}

static __u32 await_answer(struct od_channel *channel, __u32 serial)
{
	static struct od_streak streak;
	static __u64 last_asked;
	__u64 now = od_read_clock(CLOCK_MONOTONIC);

	od_streak_note(&streak, now - last_asked < OD_SHORT_WAIT);
	last_asked = now;
	if (od_streak_is_on(&streak))
		spin_for_answer(channel, serial, now + OD_SHORT_WAIT);
	return sleep_for_answer(channel, serial) ? channel->answer : 0;
}

void od_ring_filling(struct od_ring *ring)
{
	if (od_recording() && od_ring_needs_draining(ring))
		od_tell(OD_ASK_DRAIN, 0, "");
}

bool od_ring_wait(struct od_ring *ring)
{
	struct od_channel *channel = ring->channel;
	struct vigil vigil = { 0 };

	__atomic_store_n(&channel->waiting, 1, __ATOMIC_SEQ_CST);
	while (od_recording()) {
		__u32 seen = od_load(&channel->progress);

		if (od_ring_backlog(ring) < OD_RING_SIZE)
			break;
		if (!vigil.looked)
			od_ring_filling(ring);
		nap(&channel->progress, seen, &vigil);
	}
	channel->waiting = 0;
	return od_recording();
}

/* Failing that, *@closed is one that the drain has yet to free, or NULL. */
static struct od_channel *claim_channel(struct od_channel **closed)
{
	*closed = NULL;
	for (__u32 i = 0; i < OD_CHANNELS - od_session->missing_rings % OD_CHANNELS; i++) {
		struct od_channel *channel = &od_session->channels[i];
		__u32 state = od_load(&channel->state), used;

		if (state == OD_CHANNEL_CLOSED)
			*closed = channel;
		if (state || !od_swap_if(&channel->state, OD_CHANNEL_FREE, OD_CHANNEL_CLAIMED))
			continue;
		do
			used = od_load(&od_session->channels_used);
		while (used <= i && !od_swap_if(&od_session->channels_used, used, i + 1));
		channel->task = od_add(&od_session->last_task, 1);
		channel->pid = channel->tid = 0;
		od_store(&channel->state, OD_CHANNEL_OPEN);
		return channel;
	}
	return NULL;
}

struct od_channel *od_channel_open(void)
{
	struct vigil vigil = { 0 };

	while (od_recording()) {
		struct od_channel *closed, *channel = claim_channel(&closed);

		if (channel)
			return channel;
		if (!closed)
			break;
		od_tell(OD_ASK_DRAIN, 0, "");
		od_futex_wait(&closed->state, OD_CHANNEL_CLOSED, SHORT_NAP);
		still_alive(&vigil);
	}
	od_session_stop(od_session->missing_rings
				? "the program has more threads and processes at once than the "
				  "limit on a file's size (ulimit -f) leaves room for"
				: OD_TOO_MANY_TASKS);
	return NULL;
}

__s64 od_wall_seconds(void)
{
	return od_sys(time);
}

__u32 od_ask_to_store(const struct od_open_file *file, __u32 flags)
{
	__u32 serial;

	if (!file->channel || !ask(file->channel, OD_ASK_STORE, flags, "", &file->fd, 1, &serial))
		return 0;
	return await_answer(file->channel, serial);
}

bool od_stored_any(const struct stat *status, struct od_stored *stored)
{
	struct od_stored version = od_version_of(status);

	return od_find_any_version(od_session, &version, stored);
}

bool od_stored_find(const struct stat *status, __u32 flags, struct od_stored *stored)
{
	struct od_stored version = od_version_of(status);

	return od_find_version(od_session, &version, flags, stored);
}

bool od_store_file(struct od_channel *channel, int fd, __u32 flags, struct od_stored *stored)
{
	struct od_stored version;
	struct stat status;

	if (od_sys(fstat, fd, &status) || !S_ISREG(status.st_mode))
		return false;
	version = od_version_of(&status);
	return od_store_version(od_session, &(struct od_open_file){ channel, fd }, &version, flags,
				stored);
}

bool od_store_path(struct od_channel *channel, int base, const char *path, __u32 flags,
		   __u32 *answer)
{
	bool opens_base = path[0] != '/' && base == AT_FDCWD;
	__u32 loan = od_loan_begin(), serial, found;
	int root = od_sys(open, "/", O_PATH | O_CLOEXEC);
	int fds[] = { root, opens_base	     ? od_sys(open, ".", O_PATH | O_CLOEXEC)
			    : path[0] == '/' ? root
					     : base };
	bool asked = fds[0] >= 0 && fds[1] >= 0 &&
		     ask(channel, OD_ASK_PATH, flags, path, fds, od_count(fds), &serial);

	od_sys(close, root);
	if (opens_base)
		od_sys(close, fds[1]);
	od_loan_end(loan);
	found = asked ? await_answer(channel, serial) : 0;
	if (answer)
		*answer = found;
	return fds[0] != -EMFILE && fds[1] != -EMFILE;
}

void od_draft_mapped(struct od_draft *draft, int slot, const struct od_stored *stored, bool code)
{
	od_draft_stored(draft, slot, stored, code ? od_stored_sites(stored) : NULL);
}

// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/channel.h"
#include "kernel/core/hash.h"
#include "kernel/user/replay/base/appends.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/assert.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/base/spool.h"

#include <linux/wait.h>

#define MAX_TEXT 8192
#define MAX_ANSWER 512

struct guesses {
	__u32 hashes[4096];
};
OD_SHARED(struct guesses, guesses);

static __u32 current_event(void)
{
	const struct od_task *task;
	const struct od_step *step;

	if (!od_world)
		return 0;
	task = od_load(&od_world->running);
	step = task ? od_next_step(task) : NULL;
	return step ? step->number : od_control->reached;
}

void od_send_message(enum od_message_type type, __u64 value, const void *body, __u64 size)
{
	struct od_message message = { type, current_event(), value };
	struct iovec parts[] = { { &message, sizeof(message) }, { (void *)body, size } };

	od_write_appends();
	if (od_sys(writev, OD_FD_CONTROL, parts, od_count(parts)) < 0)
		od_sys(exit_group, 1);
}

struct od_reply od_receive_reply(int *fd)
{
	struct {
		struct od_cmsghdr header;
		int fd;
	} attachment = { .fd = -EBADF };
	struct od_reply reply;
	struct iovec part = { &reply, sizeof(reply) };
	struct od_msghdr message = { .vectors = &part,
				     .vector_count = 1,
				     .control = &attachment,
				     .control_size = sizeof(attachment) };

	if (od_sys(recvmsg, OD_FD_CONTROL, &message) != sizeof(reply))
		od_sys(exit_group, 1);
	if (fd)
		*fd = attachment.fd;
	return reply;
}

void od_end(enum od_ending ending, const char *format, ...)
{
	char text[MAX_TEXT];
	va_list args;
	__u64 size;

	va_start(args, format);
	size = od_vformat(text, sizeof(text), format, args);
	va_end(args);
	if (od_world && od_world->mode.fail && ending != OD_END_FINISHED)
		od_world->mode.fail();
	if (od_world)
		od_flush_outputs();
	od_send_message(OD_MSG_ENDED, ending, text, size);
	od_hooks.linger();
	__builtin_unreachable();
}

/* Returns false if it has been listed before. */
static bool list_answer(const char *text, __u64 size)
{
	__u32 hash = od_crc(0, text, size);
	__u32 *known = &guesses->hashes[hash % od_count(guesses->hashes)];

	if (*known == hash)
		return false;
	*known = hash;
	od_send_message(OD_MSG_GUESSED, 0, text, size);
	return true;
}

void od_assume(const char *format, ...)
{
	char text[MAX_ANSWER];
	va_list args;

	va_start(args, format);
	list_answer(text, od_vformat(text, sizeof(text), format, args));
	va_end(args);
}

void od_guess(const char *format, ...)
{
	char text[MAX_ANSWER];
	va_list args;
	__u64 size;

	va_start(args, format);
	size = od_vformat(text, sizeof(text), format, args);
	va_end(args);
	if (list_answer(text, size) && od_mutated() && !od_world->live)
		od_spool_guess(text, size, true);
}

void od_doubt(const char *format, ...)
{
	char text[MAX_ANSWER];
	va_list args;

	va_start(args, format);
	od_spool_guess(text, od_vformat(text, sizeof(text), format, args), false);
	va_end(args);
}

void *od_room(__u64 size)
{
	void *room = od_scratch(size);

	if (!room)
		od_end(OD_END_FAILED, "the replayer ran out of memory");
	return room;
}

void od_internal_error(const char *what)
{
	struct {
		struct od_message header;
		char text[MAX_ANSWER];
	} message = { { OD_MSG_ENDED, od_control ? od_control->reached : 0, OD_END_FAILED }, "" };
	__u64 size =
		od_format(message.text, sizeof(message.text),
			  "internal error in the replayer, which is a bug in overdub: %s", what);

	od_sys(write, OD_FD_CONTROL, &message, sizeof(message.header) + size);
	od_hooks.linger();
	__builtin_unreachable();
}

void od_on_crash(int signal, __u64 rip)
{
	char what[64];

	od_format(what, sizeof(what), "signal %d at 0x%lx", signal, (long)rip);
	od_internal_error(what);
}

/* Neither a recording that is being written nor the host's sockets could go back. */
bool od_takes_directives(void)
{
	return od_mutated() && !(od_control->flags & (OD_REPLAY_SAVE | OD_REPLAY_LIVE));
}

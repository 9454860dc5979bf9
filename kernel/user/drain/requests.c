// SPDX-License-Identifier: MIT
#include "kernel/user/drain/requests.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "kernel/user/drain/carried.h"
#include "kernel/user/drain/device.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/posts.h"
#include "kernel/user/drain/rings.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/store.h"
#include "kernel/user/drain/walk.h"
#include "kernel/user/drain/warnings.h"
#include "kernel/user/drain/window/frozen.h"

#define FIRST_CLIENTS_SIZE (4 << 20) /* of the log, in which lazy pools call their upstreams */
#define MAX_TEXT 4096
#define MAX_BODY OD_MAX_PART

struct message {
	struct od_request request;
	char text[MAX_BODY + 1];
	size_t size; /* of @text */
	int attached[OD_MAX_ATTACHED]; /* -1 where there is none */
};

/* Returns the size of the message, or a negative errno. */
static ssize_t receive(int socket, struct message *message)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_LEN(sizeof(message->attached))];
	} control;
	struct iovec parts[] = {
		{ .iov_base = &message->request, .iov_len = sizeof(message->request) },
		{ .iov_base = message->text, .iov_len = MAX_BODY },
	};
	struct msghdr header = {
		.msg_iov = parts,
		.msg_iovlen = ARRAY_SIZE(parts),
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t size = recvmsg(socket, &header, MSG_CMSG_CLOEXEC);

	memset(message->attached, -1, sizeof(message->attached));
	if (size < 0)
		return -errno;
	if (CMSG_FIRSTHDR(&header) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(message->attached, CMSG_DATA(&control.header),
		       control.header.cmsg_len - CMSG_LEN(0));
	message->size = size - MIN((size_t)size, sizeof(message->request));
	if (message->size && message->request.ask != OD_ASK_DESCRIBE)
		message->size = MIN(message->size, MAX_TEXT);
	message->text[message->size] = '\0';
	return size;
}

static void close_attached(struct message *message)
{
	for (size_t i = 0; i < OD_MAX_ATTACHED; i++) {
		if (message->attached[i] >= 0)
			close(message->attached[i]);
		message->attached[i] = -1;
	}
}

static void answer(struct message *message)
{
	const struct od_request *request = &message->request;
	struct od_channel *channel = &session->channels[request->channel];
	__u32 task = load(channel->task), result = 0;
	struct od_stored stored;

	if (request->ask == OD_ASK_STORE) {
		result = store_file(message->attached[0], request->flags & ~STORE_ANEW, &stored);
	} else if (output_active()) {
		walk_path(message->attached[0], message->attached[1], message->text,
			  request->flags);
		result = walk_last_directory();
	}

	/* Held any longer, a descriptor would keep a flock() taken, or make an exec fail. */
	close_attached(message);
	/* End the log before the task can add an event that lacks its file. */
	if (!output_active())
		rings_flush();
	/* During a long copy, the task may have been killed and its channel given to another. */
	if (load(channel->task) != task)
		return;

	publish(channel->answer, result);
	publish(channel->answered, request->serial);
	shared_raise_progress(channel);
	shared_wake(channel);
}

static void serve(struct message *message, struct outcome *outcome)
{
	const struct od_request *request = &message->request;
	bool has_channel = request->channel < OD_CHANNELS;

	rings_note_serving(true);
	switch (request->ask) {
	case OD_ASK_DRAIN:
		rings_hurry();
		break;
	case OD_ASK_STORE:
	case OD_ASK_PATH:
		if (has_channel)
			answer(message);
		output_settle();
		break;
	case OD_ASK_CLIENT:
		rings_flush();
		output_limit_startup(FIRST_CLIENTS_SIZE);
		break;
	case OD_ASK_HOLD:
		carried_hold(request->value, message->attached[0]);
		break;
	case OD_ASK_DESCRIBE:
		frozen_take(request, message->text, message->size, message->attached);
		break;
	case OD_ASK_WARN:
		warnings_add(message->text);
		break;
	case OD_ASK_STOP:
		output_stop(message->text);
		break;
	case OD_ASK_FAILED:
		outcome->exec_error = llabs(request->value) ?: ENOEXEC;
		break;
	case OD_ASK_EXITED:
		outcome->exited = true;
		outcome->status = request->value;
		break;
	}
	rings_note_serving(false);
}

/* An empty message reads the same as the end. */
static bool has_ended(int socket)
{
	struct pollfd watch = { .fd = socket, .events = POLLRDHUP };

	return poll(&watch, 1, 0) > 0;
}

bool requests_serve(int socket, struct outcome *outcome)
{
	static struct message message;
	ssize_t size = receive(socket, &message);

	posts_take();
	if (size >= (ssize_t)sizeof(message.request))
		serve(&message, outcome);
	close_attached(&message);

	/* A reset says that the first message was never read. Requests may still be queued. */
	if (size < 0 && size != -EINTR && size != -ECONNRESET) {
		output_stop(strerror(-size));
		return false;
	}
	return size || !has_ended(socket);
}

bool requests_serve_device(int device, struct outcome *outcome)
{
	/* In this order, the last task's last request is not missed. */
	bool ended = has_ended(device);
	struct overdub_request received;
	static struct message message;

	if (ioctl(device, OVERDUB_RECEIVE, &received)) {
		if (errno == EAGAIN)
			return !ended;
		output_stop(strerror(errno));
		return false;
	}
	memcpy(&message.request, &received, sizeof(message.request));
	memset(message.attached, -1, sizeof(message.attached));
	memcpy(message.attached, received.fds, sizeof(received.fds));
	strcpy(message.text, received.text);
	serve(&message, outcome);
	close_attached(&message);
	return true;
}

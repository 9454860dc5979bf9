// SPDX-License-Identifier: MIT
/* The launcher's one message to the explorer. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "kernel/user/sandbox/sandbox.h"

static int explorer = -1;

void speak_on(int control)
{
	explorer = control;
}

void announce(const char *union_name, int root)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(root))];
	} rights = { .header = { CMSG_LEN(sizeof(root)), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec text = { (void *)union_name, strlen(union_name) };
	struct msghdr message = {
		.msg_iov = &text,
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = sizeof(rights),
	};

	memcpy(CMSG_DATA(&rights.header), &root, sizeof(root));
	/* This also catches an explorer that died before PR_SET_PDEATHSIG took effect. */
	if (sendmsg(explorer, &message, MSG_NOSIGNAL) < 0)
		_exit(1);
}

void fail(const char *format, ...)
{
	const char *cause = strerror(errno);
	char what[512], text[768];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	snprintf(text, sizeof(text), "%s: %s", what, cause);
	if (send(explorer, text, strlen(text), MSG_NOSIGNAL) < 0 && errno != EPIPE)
		fprintf(stderr, "overdub-sandbox: %s\n", text);
	_exit(1);
}

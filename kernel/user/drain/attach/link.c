// SPDX-License-Identifier: MIT
#include "kernel/user/drain/attach/link.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "kernel/user/drain/carried.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/store.h"

/* A file that is mapped shared is attached twice, and the news of the arrival has no file. */
__u32 link_store(int link, int fd, bool is_shared)
{
	__u32 id;

	return shared_send(link, (int[]){ fd, fd }, 1 + is_shared) ||
			       read(link, &id, sizeof(id)) != sizeof(id)
		       ? 0
		       : id;
}

void link_announce_arrival(int link)
{
	send(link, "", 1, MSG_NOSIGNAL);
}

enum link_news link_serve(int link)
{
	int fds[] = { -1, -1 };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fds))];
	} control;
	struct iovec byte = { &(char){ 0 }, 1 };
	struct msghdr message = { .msg_iov = &byte,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	struct od_stored stored = { 0 };

	if (recvmsg(link, &message, MSG_CMSG_CLOEXEC) <= 0)
		return LINK_CLOSED;
	if (!CMSG_FIRSTHDR(&message))
		return LINK_ARRIVED;
	memcpy(fds, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
	if (store_file(fds[0], OD_ASK_MAPPED, &stored) && fds[1] >= 0)
		carried_hold(stored.file, fds[1]);
	output_settle();
	close(fds[0]);
	close(fds[1]);
	send(link, &stored.file, sizeof(stored.file), MSG_NOSIGNAL);
	return LINK_NOTHING;
}

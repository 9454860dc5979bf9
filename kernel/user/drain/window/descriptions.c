// SPDX-License-Identifier: MIT
#include "kernel/user/drain/window/descriptions.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <netinet/in.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/user/drain/probe.h"
#include "kernel/user/drain/proc.h"
#include "kernel/user/drain/store.h"

#define DUPFD_QUERY 1027 /* Linux 6.10's */

struct description **descriptions;
size_t description_count;

static void *by_likeness;

static int compare_inodes(const struct description *a, const struct description *b)
{
	return COMPARE(a->status.st_ino, b->status.st_ino)
		       ?: COMPARE(a->status.st_dev, b->status.st_dev);
}

static int compare(const void *left, const void *right)
{
	const struct description *a = left, *b = right;

	return compare_inodes(a, b)
		       ?: COMPARE(a->flags, b->flags)
		       ?: COMPARE(a->position, b->position)
		       ?: strcmp(a->path, b->path) ?: strcmp(a->details, b->details);
}

/* Where the kernel will not tell, two that are alike in all that shows are taken for one. */
static bool is_same(const struct description *a, const struct description *b)
{
	static int may_compare = -1;
	int answer = S_ISSOCK(a->status.st_mode) ? 1 : fcntl(a->fd, DUPFD_QUERY, b->fd);

	if (answer >= 0)
		return answer;
	if (may_compare < 0)
		may_compare = probe_survives(SYS_kcmp);
	answer = may_compare ? syscall(SYS_kcmp, getpid(), getpid(), KCMP_FILE, a->fd, b->fd) : -1;
	return answer < 0 ? a->kind != TIMER : !answer;
}

static int option_of(int fd, int name)
{
	int value = 0;

	getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
	return value;
}

static bool is_internet(const struct description *socket)
{
	return socket->domain == AF_INET || socket->domain == AF_INET6;
}

static __u16 port_of(const struct address *address)
{
	return ((const struct sockaddr_in *)&address->bytes)->sin_port;
}

/* Unlike getpeername, the option also answers while a connection is being made. */
static void inspect_socket(struct description *socket)
{
	struct address *local = &socket->local, *peer = &socket->peer;

	socket->domain = option_of(socket->fd, SO_DOMAIN);
	socket->type = option_of(socket->fd, SO_TYPE);
	socket->protocol = option_of(socket->fd, SO_PROTOCOL);
	if (!is_internet(socket) && socket->domain != AF_UNIX)
		return;
	local->size = peer->size = sizeof(local->bytes);
	if (getsockname(socket->fd, (void *)&local->bytes, &local->size))
		return;
	if (is_internet(socket))
		peer->size = local->size;
	if (is_internet(socket)
		    ? getsockopt(socket->fd, SOL_SOCKET, SO_PEERNAME, &peer->bytes, &peer->size)
		    : getpeername(socket->fd, (void *)&peer->bytes, &peer->size))
		peer->size = 0;
	if (is_internet(socket) ? !port_of(local) : local->size <= sizeof(sa_family_t))
		local->size = 0;
	/* What is left is one of a pair. */
	if (local->size || peer->size != sizeof(sa_family_t))
		socket->kind =
			!peer->size && option_of(socket->fd, SO_ACCEPTCONN) ? LISTENER : SOCKET;
}

static void inspect_anonymous(struct description *description)
{
	if (!strcmp(description->path, "anon_inode:[timerfd]"))
		description->kind = TIMER;
	else if (!strcmp(description->path, "anon_inode:[eventfd]"))
		description->kind = COUNTER;
	else if (!strcmp(description->path, "anon_inode:[eventpoll]"))
		description->kind = EPOLL;
	if (description->kind == COUNTER || description->kind == EPOLL)
		description->details = proc_read(NULL, "self/fdinfo/%d", description->fd);
}

static struct description *inspect(int fd)
{
	struct description *description = must(calloc(1, sizeof(*description)));
	mode_t mode;
	int unread;

	fstat(fd, &description->status);
	mode = description->status.st_mode;
	description->fd = fd;
	description->root = -1;
	description->flags = fcntl(fd, F_GETFL);
	description->path = S_ISSOCK(mode) ? text_of("socket") : fd_path(fd);
	if (S_ISSOCK(mode) && !(description->flags & O_PATH)) {
		inspect_socket(description);
	} else if (S_ISFIFO(mode)) {
		description->has_unread = ioctl(fd, FIONREAD, &unread) || unread;
	} else if (description->path[0] != '/') {
		inspect_anonymous(description);
	} else if (S_ISREG(mode) || S_ISDIR(mode)) {
		off_t position = lseek(fd, 0, SEEK_CUR);

		description->position = position < 0 ? 0 : position;
		description->is_synthetic = store_is_synthetic(fd);
	}
	description->details = description->details ?: must(strdup(""));
	return description;
}

static void release(struct description *description)
{
	if (description->fd >= 0)
		close(description->fd);
	description->fd = -1;
}

static void destroy(struct description *description)
{
	release(description);
	free(description->path);
	free(description->details);
	free(description);
}

static struct description *enlist(struct description *description)
{
	description->number = description_count;
	return *APPEND(descriptions, description_count) = description;
}

struct description *descriptions_add(int fd)
{
	struct description *added = inspect(fd), *first = set_find(&by_likeness, added, compare);

	for (struct description *known = first; known; known = known->twin) {
		if (is_same(known, added)) {
			destroy(added);
			return known;
		}
	}
	if (first) {
		added->twin = first->twin;
		first->twin = added;
	} else {
		set_add(&by_likeness, added, compare);
	}
	return enlist(added);
}

struct description *descriptions_add_backing(int fd, int flags)
{
	struct description *backing = must(calloc(1, sizeof(*backing)));

	*backing = (struct description){ .kind = NAMELESS, .fd = -1, .root = -1, .flags = flags };
	backing->path = fd < 0 ? text_of("shared") : fd_path(fd);
	if (fd >= 0)
		fstat(fd, &backing->status);
	/* A replay can open such a file only by a descriptor that it has. */
	for (size_t i = 0; fd >= 0 && !backing->status.st_nlink && i < description_count; i++) {
		if (!compare_inodes(descriptions[i], backing)) {
			destroy(backing);
			return descriptions[i];
		}
	}
	return enlist(backing);
}

static bool leads_to(int root, const char *path, dev_t device, ino_t inode)
{
	struct stat status;

	return root >= 0 &&
	       !fstatat(root, path[1] ? path + 1 : ".", &status, AT_SYMLINK_NOFOLLOW) &&
	       status.st_dev == device && status.st_ino == inode;
}

int descriptions_find_root(const char *path, dev_t device, ino_t inode, int root)
{
	static int own = -1;

	if (own < 0)
		own = open("/", O_PATH | O_CLOEXEC);
	if (path[0] != '/')
		return -1;
	return leads_to(own, path, device, inode)    ? own
	       : leads_to(root, path, device, inode) ? root
						     : -1;
}

void descriptions_name(struct description *description, int root)
{
	const struct stat *status = &description->status;

	if (description->kind == NAMED || description->path[0] != '/')
		return;
	description->root =
		descriptions_find_root(description->path, status->st_dev, status->st_ino, root);
	if (description->root >= 0)
		description->kind = NAMED;
	else if (S_ISREG(status->st_mode) && !description->is_synthetic)
		description->kind = NAMELESS;
}

static bool is_accepted_by(const struct description *socket, const struct description *listener)
{
	static const struct sockaddr_in6 anywhere;
	struct sockaddr_in6 wildcard = *(const struct sockaddr_in6 *)&listener->local.bytes;

	if (socket->domain != listener->domain || socket->type != listener->type ||
	    socket->local.size != listener->local.size)
		return false;
	wildcard.sin6_family = wildcard.sin6_port = 0;
	if (is_internet(socket) && !memcmp(&wildcard, &anywhere, listener->local.size))
		return port_of(&socket->local) == port_of(&listener->local);
	return !memcmp(&socket->local.bytes, &listener->local.bytes, socket->local.size);
}

/* Bytes that were on their way would be missing from a pipe that the replay fills itself. */
static void find_write_end(struct description *end)
{
	static const int modes[] = { 0, O_NONBLOCK };
	struct description key = *end;

	for_each(mode, modes, ARRAY_SIZE(modes))
	{
		struct description *other;

		key.flags = O_WRONLY | *mode;
		other = set_find(&by_likeness, &key, compare);
		if (other && other->kind == INHERITED && !end->other) {
			end->other = other;
			end->kind = other->kind = PIPE;
		}
	}
}

void descriptions_finish(void)
{
	for_each(each, descriptions, description_count)
	{
		struct description *description = *each;

		release(description);
		if (description->kind == INHERITED && S_ISFIFO(description->status.st_mode) &&
		    !(description->flags & O_ACCMODE) && !description->has_unread)
			find_write_end(description);
		for (size_t i = 0; description->kind == LISTENER && i < description_count; i++) {
			struct description *socket = descriptions[i];

			if (socket->kind == SOCKET && socket->peer.size &&
			    is_accepted_by(socket, description)) {
				socket->kind = ACCEPTED;
				socket->other = description;
			}
		}
	}
}

static void keep(void *description)
{
	(void)description;
}

void descriptions_clear(void)
{
	tdestroy(by_likeness, keep);
	for_each(description, descriptions, description_count) destroy(*description);
	free(descriptions);
	by_likeness = descriptions = NULL;
	description_count = 0;
}

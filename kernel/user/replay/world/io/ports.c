// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/ports.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/list.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/objects/objects.h"

#define IPPROTO_IP 0
#define IP_FREEBIND 15
/* The port at which binds are tried out. Nothing else in the sandbox has one. */
#define TRIAL_PORT 0x2020
/* Above the range from which Linux picks ports. */
#define FIRST_SPARE_PORT 61000
#define SPARE_PORTS (0x10000 - FIRST_SPARE_PORT)
#define BUCKETS 1024

struct ports {
	struct od_socket *bound[BUCKETS];
	struct {
		__u32 key;
		enum od_vacancy vacancy;
	} given_up[4 * BUCKETS]; /* the latest that had each place */
	__u32 spare;
};
OD_SHARED(struct ports, ports);

/* Sockets that may be in each other's way have the same key. Paths have none. */
static __u32 key_of(int type, struct od_bytes address)
{
	return od_key_mix(type,
			  od_port_in(address) ?: od_address_identity(address.bytes, address.size));
}

static __u32 key_of_socket(const struct od_socket *socket)
{
	return socket->inode ? od_key_mix(0, (__u64)socket->inode)
			     : key_of(socket->type, od_address_of(socket->local));
}

#define for_each_bound(socket, key)                                                                \
	for (struct od_socket *socket = ports->bound[(key) % BUCKETS]; socket;                     \
	     socket = socket->next_bound)

static void give_up(__u32 key, enum od_vacancy vacancy)
{
	__auto_type entry = &ports->given_up[key % od_count(ports->given_up)];

	entry->vacancy = entry->key == key ? od_max(entry->vacancy, vacancy) : vacancy;
	entry->key = key;
}

void od_vacate_address(struct od_socket *socket)
{
	if (!socket->bound_link)
		return;
	od_list_remove(socket, next_bound, bound_link);
	socket->bound_link = NULL;
	give_up(key_of_socket(socket), socket->altered ? OD_VACATED : OD_VACANT);
}

void od_occupy_address(struct od_socket *socket)
{
	socket->bound = true;
	if (socket->local && !socket->bound_link)
		od_list_insert(&ports->bound[key_of_socket(socket) % BUCKETS], socket, next_bound,
			       bound_link);
}

void od_miss_bind(const struct od_step *step)
{
	const struct od_step *made = od_step_at(od_recorded_object(step->object)->created);
	const struct od_item *local = od_item_of(step, OD_ITEM_LOCAL, 0);
	struct od_task *task = od_world->by_number[step->task];
	struct od_node *node = task && local ? od_socket_node(task, od_address_of(local), 0) : NULL;

	if (node && !node->special) {
		/* The recorder took the file for one that was there before, when it first saw it.
		 */
		if (!node->written)
			od_sys(unlink, od_node_path(node));
		od_inode_of(node)->noted = true;
		od_node_changed(node, false);
		od_taint(node);
	} else if (local && od_is_event(made, OD_EVENT_SYSCALL, __NR_socket)) {
		give_up(key_of(od_arg_of(made, 1) & OD_SOCK_TYPE_MASK, od_address_of(local)),
			OD_VACATED);
	}
}

static bool is_in_use(__u32 key)
{
	for_each_bound(other, key)
		if (key_of_socket(other) == key)
			return true;
	return false;
}

const struct od_item *od_complete_address(const struct od_socket *socket, struct od_bytes address)
{
	__u8 bytes[OD_SOCKADDR_MAX + 1] = { 0 };
	struct od_bytes own = { bytes, od_min(address.size, (__u32)OD_SOCKADDR_MAX) };
	bool lacks_port;

	memcpy(bytes, address.bytes, own.size);
	lacks_port = od_is_internet(*bytes) && !od_port_in(own);
	if (*bytes == OD_AF_UNIX && own.size == 2)
		own.size += 1 + od_format((char *)bytes + 3, 6, "f%x",
					  0x1000 + ports->spare++ % 0xf000);
	else if (*bytes == OD_AF_UNIX && bytes[2])
		own.size = 3 + strlen((char *)bytes + 2);
	else if (od_is_internet(*bytes))
		own.size = *bytes == OD_AF_INET ? 16 : 28;
	for (int tries = 0; lacks_port && tries < SPARE_PORTS; tries++) {
		((__u16 *)bytes)[1] =
			__builtin_bswap16(FIRST_SPARE_PORT + ports->spare++ % SPARE_PORTS);
		lacks_port = is_in_use(key_of(socket->type, own));
	}
	return od_keep_address(own);
}

void od_autobind(struct od_socket *socket)
{
	if (socket->bound)
		return;
	socket->local = od_complete_address(socket, socket->chosen ? od_address_of(socket->chosen)
								   : od_no_address(socket->domain));
	od_occupy_address(socket);
}

void od_give_up_port(struct od_socket *socket)
{
	struct od_bytes own =
		socket->chosen ? od_address_of(socket->chosen) : od_no_address(socket->domain);
	bool keeps = od_port_in(own);

	if (!socket->local)
		return;
	if (!keeps)
		od_vacate_address(socket);
	own.bytes = memcpy(od_room(own.size), own.bytes, own.size);
	((__u16 *)own.bytes)[1] = od_port_in(od_address_of(socket->local));
	socket->local = od_keep_address(own);
	socket->bound = keeps;
}

/* Returns the twin, bound to that address at the trial port, or a negative errno. */
static int bind_twin(const struct od_socket *socket, struct od_bytes address)
{
	static const int on = 1;
	__u16 *copy = memcpy(od_room(address.size), address.bytes, address.size);
	int fd = od_open_twin(socket), error;

	copy[1] = TRIAL_PORT;
	od_sys(setsockopt, fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on));
	error = od_sys(bind, fd, copy, address.size);
	if (!error && socket->listening)
		od_sys(listen, fd, 1);
	if (error)
		od_sys(close, fd);
	return error ?: fd;
}

/* The rules for sharing a port are many, so the kernel is asked. */
static bool collides(const struct od_socket *socket, struct od_bytes address,
		     const struct od_socket *other, bool listens)
{
	int theirs = bind_twin(other, od_address_of(other->local));
	int ours = theirs < 0 ? theirs : bind_twin(socket, address);
	int error = ours >= 0 && listens ? od_sys(listen, ours, 1) : ours;

	od_sys(close, theirs);
	od_sys(close, ours);
	return theirs >= 0 && error == -EADDRINUSE;
}

bool od_is_address_taken(const struct od_task *task, const struct od_socket *socket,
			 struct od_bytes address)
{
	__u32 key = key_of(socket->type, address);

	for_each_bound(other, key) {
		if (other == socket || key_of_socket(other) != key ||
		    (task->step && !task->replaced && !socket->altered && !other->altered))
			continue;
		if (!od_port_in(address) ||
		    collides(socket, address, other, task->call.number == __NR_listen))
			return true;
	}
	return false;
}

struct od_node *od_socket_node(struct od_task *task, struct od_bytes address, int flags)
{
	char path[OD_SOCKADDR_MAX + 1] = "";

	memcpy(path, address.bytes, od_min(address.size, (__u32)OD_SOCKADDR_MAX));
	if (*path != OD_AF_UNIX || !path[2])
		return NULL;
	return od_resolve(task->place->root, task->place->cwd, path + 2, flags);
}

/* How well @socket suits what @caller sends to @to: 0 for not at all. Linux picks the best. */
static int suitability(const struct od_socket *socket, const struct od_socket *caller,
		       struct od_bytes to, bool is_local)
{
	struct od_bytes own = od_address_of(socket->local);
	bool exact = od_has_host(own, to);

	if (socket->domain == OD_AF_UNIX)
		return 1;
	if (!exact &&
	    !(is_local && od_is_wildcard(socket->local) &&
	      (od_is_ipv4(to) ? od_is_ipv4(own) || !od_is_ipv6_only(socket) : !od_is_ipv4(own))))
		return 0;
	if (od_has_connections(socket))
		return 1 + exact + 2 * socket->listening;
	if (!socket->connected)
		return 1 + exact;
	return caller->local && socket->remote &&
			       od_port_in(od_address_of(socket->remote)) ==
				       od_port_in(od_address_of(caller->local))
		       ? 3
		       : 0;
}

static struct od_socket *find_by_bytes(struct od_bytes path)
{
	__u32 identity = od_address_identity(path.bytes, path.size);

	for (__u32 key = 0; key < BUCKETS; key++)
		for_each_bound(socket, key)
			if (socket->inode &&
			    identity == od_address_identity(od_item_data(socket->local),
							    socket->local->size))
				return socket;
	return NULL;
}

struct od_socket *od_find_taker(struct od_task *task, const struct od_socket *caller,
				struct od_bytes to)
{
	struct od_node *node = task ? od_socket_node(task, to, OD_FOLLOW) : NULL;
	__u32 key = node ? od_key_mix(0, (__u64)node->inode) : key_of(caller->type, to);
	struct od_socket *best = NULL;
	int best_score = 0;

	if (!task && to.size > 2 && *(__u8 *)to.bytes == OD_AF_UNIX && ((char *)to.bytes)[2])
		return find_by_bytes(to);
	for_each_bound(socket, key) {
		int score = key_of_socket(socket) == key
				    ? suitability(socket, caller, to, !task || od_is_loopback(to))
				    : 0;

		if (score > best_score) {
			best = socket;
			best_score = score;
		}
	}
	return best;
}

/* Whether the recorded machine is known to have had nothing at that path. */
static bool is_absent(const struct od_node *node)
{
	const char *path = od_node_path(node);

	od_send_message(OD_MSG_ABSENT, 0, path, strlen(path));
	return od_receive_reply(NULL).value;
}

static enum od_vacancy vacancy_of_path(const struct od_task *task, struct od_node *node,
				       long *error)
{
	enum od_vacancy known = od_is_tainted(node) ? OD_VACATED : OD_VACANT;
	__u32 key = od_key_mix(0, (__u64)node->inode);
	const __auto_type entry = &ports->given_up[key % od_count(ports->given_up)];

	if (!node->missing)
		return entry->key == key		     ? od_max(entry->vacancy, known)
		       : node->inode && !node->inode->origin ? known
							     : OD_UNKNOWN_ADDRESS;
	*error = -ENOENT;
	if (node->written || node->tainted)
		return known;
	return !task->step && is_absent(node) ? OD_VACANT : OD_UNKNOWN_ADDRESS;
}

enum od_vacancy od_vacancy_of(struct od_task *task, const struct od_socket *caller,
			      struct od_bytes to, long *error)
{
	struct od_node *node = od_socket_node(task, to, OD_FOLLOW);
	__u32 key = key_of(caller->type, to);
	const __auto_type entry = &ports->given_up[key % od_count(ports->given_up)];

	*error = -ECONNREFUSED;
	if (node)
		return vacancy_of_path(task, node, error);
	if (od_port_in(to) && !od_is_loopback(to))
		return OD_UNKNOWN_ADDRESS;
	for_each_bound(socket, key)
		if (key_of_socket(socket) == key &&
		    (socket->connected || suitability(socket, socket, to, true) ||
		     (task->step && socket->altered)))
			return socket->altered ? OD_VACATED : OD_VACANT;
	return entry->key == key ? entry->vacancy : OD_UNKNOWN_ADDRESS;
}

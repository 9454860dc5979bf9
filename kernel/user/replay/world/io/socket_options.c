// SPDX-License-Identifier: MIT
/*
 * Where the recording has no answer, a real socket is made for the moment and given the same
 * options, so the kernel itself checks a value, or tells one.
 */
#include "kernel/user/replay/world/io/socket_options.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <asm/socket.h>

#define SOCKET(name) OD_SOCKET_OPTION(name)
#define IP(name) OD_OPTION(0, name)
#define TCP(name) OD_OPTION(6, name)
#define IPV6(name) OD_OPTION(41, name)

/* Linux has these only in headers that need a C library. */
enum {
	IP_TOS = 1,
	IP_MTU_DISCOVER = 10,
	IP_RECVERR = 11,
	IP_FREEBIND = 15,
	IP_BIND_ADDRESS_NO_PORT = 24,
	SO_ORIGINAL_DST = 80,
	IPV6_MTU_DISCOVER = 23,
	IPV6_RECVERR = 25,
	IPV6_V6ONLY = 26,
	IPV6_TCLASS = 67,
	TCP_NODELAY = 1,
	TCP_MAXSEG = 2,
	TCP_CORK = 3,
	TCP_KEEPIDLE = 4,
	TCP_KEEPINTVL = 5,
	TCP_KEEPCNT = 6,
	TCP_SYNCNT = 7,
	TCP_LINGER2 = 8,
	TCP_INFO = 11,
	TCP_QUICKACK = 12,
	TCP_CONGESTION = 13,
	TCP_USER_TIMEOUT = 18,
	TCP_FASTOPEN = 23,
	TCP_NOTSENT_LOWAT = 25,
};

static __u32 name_in(const struct od_call *call)
{
	return OD_OPTION(call->args[1], call->args[2]);
}

static bool is_kept_option(const struct od_call *call)
{
	return name_in(call) == SOCKET(SO_PASSCRED) || name_in(call) == SOCKET(SO_RCVLOWAT) ||
	       name_in(call) == SOCKET(SO_LINGER);
}

/* The world heeds those on a socket that nothing outside can reach. */
static bool is_kept_inside(const struct od_call *call)
{
	const struct od_task *task = od_world->running;
	const struct od_object *object = task ? od_object_at(task, call->args[0]) : NULL;

	return is_kept_option(call) && object && od_is_contained(object) &&
	       (od_is_inside(object) || !od_is_planned(object));
}

static bool is_telling(const struct od_call *call)
{
	const int *value = od_input(call, 3);

	switch (name_in(call)) {
	/* These change only how fast bytes travel, or when a dead peer is noticed. */
	case SOCKET(SO_KEEPALIVE):
	case SOCKET(SO_SNDBUF):
	case SOCKET(SO_RCVBUF):
	case SOCKET(SO_SNDBUFFORCE):
	case SOCKET(SO_RCVBUFFORCE):
	case SOCKET(SO_PRIORITY):
	case SOCKET(SO_BUSY_POLL):
	case SOCKET(SO_INCOMING_CPU):
	case SOCKET(SO_SNDTIMEO_OLD):
	case SOCKET(SO_SNDTIMEO_NEW):
	case IP(IP_TOS):
	case IP(IP_MTU_DISCOVER):
	case IP(IP_RECVERR):
	case IP(IP_FREEBIND):
	case IP(IP_BIND_ADDRESS_NO_PORT):
	case IPV6(IPV6_MTU_DISCOVER):
	case IPV6(IPV6_RECVERR):
	case IPV6(IPV6_TCLASS):
	case TCP(TCP_NODELAY):
	case TCP(TCP_MAXSEG):
	case TCP(TCP_CORK):
	case TCP(TCP_KEEPIDLE):
	case TCP(TCP_KEEPINTVL):
	case TCP(TCP_KEEPCNT):
	case TCP(TCP_SYNCNT):
	case TCP(TCP_LINGER2):
	case TCP(TCP_QUICKACK):
	case TCP(TCP_CONGESTION):
	case TCP(TCP_USER_TIMEOUT):
	case TCP(TCP_FASTOPEN):
	case TCP(TCP_NOTSENT_LOWAT):
	/* Runtimes allow this for every datagram socket, and it only lets more be sent. */
	case SOCKET(SO_BROADCAST):
	/* These are modelled. */
	case SOCKET(SO_REUSEADDR):
	case SOCKET(SO_REUSEPORT):
	case SOCKET(SO_RCVTIMEO_OLD):
	case SOCKET(SO_RCVTIMEO_NEW):
	case IPV6(IPV6_V6ONLY):
		return false;
	case SOCKET(SO_LINGER): /* only with no time to linger does close reset the connection */
		return value && call->inputs[3].size >= 2 * sizeof(*value) && value[0] && !value[1];
	}
	return value && !od_is_zero((const char *)value, call->inputs[3].size);
}

bool od_is_telling_option(const struct od_call *call)
{
	return is_telling(call) && !is_kept_inside(call);
}

/* Makes the current call on a twin. Returns false if the sandbox can make none. */
static bool ask_twin(struct od_call *call, const struct od_socket *socket)
{
	__u16 any[OD_SOCKADDR_MAX / 2] = { socket->domain };
	int fd = od_open_twin(socket);

	if (fd < 0)
		return false;
	if (socket->bound && socket->domain != OD_AF_UNIX)
		od_sys(bind, fd, any, sizeof(any));
	call->passed[0] = fd;
	call->result = od_syscall(call->number, call->passed);
	od_measure(call);
	od_sys(close, fd);
	return true;
}

/* The sandbox has neither the recorded machine's rights nor its devices and modules. */
static bool depends_on_machine(long error)
{
	return error == -EPERM || error == -ENODEV || error == -EADDRNOTAVAIL || error == -ENOENT;
}

void od_set_option(struct od_task *task)
{
	struct od_socket *socket = od_socket_of(task->objects[0]);
	bool altered = !task->step || task->replaced;
	struct od_call *call = &task->call;

	call->result = altered ? 0 : od_result_of(task->step);
	if (!socket)
		return;
	if (altered && ask_twin(call, socket) &&
	    (depends_on_machine(call->result) ||
	     (!socket->modelled && call->result != -EINVAL && call->result != -EFAULT)))
		call->result = 0;
	socket->altered |= altered;
	socket->has_other_option |= is_telling(call) && !is_kept_option(call);
	socket->has_inside_option |= altered && is_kept_inside(call) && is_telling(call);
	if (!call->result && od_input(call, 3))
		od_keep_option(socket, name_in(call), od_input(call, 3), call->inputs[3].size,
			       altered);
}

static bool tells_of_peer(__u32 name)
{
	return name == SOCKET(SO_PEERCRED) || name == SOCKET(SO_PEERSEC) ||
	       name == SOCKET(SO_PEERGROUPS) || name == IP(SO_ORIGINAL_DST) ||
	       name == IPV6(SO_ORIGINAL_DST);
}

static void give_value(struct od_call *call, const void *value, __u32 size)
{
	const struct od_buffer *room = od_output(call, OD_SLOT_ADDRESS);

	size = od_min(size, room ? room->room : 0);
	od_answer(call, OD_SLOT_ADDRESS, memcpy(od_room(size), value, size), size);
	od_answer(call, OD_SLOT_ADDRESS_SIZE, memcpy(od_room(sizeof(size)), &size, sizeof(size)),
		  sizeof(size));
	call->result = 0;
}

/* Only the recording can know who is at the other end of a Unix socket that leaves the replay. */
static bool knows_peer(const struct od_object *object)
{
	const struct od_socket *socket = object->socket;

	return socket->knows_peer || socket->peer.pid ||
	       (socket->modelled && (socket->domain != OD_AF_UNIX || object->operations));
}

/* Returns false if the world does not keep what the current call asks about. */
static bool tell_state(struct od_task *task, struct od_object *object, const struct od_step *step)
{
	struct od_socket *socket = object->socket;
	struct od_call *call = &task->call;
	bool follows = od_follows(task, object) || (step && !od_is_contained(object));
	int error;

	switch (name_in(call)) {
	case SOCKET(SO_ACCEPTCONN):
		if (socket->modelled)
			give_value(call, &(int){ socket->listening }, sizeof(int));
		return socket->modelled;
	case SOCKET(SO_ERROR):
		error = -od_take_socket_error(socket);
		if (!follows)
			give_value(call, &error, sizeof(error));
		return !follows;
	case SOCKET(SO_PEERCRED):
		if (!follows && knows_peer(object))
			give_value(call, &socket->peer, sizeof(socket->peer));
		return !follows && knows_peer(object);
	}
	return false;
}

/* The first byte of TCP_INFO, which a twin has as closed. */
static void tell_tcp_state(struct od_call *call, const struct od_object *object)
{
	enum {
		ESTABLISHED = 1,
		SYN_SENT,
		FIN_WAIT2 = 5,
		CLOSE = 7,
		CLOSE_WAIT,
		LISTEN = 10
	};
	const struct od_buffer *info = od_output(call, OD_SLOT_ADDRESS);
	const struct od_socket *socket = object->socket;

	if (!info || !info->stored)
		return;
	*(__u8 *)info->copy = socket->listening				    ? LISTEN
			      : !socket->connected || socket->as.tcp.broken ? CLOSE
			      : socket->as.tcp.unanswered		    ? SYN_SENT
			      : socket->as.tcp.finished || object->drained  ? CLOSE_WAIT
			      : socket->as.tcp.has_ended || object->shut    ? FIN_WAIT2
									    : ESTABLISHED;
}

void od_get_option(struct od_task *task)
{
	const struct od_socket *socket = od_socket_of(task->objects[0]);
	const struct od_step *step = task->step
					     ?: od_world_decides(task->objects[0])
						? NULL
						: od_like_step(task);
	struct od_call *call = &task->call;
	const struct od_option *option = od_find_option(socket, name_in(call));

	if (socket && tell_state(task, task->objects[0], step))
		return;
	if (step && !(option && option->altered))
		return od_answer_from(task, step);
	call->result = -ENOPROTOOPT;
	if (!socket || !ask_twin(call, socket) || tells_of_peer(name_in(call)) ||
	    (!socket->modelled && name_in(call) == SOCKET(SO_DOMAIN)))
		od_guess("socket option %d of level %d, which the recording does not hold",
			 (int)call->args[2], (int)call->args[1]);
	else if (!option && name_in(call) != SOCKET(SO_TYPE))
		od_assume("getsockopt, as a fresh socket answers it");
	if (!call->result && name_in(call) == TCP(TCP_INFO))
		tell_tcp_state(call, task->objects[0]);
}

// SPDX-License-Identifier: MIT
/*
 * A changed program's socket options.
 *
 * Each socket keeps those that were set. Where the recording has no answer, a real socket is made
 * for the moment and given the same ones, so the kernel itself checks a value, or tells one.
 */
#include "kernel/user/replay/world/io/socket_options.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <asm/socket.h>

#define OPTION(level, name) ((__u32)(level) << 16 | (__u16)(name))
#define SOCKET(name) OPTION(OD_SOL_SOCKET, name)
#define IP(name) OPTION(0, name)
#define TCP(name) OPTION(6, name)
#define IPV6(name) OPTION(41, name)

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
	TCP_QUICKACK = 12,
	TCP_CONGESTION = 13,
	TCP_USER_TIMEOUT = 18,
	TCP_FASTOPEN = 23,
	TCP_NOTSENT_LOWAT = 25,
};

struct od_option {
	struct od_option *next;
	__u32 name;
	__u32 size; /* 0 if only the recorded program set it */
	bool altered;
	char value[] __attribute__((aligned(8)));
};

static __u32 name_in(const struct od_call *call)
{
	return OPTION(call->args[1], call->args[2]);
}

static struct od_option *find(const struct od_socket *socket, __u32 name)
{
	struct od_option *option = socket ? socket->options : NULL;

	while (option && option->name != name)
		option = option->next;
	return option;
}

static void keep(struct od_socket *socket, __u32 name, const void *value, __u32 size, bool altered)
{
	struct od_option *option = od_alloc(sizeof(*option) + size), **link = &socket->options,
			 *old;

	*option = (struct od_option){ NULL, name, size, altered };
	memcpy(option->value, value, size);
	while (*link && (*link)->name != name)
		link = &(*link)->next;
	old = *link;
	*link = option;
	if (!old)
		return;
	option->next = old->next;
	od_free(old, sizeof(*old) + old->size);
}

void od_inherit_options(struct od_socket *connection, const struct od_socket *listener)
{
	for (const struct od_option *option = listener->options; option; option = option->next)
		keep(connection, option->name, option->value, option->size, option->altered);
}

void od_drop_options(struct od_socket *socket)
{
	for (struct od_option *option; (option = socket->options);) {
		socket->options = option->next;
		od_free(option, sizeof(*option) + option->size);
	}
}

void od_miss_option(struct od_object *object, const struct od_step *step)
{
	__u32 name = OPTION(od_arg_of(step, 1), od_arg_of(step, 2));
	struct od_option *option = find(object->socket, name);

	if (option)
		option->altered = true;
	else
		keep(object->socket, name, "", 0, true);
}

int od_open_twin(const struct od_socket *socket)
{
	int fd = od_sys(socket, socket->domain, socket->type | O_NONBLOCK, socket->protocol);

	for (const struct od_option *option = socket->options; option; option = option->next)
		if (option->size)
			od_sys(setsockopt, fd, option->name >> 16, (__u16)option->name,
			       option->value, option->size);
	return fd;
}

static bool is_zero(const char *bytes, __u64 size)
{
	while (size && !bytes[size - 1])
		size--;
	return !size;
}

bool od_is_telling_option(const struct od_call *call)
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
	return value && !is_zero((const char *)value, call->inputs[3].size);
}

__u64 od_socket_timeout(const struct od_object *object, bool sends)
{
	const struct od_option *option =
		find(object->socket, SOCKET(sends ? SO_SNDTIMEO_OLD : SO_RCVTIMEO_OLD))
			?: find(object->socket, SOCKET(sends ? SO_SNDTIMEO_NEW : SO_RCVTIMEO_NEW));
	const __u64 *time =
		option && option->size >= 2 * sizeof(*time) ? (void *)option->value : NULL;

	if (!time || (!time[0] && !time[1]))
		return OD_NEVER;
	return od_min(time[0], 1ul << 32) * OD_SECOND + time[1] * OD_MICROSECOND;
}

bool od_is_ipv6_only(const struct od_socket *socket)
{
	const struct od_option *option = find(socket, IPV6(IPV6_V6ONLY));

	return option && !is_zero(option->value, option->size);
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
	if (!call->result && od_input(call, 3))
		keep(socket, name_in(call), od_input(call, 3), call->inputs[3].size, altered);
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

void od_get_option(struct od_task *task)
{
	const struct od_step *step = task->step ?: od_like_step(task);
	const struct od_socket *socket = od_socket_of(task->objects[0]);
	const struct od_process *process = task->process;
	struct od_call *call = &task->call;
	const struct od_option *option = find(socket, name_in(call));

	if (socket && socket->modelled && name_in(call) == SOCKET(SO_ACCEPTCONN))
		return give_value(call, &(int){ socket->listening }, sizeof(int));
	if (step && !(option && option->altered))
		return od_answer_from(task, step);
	if (name_in(call) == SOCKET(SO_PEERCRED) && task->objects[0]->kind == OD_OBJECT_PIPE)
		return give_value(call,
				  (__u32[]){ process->pid, process->uids[1], process->gids[1] },
				  3 * sizeof(__u32));
	call->result = -ENOPROTOOPT;
	if (!socket || !ask_twin(call, socket) || tells_of_peer(name_in(call)) ||
	    (!socket->modelled && name_in(call) == SOCKET(SO_DOMAIN)))
		od_guess("socket option %d of level %d, which the recording does not hold",
			 (int)call->args[2], (int)call->args[1]);
	else if (!option && name_in(call) != SOCKET(SO_ERROR) && name_in(call) != SOCKET(SO_TYPE))
		od_assume("getsockopt, as a fresh socket answers it");
}

// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/netlink.h"
#include "kernel/abi/netlink.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <linux/sockios.h>

static int real_socket(struct od_object *object)
{
	static const __u16 any[6] = { OD_AF_NETLINK };

	if (!object->real) {
		object->real = od_max(od_open_twin(object->socket), 0);
		od_sys(bind, object->real ?: -1, any, sizeof(any));
	}
	return object->real ?: -1;
}

static void call_for_real(struct od_call *call, struct od_object *object)
{
	call->passed[0] = real_socket(object);
	call->result = od_syscall(call->number, call->passed);
	od_measure(call);
}

static bool has_answer(const struct od_object *object)
{
	return object->real &&
	       od_sys(poll, (&(struct pollfd){ object->real, POLLIN, 0 }), 1, 0) > 0;
}

__u32 od_netlink_readiness(struct od_object *object)
{
	return OD_WRITABLE | (has_answer(object) ? OD_READABLE : 0);
}

long od_ask_netlink(struct od_task *task, struct od_object *object)
{
	const struct od_data *data = &task->call.data;

	if (od_netlink_only_reads(object->socket->protocol, data->staged, data->size, data->size)) {
		od_assume("the machine's network interfaces, as the sandbox has them");
		od_touch(object, true);
		return od_sys(write, real_socket(object), data->staged, data->size);
	}
	od_guess("a netlink request, which the recording does not hold, was refused");
	return -EPERM;
}

void od_read_netlink(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;

	call->result = has_answer(object) ? od_stage(call) : od_await_input(task, object);
	if (!call->result && has_answer(object))
		call_for_real(call, object);
}

void od_name_netlink(struct od_task *task, struct od_object *object)
{
	call_for_real(&task->call, object);
}

bool od_ask_about_interface(struct od_task *task, const struct od_object *object)
{
	struct od_call *call = &task->call;

	if (task->step || call->number != __NR_ioctl || !od_is_call(task, OD_QUERY) ||
	    !S_ISSOCK(object->descriptor.mode) || call->args[1] < SIOCGIFNAME ||
	    call->args[1] > SIOCGIFMAP || od_like_step(task))
		return false;
	call->passed[0] = od_sys(socket, OD_AF_INET, OD_SOCK_DGRAM, 0);
	call->result = od_syscall(call->number, call->passed);
	od_sys(close, call->passed[0]);
	od_measure(call);
	if (call->result == -ENODEV)
		od_guess("a network interface that the sandbox lacks did not exist");
	else
		od_assume("the machine's network interfaces, as the sandbox has them");
	return true;
}

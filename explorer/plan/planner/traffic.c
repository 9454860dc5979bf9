// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "explorer/plan/planner/state.h"
#include "kernel/abi/netlink.h"

/* A descriptor that was sent with SCM_RIGHTS. */
struct inflight {
	struct inflight *next;
	struct object *object; /* holds a reference */
	__u64 offset; /* in the sender's output, of the message that carries it */
};

static bool is_channel(const struct object *object)
{
	int kind = object ? object->record.plan.kind : OD_OBJECT_NONE;

	return kind == OD_OBJECT_STREAM || kind == OD_OBJECT_SOCKET || kind == OD_OBJECT_PIPE;
}

static bool has_inputs(const struct object *object)
{
	return is_channel(object) || (object && (object->record.plan.kind == OD_OBJECT_DIRECTORY ||
						 object->record.plan.kind == OD_OBJECT_TIMER));
}

static int receive_flags(const struct call *call)
{
	if (call->event->number == __NR_recvfrom)
		return call->args[3];
	return call->event->number == __NR_recvmsg ? call->args[2] : 0;
}

/* Such an error tells of the socket's state, or of the call, and nothing came with it. */
static bool is_refusal(const struct object *source, __s64 result)
{
	return is_channel(source) && source->record.plan.kind != OD_OBJECT_STREAM &&
	       (result == -EINVAL || result == -ENOTCONN || result == -EOPNOTSUPP);
}

void chain_input(struct od_planner *planner)
{
	struct call *call = &planner->call;
	struct object *source = call->object;
	__s64 result = call->event->result;

	if (has_inputs(source) && !source->nonblocking && !(receive_flags(call) & MSG_DONTWAIT))
		call->step.flags |= OD_STEP_MAY_BLOCK;
	if (!has_inputs(source) || result == -EAGAIN || result == -EINTR || result == OD_RESTART ||
	    is_refusal(source, result))
		return;
	if (source->connectionless)
		follow_datagram(planner, false);
	call->step.flags |= OD_STEP_INPUT;
	chain_step(planner, &source->record.plan.first_input, &source->last_input,
		   offsetof(struct od_step, next_input));
	if (result > 0 && call->row->family != OD_ACCEPT)
		source->input_size += result;
}

static bool only_asks(const struct call *call, const struct object *socket)
{
	const struct od_item *sent = od_find_item(call->event, OD_ITEM_SENT, 0);

	return socket->family == AF_NETLINK && sent &&
	       od_netlink_only_reads(socket->protocol,
				     (const __u8 *)od_item_data(sent) + sizeof(struct od_sent),
				     sent->size - sizeof(struct od_sent), call->event->result);
}

static void chain_output(struct od_planner *planner, struct object *destination)
{
	struct call *call = &planner->call;
	__u32 *asking;

	if (!is_channel(destination) || call->event->result <= 0)
		return;
	call->step.flags |= OD_STEP_OUTPUT;
	chain_step(planner, &destination->record.plan.first_output, &destination->last_output,
		   offsetof(struct od_step, next_output));
	destination->record.plan.output_size += call->event->result;
	asking = &destination->record.plan.asking_size;
	*asking = only_asks(call, destination) ? *asking + call->event->result : 0;
}

static void send_inflight(struct od_planner *planner, struct object *sender,
			  const struct od_item *passed)
{
	const __s32 *fds = od_item_data(passed);

	for (size_t i = 0; i < passed->size / sizeof(*fds); i++) {
		struct inflight *inflight = allocate(planner, sizeof(*inflight));

		if (!inflight)
			return;
		inflight->object = object_hold(fd_object(planner, fds[i]));
		inflight->offset = sender->record.plan.output_size;
		*(sender->first_inflight ? &sender->last_inflight->next : &sender->first_inflight) =
			inflight;
		sender->last_inflight = inflight;
	}
}

/* The caller gets the reference to the object that was in flight. */
static struct object *take_inflight(struct object *sender)
{
	struct inflight *inflight = sender->first_inflight;
	struct object *object = inflight->object;

	sender->first_inflight = inflight->next;
	free(inflight);
	return object;
}

/* Their objects can have some in flight too, even in a circle, so they stay until the plan ends. */
void inflight_free(struct object *sender)
{
	while (sender->first_inflight)
		take_inflight(sender);
}

static void receive_inflight(struct od_planner *planner, struct object *receiver, bool peeks)
{
	struct object *sender = receiver ? receiver->peer : NULL;
	const struct inflight *unread = sender ? sender->first_inflight : NULL;

	od_for_each_item(item, planner->call.event) {
		const struct od_descriptor *descriptor = od_item_data(item);

		if (item->type != OD_ITEM_DESCRIPTOR)
			continue;
		if (unread && unread->object)
			install(planner, descriptor->fd, unread->object,
				descriptor->open_flags & O_CLOEXEC);
		else
			install_new(planner, descriptor);
		unread = unread ? unread->next : NULL;
	}
	if (!sender || peeks)
		return;

	/* A read with no room for the descriptors of its message drops them. */
	while (unread && unread->offset < receiver->input_size)
		unread = unread->next;
	while (sender->first_inflight != unread)
		object_release(planner, take_inflight(sender));
}

static bool is_peek(const struct call *call)
{
	return receive_flags(call) & MSG_PEEK;
}

/* Its result of 0 is not the end of the input. */
static bool asks_for_nothing(const struct call *call)
{
	return call->row->args[1].type == OD_ARG_OUT_RESULT && !call->args[2] &&
	       !call->event->result &&
	       (call->event->number != __NR_recvfrom ||
		!(call->object && (call->object->record.plan.flags & OD_OBJECT_DATAGRAM)));
}

void follow_read(struct od_planner *planner)
{
	const struct call *call = &planner->call;

	if (!is_peek(call) && !asks_for_nothing(call))
		chain_input(planner);
	receive_inflight(planner, call->object, is_peek(call));
}

/* A socket that only ever sends to given addresses is called after the first. */
static void name_by_destination(struct od_planner *planner, struct object *socket)
{
	const struct od_plan_object *plan = &socket->record.plan;
	struct address destination;

	if (plan->kind != OD_OBJECT_SOCKET || socket->last_output || socket->number <= OD_STDERR ||
	    (plan->flags & (OD_OBJECT_BOUND | OD_OBJECT_CONNECTED | OD_OBJECT_ACCEPTED)))
		return;
	address_parse(&destination, od_find_item(planner->call.event, OD_ITEM_PEER, 0));
	if (destination.text[0])
		name_uniquely(planner, socket, destination.text);
}

void follow_write(struct od_planner *planner)
{
	const struct call *call = &planner->call;
	struct object *sender = call->object;
	const struct od_item *passed;

	if (!sender || call->event->result < 0)
		return;
	name_by_destination(planner, sender);
	if (sender->connectionless)
		follow_datagram(planner, true);
	passed = od_find_item(call->event, OD_ITEM_PASSED, 0);
	/* A client can send before it is accepted, and so before it has a peer. */
	if (passed && (sender->peer || sender->backlogged))
		send_inflight(planner, sender, passed);
	chain_output(planner, sender);
}

void follow_transfer(struct od_planner *planner)
{
	chain_input(planner);
	chain_output(planner, planner->call.second);
}

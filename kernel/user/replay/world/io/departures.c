// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/departures.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/connections.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/ports.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <asm/ioctls.h>

#define SO_ERROR 4

/* Whether such a call can change what a later one on its object gives. */
static bool changes_object(const struct od_call *call)
{
	switch (call->row->family) {
	case OD_READ:
	case OD_WRITE:
	case OD_TRANSFER:
	case OD_DUPLICATE:
	case OD_CLOSE:
	case OD_SETTING:
	case OD_BIND:
	case OD_CONNECT:
	case OD_ACCEPT:
	case OD_SHUTDOWN:
	case OD_WATCH:
	case OD_POLL:
		return true;
	case OD_FLAGS:
		return call->args[1] == F_SETFL || call->args[1] == FIONBIO;
	}
	return call->number == __NR_getsockopt && call->args[2] == SO_ERROR;
}

static bool has_same_input(const struct od_call *call, const struct od_call *recorded, int arg,
			   __u32 size)
{
	return od_input(call, arg) && od_input(recorded, arg) &&
	       !memcmp(od_input(call, arg), od_input(recorded, arg), size);
}

/* Calls are matched by meaning, which leaves their sizes, flags and addresses open. */
static bool asks_as_recorded(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	const struct od_item *sent_to;
	struct od_call recorded;
	struct od_bytes to;

	od_call_of(task->step, &recorded);
	switch (call->row->family) {
	case OD_WRITE:
		to = od_destination(call);
		sent_to = od_item_of(task->step, OD_ITEM_PEER, 0);
		if (sent_to ? sent_to->size != to.size ||
				      !od_has_host(od_address_of(sent_to), to) ||
				      od_port_in(od_address_of(sent_to)) != od_port_in(to)
			    : to.size)
			return false;
		/* Of a write that failed, the log has only the size. */
		if (od_result_of(task->step) < 0 &&
		    (task->objects[0]->kind == OD_OBJECT_COUNTER ||
		     (call->row->args[1].type == recorded.row->args[1].type && !call->message &&
		      call->args[2] != recorded.args[2])))
			return false;
		return od_io_flags(call) == od_io_flags(&recorded);
	case OD_READ:
		return od_io_flags(call) == od_io_flags(&recorded) &&
		       call->number == recorded.number &&
		       (call->row->args[1].type != OD_ARG_OUT_RESULT ||
			call->args[2] == recorded.args[2]);
	case OD_TRANSFER:
		return call->args[od_transfer_of(call->number).size] ==
		       recorded.args[od_transfer_of(recorded.number).size];
	case OD_FLAGS:
		return call->args[1] == FIONBIO ? has_same_input(call, &recorded, 2, sizeof(int))
						: call->args[2] == recorded.args[2];
	case OD_DUPLICATE:
		return call->number == recorded.number &&
		       (call->number == __NR_dup || call->args[1] == recorded.args[1]);
	case OD_WATCH:
		return call->args[1] == recorded.args[1] &&
		       (!od_input(call, 3) || has_same_input(call, &recorded, 3, sizeof(__u32)));
	case OD_BIND:
	case OD_CONNECT:
		return task->objects[0]->number == task->step->object;
	case OD_POLL:
		return task->objects[0]->number == task->step->object &&
		       call->args[2] == recorded.args[2];
	}
	return true;
}

/* A descriptor that is replaced is closed. */
static bool replaces_descriptor(const struct od_call *call)
{
	return call->number == __NR_dup2 || call->number == __NR_dup3;
}

/* Sending is the one call whose outcome depends on a socket that it does not name. */
static bool sends_to_diverged(struct od_task *task, const struct od_object *object)
{
	const struct od_socket *socket = object->socket, *taker;
	struct od_bytes to;
	long error;

	if (!od_is_call(task, OD_WRITE) || !socket || !object->operations ||
	    od_has_connections(socket) || object->diverged)
		return false;
	to = od_destination(&task->call);
	taker = to.bytes ? od_find_taker(task, socket, to) : socket->other;
	if (taker)
		return socket->domain == OD_AF_UNIX &&
		       (taker->object ? taker->object->diverged : taker->altered);
	return to.bytes && od_vacancy_of(task, socket, to, &error) == OD_VACATED;
}

static bool meets_other_rival(struct od_task *task, const struct od_socket *socket)
{
	long error;

	return socket && od_result_of(task->step) == -EADDRINUSE &&
	       od_vacancy_of(task, socket,
			     od_is_call(task, OD_BIND) ? od_destination(&task->call)
						       : od_address_of(socket->local),
			     &error) == OD_VACATED;
}

/* Whether the recorded write failed for a close that the change has left out. */
static bool has_outlived_close(const struct od_task *task)
{
	__u32 number = od_recorded_object(task->step->object)->peer,
	      ended = od_recorded_object(number)->ended;
	const struct od_object *other = od_live_object(number);

	return od_result_of(task->step) == -EPIPE && other && other->users && ended &&
	       od_is_done(ended) && od_step_at(ended)->family != OD_SHUTDOWN;
}

static bool is_kept(const struct od_object *object)
{
	return object && object->operations;
}

void od_note_use(struct od_task *task)
{
	struct od_object *first = task->objects[0], *second = task->objects[1];
	const struct od_call *call = &task->call;
	int family = call->row->family;

	if (!first || !(is_kept(first) || is_kept(second) || replaces_descriptor(call)) ||
	    !changes_object(call))
		return;
	if (!task->step || task->replaced || !asks_as_recorded(task) ||
	    sends_to_diverged(task, first) || meets_other_rival(task, first->socket) ||
	    has_outlived_close(task) ||
	    (family == OD_TRANSFER && (first->diverged || (second && second->diverged)))) {
		od_depart(first);
		od_depart(replaces_descriptor(call) ? od_object_at(task, call->args[1])
			  : family == OD_TRANSFER   ? second
						    : NULL);
	}
	/* The kinds judge a read or a write themselves, and mostly come to the same result. */
	if (task->step && od_result_of(task->step) < 0 &&
	    od_result_of(task->step) != -EINPROGRESS && od_result_of(task->step) != -EAGAIN &&
	    !od_failure_stands(task, first) && (first->socket || family == OD_TRANSFER))
		task->replaced |= !od_is_inside(first) || family != OD_WRITE ||
				  od_result_of(task->step) != -EPIPE || !asks_as_recorded(task);
}

void od_miss_use(const struct od_step *step)
{
	const struct od_task *task = od_world->by_number[step->task];
	struct od_object *object = od_live_object(step->object);
	const struct od_item *to = od_item_of(step, OD_ITEM_PEER, 0);
	struct od_socket *socket = object ? object->socket : NULL, *taker;
	struct od_call call;

	if (!step->object || od_result_of(step) == -EAGAIN ||
	    (step->family == OD_POLL && !od_result_of(step)))
		return;
	od_call_of(step, &call);
	if (!changes_object(&call))
		return;
	if (step->family == OD_BIND)
		od_miss_bind(step);
	if (step->family == OD_CONNECT)
		od_miss_connect(step);
	if (step->family == OD_WRITE &&
	    od_recorded_object(step->object)->flags & OD_OBJECT_DATAGRAM) {
		to = to ?: socket ? socket->remote : NULL;
		taker = to ? od_find_taker(
				     NULL,
				     &(struct od_socket){ .type = OD_SOCK_DGRAM,
							  .local = socket ? socket->local : NULL },
				     od_address_of(to))
			   : NULL;
		od_depart(
			taker && (taker->domain == OD_AF_UNIX || od_is_loopback(od_address_of(to)))
				? taker->object
				: NULL);
	}
	od_depart(object);
	od_depart(od_live_object(od_recorded_object(step->object)->peer));
	if (step->family == OD_TRANSFER)
		od_depart(od_live_object(step->second));
	if (task && replaces_descriptor(&call))
		od_depart(od_object_at(task, call.args[1]));
}

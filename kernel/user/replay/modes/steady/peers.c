// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/steady/peers.h"
#include "kernel/abi/traffic.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/assert.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/modes/steady/random.h"
#include "kernel/user/replay/modes/steady/outside.h"
#include "kernel/user/replay/sched/rotation.h"
#include "kernel/user/replay/world/fs/notes.h"
#include "kernel/user/replay/world/io/far_ends.h"
#include "kernel/user/replay/world/objects/objects.h"

#define MOST_BYTES (OD_TRAFFIC_PACKET - sizeof(struct od_traffic))

struct connection {
	struct od_object *end; /* NULL once the explorer has closed it */
	__u32 next; /* among those with something to tell */
	bool listed, told_shutdown;
};

struct peers {
	struct connection *connections; /* by number */
	__u32 room, upstreams;
	__u32 first, last; /* with something to tell */
	bool surveyed;
	__u32 size; /* of @outgoing */
	char outgoing[OD_TRAFFIC_PACKET], incoming[OD_TRAFFIC_PACKET];
};
OD_SHARED(struct peers, peers);

static struct connection *connection_at(__u32 number)
{
	if (number >= peers->room) {
		__u32 room = 2 * number;
		struct connection *larger = od_alloc(room * sizeof(*larger));

		if (peers->room) {
			memcpy(larger, peers->connections, peers->room * sizeof(*larger));
			od_free(peers->connections, peers->room * sizeof(*larger));
		}
		peers->connections = larger;
		peers->room = room;
	}
	return &peers->connections[number];
}

static void flush(void)
{
	od_send_message(OD_MSG_TRAFFIC, 0, peers->outgoing, peers->size);
	peers->size = 0;
}

static void tell(struct od_traffic traffic, const void *bytes)
{
	if (peers->size + sizeof(traffic) + traffic.size > sizeof(peers->outgoing))
		flush();
	memcpy(peers->outgoing + peers->size, &traffic, sizeof(traffic));
	memcpy(peers->outgoing + peers->size + sizeof(traffic), bytes, traffic.size);
	peers->size += sizeof(traffic) + traffic.size;
}

bool od_call_upstream(struct od_task *task)
{
	__u32 recorded = task->objects[0] ? od_find_upstream(task) : 0;
	__u32 number = 2 * (peers->upstreams + 1);
	struct od_object *end = NULL;

	if (!recorded)
		return false;
	task->call.result = od_connect_far(task, task->objects[0], number, &end);
	if (end) {
		peers->upstreams++;
		connection_at(number)->end = end;
		tell((struct od_traffic){ OD_TRAFFIC_CALL, 0, number, recorded }, "");
	}
	return true;
}

void od_note_far_end(struct od_object *end)
{
	__u32 number = od_far_id(end);
	struct connection *connection = connection_at(number);

	if (connection->listed)
		return;
	connection->listed = true;
	connection->next = 0;
	*(peers->first ? &connection_at(peers->last)->next : &peers->first) = number;
	peers->last = number;
}

bool od_has_traffic(void)
{
	return peers->first || peers->size;
}

static void tell_of(__u32 number)
{
	struct connection *connection = connection_at(number);
	long size;

	while (connection->end && !connection->told_shutdown &&
	       (size = od_far_read(connection->end, peers->incoming, MOST_BYTES)) != -EAGAIN) {
		connection->told_shutdown =
			size < 0 || (!size && !(connection->end->flags & OD_OBJECT_DATAGRAM));
		if (connection->told_shutdown)
			tell((struct od_traffic){ OD_TRAFFIC_SHUTDOWN, 0, number, 0 }, "");
		else
			tell((struct od_traffic){ OD_TRAFFIC_BYTES, size, number, 0 },
			     peers->incoming);
	}
}

static void tell_signal(const struct od_step *step)
{
	tell((struct od_traffic){ OD_TRAFFIC_SIGNAL, 0, od_position(step), od_time_of(step) }, "");
}

static void call(const struct od_traffic *order)
{
	struct od_object *end = od_call_again(order->value, order->connection);

	connection_at(order->connection)->end = end;
	if (!end)
		tell((struct od_traffic){ OD_TRAFFIC_CLOSE, 0, order->connection, 0 }, "");
}

static void work_end(const struct od_traffic *order, const char *bytes)
{
	struct connection *connection = connection_at(order->connection);
	struct od_object *end = connection->end;

	if (!end)
		return;
	if (order->kind == OD_TRAFFIC_BYTES) {
		od_far_write(end, bytes, order->size);
	} else if (order->kind == OD_TRAFFIC_SHUTDOWN) {
		od_far_shutdown(end);
	} else {
		connection->end = NULL;
		od_object_put(end);
	}
}

static void obey(const struct od_traffic *order, const char *bytes)
{
	switch (order->kind) {
	case OD_TRAFFIC_CALL:
		return call(order);
	case OD_TRAFFIC_SIGNAL:
		return od_repeat_signal(od_step_at(order->connection));
	case OD_TRAFFIC_SEED:
		od_control->reached = od_step_at(order->value)->number;
		od_forget_past(order->value);
		return od_reseed(order->value << 2 | order->connection);
	case OD_TRAFFIC_END:
		od_write_notes();
		od_end(OD_END_FINISHED, "%s", "");
	default:
		return work_end(order, bytes);
	}
}

static struct od_orders take_orders(void)
{
	bool input = false;

	for (;;) {
		long size = od_sys(read, OD_FD_CONTROL, peers->incoming, sizeof(peers->incoming));
		struct od_traffic order;

		if (size <= 0)
			od_sys(exit_group, 1);
		for (long at = 0; at < size; at += sizeof(order) + order.size) {
			memcpy(&order, peers->incoming + at, sizeof(order));
			od_assert(at + sizeof(order) + order.size <= (__u64)size);
			if (order.kind == OD_TRAFFIC_TIME)
				return (struct od_orders){ order.value, order.connection, input };
			if (order.kind == OD_TRAFFIC_IDLE) {
				od_world->now = order.value;
				continue;
			}
			obey(&order, peers->incoming + at + sizeof(order));
			input = true;
		}
	}
}

struct od_orders od_confer(__u64 deadline)
{
	if (!peers->surveyed && !od_survey_outside(tell_signal))
		od_end(OD_END_FINISHED, "%s", "");
	peers->surveyed = true;
	while (peers->first) {
		__u32 number = peers->first;

		peers->first = connection_at(number)->next;
		tell_of(number);
		connection_at(number)->listed = false;
	}
	/* What has been taken from its buffers may have made room for a writer. */
	if (deadline && od_any_can_go_on())
		deadline = 0;
	tell((struct od_traffic){ OD_TRAFFIC_IDLE, 0, 0, deadline }, "");
	tell((struct od_traffic){ OD_TRAFFIC_TIME, 0, !od_world->tasks, od_world->now }, "");
	flush();
	return take_orders();
}

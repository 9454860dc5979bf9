// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/peers.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/grace.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"

struct debtors {
	struct od_object *first;
	__u32 stalled_at; /* the head of the order, as timeouts last found it */
	__u64 stalled_since;
	__u32 last_input; /* the latest step whose request or signal the program has got */
};
OD_SHARED(struct debtors, debtors);

static bool is_connection(const struct od_object *object)
{
	return object && object->socket && od_is_planned(object) && !od_is_inside(object) &&
	       !(object->flags & OD_OBJECT_DATAGRAM) && !object->socket->listening &&
	       object->flags & (OD_OBJECT_ACCEPTED | OD_OBJECT_ESTABLISHED) &&
	       object->socket->connected && !od_world->live;
}

static __u32 closing_of(const struct od_object *connection)
{
	return od_recorded_object(connection->number)->ended;
}

static void mark(const struct od_object *object, enum od_socket_mark mark)
{
	od_output_of(object)->marks |= mark;
}

static void enlist(struct od_object *connection)
{
	struct od_debt *debt = &connection->socket->debt;

	if (debt->listed)
		return;
	debt->listed = true;
	debt->next = debtors->first;
	debtors->first = connection;
}

void od_forget_debt(struct od_object *object)
{
	struct od_object **link = &debtors->first;

	if (!object->socket->debt.listed)
		return;
	while (*link != object)
		link = &(*link)->socket->debt.next;
	*link = object->socket->debt.next;
	object->socket->debt.listed = false;
}

/* The first recorded output that has not been sent in full, or 0. */
static __u32 unpaid_of(const struct od_object *connection)
{
	struct od_debt *debt = &connection->socket->debt;
	const struct od_step *step;

	while ((step = od_step_at(debt->unpaid)) &&
	       debt->paid + od_result_of(step) <= od_output_of(connection)->size) {
		debt->paid += od_result_of(step);
		debt->unpaid = step->next_output;
	}
	return debt->unpaid;
}

static bool owes_answer(const struct od_object *connection)
{
	return unpaid_of(connection) &&
	       unpaid_of(connection) <= connection->socket->debt.last_output;
}

static bool owes_closing(const struct od_object *connection)
{
	return !connection->shut && closing_of(connection) && od_is_done(closing_of(connection));
}

bool od_owes_closing(const struct od_step *step)
{
	const struct od_object *object = od_live_object(step->object);

	return (step->family == OD_CLOSE || step->family == OD_SHUTDOWN) && is_connection(object) &&
	       !object->shut && closing_of(object) == od_position(step);
}

void od_note_due(const struct od_step *step, bool matched)
{
	bool closes = step->family == OD_CLOSE || step->family == OD_SHUTDOWN;
	struct od_object *object;
	struct od_debt *debt;

	if (!closes && !(step->flags & OD_STEP_OUTPUT))
		return;
	object = od_live_object(step->family == OD_TRANSFER ? step->second : step->object);
	if (!is_connection(object) || object->shut)
		return;
	debt = &object->socket->debt;
	if (!closes && !owes_answer(object))
		debt->since = od_owed_since(step);
	if (!closes)
		debt->last_output = od_position(step);
	else if (closing_of(object) == od_position(step))
		debt->closing_since = od_owed_since(step);
	debt->close_dropped |= step->family == OD_CLOSE && !matched;
	enlist(object);
}

void od_note_input(struct od_object *object, __u32 position)
{
	if (object->socket)
		object->socket->debt.last_input = position;
	if (object->kind == OD_OBJECT_SOCKET || object->number == OD_STDIN)
		debtors->last_input = od_max(debtors->last_input, position);
}

void od_note_outside_signal(const struct od_step *step)
{
	debtors->last_input = od_max(debtors->last_input, od_position(step));
}

enum activity {
	IDLE, /* nothing happens without input */
	TIMED, /* something may, after a while */
	BUSY,
};

static enum activity activity_of(struct od_task *task)
{
	if (task->state == OD_PARKED)
		return IDLE;
	if (task->state == OD_BLOCKED)
		return od_can_go_on(task) ? BUSY : task->wait.deadline == OD_NEVER ? IDLE : TIMED;
	if (task->state == OD_ORDERED &&
	    (task->interruptible ? task->wait.overdue
				 : !od_is_call(task, OD_SLEEP) && !od_is_call(task, OD_WAIT) &&
					   !od_is_call(task, OD_SIGWAIT)))
		return BUSY;
	return od_has_timeout(task) ? TIMED : IDLE;
}

static enum activity activity_of_all(void)
{
	enum activity most = IDLE;

	for_each_task(task) {
		most = od_max(most, activity_of(task));
		if (task->process->has_timers)
			most = od_max(most, (enum activity)TIMED);
	}
	return most;
}

/* A proxy may wait for more from one side before it passes anything to the other. */
static bool may_depend_on(const struct od_object *debtor, const struct od_object *source)
{
	return debtor != source && source->kind == OD_OBJECT_SOCKET &&
	       (debtor->flags | source->flags) & OD_OBJECT_CONNECTED;
}

/* What @debtor had been given before the input at @position came, and lacks now. */
static __u32 find_arrears(const struct od_object *debtor, __u32 position, __u64 due_by)
{
	const struct od_debt *debt = &debtor->socket->debt;
	const struct od_output *output = od_output_of(debtor);
	bool silent = output->size == debtor->sent_unasked &&
		      debt->last_output > debt->last_input && debt->last_output < position;

	if (owes_answer(debtor) && unpaid_of(debtor) < position && debt->since <= due_by)
		return silent || output->agreed == output->size ? OD_WITHHELD : OD_SHORT;
	if (owes_closing(debtor) && closing_of(debtor) < position && debt->closing_since <= due_by)
		return OD_LEFT_OPEN;
	return 0;
}

void od_note_starving(const struct od_object *source)
{
	enum activity activity = BUSY;
	bool known = false;

	if (!source->input || (source->kind != OD_OBJECT_SOCKET && source->number != OD_STDIN))
		return;
	for (struct od_object *debtor = debtors->first, *next; debtor; debtor = next) {
		struct od_debt *debt = &debtor->socket->debt;

		next = debt->next;
		if (!is_connection(debtor) || debtor->shut ||
		    !(owes_answer(debtor) || owes_closing(debtor) || debt->close_dropped)) {
			od_forget_debt(debtor);
			continue;
		}
		if (owes_closing(debtor) && !debt->closing_since)
			debt->closing_since = od_world->now;
		if (may_depend_on(debtor, source) || !find_arrears(debtor, source->input, OD_NEVER))
			continue;
		if (!known)
			activity = activity_of_all();
		known = true;
		if (activity != BUSY)
			mark(debtor,
			     find_arrears(debtor, source->input,
					  od_world->now - (activity == TIMED) * OD_GRACE / 2));
	}
}

static bool serves_peer(const struct od_step *step)
{
	const struct od_object *object = od_live_object(step->object);

	return step->flags & (OD_STEP_INPUT | OD_STEP_OUTPUT) && object && object->users &&
	       object->socket && !od_is_inside(object) &&
	       (object->socket->listening || object->flags & OD_OBJECT_ACCEPTED);
}

void od_note_delay(__u64 time)
{
	const struct od_step *step;

	if (debtors->stalled_at != od_world->head) {
		debtors->stalled_at = od_world->head;
		debtors->stalled_since = od_world->now;
	}
	if (od_world->live || time < debtors->stalled_since + OD_PATIENCE)
		return;
	debtors->stalled_since = time;
	for (__u32 at = od_world->head; at && at < od_plan->end_step; at += od_step_length(step)) {
		step = od_step_at(at);
		if (od_step_event(step)->time + OD_PATIENCE > time)
			return;
		if (!od_is_done(at) && serves_peer(step))
			return od_doubt("the change keeps a client waiting for over a minute");
	}
}

/* Whether the recorded program read the peer's end of the stream before its own closing. */
static bool peer_ended_first(const struct od_object *connection)
{
	const struct od_step *step = od_step_at(connection->input);

	while (step && od_result_of(step) > 0)
		step = od_step_at(step->next_input);
	return connection->drained || (step && od_position(step) < closing_of(connection));
}

/* The task that closed it has fallen behind the others, and has not got there yet. */
static bool is_lagging(const struct od_object *connection)
{
	return closing_of(connection) && !od_is_done(closing_of(connection));
}

/* It stays open for good, or until its process ends, where the recorded program closed it. */
static bool is_overdue(const struct od_object *connection, bool by_call)
{
	const struct od_debt *debt = &connection->socket->debt;

	if (debt->closing_since && od_world->now >= debt->closing_since + OD_GRACE)
		return true;
	return !by_call && (debt->closing_since || debt->close_dropped || is_lagging(connection)) &&
	       debtors->last_input > closing_of(connection) && !peer_ended_first(connection);
}

static bool is_premature(const struct od_object *connection)
{
	const struct od_step *closing = od_step_at(closing_of(connection) ?: od_plan->last_step);
	const struct od_step *head = od_step_at(od_world->head);

	return head && od_step_event(closing)->time >=
			       od_max(od_step_event(head)->time, od_world->now) + OD_GRACE;
}

/*
 * The recorded bytes that it leaves unread. If a peek has seen the last words of a peer that
 * is owed nothing more, the reset comes to one that has finished.
 */
static const struct od_step *first_unread(const struct od_object *connection)
{
	const struct od_step *step = od_step_at(connection->input);
	const struct od_debt *debt = &connection->socket->debt;

	if (step && debt->last_peeked == connection->input &&
	    debt->last_output < connection->input && !unpaid_of(connection))
		step = od_step_at(step->next_input);
	return step && od_result_of(step) > 0 ? step : NULL;
}

void od_note_closing(struct od_object *object, bool for_good)
{
	const struct od_task *task = od_world->running;
	bool by_call, added;

	if (!is_connection(object))
		return;
	by_call = task->state != OD_ENDED &&
		  (od_is_call(task, OD_CLOSE) || od_is_call(task, OD_SHUTDOWN));
	added = by_call && !task->step;
	/* Linux answers the bytes that nobody read with a reset. */
	if (for_good && first_unread(object) &&
	    (added || object->input < object->socket->debt.last_output))
		mark(object, OD_UNREAD);
	if (object->shut)
		return;
	if ((owes_closing(object) || is_lagging(object)) && is_overdue(object, by_call))
		mark(object, OD_LEFT_OPEN);
	else if (added && !owes_closing(object) && is_premature(object))
		mark(object, OD_CLOSED_EARLY);
}

void od_mark_unclosed(void)
{
	for (struct od_object *debtor = debtors->first; debtor; debtor = debtor->socket->debt.next)
		if (is_connection(debtor) && owes_closing(debtor) &&
		    (!od_plan->truncated || is_overdue(debtor, false) ||
		     od_step_event(od_step_at(closing_of(debtor)))->time + OD_SOON <
			     od_step_event(od_step_at(od_plan->last_step))->time))
			mark(debtor, OD_LEFT_OPEN);
}

static __u32 identity_of(const void *address, __u64 size)
{
	return address ? od_destination_identity(address, od_min(size, (__u64)OD_SOCKADDR_MAX)) : 0;
}

void od_note_sending(struct od_task *task, struct od_object *object)
{
	struct od_socket *socket = od_socket_of(object);
	struct od_bytes to = od_destination(&task->call);
	const struct od_step *step = socket ? od_step_at(socket->datagram) : NULL;
	const struct od_item *recorded = od_item_of(step, OD_ITEM_PEER, 0);

	if (!socket || !(object->flags & OD_OBJECT_DATAGRAM))
		return;
	socket->datagram = step ? step->next_output : 0;
	if (!od_is_planned(object))
		socket->asked = true;
	if (!step)
		return;
	recorded = recorded ?: socket->remote;
	to = to.bytes ? to : od_address_of(socket->remote);
	if (identity_of(to.bytes, to.size) !=
	    identity_of(recorded ? od_item_data(recorded) : NULL, recorded ? recorded->size : 0))
		mark(object, OD_REDIRECTED);
}

void od_note_listening(const struct od_object *object)
{
	if (!object->socket || !object->socket->asked)
		return;
	object->socket->asked = false;
	od_guess("a datagram to an address that the recording does not reach was never answered");
}

/* SPDX-License-Identifier: MIT */
/*
 * Listening sockets of a changed program.
 *
 * Connections from outside are a listener's recorded input. Those from inside wait in its queue,
 * from their connect on. Until it diverges, each accept takes the one that the recorded accept did.
 */
#ifndef OD_REPLAY_IO_LISTENERS_H
#define OD_REPLAY_IO_LISTENERS_H

#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/sockets.h"

extern const struct od_kind od_listener_kind;

/* Makes @object a listener, if it is none. A negative @backlog leaves that as it is. */
void od_begin_listening(struct od_object *object, int backlog);
bool od_is_listener_full(const struct od_object *listener);
/* Queues @connection, which @task has joined to its client. @task may be NULL. */
void od_add_caller(struct od_object *listener, struct od_object *connection,
		   const struct od_task *task);
bool od_has_caller(const struct od_object *listener);
/* Whether @connection is in the queue. */
bool od_is_calling(const struct od_object *listener, const struct od_object *connection);
/* Takes @wanted if it could be the first, or else the first. The caller gets its reference. */
struct od_object *od_take_caller(struct od_object *listener, const struct od_object *wanted);
/* The connection from inside the recording that @step accepted, or NULL. */
struct od_object *od_recorded_caller(const struct od_step *step);
/* Moves a diverged listener past the recorded inputs that its queue now stands for. */
void od_skip_recorded_callers(struct od_object *listener);

#endif

/* SPDX-License-Identifier: MIT */
/* Where a changed program's connect leads: to a socket of the replay, or to the outside. */
#ifndef OD_REPLAY_IO_CONNECTIONS_H
#define OD_REPLAY_IO_CONNECTIONS_H

#include "kernel/user/replay/world/io/sockets.h"

/* Carries out the current call on @object. @step, which may be NULL, is the one that it repeats. */
long od_connect(struct od_task *task, struct od_object *object, const struct od_step *step);
/* Whether the replay itself knows what is at the address that the current call names. */
bool od_calls_inside(struct od_task *task, const struct od_socket *socket);
/* Joins @client to @connection, or to a new object, and queues that at @listener. */
void od_call_listener(struct od_task *task, struct od_object *client, struct od_object *listener,
		      struct od_object *connection, struct od_bytes to);
/* Gives @socket the address from which it reaches @to. */
void od_choose_source(struct od_socket *socket, struct od_bytes to);
/* @step, a connect, was deleted. */
void od_miss_connect(const struct od_step *step);

#endif

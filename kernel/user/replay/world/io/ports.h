/* SPDX-License-Identifier: MIT */
/*
 * Which socket of the replay has which address.
 *
 * An address that one had, and has given up, is taken to stay free. Of any other, the replay does
 * not know whether something outside has it.
 */
#ifndef OD_REPLAY_IO_PORTS_H
#define OD_REPLAY_IO_PORTS_H

#include "kernel/user/replay/world/io/sockets.h"

enum od_vacancy {
	OD_UNKNOWN_ADDRESS,
	OD_VACANT, /* as it was by now in the recorded run */
	OD_VACATED, /* by the change */
};

/* @socket has been bound to its @local. */
void od_occupy_address(struct od_socket *socket);
/* It has that address no more, if it had one. */
void od_vacate_address(struct od_socket *socket);
/* @step, a bind, was deleted. */
void od_miss_bind(const struct od_step *step);
/* @address, with a port or a name that no socket has if it leaves that to Linux. */
const struct od_item *od_complete_address(const struct od_socket *socket, struct od_bytes address);
/* Binds it as Linux does for a socket that sends or listens with no address. */
void od_autobind(struct od_socket *socket);
/* An Internet socket that disconnects keeps only what it has chosen, but still tells its port. */
void od_give_up_port(struct od_socket *socket);
/* Whether another socket is in the way of one at @address, which may be about to listen. */
bool od_is_address_taken(const struct od_task *task, const struct od_socket *socket,
			 struct od_bytes address);
/* The socket that @caller would reach at @to, or NULL. Without a task, a path is taken as bound. */
struct od_socket *od_find_taker(struct od_task *task, const struct od_socket *caller,
				struct od_bytes to);
/* What is known of @to, where no socket takes calls. Sets *@error to what a caller gets. */
enum od_vacancy od_vacancy_of(struct od_task *task, const struct od_socket *caller,
			      struct od_bytes to, long *error);
/* The path that @address names as a Unix socket's, or NULL. */
struct od_node *od_socket_node(struct od_task *task, struct od_bytes address, int flags);

#endif

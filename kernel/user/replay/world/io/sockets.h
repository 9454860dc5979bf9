/* SPDX-License-Identifier: MIT */
/*
 * What Linux would know about each socket of a changed program.
 *
 * It follows from the program's own calls, matched or not, and never from the recording. So a step
 * that the change leaves out, such as listen, is missed here as it would be for real.
 */
#ifndef OD_REPLAY_IO_SOCKETS_H
#define OD_REPLAY_IO_SOCKETS_H

#include "kernel/user/replay/world/io/peers.h"

struct od_caller;
struct od_option;

#define OD_AF_NETLINK 16

/* Lives until its object is closed. */
struct od_socket {
	__u16 domain, type, protocol;
	bool modelled; /* a TCP, UDP or Unix socket whose whole life the replay has seen */
	bool bound, listening, connected;
	bool altered; /* a call on it was added, changed or left out */
	bool muted, deafened; /* the change shut its sending, or its receiving, down */
	bool asked; /* it sent a datagram that no recorded one stands for */
	__u32 datagram; /* the recorded step that its next one should repeat */
	struct od_node *file; /* at which it is bound */
	struct od_option *options;
	struct od_caller *callers; /* connections from inside that the recording does not have */
	struct od_object *next_bound;
	struct od_debt debt;
};

/* Begins the state of a socket that the program has just made. */
void od_socket_begin(struct od_object *object, int domain, int type, int protocol);
/* The state of a socket, or NULL for another object. That of an inherited one is made up. */
struct od_socket *od_socket_of(struct od_object *object);
/* Likewise, for a connection that @listener, which may be NULL, has given. */
void od_socket_accepted(struct od_object *connection, struct od_object *listener);
void od_socket_bound(struct od_object *object);
void od_socket_end(struct od_object *object);
/* Gives @new the state of @old. */
void od_socket_move(struct od_object *old, struct od_object *new);
/* Whether the recorded peers could not have reached it, since it lacks its address. */
bool od_is_unreachable(const struct od_object *object);
void od_add_caller(struct od_object *listener, struct od_object *connection);
/* Returns the oldest, or NULL. The caller gets its reference. */
struct od_object *od_take_caller(struct od_object *listener);
/* The listener that a connection from @caller to @address would reach, or NULL. */
struct od_object *od_find_listener(const struct od_socket *caller, const void *address, __u64 size);
/* The errno with which Linux would refuse the current call on the socket, or 0. */
long od_socket_refusal(struct od_task *task, struct od_object *object);

#endif

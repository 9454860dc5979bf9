/* SPDX-License-Identifier: MIT */
/*
 * What Linux would know about each socket of a changed program.
 *
 * It follows from the program's own calls, matched or not, and never from the recording. So a step
 * that the change leaves out, such as listen, is missed here as it would be for real.
 */
#ifndef OD_REPLAY_SOCKETS_H
#define OD_REPLAY_SOCKETS_H

#include "kernel/user/replay/peers.h"

#define OD_AF_NETLINK 16

struct od_option;
struct od_caller;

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

/* socket_state.c */
/* Begins the state of a socket that the program has just made. */
void od_socket_begin(struct od_object *object, int domain, int type, int protocol);
/* Likewise, for a connection that @listener, which may be NULL, has given. */
void od_socket_accepted(struct od_object *connection, struct od_object *listener);
/* The state of a socket, or NULL for another object. That of an inherited one is made up. */
struct od_socket *od_socket_of(struct od_object *object);
void od_socket_end(struct od_object *object);
/* Gives @new the state of @old. */
void od_socket_move(struct od_object *old, struct od_object *new);
void od_socket_bound(struct od_object *object);
/* The errno with which Linux would refuse the current call on the socket, or 0. */
long od_socket_refusal(struct od_task *task, struct od_object *object);
/* Whether the recorded peers could not have reached it, since it lacks its address. */
bool od_is_unreachable(const struct od_object *object);
/* The listener that a connection from @caller to @address would reach, or NULL. */
struct od_object *od_find_listener(const struct od_socket *caller, const void *address, __u64 size);
void od_add_caller(struct od_object *listener, struct od_object *connection);
/* Returns the oldest, or NULL. The caller gets its reference. */
struct od_object *od_take_caller(struct od_object *listener);

/* socket_options.c */
/* A real socket in the sandbox, of the same kind and with the same options, or a negative errno. */
int od_open_twin(const struct od_socket *socket);
void od_inherit_options(struct od_socket *connection, const struct od_socket *listener);
void od_drop_options(struct od_socket *socket);
/* A step that would have set an option of @object was deleted. */
void od_miss_option(struct od_object *object, const struct od_step *step);
/* Whether the setsockopt @call changes what peers or the program see, in a way not modelled. */
bool od_is_telling_option(const struct od_call *call);
/* After how many nanoseconds a blocking read or write gives up, or OD_NEVER. */
__u64 od_socket_timeout(const struct od_object *object, bool sends);
bool od_is_ipv6_only(const struct od_socket *socket);
void od_set_option(struct od_task *task);
void od_get_option(struct od_task *task);

/* netlink.c */
/* Whether it is a netlink socket that only the change has. The sandbox's kernel answers those. */
bool od_is_local_netlink(const struct od_object *object);
bool od_has_netlink_answer(const struct od_object *object);
long od_ask_netlink(struct od_task *task, struct od_object *object);
void od_read_netlink(struct od_task *task, struct od_object *object);
void od_name_netlink(struct od_task *task, struct od_object *object);

/* sockets.c */
bool od_is_wildcard(const struct od_item *address);
/* The address that a call names, which may be none. */
struct od_bytes od_destination(const struct od_call *call);
/* Before a socket's first datagram, makes it the recorded one that sent to that address. */
void od_pair_sender(struct od_task *task);
void od_replay_listen(struct od_task *task);
/* getsockname and getpeername. */
void od_replay_socket_name(struct od_task *task);

#endif

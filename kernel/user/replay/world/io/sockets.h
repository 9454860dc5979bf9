/* SPDX-License-Identifier: MIT */
/*
 * What Linux would know about each socket of a changed program.
 *
 * It follows from the program's own calls, matched or not, and never from the recording. So a step
 * that the change leaves out, such as listen, is missed here as it would be for real.
 *
 * A socket's kind follows its state. One that is connected to the outside is a recorded stream.
 */
#ifndef OD_REPLAY_IO_SOCKETS_H
#define OD_REPLAY_IO_SOCKETS_H

#include "kernel/user/replay/base/world.h"
#include "kernel/user/replay/world/io/chunks.h"
#include "kernel/user/replay/world/io/peers.h"

struct od_kind;
struct od_option;

#define OD_AF_NETLINK 16
#define OD_SOCK_SEQPACKET 5
#define OD_MSG_MORE 0x8000

enum od_shutdown {
	OD_RECEIVES_NO_MORE = 1,
	OD_SENDS_NO_MORE = 2,
	OD_SHUT_DOWN = OD_RECEIVES_NO_MORE | OD_SENDS_NO_MORE,
};

/* Lives while its object is open, or another socket refers to it. */
struct od_socket {
	struct od_object *object; /* NULL once that is closed */
	__u32 references;
	__u16 domain, type, protocol;
	bool modelled; /* a TCP, UDP or Unix socket whose whole life the replay has seen */
	bool bound, listening, connected;
	bool altered; /* a call on it was added, changed or left out */
	const struct od_item *local, *remote; /* its addresses, where known */
	struct od_ucred own,
		peer; /* of who made it listen or connect, and what SO_PEERCRED gives */
	bool knows_peer; /* though that is outside the replay */
	bool has_inside_option; /* one was added that the world heeds only inside the replay */
	bool has_other_option; /* one is set that it does not heed */
	struct od_option *options;
	__u32 buffer_sizes[2]; /* to receive and to send, or 0 until they are needed */

	/* See ports.h. */
	const struct od_item *chosen; /* what it gave bind, or NULL */
	struct od_node *file; /* at which it is bound */
	struct od_inode *inode; /* of that */
	struct od_socket *next_bound, **bound_link;

	/* Towards the outside. */
	bool muted, deafened; /* the change shut its sending, or its receiving, down */
	bool asked; /* it sent a datagram that no recorded one stands for */
	__u32 datagram; /* the recorded step that its next one should repeat */
	struct od_debt debt;

	/* Towards other sockets of the replay. */
	struct od_socket *other; /* to which it is connected */
	struct od_chunks received;
	__u8 shutdown; /* od_shutdown */
	__u16 error; /* that SO_ERROR, or the next call, gives */
	bool unaccepted; /* it waits at a listener */
	__u32 far; /* see far_ends.h */
	union {
		struct {
			bool connecting; /* no connect has told how the first one went */
			bool unanswered; /* its listener is full */
			bool has_ended; /* it has sent the end of the stream */
			bool has_more; /* the change gave its last write MSG_MORE */
			bool finished; /* the end of the stream has come */
			bool broken; /* it was reset, or both ends have shut down */
			bool abandoned; /* it was shut down instead of being told */
			bool cramped; /* a write has found no room */
		} tcp;
		struct {
			__u64 charge; /* of the datagrams that it has sent, and nobody has read */
		} local;
		struct {
			struct od_chunks corked; /* what MSG_MORE holds back */
		} udp;
	} as;
};

static inline bool od_is_internet(int domain)
{
	return domain == OD_AF_INET || domain == OD_AF_INET6;
}

static inline bool od_has_connections(const struct od_socket *socket)
{
	return socket->type == OD_SOCK_STREAM || socket->type == OD_SOCK_SEQPACKET;
}

/* Begins the state of a socket that the program has just made. */
void od_socket_begin(struct od_object *object, int domain, int type, int protocol);
/* The state of a socket, or NULL for another object. That of an inherited one is made up. */
struct od_socket *od_socket_of(struct od_object *object);
/* Likewise, for a connection that @listener, which may be NULL, has given. */
void od_socket_accepted(struct od_object *connection, struct od_object *listener);
void od_socket_end(struct od_object *object);
/* Gives @new the state of @old. */
void od_socket_move(struct od_object *old, struct od_object *new);
/* The kind that it has while it is connected to nothing, or inside the replay. */
const struct od_kind *od_socket_kind(const struct od_socket *socket);
struct od_socket *od_hold_socket(struct od_socket *socket);
void od_put_socket(struct od_socket *socket);
/* @other may be NULL. */
void od_set_other(struct od_socket *socket, struct od_socket *other);
/* Connects two sockets of the replay to each other. */
void od_join_sockets(struct od_object *one, struct od_object *other);
/* The object at the other end, or NULL if there is none or it is closed. */
struct od_object *od_other_end(const struct od_socket *socket);
/* Tells those who wait for it, unless it is NULL or closed. */
void od_wake_socket(const struct od_socket *socket, __u32 events);
/* Clears its error, and returns that as a negative errno, or 0. */
long od_take_socket_error(struct od_socket *socket);
/* Whether the recorded peers could not have reached it, since it lacks its address. */
bool od_is_unreachable(const struct od_object *object);
/* @step has connected @socket to the outside, and may say who is there. */
void od_meet_outside(struct od_task *task, struct od_socket *socket, const struct od_step *step);
struct od_ucred od_ucred_of(const struct od_task *task, bool effective);

/* Operations that the kinds of socket share. */
struct od_chunks *od_received_by(const struct od_object *object);
void od_depart_socket(struct od_object *object);
void od_repeat_socket_error(struct od_object *object, long error, bool writes);

#endif

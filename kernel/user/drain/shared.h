/* SPDX-License-Identifier: MIT */
/* The drain's view of the memory that it shares with the engine. */
#ifndef OD_DRAIN_SHARED_H
#define OD_DRAIN_SHARED_H

#include "kernel/core/session.h"

#include <stddef.h>
#include "kernel/user/postbox.h"

/* Anything here can change at any moment: load a field once, then check the copy. */
extern struct od_session *session;
extern struct od_freeze *freeze; /* NULL for the kernel recorder */
extern struct od_postbox *postbox; /* likewise */

#define load(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define publish(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)

/* Creates the session and sends it down @socket. Returns 0 or a negative errno. */
int shared_open(int socket, const struct od_facts *facts);

/* Like it, but sends nothing. Returns the descriptor of the session's memory. */
int shared_create(const struct od_facts *facts);

/* Sends a message of one byte, with @count descriptors. Returns 0 or a negative errno. */
int shared_send(int socket, const int *fds, size_t count);

/* Maps the session that the kernel keeps behind @device. Returns 0 or a negative errno. */
int shared_open_device(int device, const struct od_facts *facts);

/* How many channels may be in use; never more than OD_CHANNELS. */
__u32 shared_channel_count(void);

/* Returns NULL if the ring cannot be mapped. Calls must not overlap. */
const __u8 *shared_ring(__u32 channel);

/* Gives a ring's memory back to the system. The kernel recorder keeps it for the next task. */
void shared_release_ring(__u32 channel);

void shared_raise_progress(struct od_channel *channel);
void shared_wake(struct od_channel *channel);

/* Sets a futex in the session, and wakes all who wait for that. */
void shared_announce(__u32 *word, __u32 value);

/* Interrupts the channel's task, unless its role rules that out. It must be a recorded one. */
void shared_poke(struct od_channel *channel);

#endif

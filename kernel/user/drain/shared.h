/* SPDX-License-Identifier: MIT */
/* The drain's view of the memory that it shares with the engine. */
#ifndef OD_DRAIN_SHARED_H
#define OD_DRAIN_SHARED_H

#include "kernel/core/session.h"

/* Anything here can change at any moment: load a field once, then check the copy. */
extern struct od_session *session;

#define load(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define publish(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)

/* Creates the session and sends it down @socket. Returns 0 or a negative errno. */
int shared_open(int socket, const struct od_facts *facts);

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

#endif

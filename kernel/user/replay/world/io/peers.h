/* SPDX-License-Identifier: MIT */
/*
 * What a peer outside the replay sees of a connection, beside its bytes.
 *
 * Recorded peers send what they sent, whatever the changed program does. A real one would wait for
 * its answer, or for the end of the stream. So a program that needs later input before it gives
 * either has hung its peer, although the bytes come out the same. Each finding is an
 * od_socket_mark.
 */
#ifndef OD_REPLAY_IO_PEERS_H
#define OD_REPLAY_IO_PEERS_H

#include "kernel/abi/tuning.h"
#include "kernel/user/replay/base/world.h"

/* What the recorded program had given a connection by now, and the changed one may not have. */
struct od_debt {
	struct od_object *next;
	__u32 unpaid; /* the first recorded output that has not been sent in full */
	__u32 last_output, last_input; /* the latest steps that were passed, and read */
	__u32 last_peeked; /* the latest input that a peek has seen to its end */
	__u64 paid; /* the bytes before @unpaid */
	__u64 since, closing_since; /* when an answer, and the closing, fell due */
	bool listed;
	bool close_dropped; /* a descriptor is open that the recorded program closed */
};

void od_forget_debt(struct od_object *object);
/* Whether @step ends a connection that the changed program still has open. */
bool od_owes_closing(const struct od_step *step);
/* @step, of a changed replay, has been matched or deleted. */
void od_note_due(const struct od_step *step, bool matched);
/* The program has read the input at @position from @object. */
void od_note_input(struct od_object *object, __u32 position);
/* Likewise, a signal from outside has come. */
void od_note_outside_signal(const struct od_step *step);
/* The current call waits, and only the next input of @source ends that, unless time does. */
void od_note_starving(const struct od_object *source);
/* A timeout is about to move the replay's time on to @time. */
void od_note_delay(__u64 time);
/* The peer of @object is about to see the end of the stream. */
void od_note_closing(struct od_object *object, bool for_good);
/* At the end of the replay, marks the connections that should have been closed. */
void od_mark_unclosed(void);
/* The current call sends on @object, to the outside. */
void od_note_sending(struct od_task *task, struct od_object *object);
/* The program reads @object, or waits for it. */
void od_note_listening(const struct od_object *object);

#endif

/* SPDX-License-Identifier: MIT */
/* Messages to the explorer. */
#ifndef OD_REPLAY_BASE_CHANNEL_H
#define OD_REPLAY_BASE_CHANNEL_H

#include "kernel/abi/control.h"
#include "kernel/user/sys.h"

void od_send_message(enum od_message_type type, __u64 value, const void *body, __u64 size);
/* Waits for the reply. @fd, if not NULL, receives the descriptor that comes with it. */
struct od_reply od_receive_reply(int *fd);
void od_end(enum od_ending ending, const char *format, ...)
	__attribute__((noreturn, format(printf, 2, 3)));
/*
 * These report an answer that the recording did not hold. An assumption is one that the recorded
 * machine could have given. A guess may have steered the program, so no pass is earned after it.
 */
void od_assume(const char *format, ...) __attribute__((format(printf, 1, 2)));
void od_guess(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Something cannot be compared. That too withholds a pass, but explains no difference. */
void od_doubt(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* od_scratch that cannot fail. */
void *od_room(__u64 size);
/* Whether the explorer may give directives. */
bool od_takes_directives(void);

#endif

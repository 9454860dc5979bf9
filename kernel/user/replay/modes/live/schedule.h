/* SPDX-License-Identifier: MIT */
/* Real time, and who runs in it. */
#ifndef OD_REPLAY_MODES_LIVE_SCHEDULE_H
#define OD_REPLAY_MODES_LIVE_SCHEDULE_H

#include "kernel/user/replay/base/world.h"

void od_live_start_clock(void);
/* Signal numbers come from @fd, a byte each. */
void od_host_attach_signals(int fd);
/* Makes @object stand for the host's descriptor @fd, which it then owns. */
void od_host_attach(struct od_object *object, int fd);
void od_host_detach(struct od_object *object);
__u32 od_host_readiness(struct od_object *object);
/* Takes in what has happened on the host, waiting for at most @nanoseconds. */
void od_host_poll(__u64 nanoseconds);
/* Waits until the host has one of @events for @object. */
enum od_wake od_host_await(struct od_task *task, struct od_object *object, __u32 events,
			   __u64 deadline);
/* Sleeps until some task can run, and returns it. */
struct od_task *od_live_choose(void);
/* At each event of a live task: reads the clock, and lets others run once its slice is used. */
void od_live_arrive(struct od_task *task);

#endif

/* SPDX-License-Identifier: MIT */
/* Which objects are ready, and who watches them. */
#ifndef OD_REPLAY_IO_READINESS_H
#define OD_REPLAY_IO_READINESS_H

#include "kernel/abi/plan.h"
#include "kernel/user/replay/base/world.h"

/* One epoll set's interest in one descriptor. */
struct od_watch {
	struct od_watch *next_of_object, *next_of_set, **link_of_set;
	struct od_object *set, *object;
	int fd;
	__u32 events; /* 0 once a one-shot watch has fired */
	__u64 data;
	bool edge; /* something has happened since it was last reported */
	bool added; /* the recording did not make or change it so */
	bool turned; /* the change made it edge-triggered */
	__u32 stamp;
};

#define OD_READABLE (POLLIN | POLLRDNORM)
#define OD_WRITABLE (POLLOUT | POLLWRNORM)

__u32 od_set_readiness(struct od_object *set);
/* The poll bits that the world gives it now. */
__u32 od_readiness(struct od_object *object);
/* @step, a wait for readiness, has been matched or deleted. */
void od_note_announcements(const struct od_step *step);
/* Whether input that an edge-triggered @watch has not reported would wake it. */
bool od_has_fresh_input(const struct od_watch *watch);
__u32 od_watch_readiness(const struct od_watch *watch);
/* Something has happened to it. If @unrecorded, matched waits must report that too. */
void od_touch(struct od_object *object, bool unrecorded);
/* A recorded wait reported @link, and no call took that report. */
void od_miss_readiness(const struct od_link *link);
/* The objects that are ready but unrecorded. */
struct od_object *od_ready_unrecorded(void);
struct od_watch *od_find_watch(const struct od_object *set, const struct od_object *object);
/* Turns a set round, so that it begins with @watch. */
void od_rotate_set(struct od_watch *watch);
void od_drop_watches(struct od_object *object);
void od_replay_watch(struct od_task *task);
/* Something has happened to @object that the recording does not have. */
void od_rouse(const struct od_object *object);

#endif

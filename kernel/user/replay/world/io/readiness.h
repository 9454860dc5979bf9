/* SPDX-License-Identifier: MIT */
/* Which objects are ready, and who watches them. */
#ifndef OD_REPLAY_IO_READINESS_H
#define OD_REPLAY_IO_READINESS_H

#include "kernel/abi/plan.h"
#include "kernel/user/replay/base/world.h"

/*
 * One epoll set's interest in one descriptor. A set's list has those with an @edge in the order
 * in which Linux would report them.
 */
struct od_watch {
	struct od_watch *next_of_object, *next_of_set, **link_of_set;
	struct od_object *set, *object;
	int fd;
	__u32 events; /* 0 once a one-shot watch has fired */
	__u64 data;
	bool edge; /* something has happened since it was last reported, or last found not ready */
	bool added; /* the recording did not make or change it so */
	bool turned; /* the change made it edge-triggered */
	bool exclusive;
	bool inside; /* its object was, when it was made */
	__u32 stamp;
};

/* The @state of an epoll set. */
struct od_watches {
	struct od_watch *first, **end;
	struct od_watch *active; /* none before this one is ready until it is touched */
	__u32 others; /* how many are not on an object inside the replay */
};

#define OD_READABLE (POLLIN | POLLRDNORM)
#define OD_WRITABLE (POLLOUT | POLLWRNORM)
/* The events for which a socket wakes its watchers. */
#define OD_ARRIVAL (OD_READABLE | POLLPRI | POLLRDBAND)
#define OD_ROOM (OD_WRITABLE | POLLWRBAND)
#define OD_ALL_EVENTS 0xffffu

/* Goes through nothing if @set is no epoll set. */
#define od_for_each_watch(watch, set)                                                              \
	for (struct od_watch *watch = od_first_watch(set); watch; watch = watch->next_of_set)

/* Likewise, but only through those that may be ready. */
#define od_for_each_active_watch(watch, set)                                                       \
	for (struct od_watch *watch = od_first_active_watch(set); watch; watch = watch->next_of_set)

struct od_watch *od_first_active_watch(const struct od_object *set);
/* Whether it is an epoll set that watches only objects inside the replay. */
bool od_watches_only_inside(const struct od_object *set);
struct od_watch *od_first_watch(const struct od_object *set);
/* The poll bits that the world gives it now. */
__u32 od_readiness(struct od_object *object);
/* @step, a wait for readiness, has been matched or deleted. */
void od_note_announcements(const struct od_step *step);
/* Whether the change has made a watch on it edge-triggered. */
bool od_has_turned_watch(const struct od_object *object);
/* Whether input that an edge-triggered @watch has not reported would wake it. */
bool od_has_fresh_input(const struct od_watch *watch);
__u32 od_watch_readiness(const struct od_watch *watch);
/* Something has happened to it. If @unrecorded, matched waits must report that too. */
void od_touch(struct od_object *object, bool unrecorded);
/* Likewise, but it is an edge only for the watches that ask for one of @events. */
void od_touch_for(struct od_object *object, __u32 events, bool unrecorded);
/* Gives @watch an edge, and makes it the last of its set. */
void od_queue_watch(struct od_watch *watch);
/* @watch has been found not ready. It may move to the front of its set. */
void od_rest_watch(struct od_watch *watch);
/* Takes it out of its set's list. */
void od_unlist_watch(struct od_watch *watch);
/* A recorded wait reported @link, and no call took that report. */
void od_miss_readiness(const struct od_link *link);
/* The objects that are ready but unrecorded. */
struct od_object *od_ready_unrecorded(void);
struct od_watch *od_find_watch(const struct od_object *set, const struct od_object *object);
/* The set's watch on another descriptor for the same object, or NULL. */
struct od_watch *od_next_watch(const struct od_watch *watch);
/* Something has happened to @object that the recording does not have. */
void od_wake_waiters(const struct od_object *object);

#endif

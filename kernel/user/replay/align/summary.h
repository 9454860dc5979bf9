/* Describes the current call and its task's log to the policy in candidates.h. */
#ifndef OD_REPLAY_ALIGN_SUMMARY_H
#define OD_REPLAY_ALIGN_SUMMARY_H

#include "kernel/user/replay/align/candidates.h"
#include "kernel/user/replay/base/world.h"

struct od_plan_key;

/* The steps of @task from the position @next up to @last, as its current call sees them. */
struct od_log_window {
	struct od_window window;
	struct od_task *task;
	__u32 next, last;
};

struct od_log_window od_window_on(struct od_task *task, __u32 next, __u32 last);
/* @key is that of the call. */
struct od_call_summary od_summarize_call(struct od_task *task, const struct od_plan_key *key);
/* Whether the current call connects to an address at which the recorded program had a peer. */
bool od_calls_recorded_peer(const struct od_task *task);

#endif

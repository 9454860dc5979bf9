/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One recording: what its tasks share with each other and with the drain.
 *
 * The drain can write anything to @shared and to the rings, at any time. So the kernel keeps its
 * own copy of all that it relies on, and bounds each index that it reads there.
 */
#ifndef OD_LINUX_RECORDING_H
#define OD_LINUX_RECORDING_H

#include <linux/kref.h>
#include <linux/path.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include "task.h"

/* The rest of an od_session is the user host's. */
#define OD_SHARED_SIZE PAGE_ALIGN(offsetof(struct od_session, engine))

/* Recording must not get the program killed for lack of memory. */
#define OD_GFP (GFP_KERNEL_ACCOUNT | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)

/* Orders the changes to the files or names that hash to it. */
struct od_turnstile {
	u64 serial; /* the last one given out */
	bool taken; /* by the holder of @serial */
};

/* A request that the drain has not taken yet. It holds what it points to. */
struct od_message {
	struct list_head link;
	struct od_request request;
	struct file *file; /* for OD_ASK_STORE */
	struct path root, base; /* for OD_ASK_PATH */
	char text[];
};

struct od_recording {
	struct kref users; /* the device's file, and each task */
	const struct cred *cred; /* the drain's */
	struct pid_namespace *pids; /* likewise */
	struct od_session *shared;
	struct pid *admitted; /* the thread that may join; set once */
	bool confined; /* that thread had a seccomp filter as it joined */
	bool stopped; /* never cleared */
	atomic_t last_request;
	wait_queue_head_t news; /* for the drain */
	wait_queue_head_t progress; /* for tasks that wait for the drain */
	wait_queue_head_t turns; /* for tasks that wait for each other */
	u64 paths[1 << 14]; /* hashes of the requests about paths that were made */
	atomic64_t redirections; /* counts the calls after which those no longer hold */
	u64 written[1 << 10]; /* hashes of the files that were mapped shared and writable */
	char *rings[OD_CHANNELS]; /* each is set once, by a task that has claimed its channel */

	spinlock_t lock; /* for all that follows */
	bool closed; /* the drain has gone */
	u32 tasks, last_task, channels_used;
	u32 message_count;
	struct list_head messages;
	DECLARE_BITMAP(claimed, OD_CHANNELS);
	struct od_turnstile turnstiles[1 << 12];
};

/* switch.c */
/* Keeps the recorder on until the release. Returns false if it is off. */
bool od_switch_hold(void);
void od_switch_release(void);

/* device.c */
int od_device_add(void);
void od_device_remove(void);

/* recording.c */
/* The current task becomes its drain. Returns an ERR_PTR if it fails. */
struct od_recording *od_recording_new(void);
void od_recording_put(struct od_recording *recording);
bool od_recording_runs(struct od_recording *recording);
/* Whether the drain may ptrace the current task, going by their credentials. */
bool od_may_record(const struct od_recording *recording);
/* Sets the task's @id, @index and @ring. Returns 0 or a negative errno. */
int od_channel_open(struct od_task *task);
void od_channel_close(struct od_task *task);

/* requests.c */
struct od_message *od_message_new(enum od_ask ask, const char *text);
void od_message_free(struct od_message *message);
/* Returns NULL if none waits. */
struct od_message *od_message_take(struct od_recording *recording);
/* Makes a request that has no answer. */
void od_tell(struct od_recording *recording, enum od_ask ask, s64 value, const char *text);
/* Consumes @message, which may be NULL. Returns false if no answer came. */
bool od_ask(struct od_task *task, struct od_message *message, u32 *answer);

#endif

// SPDX-License-Identifier: GPL-2.0
/* The life of a recording, and of its channels. */
#include <linux/cred.h>
#include <linux/pid_namespace.h>
#include <linux/sched/coredump.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "recording.h"

struct od_recording *od_recording_new(void)
{
	struct od_recording *recording __free(kvfree) = kvzalloc(sizeof(*recording), OD_GFP);

	if (!recording)
		return ERR_PTR(-ENOMEM);
	recording->shared = __vmalloc(OD_SHARED_SIZE, OD_GFP | __GFP_ZERO);
	if (!recording->shared)
		return ERR_PTR(-ENOMEM);
	if (!od_switch_hold()) {
		vfree(recording->shared);
		return ERR_PTR(-ENODEV);
	}
	kref_init(&recording->users);
	recording->cred = get_current_cred();
	recording->pids = get_pid_ns(task_active_pid_ns(current));
	init_waitqueue_head(&recording->news);
	init_waitqueue_head(&recording->progress);
	init_waitqueue_head(&recording->turns);
	spin_lock_init(&recording->lock);
	INIT_LIST_HEAD(&recording->messages);
	return_ptr(recording);
}

static void release(struct kref *users)
{
	struct od_recording *recording = container_of(users, struct od_recording, users);

	for (u32 i = 0; i < recording->channels_used; i++)
		vfree(recording->rings[i]);
	vfree(recording->shared);
	put_pid(recording->admitted);
	put_pid_ns(recording->pids);
	put_cred(recording->cred);
	kvfree(recording);
	od_switch_release();
}

void od_recording_put(struct od_recording *recording)
{
	kref_put(&recording->users, release);
}

bool od_recording_runs(struct od_recording *recording)
{
	if (READ_ONCE(recording->shared->state) != OD_SESSION_RECORDING)
		WRITE_ONCE(recording->stopped, true);
	return !READ_ONCE(recording->stopped);
}

static bool may_trace_all(const struct cred *drain, struct user_namespace *users)
{
	return !security_capable(drain, users, CAP_SYS_PTRACE, CAP_OPT_NOAUDIT);
}

static bool is_same_user(const struct cred *drain, const struct cred *task)
{
	return uid_eq(drain->uid, task->uid) && uid_eq(drain->uid, task->euid) &&
	       uid_eq(drain->uid, task->suid) && gid_eq(drain->gid, task->gid) &&
	       gid_eq(drain->gid, task->egid) && gid_eq(drain->gid, task->sgid) &&
	       drain->user_ns == task->user_ns &&
	       cap_issubset(task->cap_permitted, drain->cap_permitted);
}

/* The credential tests of ptrace_may_access(), which cannot be asked on another's behalf. */
bool od_may_record(const struct od_recording *recording)
{
	const struct cred *drain = recording->cred, *task = current_cred();

	if (!is_same_user(drain, task) && !may_trace_all(drain, task->user_ns))
		return false;
	return get_dumpable(current->mm) == SUID_DUMP_USER ||
	       may_trace_all(drain, current->mm->user_ns);
}

/* A channel is free once its task has left it, and the drain has taken what was left. */
static int claim_channel(struct od_recording *recording)
{
	struct od_session *shared = recording->shared;
	unsigned long index;

	guard(spinlock)(&recording->lock);
	for_each_clear_bit(index, recording->claimed, OD_CHANNELS) {
		/* Pairs with the drain's store, which comes after it has reset the channel. */
		if (smp_load_acquire(&shared->channels[index].state) != OD_CHANNEL_FREE)
			continue;
		__set_bit(index, recording->claimed);
		recording->channels_used = max_t(u32, recording->channels_used, index + 1);
		WRITE_ONCE(shared->channels_used, recording->channels_used - 1);
		return index;
	}
	return -EAGAIN;
}

int od_channel_open(struct od_task *task)
{
	struct od_recording *recording = task->recording;
	int index = claim_channel(recording);
	struct od_channel *channel;
	char *bytes;

	if (index < 0)
		return index;
	bytes = recording->rings[index] ?: __vmalloc(OD_RING_SIZE, OD_GFP | __GFP_ZERO);
	/* Pairs with the load in the fault handler of the drain's mapping. */
	smp_store_release(&recording->rings[index], bytes);

	guard(spinlock)(&recording->lock);
	if (!bytes) {
		__clear_bit(index, recording->claimed);
		return -ENOMEM;
	}
	recording->tasks++;
	channel = &recording->shared->channels[index];
	task->index = index;
	task->ring = (struct od_ring){ .channel = channel, .bytes = bytes };
	task->id = ++recording->last_task;
	channel->task = task->id;
	channel->pid = task_tgid_nr_ns(task->thread, recording->pids);
	channel->tid = task_pid_nr_ns(task->thread, recording->pids);
	/* The drain reads the fields once it has seen the state. */
	smp_store_release(&channel->state, OD_CHANNEL_OPEN);
	return 0;
}

void od_channel_close(struct od_task *task)
{
	struct od_recording *recording = task->recording;

	/* The drain must see the last head once it has seen the state. */
	smp_store_release(&recording->shared->channels[task->index].state, OD_CHANNEL_CLOSED);

	guard(spinlock)(&recording->lock);
	__clear_bit(task->index, recording->claimed);
	if (!--recording->tasks)
		wake_up(&recording->news);
}

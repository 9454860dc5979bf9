// SPDX-License-Identifier: MIT
#include "kernel/user/drain/rings.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "kernel/user/drain/output.h"
#include "kernel/user/drain/proc.h"
#include "kernel/user/drain/shared.h"
#include "logfmt/bounds.h"

/* Bytes wait in their ring until they make a frame that is worth its cost, or until a flush. */
#define SMALL_FRAME (OD_RING_SIZE / 8)
#define LARGE_FRAME (OD_RING_SIZE / 2)

#define LEAST_PAUSE (MILLISECOND / 20)
#define BUSY_PAUSE (4 * MILLISECOND)
#define IDLE_PAUSE (64 * MILLISECOND)
#define FLUSH_PERIOD (250 * MILLISECOND)
#define DEATH_CHECK_PERIOD (500 * MILLISECOND)
#define DEPARTED_MEMORY (2 * SECOND)

/* What the drain knows of a channel, out of the program's reach. */
struct reader {
	__u64 tail;
	__u32 task;
	bool seemed_dead;
	__u32 owner; /* for a helper: the task whose part of the snapshot gets its pages */
};

/* The last post of a channel's task whose file is stored. */
struct release {
	__u32 task, serial;
	__u64 head, time;
};

struct departure {
	pid_t pid;
	__s64 time;
};

static pthread_t thread;
static bool pids_are_local;
static clockid_t server_clock; /* the CPU time of the thread that serves requests */
static atomic_bool serving;

/* It has a lock of its own, since the other is held while frames are compressed. */
static pthread_mutex_t releases_lock = PTHREAD_MUTEX_INITIALIZER;
static struct release releases[OD_CHANNELS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all that follows */
static pthread_cond_t wake_up = PTHREAD_COND_INITIALIZER;
static bool finishing, dropping;
static struct reader readers[OD_CHANNELS];
static struct departure departures[1024];
static size_t departure_count;
static __u64 drained, drained_at_flush; /* bytes, over all channels */
static __s64 flush_time;
static __s64 mark_time; /* up to which all events have been taken, since the flush began */
static bool all_marked; /* every event so far is older than the last mark */

static struct cut cut;
static enum copying copying;
static __u32 awaited_attempt; /* its helpers wait for owners */
static __u32 helpers; /* that have an owner, and are not done */
static __u32 task_base; /* of the current log */

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const __u32 *)left, *(const __u32 *)right);
}

static bool is_helper(__u32 index)
{
	return freeze && load(session->channels[index].role) >= OD_ROLE_FORKING;
}

static bool has_to_wait(__u32 index)
{
	return is_helper(index) && !readers[index].owner && awaited_attempt &&
	       load(session->channels[index].attempt) == awaited_attempt;
}

static void give_up(const char *reason)
{
	dropping = true;
	output_stop(reason);
}

static void log_bytes(__u32 index, size_t offset, size_t size)
{
	const __u8 *ring = shared_ring(index);
	const struct reader *reader = &readers[index];

	if (!ring)
		return give_up("out of memory");
	if (reader->owner)
		output_frame(NEXT_LOG, OD_FRAME_SNAPSHOT, reader->owner, ring + offset, size);
	if (is_helper(index))
		return;
	/* It was taken for dead. */
	if (reader->task <= cut.base &&
	    !bsearch(&reader->task, cut.carried, cut.count, sizeof(*cut.carried), by_value))
		copying = COPYING_FAILED;
	output_frame(ALL_LOGS, OD_FRAME_EVENTS, reader->task, ring + offset, size);
}

void rings_release(const struct od_post *post)
{
	pthread_mutex_lock(&releases_lock);
	releases[post->channel] =
		(struct release){ post->task, post->serial, post->head, post->time };
	pthread_mutex_unlock(&releases_lock);
}

/* Lowers *@head to before the events that may name a file which is not stored yet, if any. */
static bool holds_back(__u32 index, __u32 task, __u64 *head)
{
	__u32 posted = load(session->channels[index].posted);
	struct release release;

	pthread_mutex_lock(&releases_lock);
	release = releases[index].task == task ? releases[index] : (struct release){ 0 };
	pthread_mutex_unlock(&releases_lock);
	if (posted <= release.serial)
		return false;
	*head = MIN(*head, MAX(release.head, readers[index].tail));
	mark_time = MIN(mark_time, (__s64)release.time - 1);
	return true;
}

/* Takes the ring's bytes if there are at least @least. Returns false if some must wait. */
static bool take_bytes(__u32 index, __u64 least)
{
	struct od_channel *channel = &session->channels[index];
	struct reader *reader = &readers[index];
	__u64 head = load(channel->head), gap = load(channel->gap);
	__u32 task = load(channel->task);
	bool is_whole = !holds_back(index, task, &head);

	if (head - reader->tail < least)
		return is_whole;
	if (!reader->task)
		reader->task = task;
	if (head - reader->tail > OD_RING_SIZE || !task || task != reader->task) {
		give_up("the program overwrote the recorder's memory");
		return true;
	}
	while (reader->tail != head) {
		size_t offset = reader->tail % OD_RING_SIZE;
		size_t size = MIN(MIN(head - reader->tail, OD_RING_SIZE - offset), LARGE_FRAME);

		if (gap && gap == reader->tail) {
			size = MIN(head - reader->tail, OD_RING_SIZE - offset);
		} else {
			if (gap > reader->tail)
				size = MIN(size, gap - reader->tail);
			if (!dropping)
				log_bytes(index, offset, size);
			drained += size;
		}
		reader->tail += size;
		publish(channel->tail, reader->tail);
		shared_raise_progress(channel);
		if (load(channel->waiting))
			shared_wake(channel);
	}
	return is_whole;
}

static void free_channel(__u32 index)
{
	struct od_channel *channel = &session->channels[index];

	departures[departure_count++ % ARRAY_SIZE(departures)] =
		(struct departure){ .pid = load(channel->pid), .time = now(CLOCK_MONOTONIC) };
	if (readers[index].owner && load(channel->role) != OD_ROLE_COPIED)
		copying = COPYING_FAILED;
	if (readers[index].owner && !--helpers && copying == COPYING)
		copying = COPIED;
	shared_release_ring(index);
	readers[index] = (struct reader){ 0 };
	channel->task = channel->pid = channel->tid = channel->waiting = channel->posted = 0;
	channel->answered = channel->answer = channel->role = channel->attempt = 0;
	channel->head = channel->tail = channel->gap = 0;
	publish(channel->state, OD_CHANNEL_FREE);
}

static void visit(__u32 index, __u64 least)
{
	if (has_to_wait(index))
		return;
	switch (load(session->channels[index].state)) {
	case OD_CHANNEL_FREE:
	case OD_CHANNEL_CLAIMED:
		break;
	case OD_CHANNEL_OPEN:
		take_bytes(index, least);
		break;
	case OD_CHANNEL_CLOSED:
		if (take_bytes(index, 1))
			free_channel(index);
		break;
	default:
		give_up("the program overwrote the recorder's memory");
	}
}

static void visit_all(__u64 least)
{
	__u32 count = shared_channel_count();

	for (__u32 index = 0; index < count; index++)
		visit(index, least);
}

static void flush(void)
{
	bool last = !output_active(), idle;

	/* The clock comes first: an event that had finished by then is below the head we read. */
	mark_time = flush_time = now(CLOCK_MONOTONIC);
	visit_all(1);
	idle = drained == drained_at_flush && mark_time == flush_time;
	if (!dropping && !(idle && all_marked) && mark_time > 0)
		output_frame(ALL_LOGS, OD_FRAME_MARK, 0, &mark_time, sizeof(mark_time));
	all_marked = idle;
	drained_at_flush = drained;
	dropping |= last;
}

/*
 * A log that is cut short is good up to its last mark. So marks follow growth as well as time,
 * and a fast program that hits the size limit early still keeps most of what was written.
 */
static bool flush_is_due(__s64 time)
{
	return time - flush_time >= FLUSH_PERIOD || drained - drained_at_flush > drained / 8 ||
	       (!dropping && !output_active());
}

/* A thread changes its id during exec, so it must be missing twice in a row. */
static void close_if_dead(__u32 index)
{
	struct od_channel *channel = &session->channels[index];
	__u32 open = OD_CHANNEL_OPEN;
	bool dead = load(channel->state) == OD_CHANNEL_OPEN &&
		    (is_helper(index)
			     ? load(channel->tid) && proc_has_ended(load(channel->tid))
			     : tgkill(load(channel->pid), load(channel->tid), 0) && errno == ESRCH);

	if (dead && readers[index].seemed_dead)
		__atomic_compare_exchange_n(&channel->state, &open, OD_CHANNEL_CLOSED, false,
					    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	readers[index].seemed_dead = dead;
}

static void rest(__s64 pause)
{
	__s64 end = now(CLOCK_MONOTONIC) + pause;
	struct timespec deadline = { .tv_sec = end / SECOND, .tv_nsec = end % SECOND };

	pthread_cond_clockwait(&wake_up, &lock, CLOCK_MONOTONIC, &deadline);
}

/* A request that is stuck, on a dead disk or a full stderr, must not keep the program waiting. */
static void beat(void)
{
	static __s64 seen;
	__s64 used = serving ? now(server_clock) : 0;

	if (!used || used != seen)
		__atomic_add_fetch(&session->heartbeat, 1, __ATOMIC_RELAXED);
	seen = used;
}

static void *poll_rings(void *unused)
{
	__s64 pause = BUSY_PAUSE, death_check_time = 0;
	__u64 seen = 0;

	pthread_mutex_lock(&lock);
	while (!finishing) {
		__s64 time = now(CLOCK_MONOTONIC);

		beat();
		/* Each channel can be taken at most once before the next round. */
		if (load(session->last_task) - task_base >= OD_MAX_TASKS - 3 * OD_CHANNELS)
			output_stop(
				"the program has made more threads and processes than a log holds");
		if (pids_are_local && time - death_check_time >= DEATH_CHECK_PERIOD) {
			for (__u32 index = shared_channel_count(); index--;)
				close_if_dead(index);
			death_check_time = time;
		}
		visit_all(SMALL_FRAME);
		if (flush_is_due(time))
			flush();

		/* Aim to find a small frame on each round. */
		if (drained - seen >= 2 * SMALL_FRAME)
			pause = MAX(MIN(pause / 2, BUSY_PAUSE), LEAST_PAUSE);
		else if (drained - seen < SMALL_FRAME)
			pause = MIN(2 * pause, IDLE_PAUSE);
		seen = drained;
		rest(pause);
	}
	pthread_mutex_unlock(&lock);
	return unused;
}

int rings_start(bool local)
{
	pids_are_local = local;
	pthread_getcpuclockid(pthread_self(), &server_clock);
	return -pthread_create(&thread, NULL, poll_rings, NULL);
}

void rings_note_serving(bool now_serving)
{
	serving = now_serving;
}

/* A socket wakes its reader on the sender's processor, so the work is left to the other thread. */
void rings_hurry(void)
{
	pthread_mutex_lock(&lock);
	pthread_cond_signal(&wake_up);
	pthread_mutex_unlock(&lock);
}

void rings_flush(void)
{
	pthread_mutex_lock(&lock);
	flush();
	pthread_mutex_unlock(&lock);
}

void rings_finish(void)
{
	pthread_mutex_lock(&lock);
	finishing = true;
	pthread_cond_signal(&wake_up);
	pthread_mutex_unlock(&lock);
	pthread_join(thread, NULL);
	rings_flush();
}

void rings_await_helpers(__u32 attempt)
{
	pthread_mutex_lock(&lock);
	awaited_attempt = attempt;
	for_each(reader, readers, shared_channel_count()) reader->owner = 0;
	helpers = 0;
	free(cut.carried);
	cut = (struct cut){ 0 };
	pthread_mutex_unlock(&lock);
}

void rings_cut(struct cut made)
{
	pthread_mutex_lock(&lock);
	cut = made;
	copying = COPYING;
	all_marked = false;
	pthread_mutex_unlock(&lock);
}

void rings_route(const struct route *routes, size_t count)
{
	pthread_mutex_lock(&lock);
	for_each(route, routes, count) readers[route->channel].owner = route->task;
	helpers = count;
	pthread_cond_signal(&wake_up);
	pthread_mutex_unlock(&lock);
}

enum copying rings_copying(void)
{
	return __atomic_load_n(&copying, __ATOMIC_SEQ_CST);
}

void rings_note_promotion(void)
{
	pthread_mutex_lock(&lock);
	task_base = cut.base;
	pthread_mutex_unlock(&lock);
}

bool rings_serve_process(pid_t pid)
{
	for (__u32 index = shared_channel_count(); index--;)
		if (load(session->channels[index].pid) == (__u32)pid)
			return pid > 0;
	return false;
}

bool rings_know_process(pid_t pid)
{
	__s64 since = now(CLOCK_MONOTONIC) - DEPARTED_MEMORY;
	bool known;

	pthread_mutex_lock(&lock);
	known = rings_serve_process(pid);
	for (size_t i = 0; i < ARRAY_SIZE(departures); i++)
		known |= departures[i].pid == pid && departures[i].time > since;
	pthread_mutex_unlock(&lock);
	return known && pid > 0;
}

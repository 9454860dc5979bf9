// SPDX-License-Identifier: MIT
#include "kernel/user/replay/align/passages.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/align/fit.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/spool.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/world/objects/objects.h"

#define KINDS 6
#define GAPS 32

/* The reads of one clock, or the draws of one size. */
struct kind {
	__u32 key;
	__u32 reads;
	__u32 given; /* the step whose value went out last, or the passage's start */
	__u32 gaps;
	__u32 ends[GAPS]; /* how many reads had come at each added write that followed some */
};

struct od_passage {
	__u32 start;
	__u32 end; /* once it has been looked for; the plan's end if there is none */
	bool has_added_write; /* after a read */
	bool has_strayed; /* in this passage of the task or an earlier one */
	__u32 kinds;
	struct kind of[KINDS];
};

static bool is_read(int family)
{
	return family == OD_CLOCK || family == OD_RANDOM;
}

static bool may_wait(int family, __u32 object)
{
	int kind = od_recorded_object(object)->kind;

	if (family == OD_READ)
		return object == OD_STDIN || (kind != OD_OBJECT_FILE && kind != OD_OBJECT_STREAM);
	return family == OD_POLL || family == OD_ACCEPT || family == OD_SLEEP ||
	       family == OD_WAIT || family == OD_SIGWAIT;
}

static bool ends_passage(const struct od_step *step)
{
	return step->family == OD_WRITE || may_wait(step->family, step->object);
}

/* For time or for input, and not only for another thread. */
static bool has_waited(const struct od_step *step)
{
	if (step->family == OD_FUTEX)
		return od_result_of(step) == -ETIMEDOUT;
	return may_wait(step->family, step->object) &&
	       !od_is_event(step, OD_EVENT_SYSCALL, __NR_sched_yield);
}

static __u32 end_of(struct od_passage *passage)
{
	const struct od_step *step = od_step_at(passage->start);

	if (passage->end)
		return passage->end;
	do
		step = od_step_at(step->next);
	while (step && !ends_passage(step));
	return passage->end = step ? od_position(step) : od_plan->end_step;
}

static __u32 key_of_step(const struct od_step *step)
{
	return step->family == OD_RANDOM ? od_key_mix(step->key, od_result_of(step)) : step->key;
}

/* The passage's first read of this kind after @position, or NULL. */
static const struct od_step *find_read(struct od_passage *passage, __u32 key, __u32 position)
{
	while ((position = od_step_at(position)->next) && position < end_of(passage))
		if (is_read(od_step_at(position)->family) &&
		    key_of_step(od_step_at(position)) == key)
			return od_step_at(position);
	return NULL;
}

static struct kind *kind_of_call(struct od_task *task)
{
	struct od_passage *passage = task->passage;
	__u32 key = od_is_call(task, OD_RANDOM) ? od_key_mix(task->key, task->call.data.size)
						: task->key;
	struct kind *kind = passage->of;

	while (kind < passage->of + passage->kinds && kind->key != key)
		kind++;
	if (kind == passage->of + KINDS)
		return NULL;
	if (kind == passage->of + passage->kinds) {
		passage->kinds++;
		kind->key = key;
		kind->given = passage->start;
		kind->reads = kind->gaps = 0;
	}
	return kind;
}

static bool is_before(const struct od_strays *strays, __u32 passage, __u32 key, __u32 read)
{
	if (strays->passage != passage)
		return strays->passage < passage;
	return strays->key != key ? strays->key < key : strays->end <= read;
}

/* The first that end after the kind's next read, or else its last; NULL if it has none. */
static const struct od_strays *find_strays(__u32 passage, const struct kind *kind)
{
	const struct od_strays *all = (const void *)((char *)od_control + od_control->strays);
	__u32 low = 0, high = od_control->stray_count;

	while (low < high) {
		__u32 middle = (low + high) / 2;

		if (is_before(&all[middle], passage, kind->key, kind->reads))
			low = middle + 1;
		else
			high = middle;
	}
	for (int back = 0; back < 2; back++)
		if (low - back < od_control->stray_count && all[low - back].passage == passage &&
		    all[low - back].key == kind->key)
			return &all[low - back];
	return NULL;
}

static void assign(struct od_task *task, struct kind *kind)
{
	struct od_passage *passage = task->passage;
	const struct od_strays *strays = find_strays(passage->start, kind);
	const struct od_step *step = strays ? find_read(passage, kind->key, kind->given) : NULL;

	task->strays = strays && strays->first <= kind->reads && kind->reads < strays->end;
	if (step && !task->strays)
		kind->given = od_position(step);
	task->source = step;
}

void od_assign_value(struct od_task *task)
{
	struct od_passage *passage = task->passage;
	struct kind *kind;

	task->source = NULL;
	task->strays = false;
	if (!task->call.row || !od_recorded_task(task->number)->first)
		return;
	if (!passage) {
		passage = task->passage = od_new(struct od_passage);
		passage->start = od_recorded_task(task->number)->first;
	}
	if (!is_read(task->call.row->family) || !(kind = kind_of_call(task)))
		return;
	if (od_control->stray_count)
		assign(task, kind);
	kind->reads++;
}

static __u32 gap_size(const struct kind *kind, __u32 gap)
{
	return kind->ends[gap] - (gap ? kind->ends[gap - 1] : 0);
}

/* Each added write is given as many as the others, as far as there are reads before it. */
static void report_strays(const struct od_passage *passage, const struct kind *kind, __u32 surplus)
{
	struct od_strays found[GAPS];

	surplus = od_min(surplus, kind->ends[kind->gaps - 1]);
	for (__u32 gap = 0; gap < kind->gaps; gap++)
		found[gap] = (struct od_strays){ passage->start, kind->key, kind->ends[gap],
						 kind->ends[gap] };
	for (__u32 gap = 0; surplus; gap = (gap + 1) % kind->gaps) {
		if (found[gap].end - found[gap].first < gap_size(kind, gap)) {
			found[gap].first--;
			surplus--;
		}
	}
	od_spool((struct od_spooled){ OD_SPOOL_STRAYS, kind->gaps * sizeof(*found), 0, 0, 0 },
		 (const char *)found);
}

/* Returns whether there are any. */
static bool look_for_strays(struct od_passage *passage)
{
	bool found = false;

	for (struct kind *kind = passage->of; kind < passage->of + passage->kinds; kind++) {
		const struct od_step *step = od_step_at(passage->start);
		__u32 recorded = 0;

		while (kind->gaps && (step = find_read(passage, kind->key, od_position(step))))
			recorded++;
		if (!recorded || kind->reads <= recorded)
			continue;
		report_strays(passage, kind, kind->reads - recorded);
		found = true;
	}
	return found;
}

static void end_passage(struct od_passage *passage, const struct od_step *step, bool differs)
{
	if (od_position(step) <= passage->start)
		return;
	if (passage->has_added_write && od_position(step) == end_of(passage))
		passage->has_strayed |= look_for_strays(passage);
	od_control->misread += differs && passage->has_strayed;
	od_control->repeated += step->family == OD_WRITE && !differs;
	passage->start = od_position(step);
	passage->end = passage->kinds = 0;
	passage->has_added_write = false;
}

static void note_added_write(struct od_passage *passage)
{
	for (struct kind *kind = passage->of; kind < passage->of + passage->kinds; kind++) {
		if (kind->gaps && kind->ends[kind->gaps - 1] == kind->reads)
			continue;
		kind->gaps += kind->gaps < GAPS;
		kind->ends[kind->gaps - 1] = kind->reads;
		passage->has_added_write = true;
	}
}

/* The passage's end, if that is a write to the same object and of the same size as the call. */
static const struct od_step *find_own_write(const struct od_task *task, struct od_passage *passage)
{
	const struct od_step *end =
		end_of(passage) < od_plan->end_step ? od_step_at(end_of(passage)) : NULL;
	const struct od_sent *sent = od_bytes_of(end, OD_ITEM_SENT, 0);

	return sent && end->key == task->key && sent->offered == task->call.data.size ? end : NULL;
}

/* A read that took a later passage's value leads the alignment there, so that has no last word. */
static void follow_write(struct od_task *task, struct od_passage *passage)
{
	bool fits = task->step && !task->replaced;
	bool in_doubt = !fits || passage->has_added_write || passage->has_strayed;
	const struct od_step *end = in_doubt ? find_own_write(task, passage) : NULL;
	bool differs = end && od_fit(task, end) != OD_FITS;

	if (end && (!differs || !fits || passage->has_added_write))
		end_passage(passage, end, differs);
	else if (fits)
		end_passage(passage, task->step, false);
	else
		note_added_write(passage);
}

void od_follow_passage(struct od_task *task)
{
	struct od_passage *passage = task->passage;
	int family = task->call.row ? task->call.row->family : OD_UNKNOWN;

	if (!passage)
		return;
	if (task->step && has_waited(task->step))
		task->not_before = od_max(task->not_before, od_time_of(task->step));
	if (family == OD_WRITE) {
		follow_write(task, passage);
	} else if (task->step && ends_passage(task->step)) {
		end_passage(passage, task->step, false);
	} else if (family == OD_EXIT) {
		od_free(passage, sizeof(*passage));
		task->passage = NULL;
	}
}

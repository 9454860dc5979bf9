// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/steady/outside.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/io/far_ends.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/signals.h"

/* The recorded binds of sockets that accepted a connection, in their order. */
struct listener {
	struct listener *next;
	const struct od_step *bind;
	bool taken;
};

struct listeners {
	struct listener *first, *last;
};
OD_SHARED(struct listeners, listeners);

static struct od_bytes bytes_of(const struct od_item *item)
{
	return (struct od_bytes){ item ? (void *)od_item_data(item) : NULL, item ? item->size : 0 };
}

static struct od_bytes address_of(const struct listener *listener)
{
	return bytes_of(od_item_of(listener->bind, OD_ITEM_LOCAL, 0)
				?: od_item_of(listener->bind, OD_ITEM_INPUT, 1));
}

static void note_bind(const struct od_step *step)
{
	const struct od_step *input = od_step_at(od_recorded_object(step->object)->first_input);
	struct listener *listener;

	if (od_result_of(step) || !input || input->family != OD_ACCEPT)
		return;
	listener = od_new(struct listener);
	listener->bind = step;
	*(listeners->last ? &listeners->last->next : &listeners->first) = listener;
	listeners->last = listener;
}

static bool is_recorded_process(__u32 pid)
{
	for (__u32 number = 1; number < od_plan->tasks.count; number++)
		if (od_recorded_task(number)->pid == pid)
			return true;
	return false;
}

static bool brought_signal(const struct od_step *step)
{
	const siginfo_t *taken;

	if (od_step_event(step)->kind == OD_EVENT_SIGNAL)
		return od_is_outside_signal(step) && od_signal_of(step)->si_code <= SI_USER &&
		       od_step_event(step)->number != SIGPIPE;
	if (!od_is_event(step, OD_EVENT_SYSCALL, __NR_rt_sigtimedwait) || od_result_of(step) <= 0)
		return false;
	taken = od_bytes_of(step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	return taken && taken->si_code == SI_USER && !is_recorded_process(taken->si_pid);
}

/* The file that @step opened to read, as the recording has stored it; or 0. */
static __u32 version_of(const struct od_step *step)
{
	const struct od_descriptor *descriptor = od_bytes_of(step, OD_ITEM_DESCRIPTOR, 0);

	return descriptor ? descriptor->file : 0;
}

static bool finds_file_changed(const struct od_step *step)
{
	const struct od_file *files = od_section_of(struct od_file, files);
	const struct od_step *first;

	if (step->family != OD_OPEN || !version_of(step) || !step->link_count ||
	    od_recorded_object(od_step_links(step)->object)->flags & OD_OBJECT_WRITTEN)
		return false;
	first = od_step_at(od_find_key(step->key)->first);
	return od_result_of(first) == -ENOENT ||
	       (version_of(first) && memcmp(files[version_of(first)].hash,
					    files[version_of(step)].hash, sizeof(files->hash)));
}

/*
 * Whether @step read what neither a peer, nor stdin, a device or a file in /proc gave. A snapshot
 * does not tell which of its sockets and pipes the program's own tasks write to.
 */
static bool reads_elsewhere(const struct od_step *step)
{
	const struct od_plan_object *object = od_recorded_object(step->object);
	const struct od_step *made = od_step_at(object->created);

	if (!(step->flags & OD_STEP_INPUT) || od_result_of(step) <= 0 || object->peer ||
	    step->family == OD_ACCEPT || step->object == OD_STDIN || od_restores(made))
		return false;
	if (object->kind == OD_OBJECT_SOCKET)
		return !(object->flags & (OD_OBJECT_ACCEPTED | OD_OBJECT_CONNECTED)) &&
		       !(made && made->family == OD_CREATE && od_arg_of(made, 0) == OD_AF_NETLINK);
	return object->kind == OD_OBJECT_STREAM && !(made && made->family == OD_OPEN);
}

static const char *name_of(__u32 object)
{
	return od_section_of(char, names) + od_recorded_object(object)->name;
}

/* Returns false at an input that a steady replay cannot give. */
static bool survey(const struct od_step *step, void (*note)(const struct od_step *step))
{
	__u32 pid = od_recorded_task(step->task)->pid;

	if (od_is_event(step, OD_EVENT_SYSCALL, __NR_bind)) {
		note_bind(step);
	} else if (brought_signal(step) && pid == od_facts->pid) {
		note(step);
	} else if (brought_signal(step)) {
		/* Only the first process keeps its number, and so can be told from the others. */
		od_doubt("it has no signal from outside for process %u", pid);
		return false;
	} else if (od_step_event(step)->kind != OD_EVENT_SYSCALL) {
		return true;
	} else if (finds_file_changed(step)) {
		od_doubt("something outside changed %s during the recording",
			 name_of(od_step_links(step)->object));
		return false;
	} else if (reads_elsewhere(step)) {
		od_doubt("it has no input for %s", name_of(step->object));
		return false;
	}
	return true;
}

bool od_survey_outside(void (*note)(const struct od_step *step))
{
	for (__u32 at = od_plan->first_step; at < od_plan->end_step;
	     at += od_step_length(od_step_at(at))) {
		if (!survey(od_step_at(at), note))
			return false;
		od_forget_past(at);
	}
	return true;
}

void od_repeat_signal(const struct od_step *step)
{
	siginfo_t info = { .si_signo = od_result_of(step), .si_code = SI_USER };

	if (od_step_event(step)->kind == OD_EVENT_SIGNAL)
		info = *od_signal_of(step);
	if (!od_world->first_process->ended)
		od_post_signal(od_world->first_process, 0, &info, false);
}

void od_choose_recorded_port(struct od_task *task)
{
	__u16 *words = (__u16 *)od_input(&task->call, 1);

	if (!words || task->call.inputs[1].size < 2 * sizeof(*words) ||
	    (words[0] != OD_AF_INET && words[0] != OD_AF_INET6) || words[1])
		return;
	for (struct listener *listener = listeners->first; listener; listener = listener->next) {
		if (listener->taken || listener->bind->key != task->key)
			continue;
		listener->taken = true;
		words[1] = ((const __u16 *)address_of(listener).bytes)[1];
		return;
	}
}

struct od_object *od_call_again(__u32 number, __u32 id)
{
	const struct od_step *accept = od_step_at(od_recorded_object(number)->created);

	for (const struct listener *listener = listeners->first; accept && listener;
	     listener = listener->next)
		if (listener->bind->object == accept->object)
			return od_dial(address_of(listener),
				       bytes_of(od_item_of(accept, OD_ITEM_PEER, 0)), id);
	return NULL;
}

static bool reached_outside(struct od_task *task, const struct od_step *step)
{
	const struct od_plan_object *recorded = od_recorded_object(step->object);

	return recorded->kind == OD_OBJECT_SOCKET && !recorded->peer &&
	       (recorded->first_output || recorded->flags & OD_OBJECT_ESTABLISHED) &&
	       od_world->mode.fit(task, step) != OD_MISFIT;
}

__u32 od_find_upstream(struct od_task *task)
{
	const __u16 *family = od_input(&task->call, 1);
	const struct od_plan_key *key =
		family && *family != OD_AF_NETLINK ? od_find_key(task->key) : NULL;

	if (key && reached_outside(task, od_step_at(key->first)))
		return od_step_at(key->first)->object;
	return key && reached_outside(task, od_step_at(key->last)) ? od_step_at(key->last)->object
								   : 0;
}

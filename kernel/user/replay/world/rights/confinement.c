// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/rights/confinement.h"
#include "kernel/user/bpf.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/rights/credential_queries.h"
#include "kernel/user/replay/world/rights/credentials.h"
#include "kernel/user/replay/world/rights/filters.h"
#include "kernel/user/replay/world/rights/landlock.h"
#include "kernel/user/replay/world/rights/limits.h"
#include "kernel/user/replay/world/rights/path_uses.h"
#include "kernel/user/replay/world/rights/permissions.h"
#include "kernel/user/replay/world/rights/privileges.h"

static const struct od_credentials *own_of(const struct od_task *task)
{
	return task->confinement->own;
}

/* Whether the task has the rights that the recorded one had here. */
static bool is_in_step(const struct od_task *task)
{
	return task->confinement->own == task->confinement->recorded;
}

void od_confine_first(struct od_task *task)
{
	task->confinement = od_new(struct od_confinement);
	task->confinement->own = task->confinement->recorded = od_first_credentials();
	task->confinement->verdict = SECCOMP_RET_ALLOW;
}

static void enter_user_namespace(struct od_confinement *confinement)
{
	confinement->own = od_in_user_namespace(confinement->own);
	confinement->recorded = od_in_user_namespace(confinement->recorded);
}

void od_confine_child(const struct od_task *parent, struct od_task *child, __u64 clone_flags)
{
	child->confinement = od_new(struct od_confinement);
	*child->confinement = *parent->confinement;
	if (clone_flags & CLONE_NEWUSER)
		enter_user_namespace(child->confinement);
}

void od_confine_exec(struct od_task *task)
{
	struct od_confinement *confinement = task->confinement;

	confinement->own = od_credentials_after_exec(confinement->own);
	if (task->step)
		confinement->recorded = od_credentials_after_exec(confinement->recorded);
}

static bool may_need_rights(int family)
{
	switch (family) {
	case OD_SETTING:
	case OD_IDENTITY:
	case OD_OPEN:
	case OD_CREATE:
	case OD_INSPECT:
	case OD_MODIFY:
	case OD_DIRECTORY:
	case OD_BIND:
	case OD_CONNECT:
	case OD_CLONE:
	case OD_EXEC:
	case OD_KILL:
		return true;
	}
	return false;
}

static long try_as(struct od_trial *trial)
{
	return (trial->as->nested ? 0 : od_try_privileges(trial)) ?: od_try_paths(trial);
}

static bool is_refusal(long result)
{
	return result == -EACCES || result == -EPERM;
}

/* The recording shows that the task may make the call, though it is not known why. */
static void learn(struct od_task *task)
{
	struct od_confinement *confinement = task->confinement;
	struct od_trial trial = { .task = task, .as = confinement->own, .learns = true };

	if (!trial.as->nested)
		od_try_privileges(&trial);
	/* Most programs never leave their first user, and are spared a walk of each path. */
	if (trial.as->changed || od_control->flags & OD_REPLAY_LIVE)
		od_try_paths(&trial);
	if (trial.lacking)
		confinement->own = confinement->recorded =
			od_with_capabilities(confinement->own, trial.lacking);
}

/* Whether the recorded task made a call like the added one, with no more rights than it has. */
static bool has_precedent(struct od_task *task)
{
	const struct od_step *like = is_in_step(task) ? od_like_step(task) : NULL;

	if (!like || od_result_of(like) < 0 || od_world->mode.fit(task, like) != OD_FITS ||
	    od_sets_credentials(&task->call))
		return false;
	return !own_of(task)->changed ||
	       (like->task == task->number && !od_is_done(od_position(like)));
}

/* The recording holds neither the files nor the answers that were denied to it. */
static void go_beyond_recording(struct od_task *task)
{
	struct od_use uses[2];

	od_unmatch(task);
	for (int i = od_path_uses(task, uses); i--;) {
		od_walk(task, &uses[i], NULL, NULL);
		od_taint(uses[i].node);
	}
}

static long try_rights(struct od_task *task)
{
	const struct od_step *step = task->step;
	bool repeats = step && !task->replaced;
	struct od_trial own = { .task = task, .as = own_of(task) };
	struct od_trial recorded = { .task = task, .as = task->confinement->recorded };
	long error;

	/* What was allowed then says nothing of a file with another mode or owner. */
	if (od_meets_other_access(task) && !task->confinement->remounted)
		return try_as(&own);
	if (repeats && is_in_step(task)) {
		if (od_result_of(step) >= 0)
			learn(task);
		return 0;
	}
	if (repeats && task->confinement->remounted)
		return 0;
	error = try_as(&own);
	if (repeats && !error == !try_as(&recorded))
		return 0;
	if (!error && step && is_refusal(od_result_of(step)) &&
	    (repeats || od_sets_credentials(&task->call)))
		go_beyond_recording(task);
	return error && !repeats && has_precedent(task) ? 0 : error;
}

static long try_call(struct od_task *task)
{
	const struct od_confinement *confinement = task->confinement;
	long error = od_try_limits(task);

	if (error || !may_need_rights(task->call.row->family))
		return error;
	error = try_rights(task);
	if (error || !confinement->domain || (task->step && confinement->remounted))
		return error;
	/* The kernel judged the recorded call by the same rules, and knew more. */
	return task->step && od_result_of(task->step) < 0 ? 0 : od_try_landlock(task);
}

/* Carries out the current call, which is allowed, if it sets them otherwise than recorded. */
static bool set_capabilities(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (call->row->family != OD_SETTING || !od_sets_credentials(call) || call->unreadable ||
	    (task->step && !task->replaced))
		return false;
	call->result = 0;
	od_note_confinement(task);
	return true;
}

bool od_confine_call(struct od_task *task)
{
	long error;

	if (task->confinement->filter && od_obey_verdict(task))
		return true;
	if (!od_mutated())
		return od_install_filter(task);
	if (od_item_of(task->step, OD_ITEM_FILTERED, 0))
		od_unmatch(task);
	error = task->call.unreadable ? 0 : try_call(task);
	if (!error)
		return od_install_filter(task) || od_tell_credentials(task) ||
		       set_capabilities(task);
	if (task->step && od_result_of(task->step) != error)
		od_unmatch(task);
	task->call.result = error;
	return true;
}

static void follow_step(struct od_task *task, const struct od_step *step)
{
	struct od_confinement *confinement = task->confinement;
	struct od_call call;

	od_call_of(step, &call);
	if (!od_sets_credentials(&call))
		return;
	/* An older recording does not say which capabilities were set. */
	confinement->recorded = od_credentials_after(
		confinement->recorded,
		step == task->step && call.number == __NR_capset && !od_input(&call, 1)
			? &task->call
			: &call);
}

/* A matched call under the new root names another file than the recorded one did, or the reverse.
 */
static void change_root(struct od_node *root)
{
	root->tree_tainted = true;
}

void od_note_confinement(struct od_task *task)
{
	struct od_confinement *confinement = task->confinement;
	struct od_call *call = &task->call;
	int family = call->row->family;

	if (confinement->shortened)
		*confinement->shortened = confinement->whole;
	confinement->shortened = NULL;
	if ((family != OD_SETTING && family != OD_IDENTITY && family != OD_CREATE &&
	     family != OD_DIRECTORY && call->number != __NR_capget) ||
	    od_failed(call->result))
		return;
	if (od_sets_credentials(call)) {
		confinement->own = od_credentials_after(confinement->own, call);
		memcpy(task->process->uids, confinement->own->uids, sizeof(task->process->uids));
		memcpy(task->process->gids, confinement->own->gids, sizeof(task->process->gids));
		if (task->step && od_result_of(task->step) >= 0)
			follow_step(task, task->step);
	} else if (call->number == __NR_capget) {
		if (task->step && is_in_step(task) && od_asks_for_own_capabilities(task))
			confinement->own = confinement->recorded =
				od_as_told(confinement->own, call);
	} else if (call->number == __NR_unshare && call->args[0] & CLONE_NEWUSER) {
		enter_user_namespace(confinement);
	} else if (call->number == __NR_mount || call->number == __NR_pivot_root ||
		   call->number == __NR_setns) {
		confinement->remounted = true;
	} else if (call->number == __NR_chroot && !task->step) {
		change_root(task->place->root);
	} else if (od_mutated()) {
		od_note_landlock(task);
	}
}

void od_miss_confinement(struct od_task *task, const struct od_step *step)
{
	int number = od_step_event(step)->number;

	if (step->family == OD_IDENTITY || step->family == OD_SETTING)
		follow_step(task, step);
	if (step->family == OD_EXEC)
		task->confinement->recorded =
			od_credentials_after_exec(task->confinement->recorded);
	if (number == __NR_chroot)
		change_root(task->place->root);
	task->process->own_identity |= number == __NR_setrlimit || number == __NR_umask ||
				       (number == __NR_prlimit64 && od_arg_of(step, 2));
}

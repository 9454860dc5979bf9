// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/rights/landlock.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/intern.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/rights/path_uses.h"
#include "kernel/user/replay/world/rights/privileges.h"

#include <linux/landlock.h>

/* These are newer than some systems' headers. */
#define FS_REFER (1ul << 13)
#define FS_TRUNCATE (1ul << 14)
#define NET_BIND (1ul << 0)
#define NET_CONNECT (1ul << 1)
#define RULE_PORT 2
#define SCOPE_ABSTRACT_SOCKETS (1ul << 0)
#define SCOPE_SIGNALS (1ul << 1)

#define FS(name) LANDLOCK_ACCESS_FS_##name

struct handled {
	__u64 files, network, scopes;
};

/* Interned, so a set that grows leaves the domains made from it as they were. */
struct rule {
	const struct rule *next;
	const struct od_node *node; /* NULL for a port */
	__u64 port, allowed;
};

/* Likewise. Each is one layer. */
struct od_domain {
	const struct od_domain *outer;
	struct handled handled;
	const struct rule *rules;
};

/* A set of rules that has a descriptor. */
struct draft {
	struct draft *next;
	const struct od_object *object;
	struct od_domain layer;
};

struct drafts {
	struct draft *first;
};
OD_SHARED(struct drafts, drafts);

static struct draft *draft_of(const struct od_object *object)
{
	struct draft *draft = drafts->first;

	while (draft && draft->object != object)
		draft = draft->next;
	return draft;
}

static bool is_open(const struct od_object *object)
{
	for_each_task(task)
		for (__u32 fd = 0; fd < task->table->size; fd++)
			if (task->table->fds[fd].object == object)
				return true;
	return false;
}

static void start_draft(struct od_task *task)
{
	const struct od_call *call = &task->call;
	const struct od_object *object = od_object_at(task, call->result);
	struct draft *draft = draft_of(object);

	for (struct draft *old = drafts->first; old && !draft; old = old->next)
		draft = is_open(old->object) ? NULL : old;
	if (!draft) {
		draft = od_new(struct draft);
		draft->next = drafts->first;
		drafts->first = draft;
	}
	*draft = (struct draft){ .next = draft->next, .object = object };
	if (od_input(call, 0))
		memcpy(&draft->layer.handled, od_input(call, 0),
		       od_min((__u64)call->inputs[0].size, sizeof(struct handled)));
}

static void add_rule(struct od_task *task, struct od_domain *layer)
{
	const __u64 *args = task->call.args;
	struct landlock_path_beneath_attr path;
	struct rule rule = { .next = layer->rules };
	__u64 port[2];

	if (args[1] == RULE_PORT && !od_peek(port, args[2], sizeof(port))) {
		rule.allowed = port[0];
		rule.port = port[1];
	} else if (!od_peek(&path, args[2], sizeof(path)) && od_base_node(task, path.parent_fd)) {
		rule.allowed = path.allowed_access;
		rule.node = od_base_node(task, path.parent_fd);
	}
	layer->rules = od_intern(&rule, sizeof(rule));
}

long od_refuse_landlock(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	long fd;

	if (call->number != __NR_landlock_create_ruleset)
		return !task->objects[0] ? -EBADF : draft_of(task->objects[0]) ? 0 : -EBADFD;
	if (call->row->family != OD_CREATE)
		return 0;
	fd = od_syscall(call->number, call->passed);
	if (fd >= 0)
		od_sys(close, fd);
	/* The recorded machine may have known more rights than this one. */
	return fd == -ENOMSG || fd == -EFAULT ? fd : 0;
}

void od_note_landlock(struct od_task *task)
{
	const struct od_call *call = &task->call;
	struct draft *draft;

	if (call->number == __NR_landlock_create_ruleset && call->row->family == OD_CREATE)
		return start_draft(task);
	if (call->number != __NR_landlock_add_rule && call->number != __NR_landlock_restrict_self)
		return;
	draft = draft_of(task->objects[0]);
	if (draft && call->number == __NR_landlock_add_rule) {
		add_rule(task, &draft->layer);
	} else if (draft) {
		draft->layer.outer = task->confinement->domain;
		task->confinement->domain = od_intern(&draft->layer, sizeof(draft->layer));
	}
}

/* The kernel ties a rule to the file, which keeps it under a new name. */
static __u64 allowed_beneath(const struct od_domain *layer, const struct od_node *node)
{
	__u64 allowed = 0;

	for (; node; node = node->parent)
		for (const struct rule *rule = layer->rules; rule; rule = rule->next)
			if (rule->node && (rule->node == node || rule->node->alias == node))
				allowed |= rule->allowed;
	return allowed;
}

static long try_beneath(const struct od_domain *layer, const struct od_node *node, __u64 wanted)
{
	for (; layer; layer = layer->outer)
		if (wanted & layer->handled.files & ~allowed_beneath(layer, node))
			return -EACCES;
	return 0;
}

static __u64 right_to_make(__u32 mode)
{
	switch (mode & S_IFMT) {
	case S_IFDIR:
		return FS(MAKE_DIR);
	case S_IFLNK:
		return FS(MAKE_SYM);
	case S_IFSOCK:
		return FS(MAKE_SOCK);
	case S_IFIFO:
		return FS(MAKE_FIFO);
	case S_IFCHR:
		return FS(MAKE_CHAR);
	case S_IFBLK:
		return FS(MAKE_BLOCK);
	}
	return FS(MAKE_REG);
}

static __u64 rights_to_file(__u32 flags, __u32 mode)
{
	__u64 rights = flags & OD_USE_TRUNCATE && S_ISREG(mode) ? FS_TRUNCATE : 0;

	if (!(flags & OD_USE_OPENS))
		return rights;
	if (S_ISDIR(mode))
		return flags & OD_USE_WRITE ? 0 : FS(READ_DIR);
	return rights | (flags & OD_USE_READ ? FS(READ_FILE) : 0) |
	       (flags & OD_USE_WRITE ? FS(WRITE_FILE) : 0) |
	       (flags & OD_USE_EXECUTE ? FS(EXECUTE) | FS(READ_FILE) : 0);
}

/* 0 if nothing is there. */
static __u32 mode_of(struct od_node *node)
{
	struct od_access access;
	struct stat status;

	if (node->special)
		return od_sys(stat, od_node_path(node), &status) ? 0 : status.st_mode;
	return !node->missing && od_access_of(node, &access) ? access.mode : 0;
}

static long try_use(const struct od_domain *domain, const struct od_use *use, __u32 first_mode)
{
	__u32 flags = use->flags, mode = mode_of(use->node);
	__u64 of_entry = 0;

	if (mode ? flags & OD_USE_EXCLUSIVE : !(flags & OD_USE_CREATE))
		return 0;
	if (flags & OD_USE_CREATE && (!mode || flags & OD_USE_REMOVE))
		of_entry = right_to_make(use->type ?: first_mode);
	if (mode && flags & OD_USE_REMOVE)
		of_entry |= S_ISDIR(mode) ? FS(REMOVE_DIR) : FS(REMOVE_FILE);
	return try_beneath(domain, use->node->parent, of_entry)
		       ?: try_beneath(domain, use->node,
				      mode ? rights_to_file(flags, mode)
					   : rights_to_file(flags & ~OD_USE_TRUNCATE, S_IFREG));
}

/* A file may change directories only by a right of its own, and must gain no other by that. */
static long try_moving(const struct od_domain *layer, const struct od_node *old,
		       const struct od_node *new, bool directory)
{
	const __u64 of_files = FS(EXECUTE) | FS(WRITE_FILE) | FS(READ_FILE) | FS_TRUNCATE;

	for (; layer && old->parent != new->parent; layer = layer->outer) {
		__u64 there = allowed_beneath(layer, new->parent);
		__u64 gained = there & ~allowed_beneath(layer, old);

		if (layer->handled.files &&
		    (!(there & allowed_beneath(layer, old->parent) & FS_REFER) ||
		     gained & (directory ? ~0ul : of_files)))
			return -EXDEV;
	}
	return 0;
}

static long try_files(struct od_task *task, const struct od_domain *domain)
{
	struct od_use uses[2];
	int count = od_path_uses(task, uses);
	__u32 first_mode;
	long error = 0;

	for (int i = 0; i < count; i++)
		if ((error = od_walk(task, &uses[i], NULL, NULL)) || !uses[i].node)
			return error;
	first_mode = count ? mode_of(uses[0].node) : 0;
	if (count == 2 && !first_mode)
		return 0;
	for (int i = 0; i < count && !error; i++)
		error = try_use(domain, &uses[i], first_mode);
	if (error || count < 2 || !(uses[1].flags & OD_USE_CREATE))
		return error;
	return try_moving(domain, uses[0].node, uses[1].node, S_ISDIR(first_mode));
}

static long try_port(const struct od_domain *layer, __u64 port, __u64 wanted)
{
	for (; layer; layer = layer->outer) {
		const struct rule *rule = layer->rules;

		while (rule && (rule->node || rule->port != port || !(rule->allowed & wanted)))
			rule = rule->next;
		if (layer->handled.network & wanted && !rule)
			return -EACCES;
	}
	return 0;
}

/* The innermost layer that keeps @scope to itself, or NULL. */
static const struct od_domain *scoped(const struct od_domain *layer, __u64 scope)
{
	while (layer && !(layer->handled.scopes & scope))
		layer = layer->outer;
	return layer;
}

static long try_signal(const struct od_task *task, const struct od_domain *layer)
{
	const struct od_call *call = &task->call;
	const struct od_process *process = od_find_process(call->args[0]);

	if (!layer || call->number != __NR_kill || (int)call->args[0] <= 0 ||
	    (process ? process == task->process || process->ended : !!task->step))
		return 0;
	for_each_task(target)
		for (const struct od_domain *inner = target->confinement->domain;
		     target->process == process && inner; inner = inner->outer)
			if (inner == layer)
				return 0;
	return -EPERM;
}

/* Whether the current call connects to an abstract socket of the host's. */
static bool leaves_by_name(const struct od_call *call)
{
	const char *address = od_input(call, 1);

	return od_world->live && call->number == __NR_connect && address &&
	       call->inputs[1].size > 2 && address[0] == OD_AF_UNIX && !address[2];
}

long od_try_landlock(struct od_task *task)
{
	const struct od_domain *domain = task->confinement->domain;
	const struct od_call *call = &task->call;
	int family = call->row->family, port;

	if (family == OD_KILL)
		return try_signal(task, scoped(domain, SCOPE_SIGNALS));
	if (leaves_by_name(call) && scoped(domain, SCOPE_ABSTRACT_SOCKETS))
		return -EPERM;
	port = family == OD_BIND || family == OD_CONNECT ? od_port_of(call) : -1;
	if (port < 0)
		return try_files(task, domain);
	if (!task->objects[0] || task->objects[0]->flags & OD_OBJECT_DATAGRAM)
		return 0;
	return try_port(domain, port, family == OD_BIND ? NET_BIND : NET_CONNECT);
}

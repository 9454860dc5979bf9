// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/rights/policy.h"
#include "kernel/core/hash.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/intern.h"
#include "kernel/user/replay/world/fs/nodes.h"

struct known_acl {
	struct known_acl *next;
	const struct od_node *node;
	const struct od_acl *acl;
};

struct policy {
	const struct od_policy *machine;
	struct known_acl *acls[1 << 14];
};
OD_SHARED(struct policy, policy);

/* Returns the bytes of the file that the reply carries, in scratch memory. */
static struct od_bytes ask(enum od_message_type type, const char *text)
{
	struct stat status = { 0 };
	void *bytes;
	long size;
	int fd;

	od_send_message(type, od_facts->euid, text, strlen(text));
	od_receive_reply(&fd);
	od_sys(fstat, fd, &status);
	bytes = od_room(status.st_size + 1);
	size = od_sys(pread64, fd, bytes, status.st_size, 0);
	od_sys(close, fd);
	return (struct od_bytes){ bytes, od_max(size, 0) };
}

static const struct od_acl *fetch_acl(const struct od_node *node)
{
	struct od_bytes stored = ask(OD_MSG_ACL, od_node_path(node));
	struct od_acl *acl = stored.bytes;

	if (stored.size <= sizeof(*acl))
		return NULL;
	acl->count = (stored.size - sizeof(*acl)) / sizeof(*acl->entries); /* it was a version */
	return od_intern(acl, stored.size);
}

const struct od_acl *od_acl_of(const struct od_node *node)
{
	struct known_acl **bucket = &policy->acls[od_mix(0, (__u64)node) % od_count(policy->acls)];
	struct known_acl *known = *bucket;

	while (known && known->node != node)
		known = known->next;
	if (!known) {
		known = od_new(struct known_acl);
		*known = (struct known_acl){ *bucket, node, fetch_acl(node) };
		*bucket = known;
	}
	return known->acl;
}

static const struct od_policy *machine(void)
{
	struct od_bytes told;

	if (policy->machine)
		return policy->machine;
	told = ask(OD_MSG_POLICY, "");
	if (told.size < sizeof(struct od_policy))
		od_end(OD_END_FAILED, "the replayer has no descriptor left for the first groups");
	return policy->machine = od_intern(told.bytes, told.size);
}

const struct od_groups *od_groups_of(const struct od_credentials *credentials)
{
	return credentials->groups ?: (const void *)&machine()->group_count;
}

__u32 od_first_free_port(void)
{
	return machine()->first_free_port;
}

__u32 od_host_user(void)
{
	return machine()->user;
}

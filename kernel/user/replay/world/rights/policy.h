/* SPDX-License-Identifier: MIT */
/* Asks the explorer what a recording does not hold of who may do what. */
#ifndef OD_REPLAY_RIGHTS_POLICY_H
#define OD_REPLAY_RIGHTS_POLICY_H

#include "kernel/user/replay/world/rights/rights.h"

/* What this machine says in place of the recorded one. */
/* The list of the file that began at @node, or NULL. */
const struct od_acl *od_acl_of(const struct od_node *node);
const struct od_groups *od_groups_of(const struct od_credentials *credentials);
/* The lowest port that needs no privilege. */
__u32 od_first_free_port(void);
/* The user who runs the replay. */
__u32 od_host_user(void);

#endif

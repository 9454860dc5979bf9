/* SPDX-License-Identifier: MIT */
/* How calls change ids, groups and capabilities: see credentials(7) and capabilities(7). */
#ifndef OD_REPLAY_RIGHTS_CREDENTIALS_H
#define OD_REPLAY_RIGHTS_CREDENTIALS_H

#include "kernel/user/replay/world/rights/rights.h"

const struct od_credentials *od_first_credentials(void);
const struct od_credentials *od_credentials_after_exec(const struct od_credentials *old);
const struct od_credentials *od_in_user_namespace(const struct od_credentials *old);
const struct od_credentials *od_with_capabilities(const struct od_credentials *old, __u64 more);
/* Whether @call is one of those that change credentials. */
bool od_sets_credentials(const struct od_call *call);
/* @old with the sets that capget gave for them in @call. */
const struct od_credentials *od_as_told(const struct od_credentials *old, struct od_call *call);
/* What such a call makes of @old, if it succeeds. */
const struct od_credentials *od_credentials_after(const struct od_credentials *old,
						  const struct od_call *call);
/* The errno that such a call gets, or 0. */
long od_try_credentials(struct od_trial *trial);

#endif

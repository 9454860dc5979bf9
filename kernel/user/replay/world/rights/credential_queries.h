/* SPDX-License-Identifier: MIT */
/* Tells a changed program its credentials, where they may not be the recorded ones. */
#ifndef OD_REPLAY_RIGHTS_CREDENTIAL_QUERIES_H
#define OD_REPLAY_RIGHTS_CREDENTIAL_QUERIES_H

#include "kernel/user/replay/base/world.h"

/* For a capget. */
bool od_asks_for_own_capabilities(const struct od_task *task);
/* Answers the current call if it asks for credentials that the recording cannot give. */
bool od_tell_credentials(struct od_task *task);

#endif

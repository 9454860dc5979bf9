/* SPDX-License-Identifier: MIT */
/* Tells the explorer as whom to act, so that the host's kernel judges by the program's rights. */
#ifndef OD_REPLAY_MODES_LIVE_ACTORS_H
#define OD_REPLAY_MODES_LIVE_ACTORS_H

#include "kernel/user/replay/world/rights/rights.h"

/* For the sockets and addresses that are asked for next. @directory may be NULL. */
void od_act_as(const struct od_credentials *as, __u32 umask, const struct od_node *directory);
/* At the switch. Afterwards, the explorer acts only as someone whom such a task could become. */
void od_name_survivor(const struct od_task *task);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * Guard pages, which Linux has since 6.13, and in files and shared memory since 6.15. Where this
 * kernel refuses them, they are pages without access. Those have the trait OD_MAPPING_GUARD, and
 * the list of mappings keeps the protection that the program gave them.
 */
#ifndef OD_REPLAY_MEMORY_GUARDS_H
#define OD_REPLAY_MEMORY_GUARDS_H

#include "kernel/user/cpu.h"

/* As madvise does. The caller has found the range valid, and not locked. */
long od_install_guards(__u64 start, __u64 end);
long od_remove_guards(__u64 start, __u64 end);

/* These go around a memory call of the program's. The second comes after od_maps_follow. */
void od_lift_guards(const struct od_call *call);
void od_follow_guards(const struct od_call *call);

/* Makes a fault on such a page look as Linux reports it. */
void od_describe_guard_fault(struct od_cpu *cpu);

#endif

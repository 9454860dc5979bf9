/* SPDX-License-Identifier: MIT */
/*
 * Rewrites the program's code so that it reaches the engine without a trap.
 *
 * The program's registers, signal frames and the log only ever hold addresses in its own code,
 * so nothing depends on which sites are rewritten, or where their stubs are.
 *
 * The caller must be the only thread of the address space that can run program code, unless
 * od_patch_in_company says otherwise.
 */
#ifndef OD_PATCH_H
#define OD_PATCH_H

#include "kernel/user/cpu.h"

#define OD_HLT 0xf4

/* Rewrites the site of call @number that ends at @end, if it has a known form. */
void od_patch_call(__u64 end, __u64 number);

/* Likewise, for an rdtsc. It then goes to the od_cpu's @counter_entry. */
void od_patch_counter(__u64 end);

/* Rewrites the @sites that a mapping of their file holds: rdtsc, cpuid, and see resolver.h. */
void od_patch_instructions(__u64 start, __u64 size, __u64 offset, const __u64 *sites, __u64 count);

/*
 * Optional. While it points to true, other threads may run. They then fault on a page that is being
 * rewritten, after od_patch_rewrites has risen.
 */
extern const bool *od_patch_in_company;
extern __u32 od_patch_rewrites;

/* Set when one of those could not be rewritten. */
extern bool od_patch_missed;

/* Where the program's instruction at @rip is now. */
__u64 od_patch_locate(__u64 rip);

/* Whether @address is in a stub, the replacement vDSO's included. */
bool od_patch_owns(__u64 address);

/* Takes the stubs out of a range that the program wants, and restores their sites. */
void od_patch_evict(__u64 start, __u64 end);

/* Drops all stubs, along with the program. */
void od_patch_reset(void);

#endif

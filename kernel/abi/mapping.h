/* SPDX-License-Identifier: MIT */
/* One of the program's mappings, as the engine keeps it and the debugger is told of it. */
#ifndef OD_MAPPING_H
#define OD_MAPPING_H

#include <linux/types.h>

enum od_mapping_kind {
	OD_MAPPING_ANONYMOUS,
	OD_MAPPING_FILE, /* private */
	OD_MAPPING_SHARED,
	OD_MAPPING_VIEW, /* shared, but from a descriptor that cannot write */
	OD_MAPPING_STACK,
};

enum od_mapping_traits {
	OD_MAPPING_NOT_FORKED = 1,
	OD_MAPPING_WIPED = 2, /* by a fork */
	OD_MAPPING_UNSTORED = 4, /* it shows a file that the recording lacks */
	OD_MAPPING_GUARD = 8, /* in a replay: guard pages that this kernel cannot install */
};

struct od_mapping {
	__u64 start, end;
	__u64 object; /* what a shared mapping shows, by a hash; otherwise 0 */
	__u64 offset; /* of @start in that */
	__u32 protection;
	__u32 kind;
	__u32 file; /* only the recorder keeps this, for snapshots */
	__u32 traits;
};

#endif

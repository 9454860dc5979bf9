/* SPDX-License-Identifier: MIT */
/* What a finished replay leaves in its scratch layer about files, which the sandbox cannot hold. */
#ifndef OD_NOTES_H
#define OD_NOTES_H

#include <linux/types.h>

/* Its file "notes" is a list of od_notes. */
#define OD_NOTES_FOLDER "/dev/.overdub"

#define OD_UNCHANGED_ID (~0u)

/*
 * Followed by the path, the origin, the od_noted_attributes, and the od_noted_spans that were
 * written and then those that are known. Nothing is padded.
 */
struct od_note {
	__u32 mode; /* 0 if it is as it began */
	__u32 uid, gid; /* or OD_UNCHANGED_ID */
	__u32 rdev;
	__u32 originals; /* the name of the file in the folder that has the known spans, or 0 */
	__u32 path_size, origin_size, attribute_count, written_count, known_count;
};

/* Followed by the name, then the value. */
struct od_noted_attribute {
	__u32 name_size;
	__s32 size; /* negative if it was removed */
};

struct od_noted_span {
	__u64 start, end;
};

#endif

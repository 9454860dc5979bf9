/* SPDX-License-Identifier: MIT */
/* What exec and mmap would have told the engine of a running process. */
#ifndef OD_DRAIN_LAYOUT_H
#define OD_DRAIN_LAYOUT_H

#include <sys/types.h>

#include "kernel/abi/mapping.h"
#include "logfmt/format.h"

struct layout {
	struct od_mapping *mappings;
	size_t mapping_count;
	struct od_image image;
	__u32 program; /* a stored file */
	__u64 vdso;
	char *stack; /* as in an OD_ITEM_STACK */
	size_t stack_size;
};

/* Has the files stored through @link, each once. Returns why it cannot be recorded, or NULL. */
const char *layout_read(struct layout *layout, pid_t pid, int link);
void layout_free(struct layout *layout);

#endif

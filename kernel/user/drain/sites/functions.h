/* SPDX-License-Identifier: MIT */
/* The tables from which an ELF file's functions can be listed. A file may have any or none. */
#ifndef OD_DRAIN_FUNCTIONS_H
#define OD_DRAIN_FUNCTIONS_H

#include "kernel/user/drain/sites/image.h"

/* The bounds come from the file, unchecked. */
typedef void function_visitor(void *context, __u64 address, __u64 size);

/* From .eh_frame. */
void list_unwound_functions(const struct image *image, function_visitor *visit, void *context);

/* From the line table of Go 1.18 or later. */
void list_go_functions(const struct image *image, function_visitor *visit, void *context);

/* From the symbol tables. */
void list_named_functions(const struct image *image, function_visitor *visit, void *context);

#endif

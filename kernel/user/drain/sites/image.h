/* SPDX-License-Identifier: MIT */
/* Checked access to an ELF file in memory, which may hold anything. */
#ifndef OD_DRAIN_IMAGE_H
#define OD_DRAIN_IMAGE_H

#include <elf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/*
 * Bytes of the file, read from the front. A read past the end gives zeros, empties the span and
 * sets @overrun, so a parser may check once after several reads.
 */
struct span {
	const __u8 *bytes;
	size_t size;
	__u64 address; /* of @bytes, once loaded */
	bool overrun;
};

/* At most @size bytes from @offset; fewer if @span ends first. */
static inline struct span span_part(struct span span, __u64 offset, __u64 size)
{
	if (offset > span.size)
		return (struct span){ .bytes = span.bytes, .overrun = true };
	span.bytes += offset;
	span.address += offset;
	span.size = size < span.size - offset ? size : span.size - offset;
	return span;
}

static inline struct span span_from(struct span span, __u64 offset)
{
	return span_part(span, offset, span.size);
}

static inline bool span_read(struct span *span, void *result, size_t size)
{
	if (size <= span->size)
		memcpy(result, span->bytes, size);
	else
		memset(result, 0, size);
	*span = span_from(*span, size);
	return !span->overrun;
}

/* An unsigned number of up to eight bytes. */
static inline __u64 span_number(struct span *span, size_t size)
{
	__u64 number = 0;

	span_read(span, &number, size);
	return number;
}

struct image {
	struct span file;
	struct span segments, sections; /* their tables of headers */
	struct span section_names;
};

/* Returns false unless the bytes are an ELF file for x86-64. */
bool image_open(struct image *image, const void *bytes, size_t size);

struct span image_segment(const struct image *image, const Elf64_Phdr *header);
struct span image_section(const struct image *image, const Elf64_Shdr *header);

/* These return an empty span if there is no such thing. */
struct span image_named_section(const struct image *image, const char *name);
struct span image_from_address(const struct image *image, __u64 address);

#endif

// SPDX-License-Identifier: MIT
#include "kernel/user/drain/sites/sites.h"

#include <emmintrin.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "kernel/user/drain/sites/functions.h"
#include "kernel/user/drain/util.h"
#include "kernel/user/resolver.h"
#include "kernel/user/translate/decode.h"

#define ESCAPE 0x0f /* the first byte of them all */
#define RDTSC 0x31
#define CPUID 0xa2
#define XSAVE_GROUP 0xae
#define SYSTEM_GROUP 0x01
#define RDTSCP 0xf9 /* within that group */
#define XGETBV 0xd0 /* likewise */

enum verdict {
	UNKNOWN,
	INSTRUCTION,
	COINCIDENCE
};

/* A place that has the right bytes. */
struct match {
	__u64 address, offset;
	__u8 size, opcode;
	enum verdict verdict;
};

struct scan {
	struct image image;
	struct match *matches; /* by address */
	size_t count, capacity, unknown;
};

static bool is_resolver_end(struct span code)
{
	return code.size >= OD_RESOLVER_SIZE &&
	       (!memcmp(code.bytes, OD_RESOLVER_XRSTOR OD_RESOLVER_END, OD_RESOLVER_SIZE) ||
		!memcmp(code.bytes, OD_RESOLVER_FXRSTOR OD_RESOLVER_END, OD_RESOLVER_SIZE));
}

static void try_match(struct scan *scan, struct span code)
{
	struct match match = { .address = code.address,
			       .offset = code.bytes - scan->image.file.bytes };

	if (code.size >= 2 && code.bytes[0] == ESCAPE &&
	    (code.bytes[1] == RDTSC || code.bytes[1] == CPUID))
		match.size = 2;
	else if (code.size >= 3 && code.bytes[0] == ESCAPE && code.bytes[1] == SYSTEM_GROUP &&
		 (code.bytes[2] == RDTSCP || code.bytes[2] == XGETBV))
		match.size = 3;
	else if (is_resolver_end(code))
		match.verdict = INSTRUCTION; /* too long to be a coincidence */
	else
		return;
	match.opcode = code.bytes[1];
	scan->unknown += match.verdict == UNKNOWN;

	if (scan->count == scan->capacity) {
		scan->capacity = 2 * scan->capacity + 64;
		scan->matches = must(reallocarray(scan->matches, scan->capacity, sizeof(match)));
	}
	scan->matches[scan->count++] = match;
}

/* A bit for each of the 16 bytes from @bytes that equals @value. */
static unsigned int equal_bytes(const __u8 *bytes, __u8 value)
{
	__m128i block = _mm_loadu_si128((const __m128i *)bytes);

	return _mm_movemask_epi8(_mm_cmpeq_epi8(block, _mm_set1_epi8(value)));
}

static void match_bytes(struct scan *scan, struct span code)
{
	size_t at = 0;

	for (; at + sizeof(__m128i) < code.size; at += sizeof(__m128i)) {
		const __u8 *first = code.bytes + at, *second = first + 1;
		unsigned int places =
			equal_bytes(first, ESCAPE) &
			(equal_bytes(second, RDTSC) | equal_bytes(second, CPUID) |
			 equal_bytes(second, SYSTEM_GROUP) | equal_bytes(second, XSAVE_GROUP));

		for (; places; places &= places - 1)
			try_match(scan, span_from(code, at + __builtin_ctz(places)));
	}
	for (; at < code.size; at++)
		try_match(scan, span_from(code, at));
}

static int by_address(const void *left, const void *right)
{
	const struct match *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const __u64 *)left, *(const __u64 *)right);
}

static struct match *first_match_from(const struct scan *scan, __u64 address)
{
	size_t low = 0, high = scan->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (scan->matches[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return scan->matches + low;
}

/* Decodes until @code has passed the start of @match. A non-instruction makes it UNKNOWN. */
static enum verdict decode_to(struct span *code, const struct match *match)
{
	struct od_instruction last = { 0 };

	while (code->address <= match->address) {
		__u8 bytes[2 * OD_MAX_INSTRUCTION] = { 0 };

		od_decode(&last, code->size < sizeof(bytes) ? memcpy(bytes, code->bytes, code->size)
							    : code->bytes);
		if (last.invalid || last.size > code->size)
			return UNKNOWN;
		*code = span_from(*code, last.size);
	}
	return last.map == 1 && !last.inverted && code->address == match->address + match->size &&
			       last.opcode == match->opcode
		       ? INSTRUCTION
		       : COINCIDENCE;
}

static void judge_function(void *context, __u64 address, __u64 size)
{
	struct scan *scan = context;
	struct match *match = first_match_from(scan, address), *end = scan->matches + scan->count;
	struct span code = { 0 };

	for (; match < end && match->address - address < size; match++) {
		if (match->verdict != UNKNOWN)
			continue;
		if (!code.bytes)
			code = span_part(image_from_address(&scan->image, address), 0, size);
		match->verdict = code.size ? decode_to(&code, match) : UNKNOWN;
		if (match->verdict == UNKNOWN)
			return;
		scan->unknown--;
	}
}

static void judge_matches(struct scan *scan)
{
	qsort(scan->matches, scan->count, sizeof(*scan->matches), by_address);

	list_unwound_functions(&scan->image, judge_function, scan);
	if (scan->unknown)
		list_go_functions(&scan->image, judge_function, scan);
	if (scan->unknown)
		list_named_functions(&scan->image, judge_function, scan);
}

static void scan_image(struct scan *scan, struct sites *sites)
{
	struct span table = scan->image.segments;
	Elf64_Phdr segment;

	while (span_read(&table, &segment, sizeof(segment)))
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
			match_bytes(scan, image_segment(&scan->image, &segment));
	if (!scan->count)
		return;
	judge_matches(scan);

	sites->offsets = must(calloc(scan->count, sizeof(*sites->offsets)));
	for (size_t i = 0; i < scan->count; i++)
		if (scan->matches[i].verdict == INSTRUCTION)
			sites->offsets[sites->count++] = scan->matches[i].offset;
	qsort(sites->offsets, sites->count, sizeof(*sites->offsets), by_value);
	free(scan->matches);
}

int sites_scan(const void *bytes, size_t size, struct sites *sites)
{
	struct scan scan = { 0 };

	*sites = (struct sites){ 0 };
	if (!image_open(&scan.image, bytes, size))
		return -ENOEXEC;
	scan_image(&scan, sites);
	return 0;
}

int sites_find(int fd, struct sites *sites)
{
	struct stat status;
	void *bytes;
	int error;

	*sites = (struct sites){ 0 };
	if (fstat(fd, &status))
		return -errno;
	if (!S_ISREG(status.st_mode) || !status.st_size)
		return -ENOEXEC;
	bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return -errno;
	error = sites_scan(bytes, status.st_size, sites);
	munmap(bytes, status.st_size);
	return error;
}

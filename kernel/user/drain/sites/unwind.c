// SPDX-License-Identifier: MIT
/* .eh_frame is a list of entries: an FDE for each function, and CIEs with what FDEs share. */
#include "kernel/user/drain/sites/functions.h"

/* How a pointer is stored: a form in the low four bits, and what it is relative to above them. */
enum encoding {
	ABSOLUTE = 0x00,
	ULEB128 = 0x01,
	UDATA2 = 0x02,
	UDATA4 = 0x03,
	UDATA8 = 0x04,
	SDATA2 = 0x0a,
	SDATA4 = 0x0b,
	SDATA8 = 0x0c,
	FORM_MASK = 0x0f,
	PC_RELATIVE = 0x10,
	BASE_MASK = 0x70,
	OMITTED = 0xff,
};

#define LONG_ENTRY 0xffffffffu

static __u64 read_leb128(struct span *span)
{
	__u64 number = 0, byte = 0x80;

	for (int shift = 0; shift < 64 && (byte & 0x80); shift += 7) {
		byte = span_number(span, 1);
		number |= (byte & 0x7f) << shift;
	}
	return number;
}

static __u64 read_form(struct span *span, __u8 encoding)
{
	switch (encoding & FORM_MASK) {
	case ABSOLUTE:
	case UDATA8:
	case SDATA8:
		return span_number(span, 8);
	case ULEB128:
		return read_leb128(span);
	case UDATA2:
		return span_number(span, 2);
	case UDATA4:
		return span_number(span, 4);
	case SDATA2:
		return (__s16)span_number(span, 2);
	case SDATA4:
		return (__s32)span_number(span, 4);
	default:
		span->overrun = true;
		return 0;
	}
}

static __u64 read_pointer(struct span *span, __u8 encoding)
{
	__u64 base = (encoding & BASE_MASK) == PC_RELATIVE ? span->address : 0;

	if ((encoding & BASE_MASK) > PC_RELATIVE)
		span->overrun = true;
	return base + read_form(span, encoding);
}

/* Takes one entry, without its length, from @frames. The list ends with an empty one. */
static struct span read_entry(struct span *frames)
{
	__u64 size = span_number(frames, 4);
	struct span entry;

	if (size == LONG_ENTRY)
		size = span_number(frames, 8);
	entry = span_part(*frames, 0, size);
	*frames = span_from(*frames, size);
	return entry;
}

/* How the FDEs of the CIE at the start of @frames store their addresses. */
static __u8 address_encoding(struct span frames)
{
	struct span cie = read_entry(&frames), letters;
	__u8 version;

	if (span_number(&cie, 4))
		return OMITTED;
	version = span_number(&cie, 1);
	letters = cie;
	while (span_number(&cie, 1))
		;
	if (span_number(&letters, 1) != 'z')
		return ABSOLUTE;

	read_leb128(&cie); /* code alignment */
	read_leb128(&cie); /* data alignment */
	if (version == 1) /* return address register */
		span_number(&cie, 1);
	else
		read_leb128(&cie);
	read_leb128(&cie); /* size of the fields that the letters announce */

	for (;;) {
		switch (span_number(&letters, 1)) {
		case 'R':
			return span_number(&cie, 1);
		case 'P': /* personality routine */
			read_form(&cie, span_number(&cie, 1));
			break;
		case 'L': /* encoding of language-specific data */
			span_number(&cie, 1);
			break;
		case 'S': /* signal frame */
			break;
		case '\0':
			return ABSOLUTE;
		default:
			return OMITTED;
		}
	}
}

/* A static program may lack the header segment, and a packed one its section table. */
static struct span find_frames(const struct image *image)
{
	struct span frames = image_named_section(image, ".eh_frame"), table = image->segments;
	Elf64_Phdr segment;

	while (!frames.size && span_read(&table, &segment, sizeof(segment))) {
		if (segment.p_type == PT_GNU_EH_FRAME) {
			struct span header = image_segment(image, &segment);
			__u8 start[4]; /* the version, then three encodings */

			span_read(&header, start, sizeof(start));
			frames = image_from_address(image, read_pointer(&header, start[1]));
		}
	}
	return frames;
}

void list_unwound_functions(const struct image *image, function_visitor *visit, void *context)
{
	struct span frames = find_frames(image), rest = frames;
	__u64 last_cie = ~0ull;
	__u8 encoding = OMITTED;

	for (struct span entry; (entry = read_entry(&rest)).size;) {
		__u64 offset = entry.bytes - frames.bytes, distance = span_number(&entry, 4);
		__u64 address, size;

		if (!distance)
			continue; /* a CIE */
		if (offset - distance != last_cie) {
			last_cie = offset - distance;
			encoding = address_encoding(span_from(frames, last_cie));
		}
		address = read_pointer(&entry, encoding);
		size = read_form(&entry, encoding);
		if (!entry.overrun)
			visit(context, address, size);
	}
}

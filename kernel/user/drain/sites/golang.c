// SPDX-License-Identifier: MIT
/* Go code has no .eh_frame, but even a stripped program keeps the runtime's own line table. */
#include "kernel/user/drain/sites/functions.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* The runtime's pcHeader. Its offsets count from its own start. */
struct line_table {
	__u32 magic;
	__u8 padding[2], instruction_unit, pointer_size;
	__u64 function_count, file_count;
	__u64 text; /* 0 since Go 1.26 */
	__u64 names, units, files, values, functions;
};

/* The start of the runtime's moduledata. */
struct module {
	__u64 line_table;
	struct {
		__u64 address, length, capacity;
	} names, other_slices[5];
	__u64 lookup_table, lowest_pc, highest_pc, text;
};

static bool read_table(const struct image *image, struct span at, struct line_table *table)
{
	return span_read(&at, table, sizeof(*table)) &&
	       (table->magic == MAGIC_1_18 || table->magic == MAGIC_1_20) && !table->padding[0] &&
	       !table->padding[1] && table->instruction_unit == 1 && table->pointer_size == 8 &&
	       table->functions < image->file.size;
}

/* An outside linker may merge the table into another section, so it is found by its looks. */
static struct span find_table(const struct image *image, struct line_table *table)
{
	struct span found = image_named_section(image, ".gopclntab");

	if (!found.size && image_named_section(image, ".go.buildinfo").size) {
		found = image_named_section(image, ".data.rel.ro.gopclntab");
		if (!found.size)
			found = image_named_section(image, ".data.rel.ro");
	}
	while (found.size && !read_table(image, found, table))
		found = span_from(found, sizeof(__u64));
	return found;
}

/* Where Go's code starts. With cgo, that is not the start of .text. */
static __u64 find_text(const struct image *image, const struct line_table *table, __u64 address)
{
	struct span data = image_named_section(image, ".go.module");
	struct module module;

	if (table->text)
		return table->text;
	if (span_read(&data, &module, sizeof(module)) && module.line_table == address &&
	    module.names.address == address + table->names)
		return module.text;
	return 0;
}

void list_go_functions(const struct image *image, function_visitor *visit, void *context)
{
	struct line_table table;
	struct span start = find_table(image, &table), rows;
	struct {
		__u32 entry, details;
	} row, next;
	__u64 text = start.size ? find_text(image, &table, start.address) : 0;

	if (!text)
		return;
	/* One more row gives the end of the last function. */
	rows = span_from(start, table.functions);
	span_read(&rows, &row, sizeof(row));
	for (; table.function_count-- && span_read(&rows, &next, sizeof(next)); row = next)
		if (next.entry > row.entry)
			visit(context, text + row.entry, next.entry - row.entry);
}

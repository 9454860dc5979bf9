// SPDX-License-Identifier: MIT
#include "kernel/user/drain/sites/functions.h"

static void list_symbols(struct span table, function_visitor *visit, void *context)
{
	Elf64_Sym symbol;

	while (span_read(&table, &symbol, sizeof(symbol))) {
		int type = ELF64_ST_TYPE(symbol.st_info);

		if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF)
			visit(context, symbol.st_value, symbol.st_size);
	}
}

void list_named_functions(const struct image *image, function_visitor *visit, void *context)
{
	list_symbols(image_named_section(image, ".symtab"), visit, context);
	list_symbols(image_named_section(image, ".dynsym"), visit, context);
}

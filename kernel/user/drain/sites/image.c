// SPDX-License-Identifier: MIT
#include "kernel/user/drain/sites/image.h"

bool image_open(struct image *image, const void *bytes, size_t size)
{
	struct span file = { .bytes = bytes, .size = size }, rest = file;
	Elf64_Ehdr header;
	Elf64_Shdr names;

	if (!span_read(&rest, &header, sizeof(header)) || memcmp(header.e_ident, ELFMAG, SELFMAG) ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
		return false;
	image->file = file;
	image->segments = span_part(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
	image->sections = span_part(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));

	rest = span_from(image->sections, header.e_shstrndx * sizeof(names));
	span_read(&rest, &names, sizeof(names));
	image->section_names = image_section(image, &names);
	return true;
}

struct span image_segment(const struct image *image, const Elf64_Phdr *header)
{
	struct span span = span_part(image->file, header->p_offset, header->p_filesz);

	span.address = header->p_vaddr;
	return span;
}

struct span image_section(const struct image *image, const Elf64_Shdr *header)
{
	__u64 size = header->sh_type == SHT_NOBITS ? 0 : header->sh_size;
	struct span span = span_part(image->file, header->sh_offset, size);

	span.address = header->sh_addr;
	return span;
}

struct span image_named_section(const struct image *image, const char *name)
{
	struct span table = image->sections;
	size_t size = strlen(name) + 1;
	Elf64_Shdr header;

	while (span_read(&table, &header, sizeof(header))) {
		struct span found = span_part(image->section_names, header.sh_name, size);

		if (found.size == size && !memcmp(found.bytes, name, size))
			return image_section(image, &header);
	}
	return span_part(image->file, 0, 0);
}

struct span image_from_address(const struct image *image, __u64 address)
{
	struct span table = image->segments;
	Elf64_Phdr header;

	while (span_read(&table, &header, sizeof(header)))
		if (header.p_type == PT_LOAD && address - header.p_vaddr < header.p_filesz)
			return span_from(image_segment(image, &header), address - header.p_vaddr);
	return span_part(image->file, 0, 0);
}

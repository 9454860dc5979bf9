// SPDX-License-Identifier: MIT
#include "kernel/user/elf.h"
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"

/* As for the kernel, only the first such segment counts, and it must end with a NUL. */
static bool names_interpreter_well(const struct od_elf *elf)
{
	od_for_each_segment(segment, elf, PT_INTERP) {
		char last = 1;

		od_sys(pread64, elf->fd, &last, 1, segment->p_offset + segment->p_filesz - 1);
		return segment->p_filesz >= 2 && segment->p_filesz <= OD_PATH_MAX && !last;
	}
	return true;
}

int od_elf_read(struct od_elf *elf, int fd)
{
	const Elf64_Ehdr *header = &elf->header;
	long size;

	elf->fd = fd;
	if (od_sys(pread64, fd, header, sizeof(*header)) != sizeof(*header) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG))
		return -ENOEXEC;
	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
		return -ELIBBAD;
	size = header->e_phnum * sizeof(*elf->segments);
	if ((header->e_type != ET_EXEC && header->e_type != ET_DYN) ||
	    header->e_phentsize != sizeof(*elf->segments) ||
	    header->e_phnum > od_count(elf->segments) ||
	    od_sys(pread64, fd, elf->segments, size, header->e_phoff) != size)
		return -ENOEXEC;
	elf->low = ~0ul;
	elf->high = elf->base = 0;
	od_for_each_segment(segment, elf, PT_LOAD) {
		if (segment->p_filesz > segment->p_memsz || segment->p_memsz > OD_USER_END ||
		    segment->p_vaddr > OD_USER_END)
			return -ENOEXEC;
		elf->low = od_min(elf->low, od_page_down(segment->p_vaddr));
		elf->high = od_max(elf->high, od_page_up(segment->p_vaddr + segment->p_memsz));
	}
	if (!names_interpreter_well(elf))
		return -ENOEXEC;
	return elf->low < elf->high ? 0 : -ENOEXEC;
}

bool od_elf_interpreter(const struct od_elf *elf, char *path)
{
	od_for_each_segment(segment, elf, PT_INTERP) {
		long size = od_sys(pread64, elf->fd, path,
				   od_min(segment->p_filesz, OD_PATH_MAX - 1u), segment->p_offset);

		path[od_max(size, 0)] = '\0';
		return true;
	}
	return false;
}

bool od_elf_wants_executable_stack(const struct od_elf *elf)
{
	od_for_each_segment(segment, elf, PT_GNU_STACK)
		return segment->p_flags & PF_X;
	return false;
}

static int map_range(__u64 start, __u64 end, int protection, int fd, __u64 offset, __u32 file)
{
	long result;

	if (start >= end)
		return 0;
	result = od_sys(mmap, start, end - start, protection,
			MAP_PRIVATE | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, offset);
	if (od_failed(result))
		return result;
	od_maps_add((struct od_mapping){ start, end, .offset = offset, .protection = protection,
					 .file = file,
					 .kind = fd < 0 ? OD_MAPPING_ANONYMOUS : OD_MAPPING_FILE });
	return 0;
}

static int map_segment(const struct od_elf *elf, const Elf64_Phdr *segment, __u32 file)
{
	static const char zeros[OD_PAGE];
	__u64 start = elf->base + segment->p_vaddr, filled = start + segment->p_filesz;
	__u64 file_end = segment->p_filesz ? od_page_up(filled) : od_page_down(start);
	int protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
			 (segment->p_flags & PF_W ? PROT_WRITE : 0) |
			 (segment->p_flags & PF_X ? PROT_EXEC : 0);
	int error = map_range(od_page_down(start), file_end, protection, elf->fd,
			      od_page_down(segment->p_offset), file);

	if (error || segment->p_memsz == segment->p_filesz)
		return error;
	if (file_end > filled)
		od_poke(filled, zeros, file_end - filled);
	return map_range(file_end, od_page_up(start + segment->p_memsz), protection, -1, 0, 0);
}

int od_elf_map(struct od_elf *elf, __u64 base, __u64 fallback, __u32 file)
{
	bool movable = elf->header.e_type == ET_DYN;
	__u64 size = elf->high - elf->low;
	long start = -EEXIST;

	if (!movable || base)
		start = od_sys(mmap, (movable ? base : 0) + elf->low, size, PROT_NONE,
			       OD_PRIVATE_MEMORY | MAP_FIXED_NOREPLACE, -1);
	if (movable && od_failed(start))
		start = od_sys(mmap, fallback, size, PROT_NONE, OD_PRIVATE_MEMORY, -1);
	if (od_failed(start))
		return start;
	od_sys(munmap, start, size);
	elf->base = start - elf->low;
	od_for_each_segment(segment, elf, PT_LOAD) {
		int error = map_segment(elf, segment, file);

		if (error)
			return error;
	}
	return 0;
}

void od_elf_patch(const struct od_elf *elf, const __u64 *sites, __u64 count, od_patcher *patch)
{
	od_for_each_segment(segment, elf, PT_LOAD)
		patch(elf->base + segment->p_vaddr, segment->p_filesz, segment->p_offset, sites,
		      count);
}

static __u64 segments_address(const struct od_elf *elf)
{
	od_for_each_segment(segment, elf, PT_LOAD)
		if (elf->header.e_phoff - segment->p_offset < segment->p_filesz)
			return elf->base + segment->p_vaddr + elf->header.e_phoff -
			       segment->p_offset;
	return elf->base;
}

void od_elf_describe(__u64 *auxv, const struct od_elf *program, const struct od_elf *interpreter)
{
	for (; auxv[0] != AT_NULL; auxv += 2) {
		if (auxv[0] == AT_PHDR)
			auxv[1] = segments_address(program);
		else if (auxv[0] == AT_PHNUM)
			auxv[1] = program->header.e_phnum;
		else if (auxv[0] == AT_ENTRY)
			auxv[1] = program->base + program->header.e_entry;
		else if (auxv[0] == AT_BASE)
			auxv[1] = interpreter ? interpreter->base : 0;
		else if (auxv[0] == AT_SYSINFO_EHDR && auxv[1]) /* the kernel host gives none */
			auxv[1] = OD_VDSO_ADDRESS;
	}
}

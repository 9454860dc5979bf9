/* SPDX-License-Identifier: MIT */
/* Does what the kernel does with a file at exec, so that the engine controls every address. */
#ifndef OD_ELF_H
#define OD_ELF_H

#include "kernel/user/sys.h"

#include <linux/auxvec.h>
#include <linux/elf.h>

struct od_elf {
	int fd; /* the caller's */
	Elf64_Ehdr header;
	Elf64_Phdr segments[64];
	__u64 low, high; /* the pages that it spans, before a base is added */
	__u64 base;
};

#define od_for_each_segment(segment, elf, kind)                                                    \
	for (const Elf64_Phdr *segment = (elf)->segments;                                          \
	     segment < (elf)->segments + (elf)->header.e_phnum; segment++)                         \
		if (segment->p_type == (kind))

/* Returns -ENOEXEC if @fd is no ELF program, and -ELIBBAD if it is one for another machine. */
int od_elf_read(struct od_elf *elf, int fd);

/* Stores its interpreter's path, of under OD_PATH_MAX bytes. Returns false if it has none. */
bool od_elf_interpreter(const struct od_elf *elf, char *path);

/* Maps it, at @base if it can move and that is free, and otherwise near @fallback. */
int od_elf_map(struct od_elf *elf, __u64 base, __u64 fallback, __u32 file);

typedef void od_patcher(__u64 start, __u64 size, __u64 offset, const __u64 *sites, __u64 count);
void od_elf_patch(const struct od_elf *elf, const __u64 *sites, __u64 count, od_patcher *patch);

bool od_elf_wants_executable_stack(const struct od_elf *elf);

/* Makes an auxiliary vector describe @program. @interpreter may be NULL. */
void od_elf_describe(__u64 *auxv, const struct od_elf *program, const struct od_elf *interpreter);

/* The auxiliary vector of a stack that starts with argc. */
static inline __u64 *od_stack_auxv(__u64 *stack)
{
	__u64 *word = stack + stack[0] + 2;

	while (*word)
		word++;
	return word + 1;
}

/* What exec runs for a path: scripts are followed to their interpreters. */
struct od_program {
	struct od_elf elf, interpreter; /* the latter's fd is -1 if there is none */
	/* The words that scripts put in place of argv[0], if @word_count is not 0. */
	const char *words[16];
	int word_count;
};

/*
 * @fd is @name, opened. @open_path opens another file to execute. All descriptors are closed on
 * failure, @fd included. Uses scratch memory.
 */
int od_program_find(struct od_program *program, int fd, const char *name,
		    int (*open_path)(const char *path));
void od_program_close(struct od_program *program);

/* Copies an array of pointers with @spare free entries before it and one after. NULL if bad. */
char **od_peek_list(__u64 address, int spare, __u64 *count);

#endif

// SPDX-License-Identifier: MIT
/* Runs the engine's loader in an ordinary process, and checks that it keeps to its addresses. */
#include "kernel/user/elf.h"
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"

void *malloc(size_t size);
void free(void *block);
void abort(void);

static struct od_program program;
static void *blocks[16];
static int block_count, input;

static void require_inside(__u64 start, __u64 size)
{
	const struct od_elf *elf = &program.elf;

	if (start - (elf->base + elf->low) > elf->high - elf->low ||
	    size > elf->base + elf->high - start)
		abort();
}

void *od_scratch(__u64 size)
{
	return blocks[block_count++] = malloc(size);
}

void od_maps_add(struct od_mapping mapping)
{
	require_inside(mapping.start, mapping.end - mapping.start);
}

int od_poke(__u64 to, const void *from, __u64 size)
{
	static char copy[OD_PAGE];

	require_inside(to, size);
	memcpy(copy, from, size);
	return 0;
}

int od_peek(void *to, __u64 from, __u64 size)
{
	return -EFAULT;
}

void od_patch_instructions(__u64 start, __u64 size, __u64 offset, const __u64 *sites, __u64 count)
{
	require_inside(start, size);
}

/* Every interpreter is the file itself. */
static int open_again(const char *path)
{
	return strlen(path) ? od_sys(dup, input) : -ENOENT;
}

static int load(struct od_elf *elf)
{
	__u64 auxv[] = { AT_PHDR, 0, AT_PHNUM, 0, AT_ENTRY, 0, AT_BASE, 0, AT_NULL, 0 };
	int error = od_elf_map(elf, 0, 0, 0);

	if (error)
		return error;
	od_elf_patch(elf, NULL, 0, od_patch_instructions);
	od_elf_describe(auxv, elf, NULL);
	od_elf_wants_executable_stack(elf);
	od_sys(munmap, elf->base + elf->low, elf->high - elf->low);
	return 0;
}

/* Returns 0 if the file @fd was mapped as a program, or else a negative errno. */
int fuzz_load(int fd)
{
	int error;

	input = fd;
	error = od_program_find(&program, open_again("program"), "program", open_again);
	if (!error) {
		error = load(&program.elf);
		od_program_close(&program);
	}
	while (block_count)
		free(blocks[--block_count]);
	return error;
}

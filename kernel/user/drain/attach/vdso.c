// SPDX-License-Identifier: MIT
#include "kernel/user/drain/attach/vdso.h"

#include <sys/auxv.h>
#include <sys/param.h>

#include "kernel/user/drain/sites/image.h"
#include "kernel/user/drain/util.h"
#include "kernel/user/guest.h"

#define PREFIX "__vdso_"
#define ALIGNMENT 16 /* of functions, so each has that much room */

/* movabs $target, %rax; jmp *%rax */
struct __attribute__((packed)) jump {
	__u16 load;
	__u64 target;
	__u16 go;
};

static const char *const names[] = { OD_VDSO_FUNCTIONS };
static __u64 offsets[ARRAY_SIZE(names)]; /* 0 for one that this kernel lacks */
static const char *own, *gadget;
static size_t size;

bool vdso_learn(void)
{
	const Elf64_Ehdr *header = (void *)(own = (void *)getauxval(AT_SYSINFO_EHDR));
	struct span symbols, strings;
	struct image image;
	Elf64_Sym symbol;

	size = own ? roundup(header->e_shoff + header->e_shnum * header->e_shentsize, PAGE_SIZE)
		   : 0;
	if (!own || !image_open(&image, own, size))
		return false;
	symbols = image_named_section(&image, ".dynsym");
	strings = image_named_section(&image, ".dynstr");
	while (span_read(&symbols, &symbol, sizeof(symbol))) {
		const char *name = (const char *)strings.bytes + symbol.st_name;

		for (size_t i = 0; !strncmp(name, PREFIX, strlen(PREFIX)) && i < ARRAY_SIZE(names);
		     i++) {
			if (strcmp(name + strlen(PREFIX), names[i]))
				continue;
			if (symbol.st_value % ALIGNMENT && symbol.st_size < sizeof(struct jump))
				return false;
			offsets[i] = symbol.st_value;
		}
	}
	/* No jump may cover it. */
	for (gadget = own + offsets[0];
	     offsets[0] && (gadget = memmem(gadget, own + size - gadget, "\x0f\x05", 2));
	     gadget++) {
		bool is_covered = false;

		for_each(offset, offsets, ARRAY_SIZE(offsets)) is_covered |=
			vdso_gadget() + 1 - *offset <= sizeof(struct jump);
		if (!is_covered)
			return true;
	}
	return false;
}

size_t vdso_size(void)
{
	return size;
}

__u64 vdso_gadget(void)
{
	return gadget - own;
}

int vdso_divert(const struct tracee *tracee, __u64 address)
{
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names) && !error; i++) {
		struct jump jump = { 0xb848, OD_VDSO_STUBS + i * OD_VDSO_STUB_SIZE, 0xe0ff };

		error = offsets[i] ? tracee_write(tracee, address + offsets[i], &jump, sizeof(jump))
				   : 0;
	}
	return error;
}

void vdso_restore(const struct tracee *tracee, __u64 address)
{
	struct jump found;

	for_each(offset, offsets,
		 ARRAY_SIZE(offsets)) if (!tracee_read(tracee, address + *offset, &found,
						       sizeof(found)) &&
					  memcmp(&found, own + *offset, sizeof(found)))
		tracee_write(tracee, address + *offset, own + *offset, sizeof(found));
}

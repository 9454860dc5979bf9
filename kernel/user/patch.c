// SPDX-License-Identifier: MIT
/*
 * A site takes a five-byte jump to its stub, in one of two forms:
 *
 *	mov $nr, %eax; syscall		The jump replaces the mov, and the syscall stays.
 *	syscall; cmp $-4096, %rax	The jump covers both, and the stub repeats the second.
 *
 * An rdtsc is as long as a syscall, and takes the second form.
 *
 * Code elsewhere may jump to that second instruction. So the stub is placed where the byte of the
 * jump that lands there is "hlt", and the fault is sent on to the stub's copy.
 */
#include "kernel/user/patch.h"
#include "kernel/core/session.h"
#include "kernel/core/hash.h"
#include "kernel/user/loans.h"
#include "kernel/user/maps.h"
#include "kernel/user/resolver.h"

#define JMP 0xe9
#define JUMP_SIZE 5
#define AREA_SIZE (1ul << 20)
#define GIGABYTE (1ul << 30)
#define CLUSTER_SIZE (64ul << 10) /* sites this close are made writable together */
#define COUNTER (~0ul) /* in place of a call's number */

struct stub {
	__u8 enter[24];
	__u8 displaced[24];
	__u64 site; /* of the jump; 0 for a free stub */
	__u8 original[8];
};
_Static_assert(sizeof(struct stub) == 64, "stub");

#define STUBS (AREA_SIZE / sizeof(struct stub))

static struct stub *areas[32];
bool od_patch_missed;
const bool *od_patch_in_company;
__u32 od_patch_rewrites;

/* As a debugger would, where memory that has been writable may not become executable again. */
static bool force_write(__u64 address, const void *bytes, __u64 size)
{
	__u32 loan = od_loan_begin();
	int fd = od_obstacles & OD_OBSTACLE_OWN_MEMORY
			 ? -EPERM
			 : od_sys(open, "/proc/self/mem", O_WRONLY | O_CLOEXEC);
	bool written = fd >= 0 && od_sys(pwrite64, fd, bytes, size, address) == (long)size;

	if (fd >= 0)
		od_sys(close, fd);
	od_loan_end(loan);
	return written;
}

static bool write_code(__u64 address, const void *bytes, __u64 size, int protection)
{
	__u64 start = od_page_down(address), span = od_page_up(address + size) - start;

	if (od_obstacles & OD_OBSTACLE_EXECUTE)
		return force_write(address, bytes, size);
	if (!(protection & PROT_WRITE) && od_sys(mprotect, start, span, OD_READ_WRITE))
		return false;
	memcpy((void *)address, bytes, size);
	if (!(protection & PROT_WRITE))
		od_sys(mprotect, start, span, protection);
	return true;
}

/* Generated code may be moved or rewritten by its owner, so only a file's is touched. */
static bool write_program(__u64 address, const void *bytes, __u64 size)
{
	const struct od_mapping *mapping = od_maps_find(address);

	return mapping && mapping->kind == OD_MAPPING_FILE && address + size <= mapping->end &&
	       write_code(address, bytes, size, mapping->protection);
}

static bool in_reach(__u64 area, __u64 site)
{
	return area + GIGABYTE * 3 / 2 - site < GIGABYTE * 3;
}

/* About a gigabyte away, where the program is unlikely to want the room. */
static struct stub *map_area(__u64 site)
{
	__u64 base = site & ~(AREA_SIZE - 1);

	for (__u64 distance = GIGABYTE; distance >= GIGABYTE / 4; distance -= GIGABYTE / 8) {
		__u64 places[] = { base - distance, base + distance };

		for (__u64 i = 0; i < od_count(places); i++)
			if (od_sys(mmap, places[i], AREA_SIZE, PROT_READ | PROT_EXEC,
				   OD_PRIVATE_MEMORY | MAP_FIXED_NOREPLACE, -1) == (long)places[i])
				return (struct stub *)places[i];
	}
	return NULL;
}

static struct stub *area_near(__u64 site)
{
	for (__u64 i = 0; i < od_count(areas); i++)
		if (areas[i] && in_reach((__u64)areas[i], site))
			return areas[i];
	for (__u64 i = 0; i < od_count(areas); i++)
		if (!areas[i])
			return areas[i] = map_area(site);
	return NULL;
}

static __u32 distance_to(const void *target, __u64 next)
{
	return (__u64)target - next;
}

static struct stub *free_stub(__u64 site, bool needs_hlt)
{
	struct stub *area = area_near(site);

	for (__u64 i = 0; area && i < STUBS; i++)
		if ((!needs_hlt ||
		     (__u8)(distance_to(&area[i], site + JUMP_SIZE) >> 8) == OD_HLT) &&
		    !area[i].site)
			return &area[i];
	return NULL;
}

static __u8 *emit(__u8 *at, const char *opcode, __u32 operand)
{
	while (*opcode)
		*at++ = *opcode++;
	memcpy(at, &operand, sizeof(operand));
	return at + sizeof(operand);
}

/* lea disp32(%rip), %r64 */
static bool takes_address(__u64 code)
{
	return (code & 0xc7fffb) == 0x058d48;
}

/* Copies the instruction at @from, which has @size bytes, so that it runs the same anywhere. */
static __u8 *emit_moved(__u8 *at, __u64 from, __u64 size)
{
	__u64 code = od_peek_word(from), address = from + size + (__s32)(code >> 24);

	if (!size || !takes_address(code))
		return memcpy(at, (void *)from, size) + size;
	*at++ = 0x48 | (code >> 2 & 1); /* movabs $address, %r64 */
	*at++ = 0xb8 | (code >> 19 & 7);
	return memcpy(at, &address, sizeof(address)) + sizeof(address);
}

/*
 * Others may be running the stubs beside @place, so that page stays executable. The site's must
 * not, which rules out one that is writable already, and writing as a debugger does.
 */
static void write_in_company(struct stub *place, const struct stub *stub, const __u8 *jump)
{
	const struct od_mapping *mapping = od_maps_find(stub->site);
	__u64 page = od_page_down((__u64)place);

	if (!mapping || mapping->protection & PROT_WRITE || od_obstacles & OD_OBSTACLE_EXECUTE ||
	    od_sys(mprotect, page, OD_PAGE, OD_READ_WRITE | PROT_EXEC))
		return;
	*place = *stub;
	od_sys(mprotect, page, OD_PAGE, PROT_READ | PROT_EXEC);
	od_patch_rewrites++;
	write_program(stub->site, jump, JUMP_SIZE);
}

/* @displaced is the size of the instruction at @end that the jump covers, or 0. */
static void redirect(__u64 site, __u64 end, __u64 number, __u64 displaced)
{
	struct stub *place = free_stub(site, displaced);
	struct stub stub = { .site = site };
	__u8 jump[JUMP_SIZE], *at = stub.enter;

	if (!place)
		return;
	memcpy(stub.original, (void *)site, JUMP_SIZE);
	if (number == COUNTER) /* mov %rcx, %gs:rcx */
		at = emit(at, "\x65\x48\x89\x0c\x25", OD_CPU_RCX);
	else if (!displaced) /* mov $number, %eax */
		at = emit(at, "\xb8", number);
	/* lea end(%rip), %rcx; jmp *%gs:entry */
	at = emit(at, "\x48\x8d\x0d",
		  distance_to((void *)end, (__u64)place + (at - stub.enter) + 7));
	emit(at, "\x65\xff\x24\x25", number == COUNTER ? OD_CPU_COUNTER_ENTRY : OD_CPU_ENTRY);
	at = emit_moved(stub.displaced, end, displaced);
	emit(at, "\xe9",
	     distance_to((void *)end + displaced, (__u64)place + (at - stub.enter) + JUMP_SIZE));
	emit(jump, "\xe9", distance_to(place, site + JUMP_SIZE));
	if (od_patch_in_company && *od_patch_in_company)
		write_in_company(place, &stub, jump);
	else if (write_code((__u64)place, &stub, sizeof(stub), PROT_READ | PROT_EXEC))
		write_program(site, jump, sizeof(jump));
}

/* The size of an instruction that runs the same anywhere and cannot fault, or 0. */
static __u64 movable_size(__u64 code)
{
	if ((code & 0xffff) == 0x3d48) /* cmp $imm32, %rax */
		return 6;
	if ((code & 0xff) == 0x3d) /* cmp $imm32, %eax */
		return 5;
	if ((code & 0xffffff) == 0xf88348) /* cmp $imm8, %rax */
		return 4;
	if ((code & 0xffff) == 0xf883) /* cmp $imm8, %eax */
		return 3;
	if ((code & 0xc0fff0) == 0xc08940 || (code & 0xc0fff0) == 0xc08540) /* mov, test */
		return 3;
	return 0;
}

/* Likewise, with the forms that compilers put after an rdtsc. */
static __u64 movable_size_after_counter(__u64 code)
{
	bool prefixed = (code & 0xf0) == 0x40;
	__u8 opcode = code >> 8 * prefixed;
	bool on_registers = (code >> 8 * prefixed & 0xc000) == 0xc000;

	if (takes_address(code))
		return 7;
	if (on_registers && (opcode == 0x83 || opcode == 0xc1)) /* arithmetic or a shift, by imm8 */
		return 3 + prefixed;
	if (on_registers && prefixed && (opcode & 0xc5) == 0x01) /* add, or, xor and the like */
		return 3;
	return movable_size(code);
}

static struct stub *stub_of_jump(__u64 site, __u64 code)
{
	struct stub *stub = (void *)(site + JUMP_SIZE + (__s32)(code >> 8));

	if ((__u8)code != JMP || (__u64)stub % sizeof(*stub) || !od_patch_owns((__u64)stub))
		return NULL;
	return stub->site == site ? stub : NULL;
}

void od_patch_call(__u64 end, __u64 number)
{
	const struct od_mapping *mapping = od_maps_find(end);
	__u64 before = od_peek_word(end - 10);
	__u64 displaced = movable_size(od_peek_word(end));

	if (!mapping || mapping->kind != OD_MAPPING_FILE || stub_of_jump(end - 7, before >> 24))
		return;
	/* With a 0x41 before it, the mov would be to %r8d. */
	if (before >> 24 == (number << 8 | 0xb8) && (__u8)(before >> 16) != 0x41)
		redirect(end - 7, end, number, 0);
	else if (displaced)
		redirect(end - 2, end, 0, displaced); /* any call may come by this site */
	else if (before >> 8 == (number << 24 | 0xc0c748)) /* mov $number, %rax */
		redirect(end - 9, end, number, 0);
}

void od_patch_counter(__u64 end)
{
	const struct od_mapping *mapping = od_maps_find(end);
	__u64 displaced = movable_size_after_counter(od_peek_word(end));

	if (mapping && mapping->kind == OD_MAPPING_FILE && displaced)
		redirect(end - 2, end, COUNTER, displaced);
}

#define XGETBV 0xd0010f

static void patch_instruction(__u64 address, __u64 room, int protection)
{
	__u64 code = od_peek_word(address);
	bool written = true;

	/* The kernel recorder lets xgetbv run, since the processor has no trap for it. */
	if (od_facts->recorder != OD_RECORDER_USER && (code & 0xffffff) == XGETBV)
		return;
	if ((code ^ od_load64(OD_RESOLVER_XRSTOR OD_RESOLVER_END)) & 0xffff)
		written = write_code(address, &(__u8){ OD_HLT }, 1, protection);
	else if (od_facts->recorder == OD_RECORDER_USER && room >= OD_RESOLVER_SIZE)
		written = write_code(address + OD_RESOLVER_HEAD, OD_RESOLVER_WIPING_END,
				     OD_RESOLVER_SIZE - OD_RESOLVER_HEAD, protection);
	od_patch_missed |= !written;
}

/* Patches the first of @sites, which is at @address, and those close behind. Returns how many. */
static __u64 patch_cluster(__u64 address, __u64 end, const __u64 *sites, __u64 count)
{
	const struct od_mapping *mapping = od_maps_find(address);
	__u64 start = od_page_down(address), taken = 1, span;
	bool opened;

	if (!mapping || mapping->kind != OD_MAPPING_FILE)
		return 1;
	end = od_min(od_min(end, mapping->end), address + CLUSTER_SIZE);
	while (taken < count && sites[taken] > sites[taken - 1] &&
	       sites[taken] - *sites < end - address)
		taken++;
	end = od_min(address + sites[taken - 1] - *sites + OD_RESOLVER_SIZE, mapping->end);
	span = od_page_up(end) - start;
	od_patch_rewrites++;
	opened = !(od_obstacles & OD_OBSTACLE_EXECUTE) &&
		 !od_sys(mprotect, start, span, OD_READ_WRITE);
	for (__u64 i = 0; i < taken; i++)
		patch_instruction(address + sites[i] - *sites, end - address - (sites[i] - *sites),
				  opened ? OD_READ_WRITE : mapping->protection);
	if (opened)
		od_sys(mprotect, start, span, mapping->protection);
	return taken;
}

void od_patch_instructions(__u64 start, __u64 size, __u64 offset, const __u64 *sites, __u64 count)
{
	for (__u64 i = 0; i < count;)
		if (sites[i] - offset < size)
			i += patch_cluster(start + sites[i] - offset, start + size, sites + i,
					   count - i);
		else
			i++;
}

__u64 od_patch_locate(__u64 rip)
{
	__u64 code = od_peek_word(rip - 2);
	struct stub *stub = (__u8)(code >> 16) == OD_HLT ? stub_of_jump(rip - 2, code) : NULL;

	return stub ? (__u64)stub->displaced : rip;
}

bool od_patch_owns(__u64 address)
{
	for (__u64 i = 0; i < od_count(areas); i++)
		if (areas[i] && address - (__u64)areas[i] < AREA_SIZE)
			return true;
	return address - OD_VDSO_ADDRESS < OD_PAGE;
}

void od_patch_evict(__u64 start, __u64 end)
{
	for (__u64 i = 0; i < od_count(areas); i++) {
		struct stub *area = areas[i];

		if (!area || (__u64)area >= end || (__u64)area + AREA_SIZE <= start)
			continue;
		od_patch_rewrites++;
		for (struct stub *stub = area; stub < area + STUBS; stub++)
			if (stub->site &&
			    stub_of_jump(stub->site, od_peek_word(stub->site)) == stub)
				write_program(stub->site, stub->original, JUMP_SIZE);
		od_sys(munmap, area, AREA_SIZE);
		areas[i] = NULL;
	}
}

void od_patch_reset(void)
{
	for (__u64 i = 0; i < od_count(areas); i++)
		if (areas[i])
			od_sys(munmap, areas[i], AREA_SIZE);
	memset(areas, 0, sizeof(areas));
}

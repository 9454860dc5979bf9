// SPDX-License-Identifier: MIT
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"

struct od_maps od_maps;

/* Those that start before @end, from @first on. The body must erase none. */
#define for_each_until(mapping, first, end)                                                        \
	for (struct od_mapping *mapping = (first); mapping && mapping->start < (end);              \
	     mapping = od_maps_next(mapping))

struct od_mapping *od_maps_overlap(__u64 start, __u64 end)
{
	struct od_mapping *mapping = od_maps_after(start);

	return mapping && mapping->start < end ? mapping : NULL;
}

struct od_mapping *od_maps_shared(__u64 start, __u64 size)
{
	__u64 end = start + od_min(od_max(size, 1u), ~start);

	for_each_until(mapping, od_maps_after(start), end) {
		if (mapping->kind == OD_MAPPING_SHARED)
			return mapping;
	}
	return NULL;
}

__u64 od_maps_first_of(__u64 start, __u64 end, __u32 kinds)
{
	for_each_until(mapping, od_maps_after(start), end) {
		if (kinds >> mapping->kind & 1)
			return od_max(start, mapping->start);
	}
	return end;
}

struct od_mapping *od_maps_find(__u64 address)
{
	return od_maps_overlap(address, address + 1);
}

/* What @mapping shows from @from on, as @size bytes at @to. */
static struct od_mapping shifted(struct od_mapping mapping, __u64 from, __u64 to, __u64 size)
{
	mapping.offset += from - mapping.start;
	mapping.start = to;
	mapping.end = to + size;
	return mapping;
}

static void account(const struct od_mapping *mapping, int sign)
{
	__u64 size = mapping->kind == OD_MAPPING_STACK ? 0 : mapping->end - mapping->start;

	od_maps.size += sign * size;
	od_maps.data_size += od_is_data(mapping) ? sign * size : 0;
}

/* Returns the first entry from @address on, with none across it. */
static struct od_mapping *split(__u64 address)
{
	struct od_mapping *left = od_maps_after(address), right;

	if (!left || left->start >= address || od_tree_is_full())
		return left;
	right = shifted(*left, address, address, left->end - address);
	left->end = address;
	od_tree_insert(right);
	od_maps.count++;
	return od_maps_next(left);
}

static bool continues(const struct od_mapping *left, const struct od_mapping *right, __u32 ignored)
{
	return left->end == right->start && left->kind == right->kind &&
	       left->protection == right->protection && left->object == right->object &&
	       left->file == right->file && !((left->traits ^ right->traits) & ~ignored) &&
	       (!(left->object | left->file) ||
		left->offset + left->end - left->start == right->offset);
}

__u64 od_maps_end(const struct od_mapping *mapping)
{
	const struct od_mapping *next;

	while ((next = od_maps_next(mapping)) && continues(mapping, next, OD_MAPPING_GUARD))
		mapping = next;
	return mapping->end;
}

/* Merges what can be, at each border from @start up to and with @end. */
static void join(__u64 start, __u64 end)
{
	struct od_mapping *left = od_maps_after(start - !!start), *right;

	while (left && left->end <= end && (right = od_maps_next(left))) {
		if (!continues(left, right, 0)) {
			left = right;
			continue;
		}
		left->end = right->end;
		od_tree_erase(right);
		od_maps.count--;
	}
}

void od_maps_add(struct od_mapping mapping)
{
	if (mapping.protection & PROT_EXEC && mapping.kind != OD_MAPPING_FILE &&
	    mapping.kind != OD_MAPPING_STACK)
		od_maps.generates_code = true;
	od_maps_remove(mapping.start, mapping.end);
	if (mapping.start >= mapping.end || od_tree_is_full())
		return;
	od_tree_insert(mapping);
	od_maps.count++;
	account(&mapping, 1);
	join(mapping.start, mapping.end);
}

void od_maps_remove(__u64 start, __u64 end)
{
	if (start >= end || !od_maps_overlap(start, end))
		return;
	split(end);
	for (struct od_mapping *mapping = split(start), *next; mapping && mapping->start < end;
	     mapping = next) {
		next = od_maps_next(mapping);
		account(mapping, -1);
		od_tree_erase(mapping);
		od_maps.count--;
	}
}

void od_maps_protect(__u64 start, __u64 end, __u32 protection)
{
	split(end);
	for_each_until(mapping, split(start), end) {
		if (protection & ~mapping->protection & PROT_EXEC)
			od_maps.generates_code = true;
		account(mapping, -1);
		mapping->protection = protection & (OD_READ_WRITE | PROT_EXEC);
		account(mapping, 1);
	}
	join(start, end);
}

void od_maps_mark(__u64 start, __u64 end, __u32 traits, bool has)
{
	split(end);
	for_each_until(mapping, split(start), end) {
		mapping->traits = has ? mapping->traits | traits : mapping->traits & ~traits;
	}
	join(start, end);
}

struct od_reach od_maps_reach(__u64 start, __u64 size, __u32 protection)
{
	const struct od_mapping *mapping = od_maps_find(start);
	struct od_reach reach = { start, start, start % OD_PAGE ? -EINVAL : 0 };
	__u64 end = od_page_up(start + size);

	if (reach.error || !size)
		return reach;
	if (end <= start)
		reach.error = -ENOMEM;
	if (mapping && mapping->kind == OD_MAPPING_STACK && protection & PROT_GROWSDOWN)
		reach.start = mapping->start;
	while (reach.end < end && !reach.error) {
		mapping = od_maps_find(reach.end);
		if (!mapping)
			reach.error = -ENOMEM;
		else if (mapping->kind == OD_MAPPING_VIEW && protection & PROT_WRITE)
			reach.error = -EACCES;
		else
			reach.end = od_min(mapping->end, end);
	}
	return reach;
}

static void follow_mprotect(const struct od_call *call)
{
	struct od_reach reach = od_maps_reach(call->args[0], call->args[1], call->args[2]);

	if (!call->result)
		reach.end = od_page_up(call->args[0] + call->args[1]);
	if (reach.start < reach.end && (!call->result || call->result == reach.error))
		od_maps_protect(reach.start, reach.end, call->args[2]);
}

static void follow_mremap(const struct od_call *call)
{
	__u64 old = call->args[0], old_size = od_page_up(call->args[1]);
	__u64 new = call->result, size = od_page_up(call->args[2]), kept = od_min(old_size, size);
	const struct od_mapping *mapping = od_maps_find(kept ? old + kept - 1 : old);

	if (mapping && size > kept)
		od_maps_add(shifted(*mapping, old + kept, new + kept, size - kept));
	for (__u64 at = old, end;
	     new != old &&at < old + kept && (mapping = od_maps_overlap(at, old + kept));
	     at = end) {
		at = od_max(at, mapping->start);
		end = od_min(mapping->end, old + kept);
		od_maps_add(shifted(*mapping, at, new + (at - old), end - at));
	}
	if (!(call->args[3] & MREMAP_DONTUNMAP))
		od_maps_remove(new == old ? old + kept : old, old + old_size);
}

void od_maps_follow(const struct od_call *call)
{
	__u64 start = call->args[0], end = od_page_up(start + call->args[1]);
	const struct od_mapping *mapping;

	if (call->number == __NR_mprotect || call->number == __NR_pkey_mprotect)
		return follow_mprotect(call);
	if (od_failed(call->result))
		return;
	switch (call->number) {
	case __NR_munmap:
		return od_maps_remove(start, end);
	case __NR_mremap:
		return follow_mremap(call);
	case __NR_shmdt:
		mapping = od_maps_find(start);
		if (mapping)
			od_maps_remove(start, od_maps_end(mapping));
	}
}

__u64 od_maps_brk(__u64 wanted)
{
	__u64 old = od_page_up(od_maps.brk), new = od_page_up(wanted);

	if (wanted < od_maps.heap_start || wanted >= OD_USER_END)
		return od_maps.brk;
	if (new > old) {
		od_patch_evict(old, new);
		if (od_failed(od_sys(mmap, old, new - old, OD_READ_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1)))
			return od_maps.brk;
		od_maps_add((struct od_mapping){ old, new, .protection = OD_READ_WRITE });
	} else if (new < old) {
		od_sys(munmap, new, old - new);
		od_maps_remove(new, old);
	}
	return od_maps.brk = wanted;
}

bool od_maps_brk_is_blocked(__u64 wanted)
{
	__u64 old = od_page_up(od_maps.brk), new = od_page_up(wanted);

	return new > old &&od_maps_overlap(old, new + OD_PAGE);
}

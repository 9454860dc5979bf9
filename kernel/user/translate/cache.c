// SPDX-License-Identifier: MIT
/* Keeps translated blocks, and joins them to each other as they run. */
#include "kernel/user/translate/emit.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/channel.h"

/* Within a 32-bit distance of the engine, and below its heap. */
#define CACHE ((__u8 *)OD_ZONE_START + (1ul << 30))
#define CACHE_SIZE (256ul << 20)
#define MAX_BLOCKS (1u << 20)
#define MAX_ORIGINS (8u << 20)
#define BUCKETS (1u << 16)
#define MAX_SOURCE ((OD_MAX_BLOCK + 2) * OD_MAX_INSTRUCTION)

struct od_sentry od_sentries[OD_MAX_SENTRIES];
__u64 od_negated_sum, od_fuel, od_countdown, od_spilled[2];
__u8 *od_exit_jump;
const void *od_landings[1 << 16];

static struct od_block *blocks; /* the first is unused */
static struct od_origin *origins; /* in the order of their code */
static __u32 block_count, buckets[BUCKETS];
static struct od_emitter end; /* of what is in use */

/* The program's code from some address on. */
struct source {
	__u8 bytes[MAX_SOURCE];
	__u64 size;
	bool changeable;
};

static __u32 *bucket_of(__u64 pc)
{
	return &buckets[(pc ^ pc >> 16) % BUCKETS];
}

void od_cache_flush(void)
{
	for (__u32 i = 1; i < block_count; i++) {
		*bucket_of(blocks[i].pc) = 0;
		od_landings[(__u16)blocks[i].pc] = od_missed;
	}
	block_count = 1;
	end.at = CACHE;
	end.origin = origins;
	od_exit_jump = NULL;
}

void od_cache_setup(void)
{
	long address = od_sys(mmap, CACHE, CACHE_SIZE, OD_READ_WRITE | PROT_EXEC,
			      OD_PRIVATE_MEMORY | MAP_FIXED_NOREPLACE, -1);

	blocks = od_map_memory(MAX_BLOCKS * sizeof(*blocks));
	origins = od_map_memory(MAX_ORIGINS * sizeof(*origins));
	if (od_failed(address) || !blocks || !origins)
		od_end(OD_END_FAILED,
		       "translated code needs memory that is writable and executable");
	for (__u64 i = 0; i < od_count(od_landings); i++)
		od_landings[i] = od_missed;
	od_cache_flush();
}

void od_cache_style(const struct od_style *style)
{
	const struct od_style *old = &end.style;

	if (style->is_marked == old->is_marked && style->make_probe == old->make_probe &&
	    style->marks == old->marks && style->awaited == old->awaited &&
	    style->attended == old->attended && style->sentries == old->sentries &&
	    style->after_loads == old->after_loads && style->unlinked == old->unlinked)
		return;
	od_cache_flush();
	end.style = *style;
}

static bool in_vdso(__u64 pc)
{
	return pc - OD_VDSO_ADDRESS < OD_PAGE;
}

/* Adds to @source up to the end of a page. Returns false if that is not executable. */
static bool fetch(struct source *source, __u64 pc)
{
	__u64 at = pc + source->size;
	__u64 size = od_min(OD_PAGE - at % OD_PAGE, sizeof(source->bytes) - source->size);
	const struct od_mapping *mapping = od_maps_find(at);

	if (!(mapping ? mapping->protection & PROT_EXEC : in_vdso(at)) ||
	    od_peek(source->bytes + source->size, at, size))
		return false;
	source->size += size;
	source->changeable |= mapping && (mapping->protection & PROT_WRITE || mapping->object);
	return true;
}

/* Returns false if the instruction at @offset cannot be fetched whole. */
static bool decode(struct od_instruction *instruction, struct source *source, __u64 pc,
		   __u64 offset)
{
	do {
		od_decode(instruction, source->bytes + offset);
		if (offset + instruction->size > source->size)
			continue;
		/* The replacement vDSO jumps to the engine. */
		if (instruction->segment && in_vdso(pc))
			instruction->control = OD_ASKS_KERNEL;
		return true;
	} while (fetch(source, pc));
	return false;
}

static bool is_marked(const struct od_block *block, __u64 pc)
{
	return !block->single && end.style.is_marked && end.style.is_marked(pc);
}

static bool make_probe(const struct od_block *block, __u64 pc, struct od_probe *probe)
{
	*probe = (struct od_probe){ 0 };
	return !block->single && end.style.make_probe && end.style.make_probe(pc, probe);
}

/* Finds the block's extent. */
static void measure(struct od_block *block, struct source *source, struct od_instruction *decoded)
{
	while (block->control == OD_GOES_ON && block->count < (block->single ? 1 : OD_MAX_BLOCK)) {
		struct od_instruction *instruction = &decoded[block->count];
		struct od_probe probe;

		if (!decode(instruction, source, block->pc, block->size))
			return;
		if (block->count &&
		    (instruction->control == OD_ASKS_KERNEL || instruction->control == OD_ESCAPES ||
		     is_marked(block, block->pc + block->size) ||
		     make_probe(block, block->pc + block->size, &probe) ||
		     block->pc + block->size == end.style.awaited))
			return;
		block->count++;
		block->size += instruction->size;
		block->control = instruction->control;
	}
}

/*
 * What od_cache_run enters has just been attended to, so the checks at the start of a block come
 * before @code, where only other blocks come in.
 */
static void emit(struct od_block *block, const struct source *source,
		 const struct od_instruction *decoded, const struct od_probe *probe)
{
	struct od_emitter emitter = end;
	__u64 offset = 0;

	if (block->single)
		emitter.style = (struct od_style){ 0 };
	emitter.links = !block->single && !emitter.style.unlinked;
	if (block->changeable) {
		emitter.at = (__u8 *)memcpy(emitter.at, source->bytes, block->size) + block->size;
	} else if (!block->attended) {
		block->landing = emitter.at - CACHE;
		od_emit_landing(&emitter, block->pc);
		block->entry = emitter.at - CACHE;
		od_emit_sentries(&emitter, block->pc);
		od_emit_sum_check(&emitter, block->pc);
		if (block->probed)
			od_emit_probe(&emitter, probe, block->pc);
	}
	block->code = emitter.at - CACHE;
	for (int i = 0; i < block->count && block->control != OD_ASKS_KERNEL; i++) {
		od_emit_instruction(&emitter, &decoded[i], source->bytes + offset,
				    block->pc + offset);
		offset += decoded[i].size;
		if (i + 1 < block->count &&
		    (decoded[i].may_store || (decoded[i].may_load && emitter.style.after_loads)))
			od_emit_sentries(&emitter, block->pc + offset);
	}
	if (block->control == OD_GOES_ON || block->control == OD_TRAPS)
		od_emit_exit(&emitter, block->pc + block->size);
	end.at = emitter.at;
	end.origin = emitter.origin;
}

static struct od_block *translate(__u64 pc, bool single)
{
	struct od_instruction decoded[OD_MAX_BLOCK];
	struct od_block block = { .pc = pc, .single = single };
	struct source source = { 0 };
	struct od_probe probe;

	if (block_count == MAX_BLOCKS || end.at + OD_MAX_EMITTED > CACHE + CACHE_SIZE ||
	    end.origin + 2 * OD_MAX_BLOCK > origins + MAX_ORIGINS)
		od_cache_flush();
	measure(&block, &source, decoded);
	if (!block.count)
		return NULL;
	if (block.control == OD_ESCAPES)
		od_end(OD_END_FAILED, "translated code cannot follow the far jump at 0x%lx",
		       (long)pc);
	block.changeable = source.changeable;
	block.probed = make_probe(&block, pc, &probe);
	block.attended = single || probe.always || block.changeable ||
			 block.control == OD_ASKS_KERNEL || end.style.unlinked ||
			 is_marked(&block, pc);
	emit(&block, &source, decoded, &probe);
	block.next = *bucket_of(pc);
	*bucket_of(pc) = block_count;
	blocks[block_count] = block;
	return &blocks[block_count++];
}

static bool is_current(const struct od_block *block)
{
	__u8 now[MAX_SOURCE];

	return !od_peek(now, block->pc, block->size) &&
	       !memcmp(now, CACHE + block->code - block->size, block->size);
}

struct od_block *od_cache_find(__u64 pc, bool single)
{
	for (__u32 *link = bucket_of(pc); *link; link = &blocks[*link].next) {
		struct od_block *block = &blocks[*link];

		if (block->pc != pc || block->single != single)
			continue;
		if (!block->changeable || is_current(block))
			return block;
		*link = block->next;
		break;
	}
	return translate(pc, single);
}

void od_cache_run(const struct od_block *block, bool continues)
{
	if (block && !block->attended && continues) {
		if (od_exit_jump)
			*(__u32 *)(od_exit_jump - 4) = CACHE + block->entry - od_exit_jump;
		else
			od_landings[(__u16)block->pc] = CACHE + block->landing;
	}
	od_exit_jump = NULL;
	od_enter_cache(block ? CACHE + block->code : (__u8 *)od_cpu()->regs.rip);
}

void od_await_registers(const struct od_registers *regs)
{
	od_negated_sum = 0;
	for (int i = 0; i < OD_REGISTERS; i++)
		od_negated_sum -= ((const __u64 *)regs)[i];
}

void od_cache_pass_call(const struct od_block *block, struct od_registers *regs)
{
	bool jumps = in_vdso(block->pc) && block->size > 2;

	regs->rip = regs->rcx = jumps ? regs->rcx : block->pc + block->size;
	regs->r11 = regs->rflags;
}

bool od_string_leads_to(const struct od_registers *regs, const struct od_registers *wanted)
{
	__u64 count = regs->rcx - wanted->rcx;
	__u64 moved = od_min(wanted->rdi - regs->rdi, regs->rdi - wanted->rdi);

	return regs->rcx > wanted->rcx && regs->rsp == wanted->rsp && !(moved % count) &&
	       moved / count - 1 < sizeof(__u64);
}

void od_cache_run_string(__u64 remaining)
{
	struct od_registers *regs = &od_cpu()->regs;
	__u64 pc = regs->rip;

	regs->rcx -= remaining;
	od_cache_run(od_cache_find(pc, true), false);
	regs->rcx = remaining;
	regs->rip = pc;
}

void od_cache_recover(struct od_registers *regs)
{
	__u64 *by_number[] = { [0] = &regs->rax, [3] = &regs->rbx, [6] = &regs->rsi, &regs->rdi };
	const struct od_origin *low = origins, *high = end.origin;

	if (regs->rip - (__u64)CACHE >= CACHE_SIZE)
		return;
	while (high - low > 1) {
		const struct od_origin *middle = low + (high - low) / 2;

		if ((__u64)middle->code <= regs->rip)
			low = middle;
		else
			high = middle;
	}
	regs->rip = low->pc;
	if (low->spilled != OD_NO_REGISTER)
		*by_number[low->spilled] = od_spilled[0];
}

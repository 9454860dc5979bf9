// SPDX-License-Identifier: MIT
/* kernel/core, on a host whose every block of scratch memory has a border of its own. */
#include "kernel/core/draft.h"
#include "kernel/core/hash.h"
#include "tests/checked/unit.h"

#include <asm/unistd.h>
#include <stdlib.h>

#define CALLS 480
#define MAX_SCRATCH (1 << 17)

/* The program's memory. */
static char memory[2 * OD_PAGE] __attribute__((aligned(OD_PAGE)));
#define AT(offset) ((__u64)memory + (offset))

static void *blocks[64];
static __u32 block_count;

static struct od_channel channel;
static char ring_bytes[OD_RING_SIZE];
static struct od_ring ring = { &channel, ring_bytes };
static char drained[3 * OD_RING_SIZE] __attribute__((aligned(8)));
static __u64 drained_size;

static bool is_mapped(__u64 address, __u64 size)
{
	return !size || (size <= sizeof(memory) && address - AT(0) <= sizeof(memory) - size);
}

int od_peek(void *to, __u64 from, __u64 size)
{
	if (size && is_mapped(from, size))
		memcpy(to, (void *)from, size);
	return is_mapped(from, size) ? 0 : -EFAULT;
}

int od_poke(__u64 to, const void *from, __u64 size)
{
	if (size && is_mapped(to, size))
		memcpy((void *)to, from, size);
	return is_mapped(to, size) ? 0 : -EFAULT;
}

void *od_scratch(__u64 size)
{
	EXPECT(block_count < od_count(blocks));
	return size <= MAX_SCRATCH ? blocks[block_count++] = calloc(1, size) : NULL;
}

void od_ring_filling(struct od_ring *filling)
{
	EXPECT(filling == &ring);
}

bool od_ring_wait(struct od_ring *full)
{
	for (; channel.tail < full->channel->head; channel.tail++)
		drained[drained_size++] = ring_bytes[channel.tail % OD_RING_SIZE];
	return true;
}

/* Returns the event as the drain gets it. */
static const struct od_event *log_draft(struct od_draft *draft, __u64 time)
{
	drained_size = 0;
	od_ring_write(&ring, draft, time);
	od_ring_publish(&ring);
	od_ring_wait(&ring);
	EXPECT_EQUAL(drained_size, draft->event.size);
	return (const void *)drained;
}

static __u64 any_word(void)
{
	return ONE_OF(0, below(4), below(70), below(70), AT(8 * below(500)), AT(8 * below(500)),
		      AT(sizeof(memory) - 8 * below(8)), -1, 1u << 31, 1ul << 32,
		      0x5400 + below(64));
}

/* Stores all that the kernel may. Returns false if it could not read the call. */
static bool act_as_kernel(struct od_call *call)
{
	if (call->unreadable || od_stage(call) || (call->flow && !call->data.staged))
		return false;
	od_for_each_bit(slot, call->has_output)
	{
		if (slot == OD_SLOT_ADDRESS || slot == OD_SLOT_CONTROL || slot >= OD_SLOT_OTHER)
			memset(call->outputs[slot].copy, 1, call->outputs[slot].room);
	}
	if (call->flow == OD_RECEIVES)
		memset(call->data.staged, 1, call->data.size);
	call->result = below(4) ? (__s64)below(call->flow ? call->data.size + 1 : 9) : -EINVAL;
	return true;
}

CASE(every_call_stays_within_its_copies)
{
	__u64 logged = 0;

	for (__u64 round = 0; round < 200 * CALLS; round++) {
		const struct od_event *event;
		struct od_draft draft;
		struct od_call call;
		const char *end;
		__u64 args[6];

		for (int i = 0; i < 6; i++)
			args[i] = any_word();
		for (int i = 0; i < 16; i++)
			((__u64 *)memory)[below(sizeof(memory) / 8)] = any_word();
		while (block_count)
			free(blocks[--block_count]);
		od_gather(&call, round % CALLS, args);
		if (!act_as_kernel(&call))
			continue;
		od_measure(&call);
		od_scatter(&call);
		od_draft_call(&draft, &call);
		od_capture(&draft, &call);
		od_capture_data(&draft, &call);
		event = log_draft(&draft, round);
		end = (const char *)(od_event_args(event) + event->arg_count);
		od_for_each_item(item, event)
			end += sizeof(*item) + OD_ALIGN8(item->size);
		EXPECT_EQUAL(end - drained, event->size);
		logged++;
	}
	EXPECT(logged > 100 * CALLS);
}

CASE(an_answer_is_spread_over_the_vectors)
{
	struct iovec vectors[] = { { memory + 100, 2 }, { memory + 200, 0 }, { memory + 300, 3 } };
	struct od_call call;

	memcpy(memory, vectors, sizeof(vectors));
	od_gather(&call, __NR_readv, (__u64[6]){ 0, AT(0), od_count(vectors) });
	od_answer(&call, OD_SLOT_DATA, "abcdefgh", 8);
	EXPECT_EQUAL(od_scatter(&call), 0);
	EXPECT(!memcmp(memory + 100, "ab", 3) && !memory[200] && !memcmp(memory + 300, "cde", 4));
}

CASE(a_string_may_end_with_the_memory)
{
	char *copy = od_scratch(OD_PATH_MAX);

	memset(memory, 'a', sizeof(memory));
	EXPECT_EQUAL(od_peek_string(copy, AT(sizeof(memory) - 5), OD_PATH_MAX), -EFAULT);
	EXPECT_EQUAL(od_peek_string(copy, AT(1), OD_PATH_MAX), -ENAMETOOLONG);
	memory[sizeof(memory) - 1] = '\0';
	for (__u64 size = 0; size < 300; size++)
		EXPECT_EQUAL(od_peek_string(copy, AT(sizeof(memory) - 1 - size), OD_PATH_MAX),
			     size);
}

CASE(a_checksum_does_not_depend_on_the_cuts)
{
	EXPECT_EQUAL(od_crc(0, "123456789", 9), 0xe3069283);
	for (__u64 cut = 0; cut <= 9; cut++)
		EXPECT_EQUAL(od_crc(od_crc(0, "123456789", cut), &"123456789"[cut], 9 - cut),
			     0xe3069283);
}

CASE(an_event_may_be_larger_than_the_ring)
{
	static char large[2 * OD_RING_SIZE + 3];
	const struct od_event *event;
	const struct od_item *item;
	struct od_draft draft;

	for (__u64 i = 0; i < sizeof(large); i++)
		large[i] = i % 251;
	od_draft_start(&draft, OD_EVENT_SYSCALL, __NR_read, NULL, 0);
	od_draft_item(&draft, OD_ITEM_OUTPUT, OD_SLOT_DATA, large, sizeof(large));
	event = log_draft(&draft, 70);
	item = od_find_item(event, OD_ITEM_OUTPUT, OD_SLOT_DATA);
	EXPECT(item->size == sizeof(large) && !memcmp(od_item_data(item), large, sizeof(large)));
	EXPECT_EQUAL(event->time, 70);
	EXPECT_EQUAL(log_draft(&draft, 50)->time, 0);
}

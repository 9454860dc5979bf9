// SPDX-License-Identifier: MIT
/*
 * Watchpoints.
 *
 * A change is found by comparing with a copy, so it makes no difference who wrote: the program, a
 * replayed call or another process. Sentries only say when to compare. A read leaves nothing to
 * compare, so it takes a debug register.
 */
#include "kernel/user/debug/debug.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/ownership.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>

#define DEBUG_REGISTERS 4
#define WORD sizeof(__u64)

struct watching {
	bool primed;
	struct {
		bool readable;
		__u8 bytes[OD_MAX_WATCHED_BYTES];
	} copies[OD_MAX_WATCHED];
	__u32 register_count;
	int registers[DEBUG_REGISTERS];
	__u64 accessed; /* the address of a range, once its debug register has fired */
};

static struct watching *watching;
static void (*replayers_handler)(int signal, siginfo_t *info, void *context);

void od_watch_setup(void)
{
	watching = od_session_memory(sizeof(*watching));
}

static void on_trap(int signal, siginfo_t *info, void *context)
{
	if (info->si_code == TRAP_PERF)
		watching->accessed = info->si_perf_data;
	else
		replayers_handler(signal, info, context);
}

static void catch_accesses(void)
{
	struct sigaction action = { 0 };

	if (replayers_handler)
		return;
	od_sys(rt_sigaction, SIGTRAP, NULL, &action, sizeof(action.sa_mask));
	replayers_handler = (void *)action.sa_handler;
	od_set_action(SIGTRAP, (void *)on_trap, action.sa_flags);
}

static bool take_register(__u64 address, __u64 size, __u64 reported)
{
	struct perf_event_attr wanted = { .type = PERF_TYPE_BREAKPOINT,
					  .size = PERF_ATTR_SIZE_VER7,
					  .bp_type = HW_BREAKPOINT_RW,
					  .bp_addr = address,
					  .bp_len = size,
					  .sample_period = 1,
					  .exclude_kernel = true,
					  .exclude_hv = true,
					  .remove_on_exec = true,
					  .sigtrap = true,
					  .sig_data = reported };
	int fd = watching->register_count < DEBUG_REGISTERS
			 ? od_sys(perf_event_open, &wanted, 0, -1, -1)
			 : -ENOSPC;

	if (fd >= 0)
		watching->registers[watching->register_count++] = fd;
	return fd >= 0;
}

void od_watch_pause(void)
{
	while (watching->register_count)
		od_sys(close, watching->registers[--watching->register_count]);
}

int od_count_debug_registers(void)
{
	static __u64 unused;
	int count = 0;

	while (take_register((__u64)&unused, WORD, 0))
		count++;
	od_watch_pause();
	return count;
}

void od_watch_forget(void)
{
	watching->primed = false;
}

static void take_registers(void)
{
	catch_accesses();
	for (__u32 i = 0; i < od_debug->orders.watched_count; i++) {
		const struct od_watched *range = &od_debug->watched[i];

		for (__u64 at = range->address, size;
		     range->reads && at < range->address + range->size; at += size) {
			for (size = WORD; at % size || at + size > range->address + range->size;)
				size /= 2;
			if (!take_register(at, size, range->address))
				od_end(OD_END_FAILED, "no debug register is free for a watchpoint");
		}
	}
}

static bool is_hidden(__u64 address, __u64 size)
{
	__u64 page = od_hidden_page();

	return page && page < address + size && address < page + OD_PAGE;
}

static bool is_readable(__u64 address, __u64 size)
{
	for (__u64 at = address; at < address + size;) {
		const struct od_mapping *mapping = od_maps_find(at);

		if (!mapping || !(mapping->protection & OD_READ_WRITE))
			return false;
		at = mapping->end;
	}
	return true;
}

/* Memory that appears or goes away has changed too. */
static bool has_changed(__u32 index)
{
	static __u8 now[OD_MAX_WATCHED_BYTES];
	const struct od_watched *range = &od_debug->watched[index];
	__auto_type copy = &watching->copies[index];
	__u64 size = od_min(range->size, OD_MAX_WATCHED_BYTES);
	bool readable = is_readable(range->address, size), changed;

	if (readable && is_hidden(range->address, size))
		readable = od_access_memory(now, range->address, size, false) == size;
	else if (readable)
		readable = !od_peek(now, range->address, size);
	changed = readable != copy->readable || (readable && memcmp(now, copy->bytes, size));
	copy->readable = readable;
	if (changed)
		memcpy(copy->bytes, now, size);
	return changed;
}

__u64 od_watch_check(void)
{
	__u64 hit = watching->accessed;

	for (__u32 i = 0; i < od_debug->orders.watched_count; i++)
		if (!od_debug->watched[i].reads && has_changed(i))
			hit = hit ?: od_debug->watched[i].address;
	watching->accessed = 0;
	if (!watching->primed)
		hit = 0;
	watching->primed = true;
	return hit;
}

static void post_sentry(struct od_style *style, const __u64 *word)
{
	if (style->sentries == OD_MAX_SENTRIES)
		style->stepwise = true;
	else
		od_sentries[style->sentries++] = (struct od_sentry){ word, -*word };
}

void od_watch_arm(struct od_style *style)
{
	static const __u64 unchanging;

	for (__u32 i = 0; i < od_debug->orders.watched_count; i++) {
		const struct od_watched *range = &od_debug->watched[i];

		style->after_loads |= range->reads;
		for (__u64 at = range->address & ~(WORD - 1);
		     !range->reads && !style->stepwise && at < range->address + range->size;
		     at += WORD)
			post_sentry(style, watching->copies[i].readable && !is_hidden(at, WORD)
						   ? (const __u64 *)at
						   : &unchanging);
	}
	if (!style->after_loads)
		return;
	if (!watching->register_count)
		take_registers();
	watching->accessed = 0;
	post_sentry(style, &watching->accessed);
}

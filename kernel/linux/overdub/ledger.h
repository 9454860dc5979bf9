/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who owns which page, among the tasks of one recording that share memory with another.
 *
 * Invariants:
 *  - A page has many readers or one writer, and a shadow maps no more than its member holds.
 *  - A member loses pages only while it stands aside: for a moment at each sync point, and while
 *    it sleeps or waits there. So nobody waits while keeping a page, and there is no deadlock.
 *  - Each stretch of a program's code starts with a serial. Two stretches that conflict never
 *    overlap, so running them whole, in the order of their serials, gives the same result.
 *
 * All functions act on the current task's member. One spinlock covers a ledger, its members'
 * holds and phases, and their spaces' @changer and @halted.
 */
#ifndef OD_LINUX_LEDGER_H
#define OD_LINUX_LEDGER_H

#include <linux/hash.h>
#include <linux/refcount.h>
#include <linux/xarray.h>

#include "shadow.h"
#include "task.h"

/* An address space. */
struct od_space {
	refcount_t users;
	atomic_t threads; /* the users, but for children of vfork */
	bool shares; /* it has had a shared mapping that can be written */
	struct xarray hashes; /* by page: what the last forced stop logged */
	struct od_member *changer; /* is in a call that changes or copies the mappings */
	bool halted; /* no other thread's code may start until that call is logged */
};

/* A private page belongs to its od_space, and a shared one to its address_space. */
struct od_page {
	const void *object;
	pgoff_t index;
	unsigned long address;
};

static inline u64 od_page_bit(const struct od_page *page)
{
	return BIT_ULL(hash_long(page->address, 6));
}

struct od_hold {
	struct hlist_node in_bucket;
	struct list_head in_member;
	struct od_member *member;
	struct od_page page;
	bool writable;
	bool read_first; /* it was acquired for a read */
	bool written;
};

enum od_phase {
	OD_AT_SYNC,
	OD_ORDERED, /* it has the serial of its next stretch, which is void if it stands aside */
	OD_IN_CODE, /* it keeps its pages even while it sleeps */
};

struct od_member {
	struct od_ledger *ledger; /* NULL if the task shares no memory */
	struct od_space *space;
	struct task_struct *thread;
	struct list_head link;
	struct list_head holds;
	struct od_shadow shadow;
	enum od_phase phase;
	bool aside;
	bool claiming; /* so going to sleep and waking change nothing */
	bool wanted; /* another has waited long for its code to reach a sync point */
	u32 gains, losses; /* count pages */
	u64 lost; /* the od_page_bit of each page that it lost since its last forced stop began */
};

/* A place in the ledger's order. */
struct od_mark {
	struct od_order order;
	u64 time;
};

int od_ledger_join(struct od_member *member, const struct od_recording *recording);
/* Gives up all pages and the shadow, for good. Does not sleep. */
void od_ledger_abandon(struct od_member *member);
void od_ledger_leave(struct od_member *member);

static inline bool od_is_member(const struct od_member *member)
{
	return member->ledger && member->shadow.in_use;
}

/* Reaches a sync point, and hands over all that others wait for. */
void od_ledger_arrive(struct od_member *member);
void od_ledger_sleep(struct od_member *member);
void od_ledger_wake(struct od_member *member);

/* Whether the member may make this access. A write is noted in the hold. */
bool od_ledger_use(struct od_member *member, const struct od_page *page, bool write);

struct od_mark od_ledger_mark(struct od_member *member);

/* Those that follow may wait, and return -EINTR if the task is killed meanwhile. */

/* With @mark, the access is the program's own, and its next stretch starts. */
int od_ledger_acquire(struct od_member *member, const struct od_page *page, bool write,
		      struct od_mark *mark);

/* Becomes the space's changer. With @halt, also waits until no other thread's code runs. */
int od_ledger_change_space(struct od_member *member, bool halt);

/* Orders the next stretch, and ends any change of the space. */
int od_ledger_turn(struct od_member *member, struct od_mark *mark);

#endif

// SPDX-License-Identifier: GPL-2.0
#include <linux/hashtable.h>
#include <linux/sched/signal.h>
#include <linux/resume_user_mode.h>
#include <linux/slab.h>

#include "ledger.h"

#define BUCKET_BITS 14
#define REMINDER_MS 4

struct od_ledger {
	struct list_head link;
	const struct od_recording *recording;
	unsigned int users; /* under ledgers_lock */
	spinlock_t lock; /* see ledger.h */
	struct od_order last;
	struct list_head members;
	struct list_head claims; /* oldest first */
	DECLARE_HASHTABLE(holds, BUCKET_BITS);
};

enum want {
	WANT_PAGE,
	WANT_SPACE,
	WANT_QUIET,
	WANT_TURN,
};

/* Whoever makes a claim possible grants it, so that nobody can step in before its owner wakes. */
struct claim {
	struct list_head link;
	struct od_member *member;
	enum want want;
	struct od_page page;
	struct od_hold *spare;
	bool write, read_first, halt;
	struct od_mark *mark; /* set if a stretch starts with it */
	bool contested; /* it waits for a holder, so later claims to the page wait behind it */
	bool granted;
};

static LIST_HEAD(ledgers);
static DEFINE_MUTEX(ledgers_lock);

static unsigned long key_of(const struct od_page *page)
{
	return (unsigned long)page->object + page->index;
}

static bool same_page(const struct od_page *a, const struct od_page *b)
{
	return a->object == b->object && a->index == b->index;
}

static struct od_hold *find_hold(struct od_member *member, const struct od_page *page)
{
	struct od_hold *hold;

	lockdep_assert_held(&member->ledger->lock);
	hash_for_each_possible(member->ledger->holds, hold, in_bucket, key_of(page))
		if (hold->member == member && same_page(&hold->page, page) &&
		    hold->page.address == page->address)
			return hold;
	return NULL;
}

static void free_hold(struct od_hold *hold)
{
	hash_del(&hold->in_bucket);
	list_del(&hold->in_member);
	kfree(hold);
}

static void take_away(struct od_hold *hold, bool reading_too)
{
	od_shadow_remove(&hold->member->shadow, hold->page.address, hold->page.address + PAGE_SIZE);
	hold->member->losses++;
	hold->member->lost |= od_page_bit(&hold->page);
	if (reading_too)
		free_hold(hold);
	else
		hold->writable = hold->written = false;
}

static void remind(struct od_member *member)
{
	WRITE_ONCE(member->wanted, true);
	set_notify_resume(member->thread);
}

/* Takes the page from all who stand aside. Returns true if nobody else is in the way. */
static bool vacate(struct od_ledger *ledger, struct claim *claim, bool impatient)
{
	struct hlist_node *next;
	struct claim *earlier;
	struct od_hold *hold;
	bool clear = true;

	list_for_each_entry(earlier, &ledger->claims, link) {
		if (earlier == claim)
			break;
		if (earlier->contested && same_page(&earlier->page, &claim->page))
			return false;
	}
	hash_for_each_possible_safe(ledger->holds, hold, next, in_bucket, key_of(&claim->page)) {
		if (hold->member == claim->member || !same_page(&hold->page, &claim->page) ||
		    !(claim->write || hold->writable))
			continue;
		if (hold->member->aside) {
			take_away(hold, claim->write);
			continue;
		}
		clear = false;
		if (impatient)
			remind(hold->member);
	}
	claim->contested = !clear;
	return clear;
}

static bool is_quiet(struct od_ledger *ledger, const struct od_space *space, bool impatient)
{
	struct od_member *member;
	bool quiet = true;

	list_for_each_entry(member, &ledger->members, link) {
		if (member->space != space || READ_ONCE(member->phase) == OD_AT_SYNC)
			continue;
		quiet = false;
		if (impatient)
			remind(member);
	}
	return quiet;
}

static bool is_possible(struct od_ledger *ledger, struct claim *claim, bool impatient)
{
	const struct od_space *space = claim->member->space;

	claim->contested = false;
	if (claim->mark && space->halted && space->changer != claim->member)
		return false;
	switch (claim->want) {
	case WANT_PAGE:
		return vacate(ledger, claim, impatient);
	case WANT_SPACE:
		return !space->changer || space->changer == claim->member;
	case WANT_QUIET:
		return is_quiet(ledger, space, impatient);
	default:
		return true;
	}
}

/* The time is read under the lock too, so that the two orders agree. */
static struct od_mark next_mark(struct od_ledger *ledger)
{
	ledger->last.serial++;
	return (struct od_mark){ ledger->last, od_now() };
}

static void give_page(struct od_ledger *ledger, struct claim *claim)
{
	struct od_member *member = claim->member;
	struct od_hold *hold = find_hold(member, &claim->page);

	if (!hold) {
		hold = claim->spare;
		claim->spare = NULL;
		*hold = (struct od_hold){ .member = member,
					  .page = claim->page,
					  .read_first = claim->read_first };
		hash_add(ledger->holds, &hold->in_bucket, key_of(&hold->page));
		list_add_tail(&hold->in_member, &member->holds);
	}
	hold->writable |= claim->write;
	member->gains++;
}

static void grant(struct od_ledger *ledger, struct claim *claim)
{
	struct od_member *member = claim->member;

	if (claim->want == WANT_PAGE)
		give_page(ledger, claim);
	if (claim->want == WANT_SPACE) {
		member->space->changer = member;
		member->space->halted = claim->halt;
	}
	if (claim->mark) {
		*claim->mark = next_mark(ledger);
		member->phase = claim->want == WANT_TURN ? OD_ORDERED : OD_IN_CODE;
	}
	list_del(&claim->link);
	claim->granted = true;
	member->aside = false;
	if (member->thread != current)
		wake_up_process(member->thread);
}

static void serve(struct od_ledger *ledger, bool impatient)
{
	struct claim *claim, *next;

	lockdep_assert_held(&ledger->lock);
	list_for_each_entry_safe(claim, next, &ledger->claims, link)
		if (is_possible(ledger, claim, impatient))
			grant(ledger, claim);
}

static void stand_aside(struct od_member *member)
{
	member->aside = true;
	member->phase = OD_AT_SYNC;
	serve(member->ledger, false);
}

/*
 * One waiter's reminder serves all the claims, and the oldest usually gives it. If each gave its
 * own, a hundred waiting threads would leave the owner little time to run.
 */
static long nap_of(const struct claim *claim, struct list_head *claims)
{
	long nap = msecs_to_jiffies(REMINDER_MS);

	return list_is_first(&claim->link, claims) ? nap : nap * list_count_nodes(claims);
}

/* Drops the lock while it sleeps. */
static int await(struct claim *claim)
{
	struct od_member *member = claim->member;
	struct od_ledger *ledger = member->ledger;

	member->phase = OD_AT_SYNC;
	list_add_tail(&claim->link, &ledger->claims);
	serve(ledger, false);
	if (!claim->granted)
		stand_aside(member);
	member->claiming = true;
	while (!claim->granted && !fatal_signal_pending(current)) {
		long left = nap_of(claim, &ledger->claims);

		set_current_state(TASK_KILLABLE);
		spin_unlock(&ledger->lock);
		left = schedule_timeout(left);
		spin_lock(&ledger->lock);
		if (!left)
			serve(ledger, true);
	}
	member->claiming = false;
	if (claim->granted)
		return 0;
	list_del(&claim->link);
	serve(ledger, false);
	member->aside = false;
	return -EINTR;
}

static void release_space(struct od_member *member)
{
	if (member->space->changer != member)
		return;
	member->space->changer = NULL;
	member->space->halted = false;
	serve(member->ledger, false);
}

void od_ledger_arrive(struct od_member *member)
{
	guard(spinlock)(&member->ledger->lock);
	release_space(member);
	stand_aside(member);
	member->aside = false;
}

void od_ledger_sleep(struct od_member *member)
{
	if (member->claiming || member->phase == OD_IN_CODE)
		return;
	guard(spinlock)(&member->ledger->lock);
	stand_aside(member);
}

void od_ledger_wake(struct od_member *member)
{
	if (member->claiming || !member->aside)
		return;
	guard(spinlock)(&member->ledger->lock);
	member->aside = false;
}

bool od_ledger_use(struct od_member *member, const struct od_page *page, bool write)
{
	struct od_hold *hold;

	guard(spinlock)(&member->ledger->lock);
	hold = find_hold(member, page);
	if (!hold || (write && !hold->writable))
		return false;
	hold->written |= write;
	return true;
}

struct od_mark od_ledger_mark(struct od_member *member)
{
	guard(spinlock)(&member->ledger->lock);
	return next_mark(member->ledger);
}

/* If its holder read the page and then wrote it, the next reader probably will too. */
static bool expects_write(struct od_ledger *ledger, const struct od_page *page)
{
	struct od_hold *hold;

	hash_for_each_possible(ledger->holds, hold, in_bucket, key_of(page))
		if (same_page(&hold->page, page) && hold->read_first && hold->written)
			return true;
	return false;
}

int od_ledger_acquire(struct od_member *member, const struct od_page *page, bool write,
		      struct od_mark *mark)
{
	struct claim claim = { .member = member,
			       .want = WANT_PAGE,
			       .page = *page,
			       .spare = kmalloc(sizeof(*claim.spare), GFP_KERNEL_ACCOUNT),
			       .read_first = !write,
			       .mark = mark };
	int error;

	if (!claim.spare)
		return -ENOMEM;
	if (mark)
		od_ledger_arrive(member);
	spin_lock(&member->ledger->lock);
	claim.write = write || expects_write(member->ledger, page);
	error = await(&claim);
	spin_unlock(&member->ledger->lock);
	kfree(claim.spare);
	return error;
}

int od_ledger_change_space(struct od_member *member, bool halt)
{
	struct claim space = { .member = member, .want = WANT_SPACE, .halt = halt };
	struct claim quiet = { .member = member, .want = WANT_QUIET };

	guard(spinlock)(&member->ledger->lock);
	return await(&space) ?: halt ? await(&quiet) : 0;
}

int od_ledger_turn(struct od_member *member, struct od_mark *mark)
{
	struct claim claim = { .member = member, .want = WANT_TURN, .mark = mark };
	int error;

	guard(spinlock)(&member->ledger->lock);
	error = await(&claim);
	release_space(member);
	return error;
}

static struct od_ledger *get_ledger(const struct od_recording *recording)
{
	static u32 count;
	struct od_ledger *ledger;

	guard(mutex)(&ledgers_lock);
	list_for_each_entry(ledger, &ledgers, link) {
		if (ledger->recording == recording) {
			ledger->users++;
			return ledger;
		}
	}
	ledger = kvzalloc(sizeof(*ledger), GFP_KERNEL_ACCOUNT);
	if (!ledger)
		return NULL;
	ledger->recording = recording;
	ledger->users = 1;
	ledger->last.resource = OD_RESOURCE(OD_RESOURCE_SHARED, ++count);
	spin_lock_init(&ledger->lock);
	INIT_LIST_HEAD(&ledger->members);
	INIT_LIST_HEAD(&ledger->claims);
	list_add(&ledger->link, &ledgers);
	return ledger;
}

static void put_ledger(struct od_ledger *ledger)
{
	guard(mutex)(&ledgers_lock);
	if (--ledger->users)
		return;
	list_del(&ledger->link);
	kvfree(ledger);
}

int od_ledger_join(struct od_member *member, const struct od_recording *recording)
{
	struct od_ledger *ledger = get_ledger(recording);
	int error = ledger ? od_shadow_open(&member->shadow) : -ENOMEM;

	if (error) {
		if (ledger)
			put_ledger(ledger);
		return error;
	}
	member->thread = current;
	member->phase = OD_AT_SYNC;
	INIT_LIST_HEAD(&member->holds);
	guard(spinlock)(&ledger->lock);
	list_add(&member->link, &ledger->members);
	member->ledger = ledger;
	return 0;
}

void od_ledger_abandon(struct od_member *member)
{
	struct od_hold *hold, *next;

	if (!od_is_member(member))
		return;
	od_shadow_drop(&member->shadow);
	guard(spinlock)(&member->ledger->lock);
	list_for_each_entry_safe(hold, next, &member->holds, in_member)
		free_hold(hold);
	list_del(&member->link);
	release_space(member);
	serve(member->ledger, false);
}

void od_ledger_leave(struct od_member *member)
{
	if (!member->ledger)
		return;
	od_ledger_abandon(member);
	od_shadow_close(&member->shadow);
	put_ledger(member->ledger);
	member->ledger = NULL;
}

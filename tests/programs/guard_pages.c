// SPDX-License-Identifier: MIT
/* Guard pages, as glibc puts them below each thread's stack. With MORE set, a case runs twice. */
#include <setjmp.h>

#include "cases.h"

#define INSTALL 102
#define REMOVE 103
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

#define GUARDS(name)                                                                               \
	static void run_##name(void);                                                              \
	CASE(name)                                                                                 \
	{                                                                                          \
		handle(SIGSEGV, on_fault, SA_NODEFER);                                             \
		for (int left = getenv("MORE") ? 2 : 1; left; left--)                              \
			run_##name();                                                              \
	}                                                                                          \
	static void run_##name(void)

static sigjmp_buf escape;

static void on_fault(int number, siginfo_t *info, void *context)
{
	siglongjmp(escape, info->si_code);
}

static char touch(volatile char *page, bool writes)
{
	switch (sigsetjmp(escape, 0)) {
	case 0:
		return (writes ? (*page = *page) : *page) ?: '0';
	case SEGV_MAPERR:
		return 'M';
	}
	return 'A';
}

/* For each page, what a read and a write give. */
static void show(const char *when, char *pages, int count)
{
	char line[64] = "", *end = line;

	for (int i = 0; i < count; i++)
		end += sprintf(end, " %c%c", touch(pages + i * PAGE, false),
			       touch(pages + i * PAGE, true));
	say("%s:%s", when, line);
}

static char *guarded(char *pages)
{
	memset(pages, 'x', 4 * PAGE);
	CHECK(madvise(pages + PAGE, PAGE, INSTALL));
	CHECK(madvise(pages + 3 * PAGE, PAGE, INSTALL));
	return pages;
}

GUARDS(come_and_go)
{
	char *pages = guarded(map(4 * PAGE, ANONYMOUS, -1));

	show("installed", pages, 4);
	CHECK(madvise(pages, 2 * PAGE, MADV_DONTNEED));
	show("freed", pages, 4);
	CHECK(madvise(pages, 3 * PAGE, REMOVE));
	show("removed", pages, 4);
	mmap(pages + 3 * PAGE, PAGE, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED, -1, 0);
	show("replaced", pages, 4);
}

GUARDS(outlast_protections)
{
	char *pages = guarded(map(4 * PAGE, ANONYMOUS, -1));

	CHECK(mprotect(pages, 4 * PAGE, PROT_NONE));
	show("closed", pages, 4);
	CHECK(mprotect(pages, 4 * PAGE, PROT_READ));
	show("readable", pages, 4);
	CHECK(madvise(pages, 2 * PAGE, REMOVE));
	show("removed", pages, 4);
}

GUARDS(move_with_their_mapping)
{
	char *pages = guarded(map(4 * PAGE, ANONYMOUS, -1)), *to = map(6 * PAGE, ANONYMOUS, -1);

	EXPECT(mremap(pages, 4 * PAGE, 6 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
	show("grown", to, 6);
	pages = map(6 * PAGE, ANONYMOUS, -1);
	EXPECT(mremap(to, 6 * PAGE, 6 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP,
		      pages) == pages);
	show("moved", pages, 6);
	show("left", to, 6);
}

GUARDS(pass_to_a_child)
{
	char *pages = guarded(map(4 * PAGE, ANONYMOUS, -1));

	CHECK(madvise(pages, 2 * PAGE, MADV_WIPEONFORK));
	EXPECT(!reap(IN_CHILD(show("child", pages, 4))));
	show("parent", pages, 4);
}

GUARDS(span_a_hole)
{
	char *pages = map(3 * PAGE, ANONYMOUS, -1);

	CHECK(munmap(pages + PAGE, PAGE));
	say("%d", madvise(pages, 3 * PAGE, INSTALL) ? errno : 0);
	show("installed", pages, 3);
	say("%d", madvise(pages, 3 * PAGE, REMOVE) ? errno : 0);
	show("removed", pages, 3);
}

GUARDS(keep_shared_contents)
{
	char *pages = guarded(map(4 * PAGE, MAP_SHARED | MAP_ANONYMOUS, -1));

	show("installed", pages, 4);
	CHECK(madvise(pages, 4 * PAGE, REMOVE));
	show("removed", pages, 4);
}

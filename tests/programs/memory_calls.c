/* SPDX-License-Identifier: MIT */
/*
 * Makes the memory calls that a seed picks, many of which fail, and prints what each leaves behind.
 * They all fall in one small arena, so they meet each other's mappings and holes.
 */
#include "check.h"

#include <setjmp.h>

#define ARENA ((char *)0x200000000000)
#define PAGES 24
#define FILE_PAGES 8
#define PICK(...)                                                                                  \
	((const int[]){ __VA_ARGS__ })[below(sizeof((int[]){ __VA_ARGS__ }) / sizeof(int))]

static unsigned long state;
static int files[4]; /* read-only, written, a read-only view of that, and a memfd */
static sigjmp_buf escape;

static unsigned below(unsigned limit)
{
	state = state * 6364136223846793005ul + 1442695040888963407ul;
	return (state >> 33) % limit;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	siglongjmp(escape, number == SIGBUS ? '!' : info->si_code == SEGV_MAPERR ? '.' : '-');
}

/* A page's first letter, in upper case if it is writable, or a sign for the fault that it gives. */
static char look_at(volatile char *page)
{
	volatile char seen = 0;
	int fault = sigsetjmp(escape, 0);

	if (fault)
		return seen ?: fault;
	seen = *page ?: 'z';
	page[1] = page[1];
	return seen - 'a' + 'A';
}

static void store(volatile char *page, char letter)
{
	if (!sigsetjmp(escape, 0))
		*page = letter;
}

static void show(const char *call, long result)
{
	int error = result == -1 ? errno : 0;
	char pages[PAGES + 1] = "";

	for (int i = 0; i < PAGES; i++)
		pages[i] = look_at(ARENA + i * PAGE);
	say("%s %s = %d", pages, call, error);
}

static int protection(void)
{
	return PICK(PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE, PROT_READ | PROT_WRITE);
}

static void step(void)
{
	int first = below(PAGES), count = 1 + below(PAGES - first < 8 ? PAGES - first : 8);
	int other = below(PAGES), other_count = 1 + below(PAGES - other < 8 ? PAGES - other : 8);
	int fixed = PICK(MAP_FIXED, MAP_FIXED, MAP_FIXED_NOREPLACE), file = below(4), a = 0, b = 0;
	char *start = ARENA + first * PAGE, *target = ARENA + other * PAGE,
	     letter = 'a' + below(25);
	size_t size = count * PAGE;
	const char *name;
	char text[96];
	long result;

	switch (below(16)) {
	case 0 ... 2:
		a = protection();
		b = PICK(MAP_PRIVATE, MAP_PRIVATE, MAP_PRIVATE | MAP_NORESERVE, MAP_SHARED);
		name = "mmap";
		result = (long)mmap(start, size, a, b | fixed | MAP_ANONYMOUS, -1, 0);
		break;
	case 3 ... 4:
		a = protection();
		b = PICK(MAP_PRIVATE, MAP_SHARED);
		name = (const char *[]){ "mmap constant", "mmap file", "mmap view",
					 "mmap memfd" }[file];
		result = (long)mmap(start, size, a, b | fixed, files[file],
				    first % FILE_PAGES * PAGE);
		break;
	case 5:
		name = "munmap";
		result = munmap(start, size = PAGE * (count = 1 + count / 4));
		break;
	case 6 ... 7:
		name = "mprotect";
		result = mprotect(start, size, a = protection());
		break;
	case 8 ... 9:
		a = PICK(MADV_DONTNEED, MADV_DONTNEED, MADV_REMOVE, MADV_DONTFORK, MADV_DOFORK,
			 MADV_WIPEONFORK, MADV_KEEPONFORK, MADV_WILLNEED, 999);
		name = "madvise";
		result = madvise(start, size, a);
		break;
	case 10 ... 11:
		a = PICK(MREMAP_MAYMOVE | MREMAP_FIXED,
			 MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, 0);
		b = a & MREMAP_DONTUNMAP ? count : other_count;
		name = "mremap";
		if ((a ? other : first) + b > PAGES)
			return;
		result = (long)mremap(start, count * PAGE, b * PAGE, a, target);
		b = b * 100 + other;
		break;
	case 12:
		name = (const char *[]){ "mlock", "munlock", "munlock", "msync" }[file];
		result = file == 3 ? msync(start, size, MS_ASYNC)
			 : file	   ? munlock(start, size)
				   : mlock2(start, size, MLOCK_ONFAULT);
		break;
	case 13:
		a = files[file | 1];
		name = below(2) ? "pwrite" : "ftruncate";
		result = *name == 'p' ? pwrite(a, &letter, 1, first % FILE_PAGES * PAGE)
				      : ftruncate(a, count * PAGE);
		break;
	case 14:
		name = "fork";
		result = reap(IN_CHILD({
			show("child", 0);
			show("child's mmap",
			     (long)mmap(start, PAGE, PROT_READ,
					MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
			show("child's madvise", madvise(start, size, MADV_DONTNEED));
		}));
		EXPECT(!result);
		break;
	default:
		name = "store";
		result = 0;
	}
	snprintf(text, sizeof(text), "%s(%d+%d, %d, %d)", name, first, count, a, b);
	show(text, result);
	for (int i = 0; i < 6; i++)
		store(ARENA + below(PAGES) * PAGE, letter);
}

int main(int argc, char **argv)
{
	EXPECT(argc > 2);
	state = atol(argv[1]);
	handle(SIGSEGV, on_fault, SA_NODEFER);
	handle(SIGBUS, on_fault, SA_NODEFER);
	files[0] = CHECK(open("constant", O_RDONLY));
	files[1] = create("file");
	files[2] = CHECK(open("file", O_RDONLY));
	files[3] = CHECK(memfd_create("memory", 0));
	put(files[1], "f");
	for (int i = atoi(argv[2]); i--;)
		step();
}

/* SPDX-License-Identifier: MIT */
/* Mappings whose contents or extent change otherwise than by a call that maps them. */
#include "cases.h"

#include <setjmp.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)
#define KIB (1L << 10)
#define MIB (1L << 20)

static sigjmp_buf escape;
static char *fault_address;

static void on_fault(int number, siginfo_t *info, void *context)
{
	fault_address = info->si_addr;
	siglongjmp(escape, number);
}

static void catch_faults(void)
{
	static char stack[64 * KIB];

	CHECK(sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
	handle(SIGSEGV, on_fault, SA_ONSTACK);
	handle(SIGBUS, on_fault, SA_ONSTACK);
}

static const char *text_at(const volatile char *address)
{
	int fault = sigsetjmp(escape, 1);

	return fault ? strsignal(fault) : *address ? (const char *)address : "zeros";
}

static char *view(size_t size, int flags, int fd)
{
	return (char *)CHECK((long)mmap(NULL, size, PROT_READ, flags, fd, 0));
}

CASE(file_grows_under_a_private_mapping)
{
	int fd = create("file");
	char *bytes;

	catch_faults();
	put(fd, "first");
	bytes = view(3 * PAGE, MAP_PRIVATE, CHECK(open("file", O_RDONLY)));
	say("%s", text_at(bytes + PAGE));
	put(fd, " and more");
	reap(IN_CHILD(CHECK(pwrite(fd, "by a child", 10, PAGE))));
	say("%s; %s", text_at(bytes), text_at(bytes + PAGE));
}

CASE(file_shrinks_under_mappings)
{
	int fd = create("file");
	char *private, *shared;

	catch_faults();
	CHECK(pwrite(fd, "second page", 11, PAGE));
	private = map(2 * PAGE, MAP_PRIVATE, fd);
	shared = map(2 * PAGE, MAP_SHARED, fd);
	private[PAGE] = 'S';
	say("%s; %s", text_at(private + PAGE), text_at(shared + PAGE));
	CHECK(truncate("file", 1));
	say("%s; %s", text_at(private + PAGE), text_at(shared + PAGE));
}

CASE(private_mapping_shows_earlier_stores)
{
	int fd = CHECK(memfd_create("memory", 0));
	char *shared;

	put(fd, "written");
	usleep(50000); /* the recorder now trusts the file's times */
	shared = map(PAGE, MAP_SHARED, fd);
	strcpy(shared, "stored");
	say("%s", view(PAGE, MAP_PRIVATE, fd));
}

CASE(lazy_free_spares_files)
{
	int fd = create("file");
	char *bytes = map(2 * PAGE, PRIVATE, -1);

	put(fd, "the file's");
	EXPECT(mmap(bytes + PAGE, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, fd, 0) ==
	       bytes + PAGE);
	strcpy(bytes + PAGE, "the program's");
	EXPECT(madvise(bytes, 2 * PAGE, MADV_FREE) && errno == EINVAL);
	say("%s", bytes + PAGE);
}

CASE(discarding_stops_at_a_lock)
{
	char *bytes = memset(map(3 * PAGE, PRIVATE, -1), 1, 3 * PAGE);

	CHECK(mlock(bytes + PAGE, PAGE));
	EXPECT(madvise(bytes, 3 * PAGE, MADV_DONTNEED) && errno == EINVAL);
	say("%d %d %d", bytes[0], bytes[PAGE], bytes[2 * PAGE]);
}

CASE(merged_mappings_grow)
{
	int fd = CHECK(open("constant", O_RDONLY));
	char *bytes = map(8 * PAGE, PRIVATE, -1);

	for (int i = 0; i < 2; i++)
		CHECK((long)mmap(bytes + i * PAGE, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd,
				 i * PAGE));
	CHECK(munmap(bytes + 2 * PAGE, PAGE));
	EXPECT(mremap(bytes, 2 * PAGE, 3 * PAGE, 0) == bytes);
	bytes = (char *)CHECK((long)mremap(bytes, 3 * PAGE, 4 * PAGE, MREMAP_MAYMOVE));
	say("%c%c%c%c", bytes[0], bytes[PAGE], bytes[2 * PAGE], bytes[3 * PAGE]);
}

CASE(view_is_mapped_again)
{
	char *bytes = view(PAGE, MAP_SHARED, CHECK(open("constant", O_RDONLY)));

	say("%c", ((char *)CHECK((long)mremap(bytes, 0, 2 * PAGE, MREMAP_MAYMOVE)))[PAGE]);
}

CASE(heap_stops_short_of_a_mapping)
{
	long end = (syscall(SYS_brk, 0) + PAGE - 1) & -PAGE;

	CHECK((long)mmap((void *)end + 3 * PAGE, PAGE, 0, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0));
	for (int pages = 1; pages < 5; pages++)
		say("%ld pages", (syscall(SYS_brk, end + pages * PAGE) - end) / PAGE);
}

static void limit_stack(long size)
{
	struct rlimit limit;

	CHECK(getrlimit(RLIMIT_STACK, &limit));
	limit.rlim_cur = size;
	CHECK(setrlimit(RLIMIT_STACK, &limit));
}

/* Touches the stack downwards, in steps, for @most bytes or until it faults. Says how far it got.
 */
static void descend(long most, long step)
{
	char *here = __builtin_frame_address(0);

	catch_faults();
	fault_address = NULL;
	if (!sigsetjmp(escape, 1))
		for (long depth = step; depth <= most; depth += step)
			*(volatile char *)(here - depth) = 1;
	if (fault_address)
		say("a fault after %ld steps", (here - fault_address) / step);
	else
		say("no fault");
}

CASE(lowered_stack_limit)
{
	limit_stack(MIB + 64 * KIB);
	descend(4 * MIB, 128 * KIB);
}

CASE(stack_keeps_what_it_has_used)
{
	descend(2 * MIB, 128 * KIB);
	limit_stack(MIB);
	descend(4 * MIB, 128 * KIB);
}

CASE(raised_stack_limit)
{
	limit_stack(41 * MIB);
	descend(64 * MIB, 2 * MIB);
}

CASE(stack_limit_of_a_vfork_child)
{
	pid_t child = vfork();

	if (!child) {
		limit_stack(MIB);
		_exit(0);
	}
	reap(child);
	descend(2 * MIB, 128 * KIB);
}

CASE(stack_of_gigabytes)
{
	if (arguments[2])
		return descend(4096 * MIB, 512 * MIB);
	limit_stack(3000 * MIB);
	CHECK(execl(arguments[0], arguments[0], arguments[1], "again", NULL));
}

CASE(mapping_in_the_way_of_the_stack)
{
	char *wanted = (char *)((long)__builtin_frame_address(0) & -PAGE) - 4 * MIB + 64 * KIB;

	EXPECT(mmap(wanted, PAGE, PROT_READ, PRIVATE, -1, 0) == wanted);
	descend(6 * MIB, 128 * KIB);
	CHECK(munmap(wanted, PAGE));
	descend(6 * MIB, 128 * KIB);
}

CASE(stack_made_executable)
{
	char *page = (char *)((long)__builtin_frame_address(0) & -PAGE), *code = page - 512 * KIB;

	CHECK(mprotect(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN));
	*(volatile char *)code = 0xc3;
	((void (*)(void))code)();
	say("returned");
}

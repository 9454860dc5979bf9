// SPDX-License-Identifier: MIT
/* What a memfd allows depends on its flags, on the kernel's version and on vm.memfd_noexec. */
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "cases.h"

static void try(unsigned int flags)
{
	int fd = CHECK(memfd_create("program", flags)), own = CHECK(open(arguments[0], O_RDONLY));
	struct stat status;

	while (CHECK(sendfile(fd, own, NULL, 1 << 20)))
		;
	CHECK(fstat(fd, &status));
	say("mode %o, seals %x", status.st_mode & 0777, fcntl(fd, F_GET_SEALS));
	say("sealing gives %d", fcntl(fd, F_ADD_SEALS, F_SEAL_GROW));
	say("it ends with %d",
	    reap(IN_CHILD(fexecve(fd, (char *[]){ "again", "end", NULL }, environ))));
}

CASE(end)
{
	exit(7);
}

CASE(each_kind)
{
	for (int left = getenv("MORE") ? 2 : 1; left; left--) {
		try(0);
		try(MFD_ALLOW_SEALING);
		try(0x8); /* MFD_NOEXEC_SEAL */
		try(0x10); /* MFD_EXEC */
	}
}

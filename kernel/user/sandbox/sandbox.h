/* SPDX-License-Identifier: MIT */
/*
 * overdub-sandbox runs the replayer where it can reach nothing of the host.
 *
 * The first message on the control socket is the launcher's. If the sandbox stands, it names
 * the union and carries a descriptor of the sandbox's root. Otherwise it has no descriptor, and
 * says what failed. All later messages are the replayer's.
 *
 * Nothing here unwinds: the mounts and descriptors go with the process.
 */
#ifndef OD_SANDBOX_H
#define OD_SANDBOX_H

#include <stdbool.h>
#include <sys/types.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Where the union is mounted, in the scratch directory. */
#define MOUNT_POINT "root"

/* message.c */
void speak_on(int control);
void announce(const char *union_name, int root);
/* Sends the text and the meaning of errno, then exits. */
void fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

/* union.c. Paths are relative to the scratch directory, which must be the current one. */
struct layers {
	const char *run; /* holds "upper" and "work" */
	const char *lower; /* separated by colons, topmost first */
	bool lasts; /* what is written must survive a crash of the machine, once it is synced */
};

/* Puts the directory @lasting in the place of @run. It stays there if it is renamed. */
void bind_run(const char *lasting, const char *scratch, const char *run);
/* Returns false, with errno set, if the kernel refuses. */
bool mount_overlay(const struct layers *layers);
/* Returns the server, which dies with the caller. */
pid_t mount_fuse(const struct layers *layers);

/* root.c */
/*
 * Opens the current directory so that it can be neither written nor left by "..".
 * @mount_point is any directory, which is covered for a moment.
 */
int open_confined(const char *mount_point);
/* Replaces the descriptor of a named file with one that not even /proc can reopen for writing. */
int reopen_confined(int fd);
/* Adds /proc and the devices to the union, and makes it all that the caller sees. */
void enter_root(void);

/* relay.c */
/*
 * Gives pipes for the sandbox's stdout and stderr. Returns the process that empties them, which
 * ends once they are closed, and dies with the caller.
 */
pid_t start_relay(int streams[2]);

/* loopback.c */
/*
 * Gives the network an address in each family that the kernel has, besides the loopback's own.
 * Resolvers look for one before they ask for addresses of that family.
 */
void raise_loopback(void);

/* filter.c */
void filter_calls(void);

/* cpuid.c */
/* Takes pairs of leaf and subleaf, and prints eax to edx for each: zeros for an unknown leaf. */
void print_cpuid(int count, char **numbers);

#endif

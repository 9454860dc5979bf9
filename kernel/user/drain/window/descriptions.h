/* SPDX-License-Identifier: MIT */
/* The open file descriptions of a program that rests, and the files behind its shared mappings. */
#ifndef OD_DRAIN_DESCRIPTIONS_H
#define OD_DRAIN_DESCRIPTIONS_H

#include <sys/socket.h>
#include <sys/stat.h>

#include "kernel/user/drain/util.h"

/* In the order in which a snapshot makes them. */
enum description_kind {
	INHERITED, /* anything that only gives recorded bytes and takes the program's */
	NAMED,
	NAMELESS, /* a regular file */
	LISTENER,
	SOCKET,
	ACCEPTED,
	PIPE, /* whose ends are both the program's */
	COUNTER,
	TIMER,
	EPOLL,
	KINDS
};

struct address {
	socklen_t size; /* 0 if there is none */
	struct sockaddr_storage bytes;
};

struct description {
	struct description *twin; /* the next one that looks the same */
	struct description *other; /* a pipe's other end, or a connection's listener */
	enum description_kind kind;
	int fd; /* the drain's, or -1 */
	int number; /* counts them from 0 */
	int root; /* in which @path is its name */
	struct stat status;
	int flags;
	__u64 position;
	char *path, *details; /* as /proc has them */
	bool is_synthetic, has_unread, is_watched;
	__u32 file;
	int domain, type, protocol;
	struct address local, peer;
};

extern struct description **descriptions;
extern size_t description_count;

/* Takes over @fd. Returns the description that it is, which may be known. */
struct description *descriptions_add(int fd);

/* One that no descriptor of the program's has: of the file @fd, or if that is -1, of a new one. */
struct description *descriptions_add_backing(int fd, int flags);

/* Decides whether it has a name, for the drain or in the root @root, which may be -1. */
void descriptions_name(struct description *description, int root);

/* Finds the pipes and the connections, and lets go of the program's files. */
void descriptions_finish(void);

void descriptions_clear(void);

/* The root in which @path leads to that inode: the drain's own, or else @root, or -1. */
int descriptions_find_root(const char *path, dev_t device, ino_t inode, int root);

#endif

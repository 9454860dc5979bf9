/* SPDX-License-Identifier: MIT */
/*
 * The stored files that outlast a snapshot: those that are mapped or open then, and the start-up's.
 * Without windows, nothing is kept here.
 */
#ifndef OD_DRAIN_CARRIED_H
#define OD_DRAIN_CARRIED_H

#include "kernel/user/drain/blobs.h"

/* What an id stands for. It lives until a snapshot does not carry it. */
struct origin {
	__u32 id;
	__u32 cut; /* as a blob's */
	struct blob *blob;
	char *path; /* when it was stored */
	dev_t device;
	ino_t inode;
	int held; /* for a file that is mapped shared: an O_PATH descriptor; or -1 */
};

/* @fd is the file. */
void carried_note(__u32 id, struct blob *blob, int fd);
void carried_hold(__u32 id, int fd);
struct origin *carried_find(__u32 id);

/* Logs the record of @id in the next log, which has just begun. */
void carried_repeat(__u32 id);

/* Makes the log in @fd the start-up, which needs all files so far. Takes over @fd. */
void carried_keep_startup(int fd);

/* Logs the start-up and its files in the next log. */
void carried_repeat_startup(void);

/* Forgets the ids that the latest snapshot did not carry. */
void carried_sweep(void);

#endif

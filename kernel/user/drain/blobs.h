/* SPDX-License-Identifier: MIT */
/* The contents of files, kept once each in the recording's "files" folder, under their hash. */
#ifndef OD_DRAIN_BLOBS_H
#define OD_DRAIN_BLOBS_H

#include <stddef.h>

#include "kernel/core/session.h"
#include "kernel/user/drain/source.h"

/* Lives until blobs_sweep() finds it spent. */
struct blob {
	__u8 hash[16];
	__u64 size;
	__u32 sparse; /* as in od_file */
	bool kept; /* false if there was no active recording to put it in */
	bool scanned;
	__u32 cut; /* how many snapshots there had been when a log last named it */
	bool pinned; /* the start-up needs it */
	__u64 room; /* that it takes */
	__u32 first_site, site_count; /* a span of od_session.sites */
};

struct blob_name {
	char text[33];
};

struct blob_name blobs_name(const struct blob *blob);

/*
 * Hashes the first @source->size bytes, or as many as there are, and keeps them while the
 * recording is active. Holes cost nothing. Returns NULL if the file cannot be read. A failure to
 * keep it stops the recording. A small file may be written later: see output_defer().
 */
struct blob *blobs_add(const struct source *source);

/* Likewise, for contents that are in memory. They must last until output_settle(). */
struct blob *blobs_add_bytes(const void *bytes, size_t size);

/* Takes them from the shared store, if that has this @version of a file. Otherwise returns NULL. */
struct blob *blobs_borrow(const struct od_stored *version);

/* Finds the blob's sites and shares them, once. @fd has the same contents. */
void blobs_scan(struct blob *blob, int fd);

/* Whether no log that began at snapshot @cut, or later, needs it. */
static inline bool blobs_is_spent(const struct blob *blob, __u32 cut)
{
	return blob->cut < cut && !blob->pinned;
}

/* Deletes those. */
void blobs_sweep(__u32 cut);

#endif

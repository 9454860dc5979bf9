/* SPDX-License-Identifier: MIT */
/* The contents of files, kept once each in the recording's "files" folder, under their hash. */
#ifndef OD_DRAIN_BLOBS_H
#define OD_DRAIN_BLOBS_H

#include <linux/types.h>
#include <stdbool.h>

/* Lives as long as the drain. */
struct blob {
	__u8 hash[16];
	__u64 size;
	bool kept; /* false if there was no active recording to put it in */
	bool scanned;
	__u32 first_site, site_count; /* a span of od_session.sites */
};

/*
 * Hashes the first @size bytes of @fd, or as many as it has, and keeps them while the recording
 * is active. Never moves the offset of @fd. Returns NULL if the file cannot be read. A failure to
 * keep it stops the recording. A small file may be written later: see output_defer().
 */
struct blob *blobs_add(int fd, __u64 device, __u64 size);

/* Finds the blob's sites and shares them, once. @fd has the same contents. */
void blobs_scan(struct blob *blob, int fd);

#endif

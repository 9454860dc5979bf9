// SPDX-License-Identifier: MIT
#include "kernel/user/drain/blobs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

#include "kernel/user/drain/cache.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/sites/sites.h"
#include "kernel/user/drain/warnings.h"

#define INCOMING "incoming" /* a copy's name until its hash is known, if it needs one */
#define NO_ROOM ENOBUFS /* output_claim() refused */

/* A file on its way into the folder. */
struct copy {
	int fd;
	__u64 claimed;
};

static void *blobs;
static __u32 sites_used;
static __u64 uncloneable; /* the latest device whose file could not be reflinked */

static int by_hash(const void *left, const void *right)
{
	const struct blob *a = left, *b = right;

	return memcmp(a->hash, b->hash, sizeof(a->hash));
}

struct blob_name blobs_name(const struct blob *blob)
{
	struct blob_name name = { "" };

	for (size_t i = 0; i < sizeof(blob->hash); i++)
		for (int half = 0; half < 2; half++)
			name.text[2 * i + half] =
				"0123456789abcdef"[blob->hash[i] >> 4 * !half & 15];
	return name;
}

static bool is_zeros(const char *bytes, size_t size)
{
	return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

static bool claim(struct copy *copy, __u64 size)
{
	if (!output_claim(size))
		return false;
	copy->claimed += size;
	return true;
}

static int write_run(struct copy *copy, const char *bytes, size_t size, off_t offset)
{
	if (size && !claim(copy, size))
		return -NO_ROOM;
	for (size_t done = 0; done < size;) {
		ssize_t written = pwrite(copy->fd, bytes + done, size - done, offset + done);

		if (written <= 0)
			return written ? -errno : -EIO;
		done += written;
	}
	return 0;
}

/* Zeros are left as holes. */
static int write_chunk(struct copy *copy, const char *bytes, size_t size, off_t offset)
{
	size_t start = 0;
	int error = 0;

	for (size_t at = 0; at < size && !error; at += BLOCK) {
		if (!is_zeros(bytes + at, MIN(BLOCK, size - at)))
			continue;
		error = write_run(copy, bytes + start, at - start, offset + start);
		start = MIN(at + BLOCK, size);
	}
	return error ?: write_run(copy, bytes + start, size - start, offset + start);
}

/* @bytes has room for its last block. Returns how many blocks hold more than zeros. */
static __u32 hash_blocks(XXH3_state_t *state, char *bytes, size_t size, __u64 offset)
{
	__u32 count = 0;

	memset(bytes + size, 0, -size % BLOCK);
	for (__u64 end = offset + size; offset < end; offset += BLOCK, bytes += BLOCK) {
		if (is_zeros(bytes, BLOCK))
			continue;
		XXH3_128bits_update(state, &offset, sizeof(offset));
		XXH3_128bits_update(state, bytes, BLOCK);
		count++;
	}
	return count;
}

/* Reads less than @size only at the file's end. */
static ssize_t read_fully(int fd, char *bytes, size_t size, off_t offset)
{
	size_t done = 0;
	ssize_t got = 1;

	while (done < size && (got = pread(fd, bytes + done, size - done, offset + done)) > 0)
		done += got;
	return got < 0 ? got : (ssize_t)done;
}

/*
 * Fills in the hash and size of @blob from @source, and writes those same bytes to @copy unless it
 * is NULL. Returns -ENODATA if reading fails, or the error of a write.
 */
static int digest(struct blob *blob, const struct source *source, struct copy *copy)
{
	static char chunk[256 << 10];
	static XXH3_state_t *state;
	struct extent data = { 0 };
	bool ended = false;

	if (!state)
		state = must(XXH3_createState());
	blob->size = source->size;
	blob->sparse = source->has_holes;
	XXH3_128bits_reset_withSeed(state, blob->sparse ? blob->size : 0);
	while (!ended && (data.start < data.end || source_next_data(source, &data))) {
		size_t wanted = MIN(sizeof(chunk), data.end - data.start);
		ssize_t got = read_fully(source->fd, chunk, wanted, data.start);
		int error = got < 0 ? -ENODATA
			    : copy  ? write_chunk(copy, chunk, got, data.start)
				    : 0;

		if (error)
			return error;
		if (blob->sparse)
			blob->sparse += hash_blocks(state, chunk, got, data.start);
		else
			XXH3_128bits_update(state, chunk, got);
		data.start += got;
		ended = (size_t)got < wanted;
	}
	/* The size is a sparse form's seed, so what such a file has lost meanwhile becomes a hole.
	 */
	if (!blob->sparse)
		blob->size = data.start;
	XXH128_canonicalFromHash((XXH128_canonical_t *)blob->hash, XXH3_128bits_digest(state));
	return 0;
}

/* The source may change at any moment, so the hash always comes from the bytes of the copy. */
static int copy_in(struct blob *blob, const struct source *source, struct copy *copy)
{
	struct source clone = *source;
	int error;

	clone.fd = copy->fd;
	if (ioctl(copy->fd, FICLONE, source->fd)) {
		uncloneable = source->device;
		error = digest(blob, source, copy);
	} else {
		error = claim(copy, source_data_size(&clone, ~0ull)) ? digest(blob, &clone, NULL)
								     : -NO_ROOM;
	}
	return error ?: ftruncate(copy->fd, blob->size) ? -errno : 0;
}

/* Where the file system allows, a copy has no name until it is whole: a kill then leaves nothing.
 */
static int open_copy(int files, bool *named)
{
	int copy = openat(files, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0400);

	*named = copy < 0;
	return *named ? openat(files, INCOMING, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400) : copy;
}

static int name_copy(int files, int copy, bool named, const char *name)
{
	struct fd_link link = fd_link(copy);

	if (named ? renameat(files, INCOMING, files, name)
		  : linkat(link.directory, link.name, files, name, AT_SYMLINK_FOLLOW))
		return -errno;
	return 0;
}

static int keep(struct blob *blob, const struct source *source)
{
	bool named;
	int files = output_files_directory();
	struct copy copy = { .fd = open_copy(files, &named) };
	int error = copy.fd < 0 ? -errno : copy_in(blob, source, &copy);

	if (!error && !set_find(&blobs, blob, by_hash)) {
		error = name_copy(files, copy.fd, named, blobs_name(blob).text);
		blob->kept = !error;
	}
	/* A network file system may report a failed write only here. */
	if (copy.fd >= 0 && close(copy.fd) && blob->kept) {
		error = -errno;
		blob->kept = false;
		unlinkat(files, blobs_name(blob).text, 0);
	}
	if (named && !blob->kept)
		unlinkat(files, INCOMING, 0);
	if (!blob->kept)
		output_unclaim(copy.claimed);
	blob->room = copy.claimed;
	return error;
}

static void keep_bytes(struct blob *blob, const void *bytes, size_t size)
{
	blob->size = blob->room = size;
	XXH128_canonicalFromHash((XXH128_canonical_t *)blob->hash, XXH3_128bits(bytes, size));
	blob->kept = !set_find(&blobs, blob, by_hash) && output_claim(size);
	if (blob->kept)
		output_defer(blobs_name(blob).text, bytes, size);
}

/* Like keep(), but the program waits only until the file is in memory. */
static int keep_small(struct blob *blob, const struct source *source)
{
	static char bytes[SMALL_FILE];
	ssize_t got;

	output_settle();
	got = read_fully(source->fd, bytes, source->size, 0);
	if (got < 0)
		return -ENODATA;
	keep_bytes(blob, bytes, got);
	return 0;
}

static struct blob *remember(const struct blob *found)
{
	struct blob *blob = set_find(&blobs, found, by_hash);

	if (blob)
		return blob;
	if (!found->kept && output_active())
		output_stop_at_limit();
	blob = must(malloc(sizeof(*blob)));
	*blob = *found;
	set_add(&blobs, blob, by_hash);
	return blob;
}

struct blob *blobs_add_bytes(const void *bytes, size_t size)
{
	struct blob found = { 0 };

	keep_bytes(&found, bytes, size);
	return remember(&found);
}

struct blob *blobs_borrow(const struct od_stored *version)
{
	struct blob found = { .kept = true }, *known;

	if (!output_active() || !cache_find(version, &found))
		return NULL;
	known = set_find(&blobs, &found, by_hash);
	if (known || !output_claim(found.size))
		return known;
	found.room = found.size;
	if (cache_link(&found, output_files_directory()))
		return remember(&found);
	output_unclaim(found.size);
	return NULL;
}

struct blob *blobs_add(const struct source *source)
{
	struct blob found = { 0 };
	int error;

	if (!output_active())
		error = digest(&found, source, NULL);
	else if (source->size <= SMALL_FILE && source->device == uncloneable)
		error = keep_small(&found, source);
	else
		error = keep(&found, source);
	if (error && error != -ENODATA) {
		/* There need be no room for contents that are kept already. */
		if (error != -NO_ROOM)
			output_stop_on_error(error);
		error = digest(&found, source, NULL);
	}
	return error ? NULL : remember(&found);
}

static int share_sites(struct blob *blob, int fd)
{
	struct sites sites;
	bool is_known = cache_find_sites(blob, &sites);
	int error = is_known ? 0 : sites_find(fd, &sites);

	if (error)
		return error == -ENOEXEC ? 0 : error;
	if (!is_known && blob->kept)
		cache_add_sites(blob, &sites);
	if (sites.count > OD_MAX_SITES - sites_used) {
		error = -EOVERFLOW;
	} else {
		blob->first_site = sites_used;
		blob->site_count = sites.count;
		for (size_t i = 0; i < sites.count; i++)
			session->sites[sites_used++] = sites.offsets[i];
	}
	free(sites.offsets);
	return error;
}

void blobs_scan(struct blob *blob, int fd)
{
	int copy = -1;

	if (blob->scanned)
		return;
	output_settle();
	/* Nothing can shorten the copy while it is mapped. */
	if (blob->kept)
		copy = openat(output_files_directory(), blobs_name(blob).text,
			      O_RDONLY | O_CLOEXEC);
	if (share_sites(blob, copy < 0 ? fd : copy))
		warnings_add("some rdtsc and cpuid instructions could not be intercepted");
	blob->scanned = true;
	if (copy >= 0)
		close(copy);
}

static __u32 oldest_cut;

static bool discard(void *item)
{
	const struct blob *blob = item;

	if (!blobs_is_spent(blob, oldest_cut))
		return false;
	if (blob->kept)
		output_discard(blobs_name(blob).text, blob->room);
	return true;
}

void blobs_sweep(__u32 cut)
{
	oldest_cut = cut;
	output_settle();
	set_sweep(&blobs, by_hash, discard);
}

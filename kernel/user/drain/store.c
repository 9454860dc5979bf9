// SPDX-License-Identifier: MIT
#include "kernel/user/drain/store.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "kernel/core/synthetic.h"
#include "kernel/user/drain/blobs.h"
#include "kernel/user/drain/cache.h"
#include "kernel/user/drain/carried.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/shared.h"

#define ANY_SIZE (OD_ASK_MAPPED | OD_ASK_CODE)

/* The newest version of one inode. */
struct version {
	struct od_stored entry;
	struct blob *blob;
};

static void *versions;
static void *ids; /* since the latest snapshot */
static __u32 cuts, last_id_before_cut;
static bool is_shared[OD_STORED_SLOTS];

bool store_is_synthetic(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && od_is_synthetic_system(system.f_type);
}

static int by_inode(const void *left, const void *right)
{
	const struct od_stored *a = left, *b = right;

	return COMPARE(a->inode, b->inode) ?: COMPARE(a->device, b->device);
}

static struct od_stored describe(const struct stat *status)
{
	return (struct od_stored){
		.device = status->st_dev,
		.inode = status->st_ino,
		.size = status->st_size,
		.mtime = nanoseconds(status->st_mtim),
		.ctime = nanoseconds(status->st_ctim),
	};
}

static bool same_version(const struct od_stored *a, const struct od_stored *b)
{
	return !by_inode(a, b) && a->size == b->size && a->mtime == b->mtime &&
	       a->ctime == b->ctime;
}

/* Two changes within one tick get the same ctime. Some file systems tick only every 2 seconds. */
static bool is_old(const struct od_stored *entry)
{
	__s64 tick = entry->ctime % SECOND ? 20 * MILLISECOND : 2 * SECOND;

	return now(CLOCK_REALTIME) - entry->ctime > tick;
}

static bool is_unchanged(int fd, const struct od_stored *before)
{
	struct od_stored after;
	struct stat status;

	if (fstat(fd, &status))
		return false;
	after = describe(&status);
	return same_version(before, &after);
}

static int by_value(const void *left, const void *right)
{
	return COMPARE((size_t)left, (size_t)right);
}

/* Tasks give out ids too, from a count that the program can scribble on. */
static bool take_id(__u32 id)
{
	static __u32 count;

	if (!id || id > ++count + OD_MAX_FILE_GAP || set_find(&ids, (void *)(size_t)id, by_value)) {
		output_stop("the program overwrote the recorder's memory");
		return false;
	}
	set_add(&ids, (void *)(size_t)id, by_value);
	return true;
}

__u32 store_new_id(void)
{
	__u32 id = __atomic_add_fetch(&session->last_file, 1, __ATOMIC_RELAXED);

	take_id(id);
	return id ?: 1;
}

__u32 store_log(unsigned int logs, struct blob *blob, __u32 id)
{
	struct od_file file = { .id = id, .sparse = blob->sparse, .size = blob->size };

	memcpy(file.hash, blob->hash, sizeof(file.hash));
	blob->cut = cuts;
	output_file(logs, &file);
	return file.id;
}

/* @version is the inode's last, or NULL. */
static struct version *set_version(struct version *version, const struct od_stored *entry,
				   struct blob *blob)
{
	if (!version)
		version = must(malloc(sizeof(*version)));
	*version = (struct version){ .entry = *entry, .blob = blob };
	set_add(&versions, version, by_inode);
	return version;
}

static struct version *read_version(const struct source *source, struct od_stored entry)
{
	struct version *version = set_find(&versions, &entry, by_inode);
	bool old = is_old(&entry), shared = old && cache_suits(source);
	struct blob *borrowed = shared ? blobs_borrow(&entry) : NULL;
	struct blob *blob = borrowed ?: blobs_add(source);

	if (!blob)
		return NULL;
	if (old && blob->size == entry.size && is_unchanged(source->fd, &entry))
		entry.flags = OD_STORED_SETTLED;
	if (shared && !borrowed && entry.flags && blob->kept) {
		output_settle();
		cache_add(&entry, blob, output_files_directory());
	}
	entry.size = blob->size;
	entry.file = version && version->blob == blob ? version->entry.file : 0;
	return set_version(version, &entry, blob);
}

/* Some file systems count too few blocks, so a low count is not yet proof of holes. */
static bool is_too_large(const struct source *source, __u32 flags)
{
	return !(flags & ANY_SIZE) && source->size > OD_LARGE_FILE &&
	       source_data_size(source, OD_LARGE_FILE) > OD_LARGE_FILE;
}

static struct version *find_version(int fd, const struct stat *status, __u32 flags)
{
	struct od_stored wanted = describe(status);
	struct version *version = set_find(&versions, &wanted, by_inode);
	bool current = version && !(flags & STORE_ANEW) &&
		       (version->entry.flags & OD_STORED_SETTLED) &&
		       same_version(&version->entry, &wanted);
	struct source source;

	if (current && (version->blob->scanned || !(flags & OD_ASK_CODE)))
		return version;
	if (store_is_synthetic(fd) || !source_open(&source, fd, status))
		return NULL;
	if (!current)
		version = is_too_large(&source, flags) ? NULL : read_version(&source, wanted);
	if (version && (flags & OD_ASK_CODE))
		blobs_scan(version->blob, source.fd);
	close(source.fd);
	return version;
}

static __u32 choose_slot(const struct od_stored *entry)
{
	static __u32 evictions;
	__u32 first = od_stored_slot(entry->device, entry->inode);

	/* Slots are never emptied, so the inode cannot have one beyond the first empty one. */
	for (__u32 probe = 0; probe < OD_STORED_PROBES; probe++) {
		__u32 slot = (first + probe) % OD_STORED_SLOTS;

		if (!load(session->stored[slot].file) || !by_inode(&session->stored[slot], entry))
			return slot;
	}
	return (first + evictions++ % OD_STORED_PROBES) % OD_STORED_SLOTS;
}

static void share(struct od_stored *slot, const struct od_stored *entry)
{
	/* Another task may be reading its answer here, so the same version stays valid throughout.
	 */
	if (load(slot->file) != entry->file || !same_version(slot, entry))
		publish(slot->file, 0);
	is_shared[slot - session->stored] = true;
	slot->device = entry->device;
	slot->inode = entry->inode;
	slot->size = entry->size;
	slot->mtime = entry->mtime;
	slot->ctime = entry->ctime;
	slot->first_site = entry->first_site;
	slot->site_count = entry->site_count;
	publish(slot->flags, entry->flags);
	publish(slot->file, entry->file);
}

bool store_posted(const struct od_stored *posted, const void *bytes)
{
	struct od_stored entry = *posted;
	struct blob *blob = take_id(entry.file) ? blobs_add_bytes(bytes, entry.size) : NULL;

	output_settle();
	if (!blob || !blob->kept)
		return false;
	entry.flags = OD_STORED_SETTLED;
	entry.first_site = entry.site_count = 0;
	store_log(ALL_LOGS, blob, entry.file);
	if (!set_find(&versions, &entry, by_inode)) {
		set_version(NULL, &entry, blob);
		share(&session->stored[choose_slot(&entry)], &entry);
	}
	return true;
}

__u32 store_file(int fd, __u32 flags, struct od_stored *stored)
{
	struct version *version;
	struct stat status;
	__u32 slot;

	if (!output_active() && !(flags & OD_ASK_CODE))
		return 0;
	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return 0;
	if (!(flags & ANY_SIZE) &&
	    (__u64)MIN(status.st_size, status.st_blocks * S_BLKSIZE) > OD_LARGE_FILE)
		return 0;
	version = find_version(fd, &status, flags);
	if (!version || (!version->blob->kept && !(flags & OD_ASK_CODE)))
		return 0;
	if (version->entry.file <= last_id_before_cut) {
		version->entry.file = store_log(ALL_LOGS, version->blob, store_new_id());
		carried_note(version->entry.file, version->blob, fd);
	}

	*stored = version->entry;
	if (version->blob->scanned) {
		stored->flags |= OD_STORED_SCANNED;
		stored->first_site = version->blob->first_site;
		stored->site_count = version->blob->site_count;
	}
	slot = choose_slot(stored);
	share(&session->stored[slot], stored);
	return slot + 1;
}

__u32 store_cuts(void)
{
	return cuts;
}

static void keep_id(void *id)
{
	(void)id;
}

__u32 store_cut(void)
{
	for (__u32 slot = 0; slot < OD_STORED_SLOTS; slot++)
		if (is_shared[slot])
			publish(session->stored[slot].file, 0);
	memset(is_shared, 0, sizeof(is_shared));
	tdestroy(ids, keep_id);
	ids = NULL;
	publish(freeze->cuts, ++cuts);
	return last_id_before_cut = load(session->last_file);
}

static __u32 oldest_cut;

static bool is_spent(void *version)
{
	return blobs_is_spent(((struct version *)version)->blob, oldest_cut);
}

void store_sweep(__u32 cut)
{
	oldest_cut = cut;
	set_sweep(&versions, by_inode, is_spent);
	blobs_sweep(cut);
}

// SPDX-License-Identifier: GPL-2.0
/* Has the drain store files and note paths, and looks up what it has stored. */
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/nospec.h>

#include "calls.h"
#include "recording.h"

struct od_open_file {
	struct od_task *task;
	struct file *file;
};

/* Fills in the fields that tell one version of a file from another. */
static bool identify(struct file *file, struct od_stored *version)
{
	struct kstat status;

	if (vfs_getattr(&file->f_path, &status, STATX_BASIC_STATS, AT_STATX_SYNC_AS_STAT))
		return false;
	*version = (struct od_stored){
		.device = new_encode_dev(status.dev),
		.inode = status.ino,
		.size = status.size,
		.mtime = timespec64_to_ns(&status.mtime),
		.ctime = timespec64_to_ns(&status.ctime),
	};
	return true;
}

__s64 od_wall_seconds(void)
{
	return ktime_get_real_seconds();
}

__u32 od_ask_to_store(const struct od_open_file *open, __u32 flags)
{
	struct od_message *message;
	u32 answer;

	if (!od_logging(open->task))
		return 0;
	message = od_message_new(OD_ASK_STORE, "");
	if (message) {
		message->request.flags = flags;
		message->file = get_file(open->file);
	}
	return od_ask(open->task, message, &answer) ? answer : 0;
}

u32 od_stored_id(struct od_task *task, struct file *file)
{
	struct od_stored version, stored;

	if (!identify(file, &version) ||
	    !od_find_version(task->recording->shared, &version, OD_STORED_SETTLED, &stored))
		return 0;
	return stored.file;
}

u32 od_store_again(struct od_task *task, struct file *file)
{
	struct od_open_file open = { task, file };
	struct od_stored version;

	if (!identify(file, &version))
		return 0;
	return od_store_opened(task->recording->shared, &open, &version);
}

bool od_writer_must_store(struct od_task *task, struct file *file)
{
	struct od_recording *recording = task->recording;
	struct od_stored version;
	u64 hash, *known;

	if (!identify(file, &version))
		return true;
	hash = od_mix(version.device, version.inode);
	known = &recording->written[hash % ARRAY_SIZE(recording->written)];
	return od_writer_stores(recording->shared, &version, xchg(known, hash) != hash);
}

bool od_store_mapped(struct od_task *task, struct file *file, int slot, bool code)
{
	const struct od_session *session = task->recording->shared;
	u32 flags = OD_ASK_MAPPED | (code ? OD_ASK_CODE : 0);
	struct od_open_file open = { task, file };
	struct od_stored version, stored;
	const u64 *sites;

	if (!identify(file, &version) || !od_store_version(session, &open, &version, flags, &stored))
		return false;
	sites = session->sites + array_index_nospec(stored.first_site, OD_MAX_SITES);
	od_draft_stored(&task->draft, slot, &stored, code ? sites : NULL);
	return true;
}

/* Takes a reference to the directory that @path starts from. Returns false if there is none. */
static bool get_base(int fd, const char *path, struct path *base)
{
	struct file *file __free(fput) = NULL;

	if (path[0] == '/') {
		get_fs_root(current->fs, base);
		return true;
	}
	if (fd == AT_FDCWD) {
		get_fs_pwd(current->fs, base);
		return true;
	}
	file = fget_raw(fd);
	if (!file || !d_is_dir(file->f_path.dentry))
		return false;
	*base = file->f_path;
	path_get(base);
	return true;
}

static u64 hash_request(const struct path *base, const char *path, u32 flags, u64 era)
{
	const struct inode *inode = d_inode(base->dentry);
	u64 seed = od_mix(od_mix(inode->i_sb->s_dev, inode->i_ino), era << 8 | flags);

	return od_hash_path(seed, path, strlen(path));
}

void od_note_path(struct od_task *task, int fd, const char *path, u32 flags)
{
	struct od_recording *recording = task->recording;
	struct path base __free(path_put) = {};
	struct od_message *message;
	u64 hash, *known;
	u32 answer;

	if (!od_is_worth_noting(path) || !od_logging(task) || !get_base(fd, path, &base))
		return;
	hash = hash_request(&base, path, flags, atomic64_read(&recording->redirections));
	known = &recording->paths[hash % ARRAY_SIZE(recording->paths)];
	if (READ_ONCE(*known) == hash)
		return;
	message = od_message_new(OD_ASK_PATH, path);
	if (message) {
		message->request.flags = flags;
		get_fs_root(current->fs, &message->root);
		swap(message->base, base);
	}
	if (od_ask(task, message, &answer))
		WRITE_ONCE(*known, hash);
}

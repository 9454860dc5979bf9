// SPDX-License-Identifier: MIT
#include "kernel/user/record/posts.h"

static struct od_post describe(const struct od_task *task, __u32 directory, const char *name,
			       const struct stat *status)
{
	return (struct od_post){
		.task = task->id,
		.directory = directory,
		.name_size = strlen(name),
		.mode = status->st_mode,
		.uid = status->st_uid,
		.gid = status->st_gid,
		.version = od_version_of(status),
	};
}

static const char *name_in(const char *path)
{
	const char *name = path + strlen(path);

	while (name > path && name[-1] != '/')
		name--;
	return name;
}

static bool is_worth_copying(const struct stat *status)
{
	struct od_stored version = od_version_of(status), stored;

	return version.size <= OD_MAX_POSTED && od_has_settled(&version) &&
	       !od_stored_any(status, &stored);
}

static bool is_plain(const struct od_task *task, const struct stat *status)
{
	if (S_ISDIR(status->st_mode))
		return status->st_dev == task->process->plain_device;
	/* The run may have written to a file through another hard link. */
	return S_ISREG(status->st_mode) && status->st_nlink == 1;
}

bool od_post_path(struct od_task *task, __u32 directory, int base, const char *path, __u32 flags)
{
	const char *name = name_in(path);
	struct stat status = { 0 };
	struct od_post post;
	int error;

	if (task->filter || !*name || od_equal(name, ".") || od_equal(name, "..") ||
	    (flags & ~OD_ASK_OPENING && directory != OD_MADE_DIRECTORY))
		return false;
	error = od_sys(newfstatat, base, path, &status, AT_SYMLINK_NOFOLLOW);
	if (error && error != -ENOENT)
		return false;
	if (directory == OD_MADE_DIRECTORY)
		return !S_ISLNK(status.st_mode);
	if (!error && !is_plain(task, &status))
		return false;
	post = describe(task, directory, name, &status);
	if (!flags || !S_ISREG(status.st_mode))
		return od_post(&task->ring, &post, name, NULL);
	if (!task->call.row || task->call.row->family != OD_OPEN || !is_worth_copying(&status))
		return false;
	task->opening = (struct od_opening){ post, base, path };
	return true;
}

static bool is_same(const struct stat *status, const struct od_stored *version)
{
	struct od_stored now = od_version_of(status);

	return !memcmp(&now, version, sizeof(now));
}

__u32 od_post_opened(struct od_task *task, int fd, const struct stat *status)
{
	struct od_opening opening = task->opening;
	struct od_stored *version = &opening.post.version;
	struct stat after;
	char *bytes;

	if (!opening.path)
		return 0;
	task->opening.path = NULL;
	bytes = status && is_same(status, version) ? od_scratch(version->size + 1) : NULL;
	if (!bytes || od_sys(pread64, fd, bytes, version->size + 1, 0) != (long)version->size ||
	    od_sys(fstat, fd, &after) || !is_same(&after, version)) {
		od_store_path(task->ring.channel, opening.base, opening.path, OD_ASK_OPENING, NULL);
		return 0;
	}
	version->file = od_add(&od_session->last_file, 1);
	if (!od_post(&task->ring, &opening.post, name_in(opening.path), bytes))
		return 0;
	task->posted = *version;
	return version->file;
}

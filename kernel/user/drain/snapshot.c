// SPDX-License-Identifier: MIT
#include "kernel/user/drain/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

#include "kernel/core/session.h"
#include "kernel/user/drain/output.h"
#include "kernel/user/drain/signals.h"
#include "kernel/user/drain/walk.h"

/*
 * System libraries try these by themselves, as soon as a change looks up a name, makes a UUID or
 * logs a line. Where one is missing, a replay then knows the answer.
 */
static const char *const optional_services[] = {
	"/var/run/nscd/socket",
	"/var/lib/sss/pipes/nss",
	"/run/systemd/resolve/io.systemd.Resolve",
	"/run/systemd/journal/socket",
	"/run/uuidd/request",
};

/* Returns whether to look inside it. */
static bool take_entry(int root, int cwd, const FTSENT *entry)
{
	int error = 0;

	switch (entry->fts_info) {
	case FTS_DP:
		return false;
	case FTS_D:
		if (output_is_directory(entry->fts_statp))
			return false;
		break;
	case FTS_F:
		error = eaccess(entry->fts_path, R_OK) ? errno : 0;
		break;
	case FTS_DNR:
	case FTS_ERR:
	case FTS_NS:
		error = entry->fts_errno;
		break;
	}
	if (error)
		say("warning: the snapshot lacks %s: %s", entry->fts_path, strerror(error));
	return walk_path(root, cwd, entry->fts_path, OD_ASK_MAPPED);
}

static int take_trees(int root, int cwd, char *const *paths)
{
	FTS *trees = fts_open(paths, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	int error = 0;

	if (!trees)
		return -errno;
	while (!error && output_active()) {
		FTSENT *entry = fts_read(trees);

		if (!entry) {
			error = -errno;
			break;
		}
		if (!take_entry(root, cwd, entry) && entry->fts_info == FTS_D)
			fts_set(trees, entry, FTS_SKIP);
		if (signals_want_to_quit())
			error = -EINTR;
	}
	fts_close(trees);
	return error;
}

bool snapshot_take(char *const *paths)
{
	int root = open("/", O_PATH | O_CLOEXEC);
	/* Unlike ".", this opens even a directory that may not be searched. */
	int cwd = open("/proc/self/cwd", O_PATH | O_CLOEXEC);
	int error = 0;

	if (root < 0 || cwd < 0) {
		say("cannot open /proc/self/cwd: %s; recording needs /proc", strerror(errno));
		return false;
	}
	walk_path(root, cwd, ".", 0);
	walk_path(root, cwd, "/etc/localtime", OD_ASK_OPENING);
	for (size_t i = 0; i < sizeof(optional_services) / sizeof(*optional_services); i++)
		walk_path(root, cwd, optional_services[i], 0);
	if (*paths)
		error = take_trees(root, cwd, paths);
	if (error)
		say("cannot take the snapshot: %s", strerror(-error));
	close(cwd);
	close(root);
	return !error;
}

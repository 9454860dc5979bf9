// SPDX-License-Identifier: MIT
#include "kernel/user/drain/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/store.h"
#include "kernel/user/drain/tree.h"
#include "kernel/user/drain/util.h"

#define MAX_LINKS 40 /* the kernel's limit */
#define MAX_DEPTH (PATH_MAX / 2)
#define WANTS_CONTENTS (OD_ASK_MAPPED | OD_ASK_CHANGING | OD_ASK_OPENING)

/*
 * The walk stands in the directory that @way leads to from @anchor. @way holds no links, so
 * passing a directory that is known and unchanged takes no system call.
 */
struct walk {
	struct tree *tree;
	struct node *end; /* the latest that was the last of its path */
	int root;
	__u32 flags;
	int anchor;
	char way[PATH_MAX];
	size_t depth;
	struct node *levels[MAX_DEPTH]; /* from the top; NULL for a directory that the run made */
	char root_path[PATH_MAX]; /* empty for "/" */
	char rest[2 * PATH_MAX]; /* the components that are left, from @next */
	char *next;
	int links;
};

/* What a name in the current directory holds now. */
struct entry {
	struct stat status; /* zeros if it is missing */
	char target[PATH_MAX];
};

static bool named_from_task_root;
static __u32 last_directory;

void walk_name_from_task_root(void)
{
	named_from_task_root = true;
}

static bool read_link(int directory, const char *path, char target[PATH_MAX])
{
	ssize_t size = readlinkat(directory, path, target, PATH_MAX);

	if (size <= 0 || size == PATH_MAX)
		return false;
	target[size] = '\0';
	return true;
}

/* Gives "" for the root, so that every component brings its own slash. */
static bool path_of_directory(int fd, char path[PATH_MAX])
{
	struct fd_link link = fd_link(fd);

	if (!read_link(link.directory, link.name, path) || path[0] != '/')
		return false;
	if (!path[1])
		path[0] = '\0';
	return true;
}

static size_t count_components(const char *path)
{
	size_t count = 0;

	for (; *path; path++)
		count += *path == '/';
	return count;
}

static bool extend_way(struct walk *walk, const char *name)
{
	size_t size = strlen(walk->way), room = sizeof(walk->way) - size;

	return (size_t)snprintf(walk->way + size, room, "/%s", name) < room;
}

static void shorten_way(struct walk *walk)
{
	*strrchr(walk->way, '/') = '\0';
}

static struct node *find_here(const struct walk *walk, const char *name)
{
	const struct node *parent = walk->levels[walk->depth];

	return parent ? tree_find(parent, name) : NULL;
}

/*
 * The name is at the end of @walk->way. A link on the way was put there behind the drain's back,
 * and could lead out of a replay's sandbox.
 */
static int open_entry(const struct walk *walk)
{
	struct open_how how = { .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
				.resolve = RESOLVE_NO_SYMLINKS };

	if (named_from_task_root)
		return syscall(SYS_openat2, walk->anchor, walk->way, &how, sizeof(how));
	return openat(walk->anchor, walk->way, how.flags);
}

static struct node *add_here(struct walk *walk, const char *name, const struct entry *entry)
{
	const struct node *parent = walk->levels[walk->depth];
	struct node *node = tree_add(parent, name, &entry->status, entry->target);

	if (node && S_ISDIR(node->record.mode) && node->device != parent->device) {
		int fd = open_entry(walk);

		if (fd >= 0) {
			node->opaque = store_is_synthetic(fd);
			close(fd);
		}
	}
	return node;
}

static bool descend(struct walk *walk, struct node *directory)
{
	if (walk->depth + 1 == MAX_DEPTH)
		return false;
	walk->levels[++walk->depth] = directory;
	return true;
}

static bool ascend(struct walk *walk)
{
	const char *last = strrchr(walk->way, '/');

	walk->depth--;
	if (!last || !strcmp(last, "/.."))
		return extend_way(walk, "..");
	shorten_way(walk);
	return true;
}

/* Passes the directory @name, which is @height levels above the anchor. */
static bool pass_ancestor(struct walk *walk, const char *name, size_t height)
{
	struct node *node = find_here(walk, name);
	struct entry entry;

	if (tree_is_unchanged(node, S_IFDIR))
		return descend(walk, node);

	strcpy(walk->way, ".");
	while (height--)
		if (!extend_way(walk, ".."))
			return false;
	entry.target[0] = '\0';
	/* A process can work below a directory that it may not search. */
	if (fstatat(walk->anchor, walk->way, &entry.status, 0))
		entry.status = (struct stat){ .st_mode = S_IFDIR | 0755 };
	if (!node && walk->levels[walk->depth]) {
		node = add_here(walk, name, &entry);
		if (!node)
			return false;
		tree_log(node);
	}
	return descend(walk, tree_original_directory(walk->tree, node, &entry.status));
}

/* Goes to the directory @fd, by way of its ancestors. */
static bool start_at(struct walk *walk, int fd)
{
	size_t hidden = named_from_task_root ? strlen(walk->root_path) : 0, height;
	char path[PATH_MAX], *names = path + hidden;
	struct stat status;

	if (fd == walk->root)
		strcpy(path, walk->root_path);
	else if (fstat(fd, &status) || !S_ISDIR(status.st_mode) || !status.st_nlink ||
		 !path_of_directory(fd, path))
		return false;
	if (strncmp(path, walk->root_path, hidden) || (*names && *names != '/'))
		return false;

	walk->anchor = fd;
	walk->depth = 0;
	height = count_components(names);
	strsep(&names, "/");
	while (height--)
		if (!pass_ancestor(walk, strsep(&names, "/"), height))
			return false;
	strcpy(walk->way, ".");
	return true;
}

static bool is_at_root(const struct walk *walk)
{
	size_t root_depth = named_from_task_root ? 0 : count_components(walk->root_path);
	struct stat here, root;

	if (!walk->depth)
		return true;
	/* A task's directory can be outside its root, so the depth alone does not tell. */
	return walk->depth == root_depth && !fstatat(walk->anchor, walk->way, &here, 0) &&
	       !fstat(walk->root, &root) && here.st_dev == root.st_dev &&
	       here.st_ino == root.st_ino;
}

static bool read_entry(const struct walk *walk, struct entry *entry)
{
	entry->target[0] = '\0';
	if (fstatat(walk->anchor, walk->way, &entry->status, AT_SYMLINK_NOFOLLOW)) {
		entry->status = (struct stat){ 0 };
		return errno == ENOENT;
	}
	return !S_ISLNK(entry->status.st_mode) || read_link(walk->anchor, walk->way, entry->target);
}

/* Returns whether the node gained its contents. */
static bool add_contents(const struct walk *walk, struct node *node, const struct stat *status)
{
	const struct node *twin =
		status->st_nlink > 1 ? tree_find_changed(walk->tree, status) : NULL;
	struct od_stored stored;
	__u32 answer = 0;
	int fd;

	/* The run may have written to it through another hard link. */
	if (twin) {
		node->record.file = twin->record.file;
		node->record.size = twin->record.size;
		node->record.mtime = twin->record.mtime;
		return node->record.file;
	}
	fd = open_entry(walk);
	if (fd >= 0) {
		answer = store_file(fd, walk->flags, &stored);
		close(fd);
	}
	if (answer) {
		node->record.file = stored.file;
		node->record.size = stored.size;
		node->record.mtime = stored.mtime;
	}
	return answer;
}

/* Returns whether the node's record changed. */
static bool reach_end(const struct walk *walk, struct node *node, const struct stat *status)
{
	bool news = false;

	if ((walk->flags & WANTS_CONTENTS) && tree_is_unchanged(node, S_IFREG) &&
	    !node->record.file)
		news = add_contents(walk, node, status);
	/* The call may or may not follow a final link, so the link and its target both count. */
	if (walk->flags & OD_ASK_CHANGING)
		news |= tree_mark_changed(node);
	return news;
}

static bool follow(struct walk *walk, const char *target)
{
	size_t size = strlen(target), left = strlen(walk->next) + 1;

	if (++walk->links > MAX_LINKS || size + 1 + left > sizeof(walk->rest))
		return false;
	memmove(walk->rest + size + 1, walk->next, left);
	memcpy(walk->rest, target, size);
	walk->rest[size] = '/';
	walk->next = walk->rest;

	shorten_way(walk);
	return target[0] != '/' || start_at(walk, walk->root);
}

/* Returns whether the walk goes on. */
static bool step(struct walk *walk, const char *name, bool last)
{
	struct node *node = find_here(walk, name);
	struct entry entry;
	bool news = false;

	if (!extend_way(walk, name))
		return false;
	if (tree_is_unchanged(node, S_IFDIR) && !(last && (walk->flags & OD_ASK_CHANGING)))
		return descend(walk, node);

	if (!read_entry(walk, &entry))
		return false;
	if (last && walk->flags & OD_ASK_MADE) {
		tree_note_made(walk->tree, &entry.status);
		return false;
	}
	if (!node && walk->levels[walk->depth]) {
		node = add_here(walk, name, &entry);
		if (!node)
			return false;
		news = true;
	}
	if (node && last)
		news |= reach_end(walk, walk->end = node, &entry.status);
	if (news)
		tree_log(node);

	if (S_ISLNK(entry.status.st_mode))
		return follow(walk, entry.target);
	return S_ISDIR(entry.status.st_mode) &&
	       descend(walk, tree_original_directory(walk->tree, node, &entry.status));
}

static bool walk_rest(struct walk *walk)
{
	for (;;) {
		char *name = walk->next + strspn(walk->next, "/"), *end = strchrnul(name, '/');

		if (!*name)
			return true;
		walk->next = end + strspn(end, "/");
		*end = '\0';
		/* A link there makes the path longer, so only the first such name is the path's
		 * own. */
		if (!*walk->next && !last_directory && !(freeze && freeze->expected))
			last_directory = tree_number(walk->levels[walk->depth]);
		if (!strcmp(name, "..")) {
			if (!is_at_root(walk) && !ascend(walk))
				return false;
		} else if (strcmp(name, ".") && !step(walk, name, !*walk->next)) {
			return false;
		}
	}
}

__u32 walk_last_directory(void)
{
	return last_directory;
}

static bool walk_tree(struct walk *walk, struct tree *tree, int root, int base, const char *path,
		      __u32 flags)
{
	const struct node *end;
	struct stat status;

	walk->end = NULL;
	if (strlen(path) >= PATH_MAX || !path_of_directory(root, walk->root_path) ||
	    (!tree->root && (named_from_task_root ? fstat(root, &status) : stat("/", &status))))
		return false;
	walk->tree = tree;
	walk->levels[0] = tree_root(tree, &status);
	walk->root = root;
	walk->flags = flags;
	walk->links = 0;
	walk->next = strcpy(walk->rest, path);
	if (!start_at(walk, path[0] == '/' ? root : base) || !walk_rest(walk))
		return false;
	end = walk->levels[walk->depth];
	return end && !end->opaque;
}

static struct walk the_walk;

bool walk_path(int root, int base, const char *path, __u32 flags)
{
	bool is_directory = false;

	last_directory = 0;
	for_each(tree, trees, ARRAY_SIZE(trees)) if ((*tree)->logs) is_directory =
		walk_tree(&the_walk, *tree, root, base, path, flags);
	return is_directory;
}

void walk_note(int root, const char *path, __u32 file, bool changes)
{
	struct node *node;

	walk_tree(&the_walk, trees[1], root, root, path, 0);
	node = the_walk.end;
	if (!tree_is_unchanged(node, S_IFREG) || !(changes || (file && !node->record.file)))
		return;
	node->record.file = node->record.file ?: file;
	if (changes)
		tree_mark_changed(node);
	tree_log(node);
}

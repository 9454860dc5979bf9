// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/notes.h"
#include "kernel/abi/notes.h"
#include "kernel/user/replay/base/appends.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/hollow.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"

_Static_assert(OD_NO_ID == OD_UNCHANGED_ID, "ids are noted as the inode has them");

struct writer {
	int fd;
	__u32 files;
	__u64 size;
	char bytes[1 << 16];
};

static int create(const char *name)
{
	char path[64];
	int fd;

	od_format(path, sizeof(path), OD_NOTES_FOLDER "/%s", name);
	od_sys(mkdir, OD_NOTES_FOLDER, 0700);
	od_sys(chmod, OD_NOTES_FOLDER, 0700);
	fd = od_sys(open, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	od_sys(fchmod, fd, 0600);
	if (fd < 0)
		od_end(OD_END_FAILED, "the sandbox has no room for notes on files (errno %d)", -fd);
	return fd;
}

static void flush(struct writer *writer)
{
	writer->fd = writer->fd ?: create("notes");
	if (od_sys(write, writer->fd, writer->bytes, writer->size) != (long)writer->size)
		od_end(OD_END_FAILED, "the sandbox has no room for notes on files");
	writer->size = 0;
}

static void put(struct writer *writer, const void *bytes, __u64 size)
{
	for (__u64 part; size; bytes += part, size -= part) {
		if (writer->size == sizeof(writer->bytes))
			flush(writer);
		part = od_min(size, sizeof(writer->bytes) - writer->size);
		memcpy(writer->bytes + writer->size, bytes, part);
		writer->size += part;
	}
}

static __u32 count_spans(const struct od_span *set)
{
	return set ? 1 + count_spans(set->children[0]) + count_spans(set->children[1]) : 0;
}

static void put_spans(struct writer *writer, const struct od_span *set)
{
	od_for_each_span(span, set) put(writer, &(struct od_noted_span){ span->start, span->end },
					sizeof(struct od_noted_span));
}

static struct od_span *save_originals(struct writer *writer, struct od_inode *inode)
{
	struct od_span *known;
	char name[16];
	int fd;

	od_format(name, sizeof(name), "%u", ++writer->files);
	fd = create(name);
	known = od_copy_disputed(inode, fd);
	od_sys(close, fd);
	return known;
}

static void put_note(struct writer *writer, const struct od_node *node, struct od_inode *inode)
{
	const char *path = od_node_path(node),
		   *origin = inode->origin ? od_node_path(inode->origin) : "";
	struct od_span *known = (inode->altered || node->tainted) && od_is_hollow(inode)
					? save_originals(writer, inode)
					: NULL;
	struct od_note note = {
		.mode = inode->set.mode,
		.uid = inode->set.uid,
		.gid = inode->set.gid,
		.rdev = inode->rdev,
		.originals = known ? writer->files : 0,
		.path_size = strlen(path),
		.origin_size = strlen(origin),
		.written_count = count_spans(inode->written),
		.known_count = count_spans(known),
	};

	for (const struct od_attribute *each = inode->attributes; each; each = each->next)
		note.attribute_count++;
	put(writer, &note, sizeof(note));
	put(writer, path, note.path_size);
	put(writer, origin, note.origin_size);
	for (const struct od_attribute *each = inode->attributes; each; each = each->next) {
		struct od_noted_attribute attribute = { each->name_size, each->size };

		put(writer, &attribute, sizeof(attribute));
		put(writer, each->bytes, each->name_size + od_max(each->size, 0));
	}
	put_spans(writer, inode->written);
	put_spans(writer, known);
}

static void put_tree(struct writer *writer, const struct od_node *node)
{
	if (!node->inode || node->special)
		return;
	if (node->inode->noted)
		put_note(writer, node, node->inode);
	for (const struct od_node *child = node->child; child; child = child->sibling)
		put_tree(writer, child);
}

void od_write_notes(void)
{
	struct writer *writer;

	if (!od_root())
		return;
	od_write_appends();
	writer = od_new(struct writer);
	put_tree(writer, od_root());
	if (writer->size)
		flush(writer);
	if (writer->fd)
		od_sys(close, writer->fd);
	od_free(writer, sizeof(*writer));
}

// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/live/socket_files.h"
#include "kernel/abi/live.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/rights/path_uses.h"

#define UNCHANGED (~0u)

struct socket_file {
	struct socket_file *next;
	struct od_node *node;
	__u32 serial; /* of the latest bind to it */
	struct od_socket_rights rights; /* each UNCHANGED at first; mode 0 once it is removed */
};

struct socket_files {
	struct socket_file *first;
};
OD_SHARED(struct socket_files, socket_files);

static struct socket_file *file_at(const struct od_node *node)
{
	struct socket_file *file = socket_files->first;

	while (file && file->node != node)
		file = file->next;
	return file;
}

__u32 od_note_socket_file(struct od_node *node)
{
	struct socket_file *file = file_at(node);

	if (!file) {
		file = od_new(struct socket_file);
		*file = (struct socket_file){ .next = socket_files->first, .node = node };
		socket_files->first = file;
	}
	file->rights = (struct od_socket_rights){ UNCHANGED, UNCHANGED, UNCHANGED };
	return ++file->serial;
}

bool od_is_socket_file_gone(const struct od_node *node, __u32 serial)
{
	return file_at(node)->serial != serial || !file_at(node)->rights.mode;
}

static void pass_on(const struct socket_file *file)
{
	const char *path = od_node_path(file->node);
	struct od_socket_rights *body = od_room(sizeof(*body) + strlen(path));

	*body = file->rights;
	memcpy(body + 1, path, strlen(path));
	od_send_message(OD_MSG_SOCKET_FILE, 0, body, sizeof(*body) + strlen(path));
	od_receive_reply(NULL);
}

void od_publish_socket_file(struct od_node *node, const struct od_credentials *as, __u32 umask)
{
	const struct socket_file *file = file_at(node);
	const char *path = od_node_path(node);
	__u32 mode = (file->rights.mode == UNCHANGED ? ~umask : file->rights.mode) & 0777;
	struct od_inode *inode;

	pass_on(file);
	if (od_sys(mknod, path, S_IFSOCK, 0))
		return;
	od_sys(chmod, path, mode);
	od_node_changed(node, false);
	inode = od_inode_make(od_world->running, node->parent, S_IFSOCK);
	od_inode_name(node, inode);
	od_set_mode(inode, mode);
	inode->set.uid = file->rights.uid == UNCHANGED ? as->uids[OD_FILE_ID] : file->rights.uid;
	inode->set.gid = file->rights.gid == UNCHANGED ? as->gids[OD_FILE_ID] : file->rights.gid;
}

void od_follow_socket_files(struct od_task *task)
{
	const struct od_call *call = &task->call;
	int mode = od_find_arg(call->row, OD_ARG_MODE, 0);
	struct socket_file *file;
	struct od_use uses[2];

	if (!socket_files->first || od_path_uses(task, uses) != 1 ||
	    !(uses->flags & (OD_USE_GIVE | OD_USE_REMOVE | (mode < 0 ? 0 : OD_USE_OWN))))
		return;
	od_walk(task, uses, NULL, NULL);
	file = file_at(uses->node);
	if (!file || !file->rights.mode)
		return;
	if (uses->flags & OD_USE_GIVE) {
		file->rights.uid = uses->uid == OD_NO_ID ? file->rights.uid : uses->uid;
		file->rights.gid = uses->gid == OD_NO_ID ? file->rights.gid : uses->gid;
	} else {
		file->rights.mode = mode < 0 ? 0 : S_IFSOCK | (call->args[mode] & 0777);
	}
	if (od_world->live)
		pass_on(file);
}

/* SPDX-License-Identifier: MIT */
/* The socket between the guardian and the drain, which stores the files that a process maps. */
#ifndef OD_DRAIN_LINK_H
#define OD_DRAIN_LINK_H

#include <linux/types.h>
#include <stdbool.h>

enum link_news {
	LINK_NOTHING,
	LINK_ARRIVED, /* the engine is in every process */
	LINK_CLOSED,
};

/* The guardian's side. Returns the id of the stored file, or 0. */
__u32 link_store(int link, int fd, bool is_shared);
void link_announce_arrival(int link);

/* The drain's side. It takes one message. */
enum link_news link_serve(int link);

#endif

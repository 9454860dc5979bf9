/* SPDX-License-Identifier: MIT */
/*
 * The engine's side of the session with the drain. See kernel/core/session.h.
 *
 * Nothing here fails or waits for long because of the drain. Once it is gone or has given up,
 * od_recording() is false and requests get no answer.
 */
#ifndef OD_CLIENT_H
#define OD_CLIENT_H

#include "kernel/core/arguments.h"
#include "kernel/core/events.h"
#include "kernel/core/stored.h"
#include "kernel/core/support.h"
#include "kernel/user/sys.h"

extern struct od_session *od_session;

/* Where the calling process has the session's socket. The recorder and replayer define this. */
int od_session_socket(void);

/* Takes a message of one byte. Returns false unless it brings @count descriptors. */
bool od_receive_fds(int socket, int *fds, int count);

/* Takes the session's descriptor from the drain's first message. */
int od_session_receive(void);
/* Maps the first @size bytes. */
int od_session_map(int fd, __u64 size);
void od_session_stop(const char *reason);

static inline bool od_recording(void)
{
	return od_load(&od_session->state) == OD_SESSION_RECORDING;
}

/* Opens a channel for a new task, which gets the next number. NULL stops the recording. */
struct od_channel *od_channel_open(void);

static inline __u32 od_channel_index(const struct od_channel *channel)
{
	return channel - od_session->channels;
}

static inline void od_channel_close(struct od_channel *channel)
{
	od_store(&channel->state, OD_CHANNEL_CLOSED);
}

/* A request that needs no answer. */
void od_tell(enum od_ask ask, __s64 value, const char *text);
bool od_send(struct od_request request, const void *bytes, __u64 size, const int *fds,
	     int fd_count);

/* Waits until the drain changes *@word. Returns false if the recording has stopped. */
bool od_await_change(__u32 *word, __u32 seen);

struct od_open_file {
	struct od_channel *channel; /* of the task that asks */
	int fd;
};

static inline struct od_stored od_version_of(const struct stat *status)
{
	return (struct od_stored){
		.device = status->st_dev,
		.inode = status->st_ino,
		.size = status->st_size,
		.mtime = status->st_mtime * OD_SECOND + status->st_mtime_nsec,
		.ctime = status->st_ctime * OD_SECOND + status->st_ctime_nsec,
	};
}

/* These three are od_find_any_version, od_find_version and od_store_version, for this host. */
bool od_stored_any(const struct stat *status, struct od_stored *stored);
bool od_stored_find(const struct stat *status, __u32 flags, struct od_stored *stored);
bool od_store_file(struct od_channel *channel, int fd, __u32 flags, struct od_stored *stored);
/*
 * Has the drain log what @path is now. @base is a directory's descriptor, or AT_FDCWD.
 * Returns false if there was no descriptor to ask with. @answer may be NULL.
 */
bool od_store_path(struct od_channel *channel, int base, const char *path, __u32 flags,
		   __u32 *answer);

/* Adds the items that say which file a mapping shows. */
void od_draft_mapped(struct od_draft *draft, int slot, const struct od_stored *stored, bool code);

static inline const __u64 *od_stored_sites(const struct od_stored *stored)
{
	return &od_session->sites[stored->first_site];
}

#endif

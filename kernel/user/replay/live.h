/* SPDX-License-Identifier: MIT */
/*
 * Going on for real once the log has ended.
 *
 * The world stays as it is: tasks take turns, and pipes, futexes and epoll sets are emulated. What
 * changes is its edge. Sockets are backed by the host's, time and chance are real, and the
 * scheduler sleeps in the kernel when every task waits.
 *
 * Invariant: nothing of the host's reaches the sandbox before the explorer answers OD_END_PAUSED.
 */
#ifndef OD_REPLAY_LIVE_H
#define OD_REPLAY_LIVE_H

#include "kernel/user/replay/confinement.h"

/* live.c */
/* Remembers what the current call set up, so that it can be made again for real. */
void od_live_note(struct od_task *task);
/* Whether a process that the recording shows killed from outside is left to go on. */
bool od_live_spares(const struct od_process *process);
/* At the end of the log. Returns false if the replay must run on first, or has nothing left. */
bool od_go_live(void);
/* Carries out the current call, if it concerns the host. */
bool od_live_call(struct od_task *task);

/* live_schedule.c */
void od_live_start_clock(void);
/* Makes @object stand for the host's descriptor @fd, which it then owns. */
void od_host_attach(struct od_object *object, int fd);
void od_host_detach(struct od_object *object);
/* Signal numbers come from @fd, a byte each. */
void od_host_attach_signals(int fd);
__u32 od_host_readiness(struct od_object *object);
/* Takes in what has happened on the host, waiting for at most @nanoseconds. */
void od_host_poll(__u64 nanoseconds);
/* Waits until the host has one of @events for @object. */
enum od_wake od_host_await(struct od_task *task, struct od_object *object, __u32 events,
			   __u64 deadline);
/* Sleeps until some task can run, and returns it. */
struct od_task *od_live_choose(void);

/* live_sockets.c */
void od_note_socket(struct od_task *task);
/* Opens the host's counterpart of a recorded socket, unless that was a connection. */
void od_revive_socket(struct od_object *socket);
void od_forget_recipe(struct od_object *socket);
void od_host_socket(struct od_task *task);
void od_host_address(struct od_task *task);

/* live_actors.c */
/* For the sockets and addresses that are asked for next. @directory may be NULL. */
void od_act_as(const struct od_credentials *as, __u32 umask, const struct od_node *directory);
/* At the switch. Afterwards, the explorer acts only as someone whom such a task could become. */
void od_name_survivor(const struct od_task *task);

/* live_socket_files.c */
/* A socket has been bound to @node. Returns a serial number for that. */
__u32 od_note_socket_file(struct od_node *node);
/* Whether the program has since removed the file, or bound another socket in its place. */
bool od_is_socket_file_gone(const struct od_node *node, __u32 serial);
/* The socket has been bound on the host, under @umask. */
void od_publish_socket_file(struct od_node *node, const struct od_credentials *as, __u32 umask);
/* The current call, which succeeded, may have changed or removed one. */
void od_follow_socket_files(struct od_task *task);

/* live_sync.c */
/* Hears which of stdout and stderr are files. Those are written directly, and so can be synced. */
void od_take_output_files(void);
/* Returns false if the current call does not sync. */
bool od_live_sync(struct od_task *task);
/* After a write or a transfer that succeeded. It fails if its flags ask for a sync, and that does.
 */
void od_sync_written(struct od_task *task);

/* live_io.c */
/* Makes the current call on the host's descriptor, and waits if the program would. */
void od_host_call(struct od_task *task, struct od_object *object);
/* Reads what a splice from the host's @source into the pipe @sink is to move. */
void od_host_splice(struct od_task *task, struct od_object *source, struct od_object *sink);
long od_host_write(struct od_task *task, struct od_object *object, const char *bytes, __u64 size);

/* live_timers.c */
/* Keeps track of a timer that the current call, which succeeded, made or changed. */
void od_note_timer(struct od_task *task);
/* Arms the timers that were set when the log ended. */
void od_revive_timers(void);
/* Returns false if the current call is not about a timer. */
bool od_live_timer(struct od_task *task);
/* Sends the signals that are due. Returns when the next one is. */
__u64 od_fire_timers(void);

/* live_signals.c */
/* Passes on a signal that the explorer got. */
void od_take_outside_signal(int fd);

#endif

/* SPDX-License-Identifier: MIT */
/*
 * overdub-init: the first process of the guest that `overdub vm` boots.
 *
 * It finds its job in the initial file system, and talks to the host in messages over one virtio
 * port. tools/vm/protocol.py is the other end.
 */
#ifndef OD_INIT_H
#define OD_INIT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define MAX_PAYLOAD 32768

enum message_kind {
	/* To the host. */
	MESSAGE_STDOUT = 1,
	MESSAGE_STDERR = 2,
	MESSAGE_WANT_INPUT = 3, /* answered by one MESSAGE_INPUT */
	MESSAGE_ALIVE = 4, /* sent every second */
	MESSAGE_EXIT = 5, /* one byte: the status, as a shell gives it. The files are written. */
	MESSAGE_FAILURE = 6, /* text: why the guest gave up */
	/* To the guest. */
	MESSAGE_INPUT = 7, /* empty at the end of the input */
	MESSAGE_SIGNAL = 8, /* one byte: a signal for the command */
	MESSAGE_CLOSE = 9, /* one byte: the descriptor, 1 or 2, that nothing reads any more */
};

struct message {
	uint32_t kind;
	uint32_t size;
	unsigned char payload[MAX_PAYLOAD];
};

#define HEADER_SIZE offsetof(struct message, payload)

struct job {
	char *directory;
	char **identity; /* in decimal: the user, the group, then the other groups */
	char **arguments;
	char **environment;
};

extern int port;

void port_open(void);
void port_send(enum message_kind kind, const void *payload, size_t size);
void port_receive(struct message *message);

/* Passes @result on, unless it is negative: then tells the host of errno, and powers off. */
long must(long result, const char *action);
_Noreturn void power_off(void);

/* Makes the host's files the root, and @directory the current directory. */
void enter_host_files(const char *directory);
void start_processors(void);
void start_loopback(void);
void seed_randomness(void);

/* Runs the job's command, relaying its streams, until it ends. Returns its status. */
int run_job(const struct job *job);

#endif

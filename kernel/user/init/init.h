/* SPDX-License-Identifier: MIT */
/*
 * overdub-init: the first process of the guest that `overdub vm` boots.
 *
 * It finds its job in the initial file system, and talks to the host in messages over one virtio
 * port: see kernel/abi/guest.h.
 */
#ifndef OD_INIT_H
#define OD_INIT_H

#include <stddef.h>
#include <sys/types.h>

#include "kernel/abi/guest.h"

struct message {
	struct od_port_header header;
	unsigned char payload[OD_MAX_PAYLOAD];
};

struct job {
	char *directory;
	char **identity; /* in decimal: the user, the group, then the other groups */
	char **arguments;
	char **environment;
};

extern int port;

void port_open(void);
void port_send(enum od_port_kind kind, const void *payload, size_t size);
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

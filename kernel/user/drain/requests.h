/* SPDX-License-Identifier: MIT */
/* Serves what the engine asks over the session's socket. */
#ifndef OD_DRAIN_REQUESTS_H
#define OD_DRAIN_REQUESTS_H

#include <stdbool.h>

/* What the engine has said about the first process. */
struct outcome {
	int exec_error; /* a positive errno, or 0 */
	bool exited;
	int status;
};

/* Waits for one request and serves it. Returns false once no task holds the socket. */
bool requests_serve(int socket, struct outcome *outcome);

#endif

/* SPDX-License-Identifier: MIT */
/* Serves what the engine asks over the session's socket, or through the kernel's device. */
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

/* Serves one request, if one waits on @device. Returns false once the last task has ended. */
bool requests_serve_device(int device, struct outcome *outcome);

#endif

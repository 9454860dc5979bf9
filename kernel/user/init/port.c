// SPDX-License-Identifier: MIT
/* Messages to and from the host. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/reboot.h>
#include <unistd.h>

#include "kernel/user/init/init.h"

int port = -1;

void power_off(void)
{
	reboot(RB_POWER_OFF);
	_exit(1);
}

long must(long result, const char *action)
{
	static int failing;
	char text[512];

	if (result >= 0)
		return result;
	snprintf(text, sizeof(text), "cannot %s: %m", action);
	fprintf(stderr, "overdub-init: %s\n", text);
	if (port >= 0 && !failing++)
		port_send(OD_PORT_FAILURE, text, strlen(text));
	power_off();
}

/* The driver adds the port some time after it has found the device. */
void port_open(void)
{
	glob_t found;

	while (glob("/dev/vport*", 0, NULL, &found))
		usleep(1000);
	port = must(open(found.gl_pathv[0], O_RDWR | O_CLOEXEC), "open the port");
	globfree(&found);
}

void port_send(enum od_port_kind kind, const void *payload, size_t size)
{
	static struct message message;
	const char *next = (const char *)&message;
	const char *end = next + sizeof(message.header) + size;

	message.header.kind = kind;
	message.header.size = size;
	if (size)
		memcpy(message.payload, payload, size);
	while (next < end)
		next += must(write(port, next, end - next), "write to the port");
}

static void receive(void *buffer, size_t size)
{
	for (size_t done = 0; done < size;) {
		long count = must(read(port, buffer + done, size - done), "read the port");

		if (!count)
			power_off();
		done += count;
	}
}

void port_receive(struct message *message)
{
	receive(&message->header, sizeof(message->header));
	errno = EMSGSIZE;
	must(message->header.size > OD_MAX_PAYLOAD ? -1 : 0, "read the port");
	receive(message->payload, message->header.size);
}

// SPDX-License-Identifier: MIT
#include "kernel/user/drain/device.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "kernel/user/drain/util.h"
#include "logfmt/format.h"

#define DEVICE "/dev/overdub"

bool device_is_there(void)
{
	return !access(DEVICE, R_OK | W_OK);
}

int device_open(void)
{
	int device = open(DEVICE, O_RDWR | O_CLOEXEC);

	if (device >= 0)
		return device;
	if (errno == ENOENT || errno == ENODEV || errno == ENXIO)
		say("this kernel has no recorder (%s is missing); use --recorder user, or run the "
		    "command under \"overdub vm\"",
		    DEVICE);
	else
		say("cannot open the kernel recorder's %s: %s", DEVICE, device_explain(-errno));
	return -1;
}

int device_admit(int device, pid_t pid)
{
	return ioctl(device, OVERDUB_ADMIT, (long)pid) ? -errno : 0;
}

int device_join(int device)
{
	return ioctl(device, OVERDUB_JOIN, (long)OD_EVENTS_VERSION) ? -errno : 0;
}

const char *device_explain(int error)
{
	switch (error) {
	case -EPROTO:
		return "it was built from another version of overdub";
	case -EBUSY:
		return "this process is being recorded already";
	case -EPERM:
		return "only someone who may ptrace a process may record it";
	default:
		return strerror(-error);
	}
}

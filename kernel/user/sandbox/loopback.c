// SPDX-License-Identifier: MIT
/* The sandbox's own network, which leads nowhere. */
#include <arpa/inet.h>
#include <linux/ipv6.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "kernel/user/sandbox/sandbox.h"

/* These are set aside for documentation. */
#define IPV4_ADDRESS "192.0.2.1"
#define IPV6_ADDRESS "2001:db8::1"

static void configure(int family, unsigned long request, const void *setting)
{
	int fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return;
	ioctl(fd, request, setting);
	close(fd);
}

void raise_loopback(void)
{
	struct ifreq up = { .ifr_name = "lo", .ifr_flags = IFF_UP }, alias = { .ifr_name = "lo:1" };
	struct in6_ifreq ipv6 = { .ifr6_prefixlen = 128, .ifr6_ifindex = if_nametoindex("lo") };
	struct sockaddr_in *ipv4 = (struct sockaddr_in *)&alias.ifr_addr;

	ipv4->sin_family = AF_INET;
	inet_pton(AF_INET, IPV4_ADDRESS, &ipv4->sin_addr);
	inet_pton(AF_INET6, IPV6_ADDRESS, &ipv6.ifr6_addr);
	configure(AF_INET, SIOCSIFFLAGS, &up);
	configure(AF_INET, SIOCSIFADDR, &alias);
	configure(AF_INET6, SIOCSIFADDR, &ipv6);
}

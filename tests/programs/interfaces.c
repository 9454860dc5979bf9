// SPDX-License-Identifier: MIT
/* Calls whose outputs have no plain size. */
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/keyctl.h>
#include <linux/netlink.h>
#include <linux/nsfs.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "cases.h"

CASE(system_v_message)
{
	int queue = CHECK(msgget(IPC_PRIVATE, 0600));
	struct {
		long type;
		char text[16];
	} sent = { 7, "hello" }, got = { 0, "..............." };
	pid_t child = IN_CHILD(CHECK(msgsnd(queue, &sent, 5, 0)));
	long size = RETRY(msgrcv(queue, &got, sizeof(got.text), 0, 0));

	say("%ld bytes of type %ld: %s; status %d", size, got.type, got.text, reap(child));
	CHECK(msgctl(queue, IPC_RMID, NULL));
}

CASE(all_semaphores)
{
	int set = CHECK(semget(IPC_PRIVATE, 3, 0600));
	unsigned short values[] = { 5, 0, 32767 }, got[] = { 9, 9, 9, 9 };

	CHECK(semctl(set, 0, SETALL, values));
	CHECK(semctl(set, 0, GETALL, got));
	say("%d %d %d %d", got[0], got[1], got[2], got[3]);
	CHECK(semctl(set, 0, IPC_RMID));
}

CASE(interface_list)
{
	struct ifreq interfaces[16] = { 0 };
	struct ifconf list = { sizeof(interfaces), .ifc_req = interfaces };

	CHECK(ioctl(CHECK(socket(AF_INET, SOCK_DGRAM, 0)), SIOCGIFCONF, &list));
	EXPECT(list.ifc_req == interfaces);
	say("%d bytes, first %s", list.ifc_len, interfaces[0].ifr_name);
}

CASE(file_extents)
{
	struct fiemap *map = calloc(1, sizeof(*map) + 4 * sizeof(*map->fm_extents));
	int fd = create("file"), result;

	put(fd, "some bytes");
	*map = (struct fiemap){ 0, ~0ul, FIEMAP_FLAG_SYNC, .fm_extent_count = 4 };
	result = ioctl(fd, FS_IOC_FIEMAP, map);
	say("%d: %u extents of %llu", result, map->fm_mapped_extents, map->fm_extents[0].fe_length);
}

/* Linux 6.7 and 6.11 added these. An older kernel fails alike, recorded or not. */
CASE(memory_queries)
{
	unsigned long pages = (unsigned long)map(8 * PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	unsigned long regions[4][3] = { 0 }, present = 8;
	unsigned long scan[12] = { sizeof(scan), 0, pages, pages + 8 * PAGE, 0, (long)regions, 4 };
	char name[256] = "";
	unsigned long query[13] = { sizeof(query), 0, (long)name, [10] = sizeof(name), (long)name };
	int result;

	((char *)pages)[2 * PAGE] = 1;
	scan[9] = scan[11] = present;
	result = ioctl(open("/proc/self/pagemap", O_RDONLY), _IOWR('f', 16, scan), scan);
	say("%d regions, of %lu bytes", result, regions[0][1] - regions[0][0]);
	result = ioctl(open("/proc/self/maps", O_RDONLY), _IOWR('f', 17, query), query);
	say("%d: in %s", result, name);
}

CASE(option_gives_its_length)
{
	int fd = CHECK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE)), group = 1, ends[2];
	socklen_t size = 0;
	char label;

	CHECK(setsockopt(fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &group, sizeof(group)));
	CHECK(getsockopt(fd, SOL_NETLINK, NETLINK_LIST_MEMBERSHIPS, NULL, &size));
	say("memberships need %u bytes", size);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	for (int i = 0; i < 2; i++) {
		int result = getsockopt(ends[0], SOL_SOCKET, i ? SO_PEERSEC : SO_PEERGROUPS, &label,
					(size = 0, &size));

		say("%d, and needs %u bytes", result, size);
	}
}

CASE(memory_of_another_process)
{
	static unsigned long secret, copy;
	struct iovec from = { &secret, sizeof(secret) }, to = { &copy, sizeof(copy) };
	int ready[2];
	pid_t child;

	CHECK(pipe(ready));
	child = IN_CHILD(secret = 42, put(ready[1], "set"), pause());
	get(ready[0]);
	say("%zd bytes", process_vm_readv(child, &to, 1, &from, 1, 0));
	say("value %lu", copy);
	CHECK(kill(child, SIGTERM));
	reap(child);
}

CASE(keys)
{
	long key = syscall(SYS_add_key, "user", "test", "payload", 7, KEY_SPEC_PROCESS_KEYRING);
	char payload[16] = "";

	say("%ld bytes", syscall(SYS_keyctl, KEYCTL_READ, key, payload, sizeof(payload)));
	say("[%s]", payload);
	say("%ld", syscall(SYS_keyctl, KEYCTL_INVALIDATE, key));
}

CASE(allowed_nodes)
{
	unsigned long nodes[18], allowed = 4;
	int mode = -1;

	memset(nodes, 0x55, sizeof(nodes));
	say("%ld", syscall(SYS_get_mempolicy, &mode, nodes, 1025, NULL, allowed));
	say("mode %d, nodes %lx %lx %lx", mode, nodes[0], nodes[15], nodes[16]);
}

CASE(request_that_encodes_its_size)
{
	int bits = -1;

	CHECK(ioctl(CHECK(open("/dev/urandom", O_RDONLY)), _IOR('R', 0, int), &bits));
	say("~%d", bits);
	say("stored %d", bits >= 0);
}

CASE(namespace_descriptor_closes_on_exec)
{
	int own = CHECK(open("/proc/self/ns/uts", O_RDONLY | O_CLOEXEC));

	say("descriptor %d", ioctl(own, NS_GET_USERNS));
	execl("/proc/self/exe", "again", "interface_list", NULL);
}

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The requests of ioctl. One needs a row if its number encodes no size or a wrong one, or if it
 * does more than copy a structure.
 */
#include <stddef.h> /* some of the kernel's headers use size_t, and do not define it */

#include <asm/ioctls.h>
#include <asm/termios.h>
#include <linux/blkzoned.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/fsmap.h>
#include <linux/if_tun.h>
#include <linux/kd.h>
#include <linux/loop.h>
#include <linux/nsfs.h>
#include <linux/serial.h>
#include <linux/sockios.h>
#include <linux/time_types.h>
#include <linux/vt.h>

#include "kernel/core/rows.h"

#define IOCTL(request, ...) CASE_ROW(ioctl, request, .variant = #request, __VA_ARGS__)
/* One whose number table_abi.h gives. */
#define LOCAL(request, ...) CASE_ROW(ioctl, OD_##request, .variant = #request, __VA_ARGS__)
#define REQUEST(...) ARGS(FD, KEY_HEX __VA_OPT__(, ) __VA_ARGS__)
#define GETS(...) .family = OD_QUERY, REQUEST(__VA_ARGS__)
#define SETS(...) .family = OD_SETTING, REQUEST(__VA_ARGS__)
#define WAITS(...) .flags = OD_BLOCKS, SETS(__VA_ARGS__)
#define WAKES(...) .flags = OD_RELEASES, SETS(__VA_ARGS__)

static const char shares_blocks[] = "it fills a file with bytes that cannot be recorded";
static const char stores_and_opens[] = "it both stores a structure and makes a descriptor";

const struct od_row *od_select_ioctl(const __u64 *args)
{
	__u32 request = args[1];

	switch (request) {
		/* Any descriptor */
		IOCTL(FIONBIO, .family = OD_FLAGS, REQUEST(IN(int)));
		IOCTL(FIOCLEX, .family = OD_FLAGS, REQUEST());
		IOCTL(FIONCLEX, .family = OD_FLAGS, REQUEST());
		IOCTL(FIOASYNC, SETS(IN(int)));
		IOCTL(FIONREAD, GETS(OUT(int)));
		IOCTL(FIOQSIZE, GETS(OUT(__kernel_loff_t)));

		/* Terminals */
		IOCTL(TCGETS, GETS(OUT(struct termios)));
		IOCTL(TCSETS, SETS(IN(struct termios)));
		IOCTL(TCSETSW, WAITS(IN(struct termios)));
		IOCTL(TCSETSF, WAITS(IN(struct termios)));
		IOCTL(TCGETS2, GETS(OUT(struct termios2)));
		IOCTL(TCSETS2, SETS(IN(struct termios2)));
		IOCTL(TCSETSW2, WAITS(IN(struct termios2)));
		IOCTL(TCSETSF2, WAITS(IN(struct termios2)));
		IOCTL(TCGETA, GETS(IN_OUT(struct termio)));
		IOCTL(TCSETA, SETS(IN(struct termio)));
		IOCTL(TCSETAW, WAITS(IN(struct termio)));
		IOCTL(TCSETAF, WAITS(IN(struct termio)));
		IOCTL(TIOCGLCKTRMIOS, GETS(OUT(struct termios)));
		IOCTL(TIOCSLCKTRMIOS, SETS(IN(struct termios)));
		IOCTL(TIOCGWINSZ, GETS(OUT(struct winsize)));
		IOCTL(TIOCSWINSZ, WAKES(IN(struct winsize)));
		IOCTL(TIOCGPGRP, GETS(OUT(__kernel_pid_t)));
		IOCTL(TIOCGSID, GETS(OUT(__kernel_pid_t)));
		IOCTL(TIOCSPGRP, SETS(IN(__kernel_pid_t)));
		IOCTL(TIOCSCTTY, SETS(INT));
		IOCTL(TIOCNOTTY, WAKES());
		IOCTL(TIOCVHANGUP, WAKES());
		IOCTL(TIOCCONS, SETS());
		IOCTL(TIOCEXCL, SETS());
		IOCTL(TIOCNXCL, SETS());
		IOCTL(TIOCGEXCL, GETS(OUT(int)));
		IOCTL(TIOCGETD, GETS(OUT(int)));
		IOCTL(TIOCGDEV, GETS(OUT(int)));
		IOCTL(TIOCOUTQ, GETS(OUT(int)));
		IOCTL(TIOCSETD, SETS(IN(int)));
		IOCTL(TIOCSTI, WAKES(IN(char)));
		IOCTL(TCFLSH, WAKES(INT));
		IOCTL(TCXONC, WAKES(INT));
		IOCTL(TCSBRK, WAITS(INT));
		IOCTL(TCSBRKP, WAITS(INT));
		IOCTL(TIOCSBRK, WAITS());
		IOCTL(TIOCCBRK, WAITS());

		/* Serial lines and consoles */
		IOCTL(TIOCMGET, GETS(OUT(int)));
		IOCTL(TIOCGSOFTCAR, GETS(OUT(int)));
		IOCTL(TIOCSERGETLSR, GETS(OUT(int)));
		IOCTL(TIOCMSET, SETS(IN(int)));
		IOCTL(TIOCMBIS, SETS(IN(int)));
		IOCTL(TIOCMBIC, SETS(IN(int)));
		IOCTL(TIOCSSOFTCAR, SETS(IN(int)));
		IOCTL(TIOCMIWAIT, WAITS(HEX));
		IOCTL(TIOCGSERIAL, GETS(OUT(struct serial_struct)));
		IOCTL(TIOCSSERIAL, SETS(IN(struct serial_struct)));
		IOCTL(TIOCGICOUNT, GETS(OUT(struct serial_icounter_struct)));
		IOCTL(TIOCGRS485, GETS(OUT(struct serial_rs485)));
		IOCTL(TIOCSRS485, SETS(IN_OUT(struct serial_rs485)));
		IOCTL(KDGKBTYPE, GETS(OUT(char)));
		IOCTL(KDGETMODE, GETS(OUT(int)));
		IOCTL(KDGKBMODE, GETS(OUT(int)));
		IOCTL(KDGKBMETA, GETS(OUT(int)));
		IOCTL(KDGKBLED, GETS(OUT(char)));
		IOCTL(KDGETLED, GETS(OUT(char)));
		IOCTL(KDSETMODE, SETS(LONG));
		IOCTL(KDSKBMODE, SETS(LONG));
		IOCTL(KDSKBMETA, SETS(LONG));
		IOCTL(KDSKBLED, SETS(LONG));
		IOCTL(KDSETLED, SETS(LONG));
		IOCTL(VT_OPENQRY, GETS(OUT(int)));
		IOCTL(VT_GETMODE, GETS(OUT(struct vt_mode)));
		IOCTL(VT_GETSTATE, GETS(IN_OUT(struct vt_stat)));
		IOCTL(VT_SETMODE, SETS(IN(struct vt_mode)));
		IOCTL(VT_ACTIVATE, WAKES(LONG));
		IOCTL(VT_RELDISP, WAKES(LONG));
		IOCTL(VT_WAITACTIVE, WAITS(LONG));

		/* Pseudoterminals */
		IOCTL(TIOCGPTN, GETS(OUT(int)));
		IOCTL(TIOCGPTLCK, GETS(OUT(int)));
		IOCTL(TIOCGPKT, GETS(OUT(int)));
		IOCTL(TIOCSPTLCK, SETS(IN(int)));
		IOCTL(TIOCPKT, SETS(IN(int)));
		IOCTL(TIOCSIG, WAKES(KEY_SIGNAL));
		IOCTL(TIOCGPTPEER, .family = OD_CREATE, REQUEST(HEX));

		/* Sockets. SIOCINQ is FIONREAD, and SIOCOUTQ is TIOCOUTQ. */
		IOCTL(SIOCOUTQNSD, GETS(OUT(int)));
		IOCTL(SIOCATMARK, GETS(OUT(int)));
		IOCTL(SIOCGPGRP, GETS(OUT(int)));
		IOCTL(FIOGETOWN, GETS(OUT(int)));
		IOCTL(SIOCSPGRP, SETS(IN(int)));
		IOCTL(FIOSETOWN, SETS(IN(int)));
		IOCTL(SIOCGSTAMP_OLD, GETS(OUT(struct __kernel_old_timeval)));
		IOCTL(SIOCGSTAMPNS_OLD, GETS(OUT(struct __kernel_old_timespec)));
		IOCTL(SIOCGSKNS, .family = OD_CREATE, REQUEST());

		/* Network interfaces. */
		IOCTL(SIOCGIFCONF, GETS(IRREGULAR(IFCONF)));
		IOCTL(SIOCGIFNAME, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGIFINDEX, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGIFFLAGS, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGIFADDR, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGIFDSTADDR, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGIFBRDADDR, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGIFNETMASK, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGIFMETRIC, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGIFMTU, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGIFHWADDR, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGIFMAP, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGIFTXQLEN, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGMIIPHY, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGMIIREG, GETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCGARP, GETS(IN_OUT(od_arpreq)));

		/* What these read depends on the socket's protocol, and they store nothing. */
		IOCTL(SIOCSIFADDR, SETS(ADDRESS));
		IOCTL(SIOCDIFADDR, SETS(ADDRESS));
		IOCTL(SIOCSIFDSTADDR, SETS(ADDRESS));
		IOCTL(SIOCADDRT, SETS(ADDRESS));
		IOCTL(SIOCDELRT, SETS(ADDRESS));

		IOCTL(SIOCSIFNAME, SETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCSIFFLAGS, SETS(IN(od_ifreq)));
		IOCTL(SIOCSIFBRDADDR, SETS(IN(od_ifreq)));
		IOCTL(SIOCSIFNETMASK, SETS(IN(od_ifreq)));
		IOCTL(SIOCSIFMETRIC, SETS(IN(od_ifreq)));
		IOCTL(SIOCSIFMTU, SETS(IN(od_ifreq)));
		IOCTL(SIOCSIFHWADDR, SETS(IN(od_ifreq)));
		IOCTL(SIOCSIFMAP, SETS(IN(od_ifreq)));
		IOCTL(SIOCSIFTXQLEN, SETS(IN(od_ifreq)));
		IOCTL(SIOCADDMULTI, SETS(IN(od_ifreq)));
		IOCTL(SIOCDELMULTI, SETS(IN(od_ifreq)));
		IOCTL(SIOCSARP, SETS(IN(od_arpreq)));
		IOCTL(SIOCDARP, SETS(IN(od_arpreq)));
		IOCTL(SIOCSIFHWBROADCAST, SETS(IN(od_ifreq)));
		IOCTL(SIOCSMIIREG, SETS(IN_OUT(od_ifreq)));
		IOCTL(SIOCBRADDBR, WAITS(STRING));
		IOCTL(SIOCBRDELBR, WAITS(STRING));
		IOCTL(SIOCBRADDIF, WAITS(IN(od_ifreq)));
		IOCTL(SIOCBRDELIF, WAITS(IN(od_ifreq)));

		/* Tunnels, whose requests encode an int whatever they take */
		IOCTL(TUNGETIFF, GETS(OUT(od_ifreq)));
		IOCTL(TUNSETIFF, SETS(IN_OUT(od_ifreq)));
		IOCTL(TUNSETQUEUE, SETS(IN(od_ifreq)));
		IOCTL(TUNSETPERSIST, SETS(LONG));
		IOCTL(TUNSETOWNER, SETS(LONG));
		IOCTL(TUNSETGROUP, SETS(LONG));
		IOCTL(TUNSETLINK, SETS(LONG));
		IOCTL(TUNSETOFFLOAD, SETS(LONG));
		IOCTL(TUNSETNOCSUM, SETS(LONG));
		IOCTL(TUNGETDEVNETNS, .family = OD_CREATE, REQUEST());

		/* Block devices. The block size is an int, though its requests encode a size_t. */
		IOCTL(BLKGETSIZE64, GETS(OUT(__u64)));
		IOCTL(BLKGETSIZE, GETS(OUT(long)));
		IOCTL(BLKRAGET, GETS(OUT(long)));
		IOCTL(BLKFRAGET, GETS(OUT(long)));
		IOCTL(BLKBSZGET, GETS(OUT(int)));
		IOCTL(BLKSSZGET, GETS(OUT(int)));
		IOCTL(BLKPBSZGET, GETS(OUT(int)));
		IOCTL(BLKIOMIN, GETS(OUT(int)));
		IOCTL(BLKIOOPT, GETS(OUT(int)));
		IOCTL(BLKALIGNOFF, GETS(OUT(int)));
		IOCTL(BLKROGET, GETS(OUT(int)));
		IOCTL(BLKDISCARDZEROES, GETS(OUT(int)));
		IOCTL(BLKSECTGET, GETS(OUT(short)));
		IOCTL(BLKROTATIONAL, GETS(OUT(short)));
		IOCTL(BLKBSZSET, SETS(IN(int)));
		IOCTL(BLKROSET, SETS(IN(int)));
		IOCTL(BLKRASET, SETS(LONG));
		IOCTL(BLKFRASET, SETS(LONG));
		IOCTL(BLKFLSBUF, WAITS());
		IOCTL(BLKRRPART, WAITS());
		IOCTL(BLKDISCARD, WAITS(IN(__u64[2])));
		IOCTL(BLKSECDISCARD, WAITS(IN(__u64[2])));
		IOCTL(BLKZEROOUT, WAITS(IN(__u64[2])));
		IOCTL(BLKREPORTZONE, GETS(IRREGULAR(ZONES)));
		LOCAL(HDIO_GETGEO, GETS(OUT(od_geometry)));

		/* Loop devices */
		IOCTL(LOOP_GET_STATUS, GETS(OUT(od_loop_info)));
		IOCTL(LOOP_GET_STATUS64, GETS(OUT(od_loop_info64)));
		IOCTL(LOOP_SET_STATUS, WAITS(IN(od_loop_info)));
		IOCTL(LOOP_SET_STATUS64, WAITS(IN(od_loop_info64)));
		IOCTL(LOOP_CONFIGURE, WAITS(ADDRESS));
		IOCTL(LOOP_SET_FD, WAITS(INT));
		IOCTL(LOOP_CHANGE_FD, WAITS(INT));
		IOCTL(LOOP_CLR_FD, WAITS());
		IOCTL(LOOP_SET_CAPACITY, WAITS());
		IOCTL(LOOP_SET_DIRECT_IO, WAITS(LONG));
		IOCTL(LOOP_SET_BLOCK_SIZE, WAITS(LONG));
		IOCTL(LOOP_CTL_ADD, SETS(INT));
		IOCTL(LOOP_CTL_REMOVE, SETS(INT));
		IOCTL(LOOP_CTL_GET_FREE, SETS());

		/* Files. Flags and versions are ints, though their requests encode a long. */
		IOCTL(FS_IOC_GETFLAGS, GETS(OUT(int)));
		IOCTL(FS_IOC_GETVERSION, GETS(OUT(int)));
		IOCTL(FIGETBSZ, GETS(OUT(int)));
		IOCTL(FS_IOC_SETFLAGS, SETS(IN(int)));
		IOCTL(FS_IOC_SETVERSION, SETS(IN(int)));
		IOCTL(FS_IOC_FSGETXATTR, GETS(OUT(struct fsxattr)));
		IOCTL(FS_IOC_FSSETXATTR, SETS(IN(struct fsxattr)));
		IOCTL(FIBMAP, GETS(IN_OUT(int)));
		IOCTL(FIFREEZE, WAITS());
		IOCTL(FITHAW, WAITS());
		IOCTL(FITRIM, WAITS(IN_OUT(struct fstrim_range)));
		IOCTL(FICLONE, REFUSED(shares_blocks), REQUEST(INT));
		IOCTL(FICLONERANGE, REFUSED(shares_blocks), REQUEST(ADDRESS));
		IOCTL(FIDEDUPERANGE, REFUSED(shares_blocks), REQUEST(ADDRESS));
		IOCTL(FS_IOC_FIEMAP, GETS(IRREGULAR(FIEMAP)));
		IOCTL(FS_IOC_GETFSMAP, GETS(IRREGULAR(FSMAP)));

		/* The files in /proc that describe memory */
		LOCAL(PAGEMAP_SCAN, GETS(IRREGULAR(PAGE_SCAN)));
		LOCAL(PROCMAP_QUERY, GETS(IRREGULAR(MAP_QUERY)));

		/* Namespaces */
		IOCTL(NS_GET_USERNS, .family = OD_CREATE, REQUEST());
		IOCTL(NS_GET_PARENT, .family = OD_CREATE, REQUEST());
		IOCTL(NS_GET_NSTYPE, GETS());
		IOCTL(NS_GET_OWNER_UID, GETS(OUT(__kernel_uid32_t)));
		LOCAL(NS_MNT_GET_NEXT, REFUSED(stores_and_opens), REQUEST(ADDRESS));
		LOCAL(NS_MNT_GET_PREV, REFUSED(stores_and_opens), REQUEST(ADDRESS));
	case OD_PIDFD_GET_FIRST_NAMESPACE ... OD_PIDFD_GET_LAST_NAMESPACE:
		RETURN_ROW(ioctl, .family = OD_CREATE, REQUEST());
	}
	if (_IOC_DIR(request) != _IOC_NONE && _IOC_SIZE(request))
		RETURN_ROW(ioctl, .flags = OD_BLOCKS, GETS(ENCODED_IN_REQUEST));
	RETURN_ROW(ioctl, UNKNOWN("this request is not described, and encodes no size"),
		   REQUEST(ADDRESS));
}

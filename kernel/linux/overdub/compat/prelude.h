/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Comes before each file of the core. The core asks for exported headers, and here gets the
 * kernel's own of the same names, which need more, and define more.
 */
#include <linux/fs.h>
#include <linux/mutex.h>
#include <linux/poll.h>
#include <linux/socket.h>
#include <linux/uaccess.h>

#undef AT_FLAGS
#undef MSG_OOB
#undef MSG_PEEK

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * When two calls are "the same call on the same object".
 *
 * A key sums up a call without its addresses, sizes, descriptor numbers or contents. The
 * planner computes it for each recorded call, and the replayer for each call that the program
 * makes, from the same function. Keys are never stored in a recording.
 *
 * An identity names what a descriptor or path refers to. A file's is that of the path that
 * opened it, so stat(path) and fstat(open(path)) agree.
 */
#ifndef OD_KEY_H
#define OD_KEY_H

#include "kernel/core/hash.h"
#include "kernel/core/table.h"

#define OD_ROOT_IDENTITY 1 /* the base of absolute paths */
#define OD_START_IDENTITY 2 /* the first working directory */
#define OD_NO_IDENTITY 3 /* a descriptor that is not open */

/* @base is the identity of the directory that a relative @path starts from. */
static inline __u32 od_path_identity(__u32 base, const char *path, __u64 size)
{
	if (!size)
		return base;
	return od_crc(path[0] == '/' ? OD_ROOT_IDENTITY : base, path, size);
}

/* Ignores the bytes of a sockaddr that the kernel ignores. */
static inline __u32 od_address_identity(const void *address, __u64 size)
{
	const __u8 *bytes = address;
	__u64 used = size;

	if (size > 8 && bytes[0] == 2) /* AF_INET */
		used = 8;
	if (size > 2 && bytes[0] == 1 && bytes[2]) /* AF_UNIX, by path */
		for (used = 2; used < size && bytes[used]; used++)
			;
	return od_crc(0, address, used);
}

/* As a destination, Linux takes the wildcard for the loopback address. */
static inline __u32 od_destination_identity(const void *address, __u64 size)
{
	const __u8 *bytes = address;

	if (size >= 8 && bytes[0] == 2 && !(bytes[4] | bytes[5] | bytes[6] | bytes[7]))
		return od_address_identity((__u8[]){ 2, 0, bytes[2], bytes[3], 127, 0, 0, 1 }, 8);
	return od_address_identity(address, size);
}

/*
 * One-to-one in each argument. A CRC alone sees only @key ^ @value, which would give a read of
 * object 5 the key of a write to object 6.
 */
static inline __u32 od_key_mix(__u32 key, __u32 value)
{
	return od_crc_word(key * 0x9e3779b1u + 0x7f4a7c15u, value);
}

/*
 * @identities has one entry for each argument: the identity of an OD_ARG_FD, of a path (with
 * its base folded in), of an OD_ARG_SOCKADDR or of an OD_ARG_STRING (a path identity from base
 * 0), and 0 for all others, NULL addresses included. Never returns 0.
 */
static inline __u32 od_call_key(const struct od_row *row, __u64 number, const __u64 *args,
				const __u32 *identities)
{
	__u32 key = od_key_mix(0, row->matches ? row->matches : number + 1);
	/* Sockets are told apart by their addresses, and waits by what they find ready. */
	int by_fd = row->family != OD_BIND && row->family != OD_CONNECT && row->family != OD_POLL;

	for (int i = 0; i < row->arg_count; i++) {
		const struct od_arg *arg = &row->args[i];

		if (args[i] & arg->key_mask)
			key = od_key_mix(key, args[i] & arg->key_mask);
		if (!identities[i] || row->family == OD_EXEC)
			continue;
		if (arg->type == OD_ARG_FD ? by_fd : arg->type != OD_ARG_SOCKADDR || !by_fd)
			key = od_key_mix(key, identities[i]);
	}
	if (row->implied)
		key = od_key_mix(key, row->implied);
	return key ? key : 1;
}

#endif

// SPDX-License-Identifier: MIT
/* The few string functions that the engine needs, with general registers only. */
#include "kernel/core/hash.h"
#include "kernel/user/sys.h"

void *memcpy(void *to, const void *from, size_t size)
{
	void *next = to;

	/* "rep movsb" takes a while to start. */
	if (size < 8 || size > 128) {
		__asm__ volatile("rep movsb" : "+D"(next), "+S"(from), "+c"(size) : : "memory");
		return to;
	}
	for (size_t at = 0; at < size - 8; at += 8)
		__builtin_memcpy(to + at, from + at, 8);
	__builtin_memcpy(to + size - 8, from + size - 8, 8);
	return to;
}

void *memmove(void *to, const void *from, size_t size)
{
	size_t at = 0;

	if (to <= from) {
		for (; at + 8 <= size; at += 8)
			__builtin_memmove(to + at, from + at, 8);
		for (; at < size; at++)
			((char *)to)[at] = ((const char *)from)[at];
		return to;
	}
	for (; size >= 8; size -= 8)
		__builtin_memmove(to + size - 8, from + size - 8, 8);
	while (size--)
		((char *)to)[size] = ((const char *)from)[size];
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	void *next = to;

	__asm__ volatile("rep stosb" : "+D"(next), "+c"(size) : "a"(byte) : "memory");
	return to;
}

int memcmp(const void *a, const void *b, size_t size)
{
	const __u8 *left = a, *right = b;

	for (; size >= 8 && od_load64(left) == od_load64(right); size -= 8)
		left += 8, right += 8;
	for (; size; size--, left++, right++)
		if (*left != *right)
			return *left - *right;
	return 0;
}

size_t strlen(const char *text)
{
	size_t size = 0;

	while (text[size])
		size++;
	return size;
}

const char *od_after(const char *text, const char *prefix)
{
	for (; *prefix; prefix++, text++)
		if (*text != *prefix)
			return NULL;
	return text;
}

bool od_equal(const char *a, const char *b)
{
	const char *rest = od_after(a, b);

	return rest && !*rest;
}

__u64 od_parse(const char **text)
{
	__u64 value = 0;

	for (; **text >= '0' && **text <= '9'; ++*text)
		value = value * 10 + **text - '0';
	return value;
}

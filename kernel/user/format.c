// SPDX-License-Identifier: MIT
/* A small printf, for messages and paths. */
#include "kernel/user/sys.h"

/* Writes backwards from @end, and returns the start. */
static const char *digits(char *end, __u64 value, char conversion)
{
	bool negative = conversion == 'd' && (__s64)value < 0;
	unsigned int base = conversion == 'x' ? 16 : 10;

	if (negative)
		value = -value;
	*--end = '\0';
	do {
		*--end = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	if (negative)
		*--end = '-';
	return end;
}

__u64 od_vformat(char *to, __u64 room, const char *format, va_list args)
{
	__u64 size = 0;

	for (; *format; format++) {
		char buffer[24] = { *format };
		const char *text = buffer;

		if (*format == '%') {
			bool wide = false;

			while (*++format == 'l')
				wide = true;
			if (*format == 's')
				text = va_arg(args, const char *);
			else if (wide)
				text = digits(buffer + sizeof(buffer), va_arg(args, __u64),
					      *format);
			else if (*format == 'd')
				text = digits(buffer + sizeof(buffer), va_arg(args, int), 'd');
			else
				text = digits(buffer + sizeof(buffer), va_arg(args, __u32),
					      *format);
		}
		while (*text && size + 1 < room)
			to[size++] = *text++;
	}
	to[size] = '\0';
	return size;
}

__u64 od_format(char *to, __u64 room, const char *format, ...)
{
	va_list args;
	__u64 size;

	va_start(args, format);
	size = od_vformat(to, room, format, args);
	va_end(args);
	return size;
}

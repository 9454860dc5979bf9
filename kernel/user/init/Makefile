# SPDX-License-Identifier: MIT
# Run from the repository's root. The program is static, since it starts with no other file.

CFLAGS ?= -O2 -g
INIT_FLAGS := -std=gnu11 -D_GNU_SOURCE -I. -Wall -Wextra -Werror

build/libexec/overdub-init: $(wildcard kernel/user/init/*.[ch]) kernel/abi/guest.h
	@mkdir -p $(@D)
	$(CC) $(INIT_FLAGS) $(CFLAGS) $(LDFLAGS) -static -s -o $@ $(filter %.c,$^)

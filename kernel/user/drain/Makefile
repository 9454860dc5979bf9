# SPDX-License-Identifier: MIT
# Run from the repository root: make -f kernel/user/drain/Makefile

CFLAGS ?= -O2 -g
DRAIN_FLAGS := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -pthread -I.
DRAIN_SOURCES := $(wildcard kernel/user/drain/*.c kernel/user/drain/sites/*.c) logfmt/writer.c
DRAIN_OBJECTS := $(DRAIN_SOURCES:%.c=build/drain/%.o)

build/libexec/overdub-drain: $(DRAIN_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ -lzstd -lxxhash -lZydis

build/drain/%.o: %.c kernel/user/drain/Makefile
	@mkdir -p $(@D)
	$(CC) $(DRAIN_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -MP -c -o $@ $<

-include $(DRAIN_OBJECTS:.o=.d)

# SPDX-License-Identifier: MIT
# Run from the repository root: make -f kernel/user/drain/Makefile

CFLAGS ?= -O2 -g
ENGINE := build/drain/engine
DRAIN_FLAGS := -std=gnu11 -D_GNU_SOURCE -DENGINE_PATH='"$(ENGINE)"' -Wall -Wextra -Werror -pthread -I.
DRAIN_SOURCES := $(wildcard kernel/user/drain/*.c kernel/user/drain/*/*.c) logfmt/writer.c \
	kernel/user/translate/decode.c
DRAIN_OBJECTS := $(DRAIN_SOURCES:%.c=build/drain/%.o)

.PHONY: all
all: build/libexec/overdub-drain build/drain/dynamic

# For the tests that preload a library.
build/drain/dynamic: $(DRAIN_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ -lzstd -lxxhash

build/libexec/overdub-drain: $(DRAIN_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -pthread -o $@ $^ -lzstd -lxxhash

build/drain/kernel/user/drain/engine.o: $(ENGINE)
$(ENGINE): build/libexec/overdub-recorder
	@mkdir -p $(@D)
	strip -o $@ $<

build/drain/%.o: %.c kernel/user/drain/Makefile
	@mkdir -p $(@D)
	$(CC) $(DRAIN_FLAGS) $(CPPFLAGS) $(CFLAGS) -fPIE -MMD -MP -c -o $@ $<

-include $(DRAIN_OBJECTS:.o=.d)

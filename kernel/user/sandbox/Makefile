# SPDX-License-Identifier: MIT
# Run from the repository's root.

CFLAGS ?= -O2 -g
SANDBOX_FLAGS := -std=gnu11 -D_GNU_SOURCE -I. -Wall -Wextra -Werror -MMD -MP -MP
OBJECTS := $(patsubst %.c,build/%.o,$(wildcard kernel/user/sandbox/*.c))

build/libexec/overdub-sandbox: $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $^

build/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(SANDBOX_FLAGS) $(CFLAGS) -c -o $@ $<

-include $(OBJECTS:.o=.d)

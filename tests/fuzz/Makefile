# SPDX-License-Identifier: MIT
#
# All the code that reads bytes from outside, as one library with sanitizers and edge coverage.
# Run from the repository's root, once the extensions are built. FUZZ holds run.py's arguments.

PYTHON := .venv/bin/python
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS := -std=gnu11 -D_GNU_SOURCE -g1 -fPIC -I. -MMD -MP $(SANITIZERS) -fsanitize-coverage=trace-pc \
	-I$(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
SOURCES := $(wildcard logfmt/*.c kernel/core/table*.c kernel/core/variants*.c explorer/plan/planner/*.c \
		kernel/user/drain/sites/*.c tests/fuzz/*.c) \
	kernel/user/drain/util.c kernel/user/translate/decode.c kernel/user/elf.c kernel/user/program.c \
	build/cython/src/overdub/logfmt/_native.c build/cython/src/overdub/explorer/plan/_planner.c
OBJECTS := $(SOURCES:%.c=build/fuzz/%.o)

.PHONY: run
run: build/fuzz/sanitized.so
	@LD_PRELOAD=$$($(CC) -print-file-name=libasan.so) PYTHONMALLOC=malloc PYTHONPATH=tests/support \
		ASAN_OPTIONS=detect_leaks=0:max_allocation_size_mb=1024:malloc_context_size=2 \
		UBSAN_OPTIONS=print_stacktrace=1 $(PYTHON) tests/fuzz/run.py $(FUZZ)

build/fuzz/sanitized.so: $(OBJECTS)
	$(CC) -shared -Wl,-Bsymbolic $(SANITIZERS) -o $@ $^ -lzstd

build/fuzz/tests/fuzz/coverage.o: FLAGS := -O2 -fPIC

build/fuzz/%.o: %.c tests/fuzz/Makefile
	@mkdir -p $(@D)
	$(CC) $(FLAGS) -c -o $@ $<

-include $(OBJECTS:.o=.d)

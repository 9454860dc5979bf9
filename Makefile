# SPDX-License-Identifier: MIT
#
#   make         build the programs, the extensions and .venv/bin/overdub
#   make test    run the tests; TESTS='-k pack' passes words to pytest
#   make lint    check the style, the types and the layers
#   make demo    record nginx, then replay it with another log format
#   make bench   measure what recording and replay cost
#   make wheel   build a manylinux wheel in build/dist; PYTHON=python3.14 is for another Python
#   make clean   remove all that was built, but for what ~/.cache/overdub holds
#
# A goal first installs what it lacks of its Debian packages, below. NO_INSTALL=1 only names them.
#
#   make scenarios      replay real applications with real changes; ONLY=NAMES or ONLY=--quick
#   make conformance    run CPython's tests and everyday programs unrecorded, recorded and replayed
#   make breakage       break two programs in 1,000 ways, and check each verdict against a native run
#   make gates          gate 200 fresh recordings of services on five stacks, against native runs
#   make sequences      hold 10,000 random sequences of added calls against native runs
#   make cycles         record and replay the concurrent tests 1,000 times
#   make long-run       record nginx for ten minutes, watch the memory, and replay it
#   make soak           record a service for half an hour under --last, crash it, and replay that
#   make attaching      attach to four loaded servers 100 times each
#   make systemd        follow docs/systemd.md in a Debian guest, with both recorders
#   make fuzz           fuzz the readers under sanitizers; FUZZ='--inputs 100000' goes further
#                       and the replayer, for which FUZZ_REPLAYER does
#   make check-install  try the wheel on the lowest dependencies, and git on NEWEST_PYTHON
#
#   make kernel-test    test the kernel recorder and `overdub vm`, in QEMU
#   make kernel-check   test the kernel recorder under lockdep, KASAN and kmemleak
#   make kernel-bench   measure it in an emulated guest
#   make kernel-deb     build packages for a real machine; CONFIG=FILE names its configuration
#   make checkpatch     check kernel/linux with Linux's own style checker

PYTHON ?= python3
BIN := .venv/bin
MAKEFLAGS += --no-print-directory

PROGRAM_MAKEFILES := $(wildcard kernel/Makefile kernel/user/*/Makefile)
EXTENSION_SOURCES := $(shell find logfmt explorer kernel/core kernel/abi \
			-name '*.pyx' -o -name '*.px[di]' -o -name '*.[ch]')
ABI_HEADERS := $(wildcard kernel/abi kernel/abi/*.h kernel/core/*.h logfmt/format.h)
C_SOURCES = $(shell find kernel logfmt explorer tools tests -name '*.[ch]' -not -path 'kernel/linux/*')

# The Debian packages that every build needs, and then those of each goal.
C_PACKAGES := gcc binutils libc6-dev libzstd-dev libxxhash-dev
PYTHON_PACKAGES := python3-venv python3-dev
VM_PACKAGES := flex bison bc libelf-dev patch perl xz-utils linux-source-6.12 qemu-system-x86
LOAD_PACKAGES := nginx-light wrk redis-server redis-tools memcached apache2-bin
PACKAGES.demo := nginx-light curl
PACKAGES.test := $(PACKAGES.demo) unionfs-fuse procps netbase patch xz-utils \
	redis-server redis-tools memcached postgresql postgresql-client mariadb-server-core \
	g++ clang golang-go nodejs default-jdk-headless gdb lldb strace chromium openssl gnutls-bin tshark
PACKAGES.lint := clang-format
PACKAGES.scenarios := $(LOAD_PACKAGES) curl wget g++ dpkg-dev
PACKAGES.conformance := iproute2
PACKAGES.check-install := $(VM_PACKAGES) git openssl
PACKAGES.checkpatch := $(VM_PACKAGES)
PACKAGES.kernel-test := $(VM_PACKAGES) $(LOAD_PACKAGES)
PACKAGES.kernel-check := $(PACKAGES.kernel-test)

.PHONY: all packages programs python ready test lint demo wheel bench clean $(PROGRAM_MAKEFILES:=.run)
.PHONY: scenarios conformance breakage gates races sequences cycles soak fuzz fuzz-readers fuzz-replayer check-install
.PHONY: attaching long-run systemd settling kernel-test kernel-check kernel-bench kernel-deb checkpatch

all: programs python

packages:
	@PYTHON='$(PYTHON)' scripts/require $(C_PACKAGES) $(PYTHON_PACKAGES) \
		$(foreach goal,$(MAKECMDGOALS),$(PACKAGES.$(goal)))

# The link is not in git, where it would dangle: GitHub cannot fetch an action that has such a link.
programs: $(PROGRAM_MAKEFILES:=.run)
	@test -e src/overdub/libexec || ln -sfn ../../build/libexec src/overdub/libexec

# Where Python may not write its bytecode, it would compile everything at each start.
python: build/abi.stamp build/extensions.stamp
	@$(BIN)/python -m compileall -q explorer logfmt tools src/overdub

kernel/user/drain/Makefile.run: kernel/Makefile.run
$(PROGRAM_MAKEFILES:=.run): | packages
	@$(MAKE) -s -f $(basename $@)

.venv/install.stamp: pyproject.toml | packages
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@

build/extensions.stamp: setup.py $(EXTENSION_SOURCES) .venv/install.stamp
	$(BIN)/python setup.py --quiet build_ext --inplace
	@touch $@

build/abi.stamp: scripts/generate_abi.py $(ABI_HEADERS) .venv/install.stamp
	$(BIN)/python scripts/generate_abi.py
	@mkdir -p build
	@touch $@

# On a machine that cannot replay, one remedy says more than a thousand failures.
ready: all
	@report=$$($(BIN)/overdub doctor) || { echo "$$report"; exit 1; }

test: ready
	$(BIN)/pytest $(TESTS)

lint: python kernel/Makefile.run
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python scripts/check_layers.py
	$(BIN)/lint-imports --no-cache
	@clang-format --dry-run --Werror $(C_SOURCES)

demo: ready
	@$(BIN)/python -m overdub.tools.bench.demo

wheel: programs .venv/install.stamp
	@PYTHON='$(PYTHON)' scripts/build-wheel build/dist

scenarios: all
	@$(BIN)/python -m scenarios $(ONLY)

bench: all
	@$(BIN)/python -m overdub.tools.bench

conformance: all
	@$(BIN)/python -m overdub.tools.conformance $(ONLY)

breakage: all
	@$(BIN)/python tests/support/breakage.py 0 1000

gates: all
	@PYTHONPATH=. $(BIN)/python tests/support/gates.py 0 200

settling: all
	@$(BIN)/python -m overdub.tools.bench.settling 100

races: all
	@$(BIN)/python scripts/races.py

sequences: all
	@$(BIN)/python tests/support/sequences.py 0 10000

cycles: all
	OVERDUB_CYCLES=1000 $(BIN)/pytest tests/integration/test_replay_cycles.py

check-install: all
	@PYTHON='$(PYTHON)' scripts/check-install

fuzz: fuzz-readers fuzz-replayer

fuzz-readers: python
	@$(MAKE) -s -f tests/fuzz/Makefile

fuzz-replayer: all
	@PYTHONPATH=tests/support $(BIN)/python tests/fuzz/replays.py $(FUZZ_REPLAYER)

long-run: all
	@$(BIN)/python -m overdub.tools.bench.long_run

soak: all
	@$(BIN)/python -m overdub.tools.bench.soak $(SOAK)

attaching: all
	@$(BIN)/python -m overdub.tools.bench.attaching 100

systemd: all
	@tests/systemd/run

kernel-test: all
	$(BIN)/pytest -m vm

kernel-check: all
	@$(BIN)/overdub vm --debug -- true
	OVERDUB_TEST_DEBUG=1 $(BIN)/pytest -m vm tests/kernel/test_kernel.py

kernel-bench: all
	@$(BIN)/python -m overdub.tools.bench.kernel

kernel-deb: python
	@$(BIN)/python -m overdub.tools.vm deb $(if $(CONFIG),--config '$(CONFIG)') build/deb

checkpatch: python
	@$(BIN)/python -m overdub.tools.vm checkpatch

clean:
	rm -rf build .venv src/*.egg-info .mypy_cache .pytest_cache .ruff_cache
	rm -f src/overdub/libexec src/overdub/abi/[a-z]*.py
	find src logfmt explorer tools tests \( -name '*.so' -o -name __pycache__ \) -prune \
		-exec rm -rf {} +

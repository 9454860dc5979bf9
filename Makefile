# SPDX-License-Identifier: MIT
#
#   make         build the programs, the extensions and .venv/bin/overdub
#   make test    run the tests
#   make lint    check the style and the types
#   make demo    record nginx, then replay it with another log format
#   make bench   measure what recording and replay cost
#   make clean   remove all that was built

PYTHON ?= python3
BIN := .venv/bin
MAKEFLAGS += --no-print-directory

PROGRAM_MAKEFILES := $(wildcard kernel/Makefile kernel/user/*/Makefile)
EXTENSION_SOURCES := $(shell find logfmt explorer kernel/core kernel/user/replay/plan.h \
			-name '*.pyx' -o -name '*.px[di]' -o -name '*.[ch]')
C_SOURCES = $(shell find kernel logfmt explorer tools tests -name '*.[ch]')

PACKAGES := gcc libc6-dev python3-venv python3-dev libzstd-dev libxxhash-dev libzydis-dev
require = PYTHON=$(PYTHON) scripts/require

.PHONY: all programs python test lint demo bench clean $(PROGRAM_MAKEFILES:=.run)

all: programs python

programs: $(PROGRAM_MAKEFILES:=.run)

python: build/extensions.stamp

$(PROGRAM_MAKEFILES:=.run): | build/packages.stamp
	@$(MAKE) -s -f $(basename $@)

build/packages.stamp: scripts/require
	@$(require) $(PACKAGES)
	@mkdir -p build
	@touch $@

.venv/install.stamp: pyproject.toml | build/packages.stamp
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@

build/extensions.stamp: setup.py $(EXTENSION_SOURCES) .venv/install.stamp
	$(BIN)/python setup.py --quiet build_ext --inplace
	@touch $@

test: all
	$(BIN)/pytest

lint: python
	@$(require) clang-format
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@clang-format --dry-run --Werror $(C_SOURCES)

demo:
	@$(require) $(PACKAGES) nginx-light curl
	@$(MAKE) all
	@$(BIN)/python -m overdub.tools.demo

bench: all
	@$(BIN)/python -m overdub.tools.bench

clean:
	rm -rf build .venv src/*.egg-info .mypy_cache .pytest_cache .ruff_cache
	find src logfmt explorer tools tests \( -name '*.so' -o -name __pycache__ \) -prune \
		-exec rm -rf {} +

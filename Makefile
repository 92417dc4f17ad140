# `make demo` and `make test` install what is missing first. To use another Octave, name it:
#   make test OCTAVE=/opt/octave/bin/octave
OCTAVE ?= octave
BINDIR ?= $(HOME)/.local/bin

PACKAGE = $(MAKE) --no-print-directory -f octave/build.mk OCTAVE='$(OCTAVE)'

.PHONY: build demo test test-all bench lint format install uninstall clean

build:
	@scripts/setup build '$(OCTAVE)'
	cargo build --release --locked
	@$(PACKAGE) -j "$$(nproc)" installed

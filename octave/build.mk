# Builds the Octave package for one Octave, under build/octave-VERSION. Run from the top folder.
OCTAVE ?= octave
BINDIR ?= $(HOME)/.local/bin
UNITDIR ?= $(or $(XDG_DATA_HOME),$(HOME)/.local/share)/systemd/user
PROFILE ?= release

octave_bin := $(dir $(realpath $(shell command -v '$(OCTAVE)')))
octave := '$(octave_bin)octave-cli' --norc --no-history --quiet
src := octave/src
out := build/octave-$(shell '$(octave_bin)octave-config' -p VERSION)$(filter-out -release,-$(PROFILE))$(VARIANT)
target := $(or $(CARGO_TARGET_DIR),target)
rust := $(target)/$(PROFILE:dev=debug)
includes := -isystem build/include -I crates
bridges := $(shell grep -o 'bridge/src/.*\.h' crates/bridge/include/bridges.h)
headers := $(addprefix build/include/,$(bridges) rust/cxx.h)
include octave/src/compile.mk

metadata := COPYING $(addprefix octave/,DESCRIPTION INDEX PKG_DEL on_uninstall.m)
archive := $(out)/parhive.tar
units := $(notdir $(wildcard systemd/*.service))

# Whatever runs with this sees the package as installed, and nothing of the user's own.
sandbox := env -u XDG_CONFIG_HOME -u XDG_DATA_HOME -u XDG_STATE_HOME -u PARHIVE_HOME \
	HOME="$$PWD/$(out)/home" OCTAVE='$(octave_bin)octave-cli' PATH="$$PWD/$(out)/home/bin:$$PATH"

.PHONY: sandbox in-sandbox test install uninstall inst headers tidy

sandbox: $(out)/home/installed

in-sandbox: sandbox
	@$(sandbox) $(COMMAND)

slow := $(if $(PARHIVE_TEST_ALL),--include-ignored --skip mixed:: --skip platforms::)

# Cargo needs the real home folder, so the tests enter the sandbox themselves.
test: sandbox
	@MAKEFLAGS= PARHIVE_TEST_HOME="$$PWD/$(out)/home" OCTAVE='$(octave_bin)octave-cli' \
		scripts/run-tests $(out)/test-times.txt $(slow) $(TESTS)

# `pkg install` loads the package, so one that is built with a sanitizer needs its library.
$(out)/home/installed: sandbox += $(PARHIVE_TEST_PRELOAD:%=LD_PRELOAD=% ASAN_OPTIONS=detect_leaks=0)
$(out)/home/installed: $(archive) $(units:%=systemd/%)
	@rm -rf $(@D) && mkdir -p $(@D)
	@$(sandbox) $(MAKE) -s -f octave/build.mk install BINDIR="$$PWD/$(@D)/bin" UNITDIR=$(@D)/units
	@touch $@

install: $(archive)
	install -D $(rust)/parhive '$(BINDIR)/parhive'
	for name in $(classic); do ln -sf parhive '$(BINDIR)'/$$name || exit; done
	mkdir -p '$(UNITDIR)'
	for unit in $(units); do \
		sed 's|%h/.local/bin|$(BINDIR)|' systemd/$$unit > '$(UNITDIR)'/$$unit || exit; done
	$(octave) --eval 'pkg install -local $(archive)'

uninstall:
	if [ -x '$(BINDIR)/parhive' ]; then '$(BINDIR)/parhive' stop-copies; fi
	rm -f $(addprefix '$(BINDIR)'/,parhive $(classic)) $(addprefix '$(UNITDIR)'/,$(units))
	$(octave) --eval 'pkg uninstall -local parhive'

# Makes a package's folder, with all that is the same for every Octave.
begin_package = rm -rf $(1) && mkdir -p $(1) && cp -R $(metadata) octave/inst $(1) && \
	cp -R octave/functions $(1)/inst/private && $(rust)/parhive array-methods $(1)/inst

$(archive): $(binaries) $(metadata) $(shell find octave/inst octave/functions)
	@$(call begin_package,$(out)/parhive)
	@$(call place_in,$(out)/parhive/inst)
	@tar -C $(out) -cf $@ parhive

# For `pkg install` of the sources.
inst: $(archive)
	cp -R $(out)/parhive/inst .

include packaging/packages.mk

# Cargo rewrites these at each build. The copy changes only when the content does.
build/include/%.h: $(target)/cxxbridge/%.h
	@mkdir -p $(@D)
	@cmp -s $< $@ || cp $< $@
.PRECIOUS: build/include/%.h

headers: $(headers)

tidy: $(out)/all.cc $(headers)
	clang-tidy --quiet $< -- $(flags)

# Builds the Octave package for one Octave, under build/octave-VERSION. Run from the top folder.
OCTAVE ?= octave
BINDIR ?= $(HOME)/.local/bin
UNITDIR ?= $(or $(XDG_DATA_HOME),$(HOME)/.local/share)/systemd/user
CXXFLAGS ?= -O2

octave_bin := $(dir $(realpath $(shell command -v '$(OCTAVE)')))
# A relocated Octave, such as conda's, finds its own files through this.
export OCTAVE_HOME := $(realpath $(octave_bin)..)
octave := '$(octave_bin)octave-cli' --norc --no-history --quiet

config = $(shell '$(octave_bin)octave-config' -p $(1))
out := build/octave-$(call config,VERSION)
arch = $(call config,CANONICAL_HOST_TYPE)-$(call config,API_VERSION)
rust := $(or $(CARGO_TARGET_DIR),target)
generated := build/include/bridge/src/ffi.rs.h build/include/rust/cxx.h
sources := $(wildcard octave/src/*.cc)
objects := $(sources:octave/src/%.cc=$(out)/%.o)
binaries := $(out)/__parhive__.oct $(rust)/release/parhive
metadata := COPYING $(addprefix octave/,DESCRIPTION INDEX PKG_ADD PKG_DEL)
archive := $(out)/parhive.tar
units := $(notdir $(wildcard systemd/*.service))
# The parhive command goes by the name that it is called by.
classic := mdce mjs startjobmanager stopjobmanager startworker stopworker nodestatus admincenter

# mkoctfile may name a compiler that is not installed, so only its flags are used.
flags := -std=c++17 -fPIC -pthread -Wall -Wextra -isystem build/include -I crates \
	$(patsubst -I%,-isystem %,$(shell OCTAVE_HOME='$(OCTAVE_HOME)' '$(octave_bin)mkoctfile' -p INCFLAGS))

# Whatever runs with this sees the package as installed, and nothing of the user's own.
sandbox := env -u XDG_CONFIG_HOME -u XDG_DATA_HOME -u XDG_STATE_HOME -u PARHIVE_HOME \
	HOME="$$PWD/$(out)/home" OCTAVE='$(octave_bin)octave-cli' PATH="$$PWD/$(out)/home/bin:$$PATH"

.PHONY: sandbox in-sandbox test install uninstall tidy
.DELETE_ON_ERROR:

sandbox: $(out)/home/installed

in-sandbox: sandbox
	@$(sandbox) $(COMMAND)

# Cargo needs the real home folder, so the tests enter the sandbox themselves.
cargo_test = MAKEFLAGS= PARHIVE_TEST_HOME="$$PWD/$(out)/home" OCTAVE='$(octave_bin)octave-cli' \
	cargo test --locked --workspace --no-fail-fast
slow := $(if $(PARHIVE_TEST_ALL),--include-ignored --skip mixed::)
# These mostly wait for a scheduler, so more of them run at once than there are cores.
waiting := schedulers:: allocations:: cluster_host:: suites::batch_

test: sandbox
ifdef TESTS
	@$(cargo_test) $(TESTS)
else
	@$(cargo_test) -- $(slow) $(waiting:%=--skip %); first=$$?; \
		$(cargo_test) --test process -- $(slow) --test-threads 10 $(waiting) && exit $$first
endif

$(out)/home/installed: $(archive) $(units:%=systemd/%)
	@rm -rf $(@D) && mkdir -p $(@D)
	@$(sandbox) $(MAKE) -s -f octave/build.mk install BINDIR="$$PWD/$(@D)/bin" UNITDIR=$(@D)/units
	@touch $@

install: $(archive)
	install -D $(rust)/release/parhive '$(BINDIR)/parhive'
	for name in $(classic); do ln -sf parhive '$(BINDIR)'/$$name || exit; done
	mkdir -p '$(UNITDIR)'
	for unit in $(units); do \
		sed 's|%h/.local/bin|$(BINDIR)|' systemd/$$unit > '$(UNITDIR)'/$$unit || exit; done
	$(octave) --eval 'pkg install -local $(archive)'

uninstall:
	rm -f $(addprefix '$(BINDIR)'/,parhive $(classic)) $(addprefix '$(UNITDIR)'/,$(units))
	$(octave) --eval 'pkg uninstall -local parhive'

# `pkg load` puts the bin folder on the path of Octave's `system`.
$(archive): $(binaries) $(metadata) $(shell find octave/inst)
	@rm -rf $(out)/parhive && mkdir -p $(out)/parhive/inst/$(arch)/bin
	@cp -R $(metadata) octave/inst $(out)/parhive
	@cp $(binaries) $(out)/parhive/inst/$(arch)
	@$(rust)/release/parhive array-methods $(out)/parhive/inst
	@cd $(out)/parhive/inst/$(arch)/bin && for name in parhive $(classic); do ln -s ../parhive $$name; done
	@tar -C $(out) -cf $@ parhive

$(out)/__parhive__.oct: $(objects) $(rust)/release/libparhive_bridge.a
	@echo "Linking $@"
	@$(CXX) -shared $(LDFLAGS) -Wl,--gc-sections,--exclude-libs,ALL,--strip-debug $^ -ldl -o $@

$(out)/%.o: octave/src/%.cc $(out)/compat.h.gch $(generated)
	@echo "Compiling $<"
	@$(CXX) $(flags) $(CXXFLAGS) -I $(out) -I octave/src -include compat.h -MMD -c $< -o $@

# Octave's headers take most of the time, so they are compiled once.
$(out)/compat.h.gch: octave/src/compat.h
	@mkdir -p $(out)
	@$(CXX) $(flags) $(CXXFLAGS) -x c++-header $< -o $@

# Cargo rewrites these at each build. The copy changes only when the content does.
build/include/%.h: $(rust)/cxxbridge/%.h
	@mkdir -p $(@D)
	@cmp -s $< $@ || cp $< $@
.PRECIOUS: build/include/%.h

# As one file, since Octave's headers take nearly all the time.
tidy: $(generated)
	@printf '#include "%s" // NOLINT(bugprone-suspicious-include)\n' $(sources) > build/all.cc
	clang-tidy --quiet build/all.cc -- $(flags) -I .

-include $(objects:.o=.d)

# The src/Makefile of the archive in which Rust's part is prebuilt. `pkg install` runs it.
octave_bin := $(dir $(realpath $(firstword $(OCTAVE_CONFIG))))
src := .
out := objects
rust := prebuilt
includes := -isystem prebuilt

all: $(out)/__parhive__.oct
	@$(call place_in,../inst)

include compile.mk

$(halves:%=$(out)/%.cc): | fits
fits:
	@./check-octave '$(octave_bin)octave-cli'
	@$(rust)/parhive --version || { echo "This archive is for $$(cat $(rust)/platform). Take the -src one."; false; }

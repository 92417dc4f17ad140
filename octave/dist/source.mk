# The src/Makefile of the archive of sources. `pkg install` runs it.
octave := $(dir $(realpath $(firstword $(OCTAVE_CONFIG))))octave-cli

all:
	@$(MAKE) -C .. rust OCTAVE='$(octave)'
	@$(MAKE) -C .. -f octave/build.mk inst OCTAVE='$(octave)'

# The src/Makefile of the archive of sources. `pkg install` runs it.
all:
	@$(MAKE) -C .. rust OCTAVE='$(OCTAVE_CONFIG)'
	@$(MAKE) -C .. -f octave/build.mk inst OCTAVE='$(OCTAVE_CONFIG)'

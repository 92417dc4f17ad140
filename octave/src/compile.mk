# Compiles the .oct file for one Octave. Whoever includes this sets:
#   octave_bin  that Octave's folder of programs    out      the folder to build in
#   src         this folder                         rust     the folder of Rust's library and program
#   includes    the flags that find Rust's headers  headers  those of them that must be made first
CXXFLAGS ?= -O2
# EXTRA_CXXFLAGS are for this file alone. Cargo reads CXXFLAGS too, and builds again when they change.

# A relocated Octave, such as conda's, finds its own files through this.
export OCTAVE_HOME := $(realpath $(octave_bin)..)
arch = $(call config,CANONICAL_HOST_TYPE)-$(call config,API_VERSION)
config = $(shell '$(octave_bin)octave-config' -p $(1))
# In the prebuilt archive, `out` is inside `src`, and its generated files are not sources.
sources := $(sort $(filter-out $(src)/$(out)/%,$(shell find $(src) -name '*.cc')))
source_folders := $(addsuffix .,$(sort $(dir $(sources))))
# Octave's headers take most of a file's time, so the sources compile as two large files, side by side.
halves := first second
first := $(wordlist 1,$(shell expr $(words $(sources)) / 2),$(sources))
second := $(filter-out $(first),$(sources))
all := $(sources)
# Rust's library needs these. They are part of glibc itself since 2.34.
libraries := -pthread -ldl -lrt -lutil
binaries := $(out)/__parhive__.oct $(rust)/parhive
# The parhive command goes by the name that it is called by.
classic := mdce mjs startjobmanager stopjobmanager startworker stopworker nodestatus admincenter

# mkoctfile may name a compiler that is not installed, so only its flags are used.
flags := -std=c++17 -fPIC -pthread -Wall -Wextra -I . -iquote $(src) $(includes) \
	$(patsubst -I%,-isystem %,$(shell OCTAVE_HOME='$(OCTAVE_HOME)' '$(octave_bin)mkoctfile' -p INCFLAGS))

# Puts the binaries in a package's inst folder. `pkg load` puts bin on the path of Octave's `system`.
place_in = mkdir -p $(1)/$(arch)/bin && cp $(binaries) $(1)/$(arch) && cd $(1)/$(arch)/bin && \
	for name in parhive $(classic); do ln -s ../parhive $$name || exit; done

.DELETE_ON_ERROR:

$(out)/__parhive__.oct: $(halves:%=$(out)/%.o) $(rust)/libparhive_bridge.a
	@echo "Linking $@"
	@$(CXX) -shared $(LDFLAGS) -Wl,--gc-sections,--exclude-libs,ALL,--strip-debug $^ $(libraries) -o $@

# GCC takes included sources for headers, and would warn of their anonymous namespaces.
$(halves:%=$(out)/%.o): $(out)/%.o: $(out)/%.cc $(headers)
	@echo "Compiling the $* half of the C++ sources, which takes about a minute"
	@$(CXX) $(flags) -Wno-subobject-linkage $(CXXFLAGS) $(EXTRA_CXXFLAGS) -MMD -MP -c $< -o $@

# Adding or removing a file changes its folder's time, so the lists are then written again.
$(patsubst %,$(out)/%.cc,$(halves) all): $(out)/%.cc: $(source_folders)
	@mkdir -p $(out)
	@printf '#include "%s" // NOLINT(bugprone-suspicious-include)\n' $($*) > $@

-include $(halves:%=$(out)/%.d)

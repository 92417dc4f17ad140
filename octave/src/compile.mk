# Compiles the .oct file for one Octave. Whoever includes this sets:
#   octave_bin  that Octave's folder of programs    out      the folder to build in
#   src         this folder                         rust     the folder of Rust's library and program
#   includes    the flags that find Rust's headers  headers  those of them that must be made first
CXXFLAGS ?= -O2

# A relocated Octave, such as conda's, finds its own files through this.
export OCTAVE_HOME := $(realpath $(octave_bin)..)
arch = $(call config,CANONICAL_HOST_TYPE)-$(call config,API_VERSION)
config = $(shell '$(octave_bin)octave-config' -p $(1))
sources := $(wildcard $(src)/*.cc)
objects := $(sources:$(src)/%.cc=$(out)/%.o)
binaries := $(out)/__parhive__.oct $(rust)/parhive
# The parhive command goes by the name that it is called by.
classic := mdce mjs startjobmanager stopjobmanager startworker stopworker nodestatus admincenter

# mkoctfile may name a compiler that is not installed, so only its flags are used.
flags := -std=c++17 -fPIC -pthread -Wall -Wextra $(includes) \
	$(patsubst -I%,-isystem %,$(shell OCTAVE_HOME='$(OCTAVE_HOME)' '$(octave_bin)mkoctfile' -p INCFLAGS))

# Puts the binaries in a package's inst folder. `pkg load` puts bin on the path of Octave's `system`.
place_in = mkdir -p $(1)/$(arch)/bin && cp $(binaries) $(1)/$(arch) && cd $(1)/$(arch)/bin && \
	for name in parhive $(classic); do ln -s ../parhive $$name || exit; done

.DELETE_ON_ERROR:

$(out)/__parhive__.oct: $(objects) $(rust)/libparhive_bridge.a
	@echo "Linking $@"
	@$(CXX) -shared $(LDFLAGS) -Wl,--gc-sections,--exclude-libs,ALL,--strip-debug $^ -ldl -o $@

$(out)/%.o: $(src)/%.cc $(out)/compat.h.gch $(headers)
	@echo "Compiling $<"
	@$(CXX) $(flags) $(CXXFLAGS) -I $(out) -I $(src) -include compat.h -MMD -c $< -o $@

# Octave's headers take most of the time, so they are compiled once.
$(out)/compat.h.gch: $(src)/compat.h
	@mkdir -p $(out)
	@$(CXX) $(flags) $(CXXFLAGS) -x c++-header $< -o $@

-include $(objects:.o=.d)

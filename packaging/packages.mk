# What is published, in dist. octave/build.mk includes this.
# Where the files of dist will be published, and the project's page. The index's entry names both.
DOWNLOADS ?= file://$(CURDIR)/dist
HOMEPAGE ?= $(DOWNLOADS)

field = $(shell sed -n 's/^$(1): //p' octave/DESCRIPTION)
version := $(call field,Version)
release := parhive-$(version)

.PHONY: dist archives deb site conda

dist: deb dist/parhive.yaml

# The C++ is compiled at installation, since it must fit the user's own Octave.
archives: stage = build/dist/$(release)
archives: pack = tar -C build/dist --owner=0 --group=0 --numeric-owner -czf
archives: $(headers)
	$(call begin_package,$(stage))
	mkdir -p dist $(stage)/doc $(stage)/src/prebuilt/bridge
	cp -R README.md CHANGELOG.md docs systemd $(stage)/doc
	scripts/licences --notices > $(stage)/doc/NOTICES
	cp -R octave/src/* scripts/check-octave $(stage)/src && cp octave/dist/prebuilt.mk $(stage)/src/Makefile
	cp -R build/include/* $(addprefix $(rust)/,parhive libparhive_bridge.a platform) $(stage)/src/prebuilt
	cp -R crates/bridge/include $(stage)/src/prebuilt/bridge
	strip --strip-debug --remove-section=.llvmbc $(addprefix $(stage)/src/prebuilt/,parhive libparhive_bridge.a)
	$(pack) dist/$(release).tar.gz $(release)
	rm -rf $(stage) && mkdir -p $(stage)/src
	git ls-files -z | tar --null -T - -c | tar -C $(stage) -x
	cp -R web/bundle $(stage)/web
	cp $(metadata) $(stage) && cp octave/dist/source.mk $(stage)/src/Makefile
	$(pack) dist/$(release)-src.tar.gz $(release)

dist/parhive.yaml: archives
	VERSION='$(version)' DATE='$(call field,Date)' DEPENDS='$(call field,Depends)' \
		DOWNLOADS='$(DOWNLOADS)' HOMEPAGE='$(HOMEPAGE)' packaging/index-entry.sh > $@

# Installs for all users in the empty folder STAGE, which stands for a prefix such as /usr.
# LIB is the folder below it in which Octave looks for compiled packages.
site = OCTAVE='$(octave_bin)octave-cli' packaging/site.sh $(archive) $(release) $(arch)
site: $(archive)
	$(site) '$(STAGE)' '$(LIB)'

deb: $(archive)
	rm -rf $(out)/debian
	$(site) $(out)/debian/parhive/usr lib/$$(dpkg-architecture -q DEB_HOST_MULTIARCH)
	packaging/deb/build.sh $(out) $(version) $(call config,VERSION) $(call config,API_VERSION)

# It builds everything afresh, with conda-forge's Rust, compiler and Octave.
conda:
	mkdir -p dist/conda
	PATH="$$PWD/build/conda/bin:$$PATH" PARHIVE_VERSION=$(version) rattler-build build \
		--recipe packaging/conda --channel conda-forge --output-dir dist/conda

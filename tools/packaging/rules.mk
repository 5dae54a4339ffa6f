# docs/install.md describes these targets and their variables.
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
# A Debian package must name an address, and the project has none.
MAINTAINER ?= The Mudguard authors <unset@maintainer.invalid>

DEB_PACKAGES := debhelper
LINT_PACKAGES += mandoc
DEB_TREE := $(B)/obj/deb
DEB_ARCH := $(shell dpkg --print-architecture 2>/dev/null)
DEB := $(B)/mudguard_$(VERSION)_$(DEB_ARCH).deb
PRODUCTS := $(addprefix $(B)/,bin/mgd bin/mgctl libexec/mudguard/mg-worker lib/libmg.a lib/libmg.so)
INSTALL_FILES = BUILD=$(B) VERSION=$(VERSION) LIBMG_ABI=$(LIBMG_ABI) LIBMG_LIBS='$(LIBMG_LIBS)' \
	tools/packaging/install

ifneq ($(filter install deb,$(MAKECMDGOALS)),)
ifneq ($(VARIANT),release)
$(error The $(VARIANT) build lets callers tamper with their workers, so it is never installed)
endif
endif

.PHONY: install uninstall deb manuals lint-manuals lint-deb
install: all
install uninstall:
	@DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' LIBDIR='$(LIBDIR)' $(INSTALL_FILES) $@

deb:
	@$(NEED) $(BUILD_PACKAGES) $(DEB_PACKAGES)
	@$(MAKE) $(DEB)
	@echo "Install it with: sudo apt-get install ./$(DEB)"

ifeq ($(VARIANT),release)
test-programs: $(DEB)
endif

$(DEB): $(PRODUCTS) $(wildcard *.md) $(shell find docs tools/packaging -type f)
	@echo "DEB $@"
	@rm -rf $(DEB_TREE)
	@DESTDIR=$(DEB_TREE)/source/root PREFIX=/usr LIBDIR=/usr/lib/$$($(CC) -print-multiarch) \
		$(INSTALL_FILES) install
	@cp -r tools/packaging/debian $(DEB_TREE)/source
	@sed -i -e 's/@VERSION@/$(VERSION)/' -e 's|@MAINTAINER@|$(MAINTAINER)|' \
		-e "s/@DATE@/$$(date -uR -d "@$${SOURCE_DATE_EPOCH:-$$(date +%s)}")/" \
		$(addprefix $(DEB_TREE)/source/debian/,changelog control)
	@sed -e 's/^$$/./' -e 's/^/ /' -e 1,4d LICENSE >>$(DEB_TREE)/source/debian/copyright
	@cd $(DEB_TREE)/source && MAKEFLAGS= DEB_BUILD_OPTIONS=noautodbgsym \
		dpkg-buildpackage --build=binary --no-sign --no-pre-clean --ignore-builtin-builddeps \
		>../log 2>&1 || { cat ../log; exit 1; }
	@mv $(DEB_TREE)/$(@F) $@

# Rewrites the COMMANDS section of mgctl(8) from the command tables.
manuals: $(B)/bin/mgctl
	@$< commands --json | jq -j --rawfile page docs/man/mgctl.8 -f tools/packaging/commands.jq \
		>$(B)/obj/mgctl.8
	@cp $(B)/obj/mgctl.8 docs/man/mgctl.8

lint-checks: lint-manuals
lint-manuals:
	@mandoc -T lint -W warning docs/man/*

# Not part of "make lint", since lintian is large and slow.
lint-deb: deb
	@$(NEED) lintian
	@lintian --fail-on error,warning $(DEB)

TEST_PACKAGES += $(DEB_PACKAGES) mandoc pkgconf zsh fish

ifeq ($(VARIANT),release)
test-programs: $(DEB)
endif

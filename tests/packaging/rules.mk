TEST_PACKAGES += $(DEB_PACKAGES) pkgconf zsh fish

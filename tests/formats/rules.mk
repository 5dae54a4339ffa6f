TEST_PACKAGES += xz-utils

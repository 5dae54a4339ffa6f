TEST_PACKAGES += openssl

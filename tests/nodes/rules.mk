# Installing Debian's haproxy would start a service, so only the program is taken from the package.
TEST_PACKAGES += liblua5.3-0 libopentracing-c-wrapper0
test-programs: $(or $(shell command -v haproxy),build/tools/haproxy)
build/tools/haproxy:
	@mkdir -p $(@D)
	cd $(@D) && apt-get -qq download haproxy && dpkg-deb --fsys-tarfile haproxy_*.deb | \
		tar -x --strip-components=3 ./usr/sbin/haproxy && rm haproxy_*.deb

# These tests are about the release build, whatever the variant, so they run only once.
PREFIX=${BATS_TEST_TMPDIR-}/prefix

setup_file() {
	compgen -G "$ROOT/build/mudguard_*.deb" >/dev/null ||
		fail "There is no release build and package. Run: make deb"
}

setup() {
	PATH=$PREFIX/bin:/usr/bin:/bin
	cd "$BATS_TEST_TMPDIR" || return
}

# from_checkout ARGUMENT...: runs make in a built copy of the checkout, which is then deleted.
from_checkout() {
	mkdir checkout
	tar -C "$ROOT" -c --exclude=node_modules --exclude=target Makefile docs tools \
		build/{bin,lib,libexec/mudguard} | tar -C checkout -x
	make -C checkout --assume-old=all "$@"
	rm -r checkout
}

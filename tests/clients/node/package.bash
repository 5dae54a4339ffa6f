# The package is built once, with the test build: Node cannot load code that was built with ASan.
setup() {
	ln -s "$BUILD/node/node_modules" "$BATS_TEST_TMPDIR/node_modules"
}

# staged FILE: the path of a copy that can import the package.
staged() {
	cp "$1" "$BATS_TEST_TMPDIR/"
	echo "$BATS_TEST_TMPDIR/${1##*/}"
}

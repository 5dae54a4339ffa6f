load ../lib/fixture

# The wheel is installed, so that SQLAlchemy finds the dialect as a user's would.
install_wheel() {
	python3 -m pip -q install --no-index --no-compile --target "$BATS_FILE_TMPDIR/site" \
		"$BUILD"/dist/mudguard-*.whl
}

orm_python() {
	PYTHONPATH=$BATS_FILE_TMPDIR/site:$ROOT/tests/orms:$ROOT/tests/clients/python \
		"$ROOT/build/orms/bin/python" "$@"
}

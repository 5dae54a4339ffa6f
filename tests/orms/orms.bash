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

# block LANGUAGE WORD: the block of docs/connecting.md that has the word.
block() {
	PYTHONPATH=$ROOT/tests/clients python3 "$ROOT/tests/orms/page.py" "$@"
}

# examples LANGUAGE COMMAND...: runs those of docs/connecting.md, each as the file "example".
examples() {
	OTHER_LANGUAGES="sh js ts python go" python3 "$ROOT/tests/clients/examples.py" \
		"$ROOT/docs/connecting.md" "$1" example "${@:2}"
}

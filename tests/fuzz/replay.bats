load ../lib/fixture

setup() {
	export TMPDIR=$BATS_TEST_TMPDIR
}

@test "every fuzz target's properties hold for its seeds and past findings" {
	for source in "$BATS_TEST_DIRNAME"/targets/*.c; do
		target=$(basename "$source" .c)
		"$BUILD/tests/fuzz/$target" "$ROOT/tests/fuzz/inputs/$target"/* 2>"$TMPDIR/replay" ||
			fail "$(tail -n 30 "$TMPDIR/replay")"
	done
}

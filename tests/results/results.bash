# What the tests of results share.

# series N: a table c of the numbers n from 1 to N, to put before a SELECT.
series() {
	echo "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT $1)"
}

# assert_arrow FILTER EXPECTED: jq, on what read_arrow.js finds in the current body.
assert_arrow() {
	[[ -e $BODY_FILE.arrow ]] || node "$BATS_TEST_DIRNAME/read_arrow.js" "$BODY_FILE" >"$BODY_FILE.arrow"
	assert_equal "$(jq -c "$1" "$BODY_FILE.arrow")" "$2" "$1 of the Arrow result"
}

# assert_typed_rows EXPECTED: compares the text, since jq would round and respell numbers.
assert_typed_rows() {
	assert_contains "$BODY" "\"rows\":$1,"
}

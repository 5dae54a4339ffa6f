# The checks that every other test relies on must be able to fail.
load ../lib/fixture

@test "the checker rejects a real body with any key added or removed" {
	scenario mutations.keys
}

@test "the checker rejects illegal values, combinations and headers" {
	scenario mutations.values
}

@test "a bad response seen through the helpers fails the test" {
	must "SELECT 1 AS n"
	check_evidence
	sed -i '/^X-MongrelDB-Query-ID/Id' "${BODY_FILE%.body}.head"
	run -1 check_evidence
	assert_contains "$output" "the id header is missing"
	rm "$RESPONSES"/*
}

@test "a sanitizer's report in mgd's log fails the test" {
	for line in "==7==ERROR: AddressSanitizer: heap-use-after-free" \
		"worker/run.c:1:2: runtime error: signed integer overflow"; do
		echo "$line" >"$BATS_TEST_TMPDIR/mgd-other.log"
		run -1 check_evidence
		assert_contains "$output" "$line"
	done
	rm "$BATS_TEST_TMPDIR/mgd-other.log"
}

# Short runs of what "make torture" runs at length. docs/reliability.md describes them.
# bats file_tags=both
load ../lib/fixture

setup() {
	:
}

torture() {
	TMPDIR=$BATS_TEST_TMPDIR /usr/bin/python3 -B "$BATS_TEST_DIRNAME" --seed 1 "$@"
}

@test "receipts match the files after 1,000 kills, stops, cancels and dropped connections" {
	run -0 torture "$BUILD/tests/rigged" faults=1000
	for kind in transfer keyed script atomic session pipeline stream migration; do
		assert_contains "$output" " $kind committed"
	done
	assert_matches "$output" '[1-9][0-9]* template killed'
	assert_matches "$output" '[1-9][0-9]* cancel before arrival.*[1-9][0-9]* late arrival'
	assert_matches "$output" '[1-9][0-9]* bursts after a query was fed'
}

@test "nothing acknowledged is lost in 50 power cuts" {
	run -0 torture "$BUILD/tests/rigged" cuts=50
	assert_contains "$output" "cuts: 50"
}

@test "nothing acknowledged is lost with the machine, and a node that comes back acknowledges nothing" {
	run -0 torture "$BUILD/tests/rigged" losses=6
	assert_matches "$output" 'losses: 6.*[1-9] machine paused.*[1-9][0-9]* reply lost'
}

@test "no loss of unsynced names spoils a first start, or the undoing of an import" {
	run -0 torture "$BUILD/tests/rigged" names=1
	assert_matches "$output" '[1-9][0-9]+ first_start.*[1-9][0-9]* undone_import'
}

@test "what a failed sync left in the page cache is not trusted" {
	run -0 torture "$BUILD/tests/rigged" scenes=1
	assert_contains "$output" "1 checkpoint_after_a_reader"
}

@test "no late request, power cut, wrong clock or expiry makes an answer untrue" {
	run -0 torture "$BUILD/tests/rigged" late=1
	assert_contains "$output" "1 week_passes"
}

@test "a worker has locks and random numbers of its own" {
	run -0 torture "$BUILD/tests/rigged" inherit=1
	assert_contains "$output" "1 outsider_after_the_template"
}

@test "out of descriptors, mgd waits without spinning, and then accepts again" {
	run -0 torture "$BUILD/tests/rigged" descriptors=10
	assert_contains "$output" "faults: 2"
}

@test "an allocation that fails in mgd leaves no hole in a request or an answer" {
	run -0 torture "$BUILD/tests/rigged" memory=10
	assert_contains "$output" "MGD MEMORY ENOMEM"
}

# mgctl on a directory where no mgd was started by hand.
# shellcheck disable=SC2154 # bats' run sets stderr
load ../lib/fixture
load helpers

setup() { :; }

# The private mgd and every worker hold the lock file open.
nothing_left() {
	local directory=${1:-$DATA}
	[[ -z $(shared_memory "$directory") ]] &&
		[[ -z $(find /proc/[0-9]*/fd -lname "$directory/mgd.lock" 2>/dev/null) ]]
}

@test "a fresh directory is created, answers, and is left with no process or segment" {
	ctl 0 sql "$DATA" 'SELECT 1 AS one' --format json
	assert_equal "$output" '[{"one":1}]'
	assert_equal "$stderr" "mgctl: created the data directory \"$DATA\""
	assert_equal "$(stat -c %a "$DATA")" 700
	wait_until nothing_left
}

@test "ten at once on a fresh directory all commit, and leave nothing" {
	local i pids=()
	for i in {1..10}; do
		mgctl sql "$DATA" "CREATE TABLE IF NOT EXISTS t (n); INSERT INTO t VALUES ($i)" 3>&- &
		pids+=($!)
	done
	for i in "${pids[@]}"; do wait "$i"; done
	wait_until nothing_left
	prints '[{"total":55}]' mgctl sql "$DATA" --json 'SELECT sum(n) AS total FROM t'
}

@test "a path too long for a socket address works" {
	local long
	long=$BATS_TEST_TMPDIR/$(printf 'd%.0s' {1..200})
	prints '[{"n":2}]' mgctl sql "$long" --json 'SELECT 2 AS n'
	wait_until nothing_left "$long"
}

@test "ps starts nothing, and a receipt outlives the private mgd that made it" {
	local id
	id=$(new_id)
	mkdir "$DATA"
	prints '[]' mgctl ps "$DATA" --json
	ctl 1 reload "$DATA"
	assert_equal "$(find "$DATA" -mindepth 1 ! -name mgd.lock)" ""
	ctl 0 sql "$DATA" --query-id "$id" 'CREATE TABLE t (n)'
	wait_until nothing_left
	ctl 0 status "$DATA" "$id" --json
	assert_jq '[.status, .committed_statements]' '["committed",1]'
}

@test "a real mgd takes over from a private one, whose client learns the truth" {
	ctl_start sql "$DATA" "CREATE TABLE t (n); $ENDLESS"
	wait_until listed '.committed_statements == 1 and .state == "executing"'
	start_mgd
	ctl_finish 4
	assert_contains "$stderr" "1 commit stands"
	ctl 0 sql "$DATA" 'INSERT INTO t VALUES (7)'
	prints 7 scalar 'SELECT n FROM t'
}

@test "the demo shows and checks the main job, and cleans up" {
	mkdir "$BATS_TEST_TMPDIR/demo"
	TMPDIR=$BATS_TEST_TMPDIR/demo run "$ROOT/tools/demo/demo" "$BUILD/bin"
	assert_equal "$status" 0 "the demo's exit code, after: $output"
	assert_matches "$output" 'DEADLINE_EXCEEDED.*cancelled_before_commit.*WORKER_CRASHED.*COMMIT_OUTCOME'
	rmdir "$BATS_TEST_TMPDIR/demo"
}

load ../lib/fixture

# assert_timeout MILLISECONDS SQL [OPTIONS]
assert_timeout() {
	sql "${@:2}"
	assert_header X-Mudguard-Timeout-Ms "$1"
}

assert_timed_out() {
	assert_error DEADLINE_EXCEEDED && assert_header X-Mudguard-Timeout-Ms "$1"
}

@test "every source of a timeout stops a query" {
	sql "$ENDLESS" '{"timeout_ms": 20}'
	assert_timed_out 20
	sql "$ENDLESS" '{"timeout": 0.021}'
	assert_timed_out 21
	with_header "X-MongrelDB-Timeout-Ms: 22" sql "$ENDLESS"
	assert_timed_out 22
	sql $':timeout 0.023\n'"$ENDLESS"
	assert_timed_out 23
	sql "$ENDLESS"$';\n:timeout 0.024\n'
	assert_timed_out 24
	query_status "$QUERY_ID"
	assert_json '[.status, .cancellation_reason]' '["deadline_before_commit","deadline"]'
	restart_mgd --set default_timeout=25ms
	sql "$ENDLESS"
	assert_timed_out 25
	restart_mgd --default-query-timeout 26ms
	sql "$ENDLESS" '{"timeout_ms": 600000}'
	assert_timed_out 26
}

@test "the body beats the header, and everything else can only tighten the deadline" {
	assert_timeout 30000 "SELECT 1"
	assert_timeout 60000 "SELECT 1" '{"timeout_ms": 60000}'
	assert_timeout 300000 "SELECT 1" '{"timeout_ms": 300001}'
	with_header "X-MongrelDB-Timeout-Ms: 5000" assert_timeout 9000 "SELECT 1" '{"timeout_ms": 9000}'
	assert_timeout 9000 "SELECT 1" '{"timeout_ms": 9000, "timeout": 20}'
	assert_timeout 8500 "SELECT 1" '{"timeout_ms": 9000, "timeout": 8.5}'
	assert_timeout 30000 $':timeout 100\nSELECT 1'
	assert_timeout 7000 $':timeout 8\nSELECT 1\n:timeout 7'
	assert_body '[{"1":1}]'
}

@test "a :timeout line inside a literal is only text" {
	assert_timeout 30000 $'SELECT \'a\n:timeout 1\n\' AS v'
	assert_body '[{"v":"a\n:timeout 1\n"}]'
}

@test "a timeout that is not a positive number is refused" {
	for value in 0 -5 soon; do
		with_header "X-MongrelDB-Timeout-Ms: $value" sql "SELECT 1"
		assert_error INVALID_QUERY_OPTIONS
		sql ":timeout $value"$'\nSELECT 1'
		assert_status 400
	done
}

@test "an absurd timeout sets no limit of its own, and the query stays killable" {
	for value in 1e300 1e400 9223372036854775807 99999999999999999999999; do
		assert_timeout 300000 "SELECT 1" "{\"timeout_ms\": $value}"
		with_header "X-MongrelDB-Timeout-Ms: $value" assert_timeout 300000 "SELECT 1"
		assert_timeout 30000 ":timeout $value"$'\nSELECT 1' "{\"timeout\": $value}"
		assert_status 200
	done
	id=$(new_id)
	sql_start "$id" $':timeout 1e300\n'"$ENDLESS" '{"timeout_ms": 1e400, "timeout": 1e400}'
	wait_for_state "$id" executing
	cancel_query "$id"
	finish "$id"
	assert_error QUERY_CANCELLED
}

@test "a deadline stops what the periodic check cannot reach" {
	for query in "$STUCK" \
		"SELECT instr(printf('%.*c', 6000000, 'a'), printf('%.*c', 3000000, 'a') || 'b')" \
		"WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c)
		 SELECT sum(length(randomblob(5000000))) FROM c"; do
		sql "$query" '{"timeout_ms": 50}'
		assert_timed_out 50
	done
	wait_until only_spares_are_left
}

only_spares_are_left() {
	http GET /admin/status && assert_json '.workers - .spare_workers' 0
}

@test "the deadline runs while a query is queued" {
	restart_mgd --set max_running=1
	id=$(new_id)
	sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	sql "CREATE TABLE t(n)" '{"timeout_ms": 50}'
	assert_timed_out 50
	has_state "$id" executing
}

@test "a write behind an outside process's lock ends on time, and writes nothing" {
	must "CREATE TABLE t(n)"
	scenario stopping.behind_an_outside_lock
}

@test "a deadline after a commit says what committed" {
	must "CREATE TABLE t(n)"
	arm_fault after-publish hold
	id=$(new_id)
	sql_start "$id" "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)" '{"timeout_ms": 2500}'
	wait_for_fault after-publish hold
	wait_until deadline_passed "$id"
	release_fault after-publish
	finish "$id"
	assert_json '[.error.code, .committed_statements]' '["DEADLINE_AFTER_COMMIT",1]'
	assert_equal "$(file_sql 'SELECT group_concat(n) FROM t')" 1
}

deadline_passed() {
	query_status "$1" && assert_json .deadline_ms_remaining 0
}

load ../lib/fixture

INSERT="INSERT INTO t VALUES (1)"
KEY='{"idempotency_key": "k"}'

setup() {
	start_mgd
	must "CREATE TABLE t(n)"
}

count() {
	file_sql "SELECT count(*) FROM t" "$@"
}

@test "a retry replays the first receipt, also after a crash" {
	must "$INSERT" "$KEY"
	assert_json '[.status, .idempotency_replayed]' '["committed",false]'
	stored=$(json '[.original_query_id, .outcome, .idempotency_expires_at_ms]')
	with_header "Idempotency-Key: k" must "$INSERT" '{"timeout_ms": 9000, "max_output_rows": 5}'
	assert_json '[.original_query_id, .outcome, .idempotency_expires_at_ms]' "$stored"
	assert_json .idempotency_replayed true
	outcome=$(json .outcome)
	query_status "$QUERY_ID"
	assert_json .outcome "$outcome"
	crash_mgd
	start_mgd
	in_session "$(open_session)" must "$INSERT" "$KEY"
	assert_json '[.original_query_id, .outcome, .idempotency_expires_at_ms]' "$stored"
	assert_equal "$(count)" 1
}

@test "a key is bound to its SQL and its parameters" {
	must "INSERT INTO t VALUES (? + 0)" '{"idempotency_key": "k", "params": [1]}'
	for params in '[2]' '[1.0]' '["1"]'; do
		sql "INSERT INTO t VALUES (? + 0)" "{\"idempotency_key\": \"k\", \"params\": $params}"
		assert_error IDEMPOTENCY_KEY_REUSE_MISMATCH
	done
	sql "INSERT INTO t VALUES (? + 1)" '{"idempotency_key": "k", "params": [1]}'
	assert_error IDEMPOTENCY_KEY_REUSE_MISMATCH
	assert_equal "$(count)" 1
}

@test "a key whose write did not commit is free again" {
	sql "INSERT INTO missing VALUES (1)" "$KEY"
	assert_error SQL_ERROR
	sql "INSERT INTO t $ENDLESS" '{"idempotency_key": "k", "timeout_ms": 50}'
	assert_error DEADLINE_EXCEEDED
	must "$INSERT" "$KEY"
	assert_json .idempotency_replayed false
	assert_equal "$(count)" 1
}

@test "a write that changed no row, and DDL, are replayed too" {
	must "DELETE FROM t" "$KEY"
	must "$INSERT"
	must "DELETE FROM t" "$KEY"
	assert_json .idempotency_replayed true
	assert_equal "$(count)" 1
	for replayed in false true; do
		must "CREATE TABLE u(n)" '{"idempotency_key": "create"}'
		assert_json .idempotency_replayed "$replayed"
	done
	for replayed in false true; do
		must "DROP TABLE u" '{"idempotency_key": "drop"}'
		assert_json .idempotency_replayed "$replayed"
	done
}

@test "with atomic a key covers several writes, and typed replays their counts" {
	for replayed in false true; do
		must "$INSERT; INSERT INTO t VALUES (2), (3)" '{"idempotency_key": "k", "atomic": true, "format": "typed"}'
		assert_json '[.idempotency_replayed, .committed_statements, .last_insert_rowid]' "[$replayed,1,3]"
	done
	assert_equal "$(count)" 3
}

@test "keys belong to a tenant" {
	create_tenant other
	in_tenant other must "CREATE TABLE t(n)"
	must "$INSERT" "$KEY"
	in_tenant other must "$INSERT" "$KEY"
	assert_json .idempotency_replayed false
	assert_equal "$(count other)" 1
}

@test "a key expires" {
	restart_mgd --set idempotency_retention=200ms
	must "$INSERT" "$KEY"
	expiry=$(json .idempotency_expires_at_ms)
	wait_until is_past "$expiry"
	must "INSERT INTO t VALUES (2)" "$KEY"
	assert_json .idempotency_replayed false
	assert_equal "$(count)" 2
}

is_past() {
	((${EPOCHREALTIME/./} / 1000 > $1))
}

@test "what a key cannot cover is refused" {
	for text in "SELECT 1" "$INSERT RETURNING n" "$INSERT; $INSERT" "BEGIN" "COMMIT" \
		"PRAGMA user_version = 1" "ATTACH ':memory:' AS m" "VACUUM" "-- nothing"; do
		sql "$text" "$KEY"
		assert_error IDEMPOTENCY_REQUIRES_SINGLE_WRITE
	done
	for key in "" "$(printf %0257d 0)"; do
		sql "$INSERT" "{\"idempotency_key\": \"$key\"}"
		assert_error INVALID_IDEMPOTENCY_KEY
	done
	with_header "Idempotency-Key: other" sql "$INSERT" "$KEY"
	assert_error INVALID_IDEMPOTENCY_KEY
	sql "$INSERT" '{"idempotency_key": "k", "format": "arrow"}'
	assert_error IDEMPOTENCY_REQUIRES_JSON
	sql "$INSERT" '{"idempotency_key": "k", "pagination": {"projection": ["n"], "page_size_rows": 1}}'
	assert_error INCOMPATIBLE_SQL_CONTROLS
	session=$(open_session)
	in_session "$session" must BEGIN
	in_session "$session" sql "$INSERT" "$KEY"
	assert_error IDEMPOTENCY_UNSUPPORTED_IN_TRANSACTION
	in_session "$session" must COMMIT
	assert_equal "$(count)" 0
	must "$INSERT" "{\"idempotency_key\": \"$(printf %0256d 0)\"}"
}

@test "a duplicate waits for the request that holds its key" {
	first=$(new_id) second=$(new_id)
	arm_fault before-fence hold
	sql_start "$first" "$INSERT" "$KEY"
	wait_for_fault before-fence hold
	sql "$INSERT" '{"idempotency_key": "k", "timeout_ms": 50}'
	assert_error DEADLINE_EXCEEDED
	sql_start "$second" "$INSERT" "$KEY"
	wait_for_state "$second" 'queued|planning|executing'
	release_fault before-fence
	finish "$second"
	assert_json '[.idempotency_replayed, .original_query_id]' "[true,\"$first\"]"
	assert_equal "$(count)" 1
}

@test "after a dropped connection, concurrent retries leave one row and one receipt" {
	scenario writers.retry_after_drops
}

@test "the documented recipe for agents reports what committed" {
	must "DROP TABLE t"
	scenario recipe.tells_the_truth
}

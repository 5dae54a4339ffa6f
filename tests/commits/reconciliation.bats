load ../lib/fixture

setup() {
	start_mgd
	must "CREATE TABLE t(n)"
	id=$(new_id)
}

contents() {
	file_sql "SELECT group_concat(n) FROM t"
}

@test "while a write is being reconciled it is commit_critical, and later writes wait" {
	arm_fault after-commit kill
	arm_fault reconcile-before-write hold
	sql_start "$id" "INSERT INTO t VALUES (1)"
	wait_for_fault reconcile-before-write hold
	cancel_query "$id"
	assert_json '[.cancel_outcome, .server_state]' '["too_late","commit_critical"]'
	sql "INSERT INTO t VALUES (2)" '{"timeout_ms": 100}'
	assert_error DEADLINE_EXCEEDED
	must "SELECT count(*) FROM t"
	release_fault reconcile-before-write
	finish "$id"
	assert_error COMMIT_OUTCOME
	assert_equal "$(contents)" 1
}

@test "a failed reconciliation gives an unknown outcome and no writes, until it is settled" {
	arm_fault after-commit kill
	arm_fault reconcile-before-write fail
	arm_fault reconcile-after-write hold # keeps the second attempt from ending
	sql "INSERT INTO t VALUES (1)" "{\"query_id\": \"$id\", \"idempotency_key\": \"k\"}"
	assert_error QUERY_OUTCOME_UNKNOWN
	query_status "$id"
	assert_json '[.status, .committed]' '["outcome_unknown",null]'
	sql "INSERT INTO t VALUES (2)"
	assert_json '[.error.code, .committed]' '["STORAGE_LIMIT_EXCEEDED",false]'
	sql "INSERT INTO t VALUES (3)" '{"idempotency_key": "other"}'
	assert_error IDEMPOTENCY_STORE_UNAVAILABLE
	sql "INSERT INTO t VALUES (1)" '{"idempotency_key": "k"}'
	assert_error QUERY_OUTCOME_UNKNOWN
	must "SELECT count(*) FROM t"

	wait_for_fault reconcile-after-write hold
	release_fault reconcile-after-write
	wait_until has_committed "$id"
	must "INSERT INTO t VALUES (1)" '{"idempotency_key": "k"}'
	assert_json '[.idempotency_replayed, .original_query_id]' "[true,\"$id\"]"
	must "INSERT INTO t VALUES (3)"
	crash_mgd
	start_mgd
	has_committed "$id"
	assert_equal "$(contents)" 1,3
}

has_committed() {
	query_status "$1" && assert_json .committed true
}

@test "a worker killed while it reconciles is replaced" {
	for point in reconcile-before-write reconcile-after-write; do
		arm_fault after-commit kill
		arm_fault "$point" kill
		sql "INSERT INTO t VALUES (1)"
		assert_error COMMIT_OUTCOME
		wait_for_fault "$point" kill
	done
	assert_equal "$(contents)" 1,1
}

@test "mgd killed while it reconciles does it again at the next start" {
	arm_fault after-commit kill
	arm_fault reconcile-after-write hold
	sql_start "$id" "INSERT INTO t VALUES (1)"
	wait_for_fault reconcile-after-write hold
	crash_mgd
	start_mgd
	wait_until has_committed "$id"
	assert_equal "$(contents)" 1
}

@test "a worker that stays in the fence past fence_timeout is killed and reconciled" {
	restart_mgd --set fence_timeout=20ms
	cancel_while_held in-fence
	assert_error WORKER_CRASHED fence_timeout
	cancel_while_held after-commit
	assert_error COMMIT_OUTCOME
	assert_equal "$(contents)" after-commit
}

cancel_while_held() {
	local write
	write=$(new_id)
	arm_fault "$1" hold
	sql_start "$write" "INSERT INTO t VALUES ('$1')"
	wait_for_fault "$1" hold
	cancel_query "$write"
	assert_status 409
	finish "$write"
}

@test "a deadline that passes inside the fence does not undo the commit" {
	arm_fault in-fence hold
	sql_start "$id" "INSERT INTO t VALUES (1)" '{"timeout_ms": 2500}'
	wait_for_fault in-fence hold
	wait_until is_overdue "$id"
	assert_json .state commit_critical
	release_fault in-fence
	finish "$id"
	assert_status 200
	query_status "$id"
	assert_json '[.status, .cancellation_reason]' '["committed","none"]'
}

is_overdue() {
	query_status "$1" && assert_json .deadline_ms_remaining 0
}

@test "a write whose caller hangs up inside the fence commits, and its status says so" {
	arm_fault in-fence hold
	sql_start "$id" "INSERT INTO t VALUES (1)"
	wait_for_fault in-fence hold
	hang_up "$id"
	release_fault in-fence
	wait_for_end "$id"
	assert_json .status committed
	assert_equal "$(contents)" 1
}

@test "a write whose intent cannot be synced does not run" {
	arm_fault intent-sync fail
	sql "INSERT INTO t VALUES (1)"
	assert_json .status failed_before_commit
	must "INSERT INTO t VALUES (2)"
	assert_equal "$(contents)" 2
}

@test "a COMMIT refused by a deferred foreign key is simply not committed" {
	must "CREATE TABLE p(id INTEGER PRIMARY KEY); CREATE TABLE c(p REFERENCES p DEFERRABLE INITIALLY DEFERRED)"
	session=$(open_session)
	in_session "$session" sql "BEGIN; INSERT INTO c VALUES (1); COMMIT" "{\"query_id\": \"$id\"}"
	assert_json '[.status, .error.code]' '["failed_before_commit","CONSTRAINT_FAILED"]'
	assert_header X-Mudguard-Transaction open
	in_session "$session" must "INSERT INTO p VALUES (1); COMMIT"
	crash_mgd
	start_mgd
	not has_committed "$id"
	assert_equal "$(file_sql 'SELECT count(*) FROM c')" 1
}

@test "an id that committed can be neither reused nor pre-cancelled after a crash" {
	must "INSERT INTO t VALUES (1)" "{\"query_id\": \"$id\"}"
	crash_mgd
	start_mgd
	cancel_query "$id"
	assert_json '[.cancel_outcome, .committed]' '["already_finished",true]'
	sql "INSERT INTO t VALUES (2)" "{\"query_id\": \"$id\"}"
	assert_error QUERY_ID_CONFLICT
	has_committed "$id"
	assert_equal "$(contents)" 1
}

@test "reconciliation is not held to the callers' max_timeout" {
	arm_fault after-commit hold
	sql_start "$id" "INSERT INTO t VALUES (1)"
	wait_for_fault after-commit hold
	crash_mgd
	start_mgd --default-query-timeout 1ms
	wait_until has_committed "$id"
	assert_lacks "$(<"$LOG")" outcome-unknown
}

@test "SIGTERM leaves a reconciliation that does not end to the next start" {
	arm_fault after-commit kill
	arm_fault reconcile-before-write hold
	sql_start "$id" "INSERT INTO t VALUES (1)"
	wait_for_fault reconcile-before-write hold
	restart_mgd
	wait_until has_committed "$id"
	assert_equal "$(contents)" 1
}

# ps, top and inspect give a query the state that the API gives it.
load ../lib/fixture
load helpers

A=aaaa1111000000000000000000000000
B=bbbb2222000000000000000000000000

setup() {
	start_mgd
	must 'CREATE TABLE t (n)'
}

# all_say ID STATE
all_say() {
	local state=".[] | select(.query_id == \"$1\") | .state"
	wait_for_state "$1" "$2"
	ctl 0 ps "$DATA" --json
	assert_jq "$state" "$2"
	ctl 0 top "$DATA" --json
	assert_jq "$state" "$2"
	MG_TOKEN=$ADMIN_TOKEN ctl 0 ps "$URL" --json
	assert_jq "$state" "$2"
	ctl 0 inspect "$DATA" "$1" --json
	assert_jq .state "$2"
}

@test "a writer that awaits the turn is queued, until it has committed something" {
	local session
	session=$(open_session)
	arm_fault before-fence hold
	sql_start $A 'INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)'
	wait_for_fault before-fence hold
	in_session "$session" http_start holder POST /sql '{"sql": "BEGIN IMMEDIATE"}'
	wait_until listed '.in_session and .write_turn == "awaited"'
	sql_start $B 'INSERT INTO t VALUES (3)'
	wait_until listed ".query_id == \"$B\" and .write_turn == \"awaited\""
	all_say $B queued
	release_fault before-fence
	wait_until listed '.committed_statements == 1 and .write_turn == "awaited"'
	query_status $A
	assert_matches "$(json .state)" 'planning|executing'
	all_say $A "$(json .state)"
	all_say $B queued
}

@test "a write is commit_critical in the fence, while it is settled, and after a restart" {
	arm_fault in-fence hold
	sql_start $A 'INSERT INTO t VALUES (1)'
	wait_for_fault in-fence hold
	all_say $A commit_critical
	arm_fault reconcile-before-write hold
	kill -KILL "$(worker_of $A)"
	wait_for_fault reconcile-before-write hold
	all_say $A commit_critical
	crash_mgd
	arm_fault reconcile-before-write hold
	start_mgd
	all_say $A commit_critical
}

@test "a write whose outcome is unknown has failed, though it is still listed" {
	arm_fault after-commit kill
	arm_fault reconcile-before-write fail
	arm_fault reconcile-after-write hold
	sql 'INSERT INTO t VALUES (1)' "{\"query_id\": \"$A\"}"
	assert_error QUERY_OUTCOME_UNKNOWN
	all_say $A failed
}

@test "a replay that waits for the disk has the API's state, also once its caller is let go" {
	must 'INSERT INTO t VALUES (1)' '{"idempotency_key": "k"}'
	restart_mgd
	arm_fault outcome-sync hold
	sql_start $A 'INSERT INTO t VALUES (1)' '{"idempotency_key": "k"}'
	wait_for_fault outcome-sync hold
	all_say $A commit_critical
	cancel_query $A
	finish $A
	query_status $A
	all_say $A "$(json .state)"
}

#!/usr/bin/env bats
# An id that has answered "committed: false" never commits.
load ../lib/fixture
load helpers

INSERT="INSERT INTO t VALUES (1)"
# A statement that starts with INSERT gets its intent at once. After this, only when it asks.
LATE="WITH unused AS (SELECT 1)"

assert_empty() {
	assert_equal "$(scalar "SELECT count(*) FROM t")" 0
}

token_of() {
	mgctl token create "$DATA" --tenant "$1" --name "$2"
}

@test "a cancel that came first stops any kind of request, from the journal and the history" {
	for n in {1..8}; do
		cancel_query "$(id "$n")"
		assert_json '[.cancel_outcome, .committed]' '["pre_cancelled",false]'
	done
	crash_mgd
	for n in 0 4; do
		restart_mgd
		query_status "$(id $((n + 1)))"
		assert_json .status cancelled_before_start
		try_write $((n + 1))
		assert_error QUERY_CANCELLED
		try_write $((n + 2)) "$ENDLESS"
		assert_error QUERY_CANCELLED
		sql "$INSERT" "{\"query_id\": \"$(id $((n + 3)))\", \"idempotency_key\": \"k\"}"
		assert_error QUERY_CANCELLED
		session=$(open_session)
		in_session "$session" must BEGIN
		in_session "$session" try_write $((n + 4))
		assert_error QUERY_ID_CONFLICT
		in_session "$session" must COMMIT
	done
	assert_empty
	assert_equal "$(listed)" '[0]'
}

@test "a cancel that came first stops a prepared statement and a migration" {
	session=$(open_session)
	http POST "/sessions/$session/prepare" "{\"name\": \"add\", \"sql\": \"$INSERT\"}"
	in_session "$session" cancel_query "$(id 1)"
	http POST "/sessions/$session/execute" "{\"name\": \"add\", \"query_id\": \"$(id 1)\"}"
	assert_error QUERY_CANCELLED
	cancel_query "$(id 2)"
	http POST /admin/migrations/apply "{\"query_id\": \"$(id 2)\"}"
	assert_error QUERY_CANCELLED
	assert_empty
}

@test "a cancel is not answered before it is synced, and is refused if that fails" {
	arm_fault outcome-sync hold
	http_start cancel POST "/queries/$(id 1)/cancel"
	wait_for_fault outcome-sync hold
	http_start status GET "/queries/$(id 1)"
	assert_committed 0
	assert_equal "$(cat "$RESPONSES"/{cancel,status}.head 2>/dev/null)" ""
	release_fault outcome-sync
	finish cancel
	assert_status 202
	finish status
	assert_json .committed false

	arm_fault outcome-sync fail
	cancel_query "$(id 2)"
	assert_status 503
	wait_for_log receipts-resumed
	cancel_query "$(id 2)"
	assert_status 202
}

@test "the status of a write that was cancelled before its intent was synced waits for that" {
	arm_fault intent-sync hold
	sql_start "$(id 1)" "$INSERT"
	wait_for_fault intent-sync hold
	cancel_query "$(id 1)"
	finish "$(id 1)"
	assert_error QUERY_CANCELLED
	http_start status GET "/queries/$(id 1)"
	assert_committed 0
	assert_equal "$(cat "$RESPONSES/status.head" 2>/dev/null)" ""
	release_fault intent-sync
	finish status
	assert_json .status cancelled_before_commit
}

@test "a body that waits for the parser meets its cancel, and its deadline" {
	printf '%s /*%600000s*/' "$INSERT" "" >"$BATS_TEST_TMPDIR/sql"
	arm_fault before-parse hold
	sql_start "$(id 1)" "@$BATS_TEST_TMPDIR/sql"
	wait_for_fault before-parse hold
	cancel_query "$(id 1)"
	assert_json .cancel_outcome pre_cancelled
	release_fault before-parse
	finish "$(id 1)"
	assert_error QUERY_CANCELLED

	arm_fault before-parse hold
	sql_start "$(id 2)" "@$BATS_TEST_TMPDIR/sql" '{"timeout_ms": 200}'
	wait_for_fault before-parse hold
	sql "$ENDLESS" '{"timeout_ms": 200}'
	assert_error DEADLINE_EXCEEDED
	release_fault before-parse
	finish "$(id 2)"
	assert_error DEADLINE_EXCEEDED
	assert_empty
}

@test "a copy of a request that was refused, or cancelled in the queue, cannot write later" {
	restart_mgd --set max_running=1
	try_write 1 "INSERT INTO later VALUES (1)"
	assert_json .committed false
	must "CREATE TABLE later (n)"
	sql_start "$(id 9)" "$ENDLESS"
	wait_for_state "$(id 9)" executing
	sql_start "$(id 2)" "$INSERT"
	wait_for_state "$(id 2)" queued
	cancel_query "$(id 2)"
	finish "$(id 2)"
	assert_json .committed false
	crash_mgd
	restart_mgd
	try_write 1 "INSERT INTO later VALUES (1)"
	assert_error QUERY_ID_CONFLICT
	try_write 2
	assert_error QUERY_ID_CONFLICT
	query_status "$(id 2)"
	assert_json .status cancelled_before_commit
	assert_empty
}

@test "tenants do not notice each other's ids, but owners within one do" {
	create_tenant a
	create_tenant b
	a=$(token_of a one) b=$(token_of b one) other=$(token_of b two)
	as_token "$b" cancel_query "$(id 1)"
	as_token "$a" write 1 "CREATE TABLE t (n)"
	as_token "$a" write 2
	as_token "$b" write 2 "CREATE TABLE t (n)"
	as_token "$a" write 3
	as_token "$b" cancel_query "$(id 3)"
	assert_json .cancel_outcome pre_cancelled
	for life in registry journal history; do
		as_token "$a" assert_committed 1
		as_token "$a" assert_committed 3
		as_token "$b" assert_committed 2
		as_token "$b" has_state "$(id 1)" pre_cancelled
		as_token "$other" try_write 1
		assert_error QUERY_ID_CONFLICT
		query_status "$(id 2)"
		assert_status 409
		in_tenant a assert_committed 2
		[[ $life != registry ]] || crash_mgd
		[[ $life == history ]] || restart_mgd
	done
	assert_equal "$(listed "$(id 2)")" '[2,2]'
	write 2
	assert_committed 2
	http GET "/queries/$(id 2)?unique=true"
	assert_status 409
}

@test "an admin who names no tenant finds an id in any, and cancels it for all" {
	create_tenant a
	in_tenant a write 1 "CREATE TABLE t (n)"
	cancel_query "$(id 2)"
	restart_mgd
	assert_equal "$(mgctl status "$DATA" "$(id 1)" --json | jq .committed)" true
	in_tenant a try_write 2
	assert_error QUERY_CANCELLED
	as_token "$(token_of a one)" try_write 2
	assert_error QUERY_ID_CONFLICT
	in_tenant a assert_empty
}

@test "one tenant's commit is not the answer for another's query of that id" {
	create_tenant b
	in_tenant b write 1 "CREATE TABLE t (n)"
	sql "$INSERT" "{\"query_id\": \"$(id 1)\", \"read_only\": true}"
	assert_error NOT_AUTHORIZED
	query_status "$(id 1)"
	assert_json '[.status, .committed]' '["failed_before_commit",false]'
}

@test "a status call that cannot see an id's commit does not let it commit again" {
	create_tenant b
	in_tenant b write 1 "CREATE TABLE t (n)"
	token=$(mgctl token create "$DATA" --all-tenants --name other)
	restart_mgd
	arm_fault before-turn hold
	as_token "$token" in_tenant b sql_start "$(id 1)" "$LATE $INSERT"
	wait_for_fault before-turn hold
	as_token "$token" query_status "$(id 1)"
	assert_status 200
	release_fault before-turn
	finish "$(id 1)"
	assert_error QUERY_ID_CONFLICT
	in_tenant b assert_empty
}

@test "a failure that could not be recorded is recorded before its status says so" {
	arm_fault bare-allowance fail
	try_write 1 "$LATE INSERT INTO later VALUES (1)"
	assert_error SQL_ERROR
	arm_fault bare-allowance fail
	cancel_query "$(id 1)"
	assert_status 503
	query_status "$(id 1)"
	assert_json .committed false
	must "CREATE TABLE later (n)"
	crash_mgd
	restart_mgd
	try_write 1 "INSERT INTO later VALUES (1)"
	assert_error QUERY_ID_CONFLICT
}

@test "a neighbour's cancels do not make a request wait for the history" {
	create_tenant noisy
	for n in {101..140}; do
		in_tenant noisy cancel_query "$(id "$n")"
	done
	restart_mgd
	arm_fault history-find hold
	http_start status GET "/queries/$(id 99)"
	wait_for_fault history-find hold
	# One start in thousands gives both tenants the same filter, and then one id in a hundred waits.
	sql "SELECT 1" "{\"query_id\": \"$(id 1)\", \"timeout_ms\": 5000}"
	assert_status 200
	release_fault history-find
	in_tenant noisy try_write 101
	assert_error QUERY_CANCELLED
}

@test "a replay that the disk holds up obeys its deadline and a cancel" {
	must "$INSERT" '{"idempotency_key": "k"}'
	restart_mgd
	for n in 1 2; do
		arm_fault outcome-sync hold
		sql_start "$(id $n)" "$INSERT" "{\"idempotency_key\": \"k\", \"timeout_ms\": $((n == 1 ? 2500 : 200000))}"
		wait_for_fault outcome-sync hold
		((n == 1)) || cancel_query "$(id $n)"
		finish "$(id $n)"
		assert_error QUERY_OUTCOME_UNKNOWN "new query id"
		release_fault outcome-sync
		wait_until assert_committed $n
	done
	assert_equal "$(scalar "SELECT count(*) FROM t")" 1
}

@test "a schema change that reconciliation settles expires cursors, and one it undoes does not" {
	must "SELECT 1 AS n UNION ALL SELECT 2" '{"pagination": {"projection": ["n"], "page_size_rows": 1}}'
	cursor="{\"cursor\": \"$(json .next_cursor)\"}"
	arm_fault before-fence kill
	sql "CREATE TABLE u (n)"
	assert_json .committed false
	http POST /sql/continue "$cursor"
	assert_status 200
	arm_fault after-commit kill
	sql "CREATE TABLE u (n)"
	assert_json .committed true
	http POST /sql/continue "$cursor"
	assert_error SQL_CURSOR_EXPIRED
}

# bats test_tags=plain
@test "a late copy of a statement that was rolled back does not commit by itself" {
	scenario copies.after_a_rollback
}

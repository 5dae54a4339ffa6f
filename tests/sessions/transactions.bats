load ../lib/fixture
load session

setup() {
	start_session
}

@test "a transaction spans requests, and only its COMMIT is a commit" {
	own must "BEGIN; INSERT INTO t VALUES (1)"
	assert_transaction open
	query_status "$QUERY_ID"
	assert_json '[.status, .session_id]' "[\"completed\",\"$SESSION\"]"
	assert_equal "$(own scalar 'SELECT count(*) FROM t')" 1
	assert_equal "$(scalar 'SELECT count(*) FROM t')" 0
	own must COMMIT
	assert_transaction none
	query_status "$QUERY_ID"
	assert_json .status committed
	own must "BEGIN; INSERT INTO t VALUES (2)"
	own must ROLLBACK
	assert_contents 1
}

@test "savepoints nest, and releasing the outermost one commits" {
	own must "SAVEPOINT a; INSERT INTO t VALUES (1); SAVEPOINT b; INSERT INTO t VALUES (2)"
	own must "ROLLBACK TO b; INSERT INTO t VALUES (3); RELEASE b"
	assert_header X-Mudguard-Epoch ""
	own sql "RELEASE b"
	assert_error SAVEPOINT_NOT_FOUND
	assert_transaction open
	own must "RELEASE a"
	assert_matches "$(header X-Mudguard-Epoch)" '^[0-9]+$'
	assert_contents 1,3
	for statement in COMMIT ROLLBACK; do
		own sql "$statement"
		assert_error NO_SQL_TRANSACTION
	done
}

@test "a request can have the transaction aborted first" {
	aborting() { with_header 'X-Mudguard-Transaction: abort' own "$@"; }
	aborting must "BEGIN; INSERT INTO t VALUES (1)"
	assert_transaction open
	with_header 'X-Mudguard-Transaction: undo' own sql COMMIT
	assert_status 400
	aborting sql COMMIT
	assert_error TRANSACTION_ABORTED
	must "INSERT INTO t VALUES (2)"
	own must "ROLLBACK; BEGIN; INSERT INTO t VALUES (3)"
	aborting must "ROLLBACK; INSERT INTO t VALUES (4)"
	assert_contents 2,4
}

@test "an ordinary error leaves the transaction open" {
	own must "BEGIN; INSERT INTO t VALUES (1)"
	own sql "INSERT INTO t VALUES (2), (1)"
	assert_error CONSTRAINT_FAILED
	own sql "SELEKT"
	assert_transaction open
	own must COMMIT
	assert_contents 1
}

assert_only_rollback_works() {
	for statement in "SELECT 1" "INSERT INTO t VALUES (9)" COMMIT BEGIN "RELEASE s"; do
		own sql "$statement"
		assert_error TRANSACTION_ABORTED
		assert_transaction aborted
	done
	own must ROLLBACK
	assert_transaction none
	own must "INSERT INTO t VALUES (2)"
	assert_contents 2
}

@test "after a cancelled read, the transaction accepts only ROLLBACK" {
	own must "BEGIN; SAVEPOINT s; INSERT INTO t VALUES (1)"
	id=$(new_id)
	own sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	cancel_query "$id"
	finish "$id"
	assert_error QUERY_CANCELLED
	assert_transaction aborted
	assert_only_rollback_works
}

@test "after a write that timed out, the transaction accepts only ROLLBACK" {
	own must "BEGIN; SAVEPOINT s; INSERT INTO t VALUES (1)"
	own sql "INSERT INTO t $ENDLESS" '{"timeout_ms": 100}'
	assert_error DEADLINE_EXCEEDED
	assert_only_rollback_works
}

@test "after an error that made SQLite roll back, the transaction accepts only ROLLBACK" {
	own must "BEGIN; SAVEPOINT s; INSERT INTO t VALUES (1)"
	own sql "INSERT OR ROLLBACK INTO t VALUES (1)"
	assert_error CONSTRAINT_FAILED
	assert_transaction aborted
	assert_only_rollback_works
}

@test "a timeout outside a transaction leaves the session and its temporary tables usable" {
	own must "CREATE TEMP TABLE scratch(n); INSERT INTO scratch VALUES (5)"
	assert_header X-Mudguard-Epoch ""
	own sql "$ENDLESS" '{"timeout_ms": 50}'
	assert_error DEADLINE_EXCEEDED
	assert_transaction none
	assert_equal "$(own scalar 'SELECT n FROM scratch')" 5
	sql "SELECT n FROM scratch"
	assert_error SQL_ERROR
}

@test "BEGIN takes the write turn; BEGIN DEFERRED does not, and its snapshot can go stale" {
	own must BEGIN
	sql "INSERT INTO t VALUES (1)" '{"timeout_ms": 100}'
	assert_error DEADLINE_EXCEEDED
	own must "ROLLBACK; BEGIN DEFERRED; SELECT count(*) FROM t"
	must "INSERT INTO t VALUES (2)"
	assert_equal "$(own scalar 'SELECT count(*) FROM t')" 0
	own sql "INSERT INTO t VALUES (3)"
	assert_error TRANSACTION_CONFLICT
	own must "ROLLBACK; INSERT INTO t VALUES (4)"
	assert_contents 2,4
}

@test "a session's requests run one at a time, and waiting counts against the deadline" {
	id=$(new_id) next=$(new_id)
	own sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	own sql "INSERT INTO t VALUES (1)" '{"timeout_ms": 50}'
	assert_error DEADLINE_EXCEEDED
	own sql_start "$next" "INSERT INTO t VALUES (2)"
	wait_for_state "$next" queued
	in_session "$(open_session)" cancel_query "$id"
	assert_status 404
	own cancel_query "$id"
	assert_status 202
	finish "$next"
	assert_status 200
	assert_contents 2
}

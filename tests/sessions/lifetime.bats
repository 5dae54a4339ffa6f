load ../lib/fixture
load session

setup() { :; }

@test "closing a session cancels its query, rolls back, and frees the turn" {
	start_session
	own must "BEGIN; INSERT INTO t VALUES (1)"
	id=$(new_id)
	own sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	worker=$(worker_of "$id")
	http DELETE "/sessions/$SESSION"
	assert_status 200
	finish "$id"
	assert_json '[.error.code, .cancellation_reason]' '["QUERY_CANCELLED","session_closed"]'
	wait_until process_gone "$worker"
	must "INSERT INTO t VALUES (2)"
	assert_contents 2
	own sql "SELECT 1"
	assert_status 404
	http DELETE "/sessions/$SESSION"
	assert_status 404
}

@test "a transaction left idle is aborted, and others can write" {
	start_session --set idle_transaction_timeout=100ms
	own must "BEGIN; INSERT INTO t VALUES (1)"
	must "INSERT INTO t VALUES (2)"
	own sql COMMIT
	assert_error TRANSACTION_ABORTED
	own must "ROLLBACK; INSERT INTO t VALUES (3)"
	assert_contents 2,3
}

@test "sessions are limited, and one left idle is closed" {
	start_session --set max_sessions=1
	http POST /sessions
	assert_status 503
	http DELETE "/sessions/$SESSION"
	http POST /admin/reload '{"idle_session_timeout": "100ms"}'
	assert_status 200
	idle=$(open_session)
	wait_until open_session
	in_session "$idle" sql "SELECT 1"
	assert_status 404
}

@test "a session whose worker had to be killed is lost" {
	start_session --set session_cancel_grace=20ms
	own must "BEGIN; INSERT INTO t VALUES (1)"
	id=$(new_id)
	arm_fault before-done hold
	own sql_start "$id" "SELECT 1"
	wait_for_fault before-done hold
	cancel_query "$id"
	finish "$id"
	assert_error QUERY_CANCELLED
	for statement in COMMIT ROLLBACK; do
		own sql "$statement"
		assert_error SESSION_LOST
	done
	must "INSERT INTO t VALUES (2)"
	assert_contents 2
	http DELETE "/sessions/$SESSION"
	assert_status 200
}

@test "a session whose worker dies between requests is lost" {
	start_session
	id=$(new_id)
	arm_fault before-done hold
	own sql_start "$id" "BEGIN; INSERT INTO t VALUES (1)"
	wait_for_fault before-done hold
	worker=$(worker_of "$id")
	release_fault before-done
	finish "$id"
	kill -KILL "$worker"
	must "INSERT INTO t VALUES (2)"
	own sql COMMIT
	assert_json '[.error.code, .committed]' '["SESSION_LOST",false]'
	assert_contents 2
}

@test "no session survives a restart" {
	start_session
	own must "BEGIN; INSERT INTO t VALUES (1)"
	restart_mgd
	own sql COMMIT
	assert_status 404
	assert_contents ""
}

load ../lib/fixture

@test "a drain cancels queries, closes sessions and admits nothing, until it is undone" {
	must "CREATE TABLE t(n)"
	session=$(open_session) id=$(new_id)
	in_session "$session" must "BEGIN; INSERT INTO t VALUES (1)"
	sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	http GET /admin/drain
	assert_json '[.lifecycle, .accepting_sql, .active_queries, .live_sessions]' '["open",true,1,1]'

	for _ in 1 2; do
		http POST /admin/drain
		assert_status 200
		assert_json '[.lifecycle, .accepting_sql, .active_queries, .live_sessions, .drain.completed]' \
			'["closed",false,0,0,true]'
	done
	finish "$id"
	assert_json .cancellation_reason server_shutdown
	sql "SELECT 1"
	assert_json '[.error.code, .retryable]' '["QUERY_REGISTRY_FULL",true]'
	http POST /sessions
	assert_status 503
	http GET /health
	assert_status 200
	has_state "$id" cancelled

	http DELETE /admin/drain
	assert_json '[.lifecycle, .accepting_sql]' '["open",true]'
	must "INSERT INTO t VALUES (2)"
	assert_equal "$(scalar 'SELECT group_concat(n) FROM t')" 2
}

@test "a drain lets a commit inside the fence finish, and answers 409 if that takes too long" {
	id=$(new_id)
	arm_fault in-fence hold
	sql_start "$id" "CREATE TABLE t(n)"
	wait_for_fault in-fence hold
	http POST /admin/drain '{"drain_deadline_ms": 20}'
	assert_status 409
	assert_json '[.lifecycle, .active_queries, .drain.completed]' '["draining",1,false]'
	release_fault in-fence
	http POST /admin/drain
	assert_status 200
	finish "$id"
	assert_status 200
}

@test "a drain with a deadline of 0 is refused, and drains nothing" {
	http POST /admin/drain '{"drain_deadline_ms": 0}'
	assert_status 400
	assert_contains "$(json .error)" drain_deadline_ms
	must "SELECT 1"
}

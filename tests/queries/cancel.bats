# shellcheck disable=SC2030,SC2031 # every test sets its own $id
# bats file_tags=both
load ../lib/fixture

# start_running SQL: sets $id.
start_running() {
	id=$(new_id)
	sql_start "$id" "$1"
	wait_for_state "$id" executing
}

@test "a cancel stops a running query, and a second one finds it finished" {
	start_running "$ENDLESS"
	assert_json '[.status, .operation, .cancel_outcome]' '["running","WITH",null]'
	cancel_query "$id"
	assert_json '[.cancel_outcome, .cancellation_reason]' '["accepted","client_request"]'
	finish "$id"
	assert_error QUERY_CANCELLED
	cancel_query "$id"
	assert_json '[.cancel_outcome, .status]' '["already_finished","cancelled_before_commit"]'
}

@test "a worker stuck in one function is killed after the grace, and the reply does not wait" {
	restart_mgd --set cancel_grace=1h
	start_running "$STUCK"
	worker=$(worker_of "$id")
	wait_until has_run_for_a_while "$worker"
	cancel_query "$id"
	finish "$id"
	assert_error QUERY_CANCELLED
	not process_gone "$worker"
	crash_mgd

	start_mgd
	start_running "$STUCK"
	worker=$(worker_of "$id")
	wait_until has_run_for_a_while "$worker"
	cancel_query "$id"
	wait_until process_gone "$worker"
	http GET /metrics
	assert_contains "$BODY" "mudguard_sql_stuck_after_cancel_total 1"
}

# A fifth of a second of CPU time: long past building the arguments.
has_run_for_a_while() {
	(($(cut -d ' ' -f 1 "/proc/$1/schedstat") > 200000000))
}

@test "::running and ::kill answer when every slot is taken and the queue is full" {
	restart_mgd --set max_running=1 --set max_queued=1
	must "CREATE TABLE member(id INTEGER PRIMARY KEY, team);
		WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT 3000)
		INSERT INTO member SELECT n, 1 FROM c"
	start_running "SELECT a.id FROM member a, member b, member c
		WHERE a.team = b.team AND b.team = c.team AND a.id + b.id + c.id < 0"
	queued=$(new_id)
	sql_start "$queued" "SELECT count(*) AS n FROM member"
	wait_for_state "$queued" queued

	must "::running"
	assert_json "map(select(.query_id == \"$id\" or .query_id == \"$queued\")
		| [.state, .tenant, .operation, .pid > 0]) | sort" \
		'[["executing","default","SELECT",true],["queued","default",null,false]]'
	assert_lacks "$BODY" member
	must "::kill $id"
	assert_body "[{\"query_id\":\"$id\",\"cancel_outcome\":\"accepted\"}]"
	finish "$id"
	assert_error QUERY_CANCELLED
	finish "$queued"
	assert_body '[{"n":3000}]'
	must "::kill $id" '{"format": "typed"}'
	assert_json '.rows[0][1]' already_finished
	must "::running" '{"format": "arrow"}'
	sql "::kill nonsense"
	assert_status 400
}

@test "a cancel that comes before its query wins" {
	id=$(new_id)
	for _ in 1 2; do
		cancel_query "$id"
		assert_json .cancel_outcome pre_cancelled
	done
	query_status "$id"
	assert_json '[.status, .cancellation_reason]' '["cancelled_before_start","client_request"]'
	sql "CREATE TABLE t(n)" "{\"query_id\": \"$id\"}"
	assert_error QUERY_CANCELLED
	query_status "$id"
	assert_json .status cancelled_before_commit
	assert_equal "$(scalar "SELECT count(*) FROM sqlite_master WHERE name = 't'")" 0
}

@test "an early cancel binds its id to its session" {
	id=$(new_id)
	in_session "$(open_session)" cancel_query "$id"
	assert_json .cancel_outcome pre_cancelled
	sql "SELECT 1" "{\"query_id\": \"$id\"}"
	assert_error QUERY_ID_CONFLICT
}

@test "early cancels are bounded" {
	scenario stopping.too_many_early_cancels
}

@test "closing their sockets frees the slots and the queue at once" {
	restart_mgd --set max_running=4
	scenario stopping.hang_up_on_slow_reads
}

@test "a long script stops with a receipt that equals its rows" {
	scenario stopping.long_script
}

@test "a late cancel never hits the next query in the same block" {
	restart_mgd --set queries_per_worker=1000000 --set max_running=1
	scenario stopping.late_cancels
}

@test "SIGTERM lets a query finish within the grace, and admits no more" {
	restart_mgd --set shutdown_grace=1m
	must "CREATE TABLE t(n)"
	arm_fault before-fence hold
	write=$(new_id)
	sql_start "$write" "INSERT INTO t VALUES (1)"
	wait_for_fault before-fence hold
	kill -TERM "$MGD_PID"
	wait_until is_refused
	release_fault before-fence
	finish "$write"
	assert_status 200
	await_mgd_exit 0
	assert_equal "$(file_sql 'SELECT count(*) FROM t')" 1
}

is_refused() {
	sql "SELECT 1" && assert_error QUERY_REGISTRY_FULL
}

@test "SIGTERM cancels what outlasts the grace, and leaves no worker" {
	restart_mgd --set shutdown_grace=10ms
	start_running "$STUCK"
	children=$(mgd_children)
	stop_mgd
	finish "$id"
	assert_json '[.error.code, .cancellation_reason]' '["QUERY_CANCELLED","server_shutdown"]'
	for child in $children; do
		wait_until process_gone "$child"
	done
}

@test "a connection that is reset under a commit loses only its reply" {
	scenario stopping.reset_in_the_fence
}

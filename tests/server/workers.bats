load ../lib/fixture

children_count() {
	mgd_children | wc -l
}

# mgd's descriptors of tenants' files, spools and processes. The archive opens some for a moment.
tenant_descriptors() {
	readlink "/proc/$MGD_PID/fd/"* | grep -e /data/tenants/ -e /data/archive/ -e memfd -e pidfd
}

has_database_open() {
	tenant_descriptors | grep -q '/db\.sqlite$'
}

@test "queries beside a killed worker finish normally" {
	must "CREATE TABLE t(n)"
	victim=$(new_id) writer=$(new_id)
	sql_start "$victim" "$ENDLESS"
	wait_for_state "$victim" executing
	arm_fault before-fence hold
	sql_start "$writer" "INSERT INTO t VALUES (1) RETURNING n"
	wait_for_fault before-fence hold
	kill -KILL "$(worker_of "$victim")"
	finish "$victim"
	assert_json '[.error.code, .committed]' '["WORKER_CRASHED",false]'
	release_fault before-fence
	finish "$writer"
	assert_body '[{"n":1}]'
}

@test "workers and sessions outlive the fork server, which is restarted" {
	fork_server=$(pgrep -o -P "$MGD_PID")
	must "CREATE TABLE t(n)"
	session=$(open_session) writer=$(new_id)
	in_session "$session" must "CREATE TEMP TABLE mine AS SELECT 5 AS n"
	arm_fault before-fence hold
	sql_start "$writer" "INSERT INTO t VALUES (1) RETURNING n"
	wait_for_fault before-fence hold
	kill -KILL "$fork_server"
	for n in 1 2 3 4 5 6; do
		assert_equal "$(scalar "SELECT $n")" "$n"
	done
	release_fault before-fence
	finish "$writer"
	assert_body '[{"n":1}]'
	assert_equal "$(in_session "$session" scalar 'SELECT n FROM mine')" 5
	http GET /metrics
	assert_contains "$BODY" "mudguard_fork_server_restarts_total 1"
}

@test "killed spares cost no query" {
	fork_server=$(pgrep -o -P "$MGD_PID")
	must "CREATE TABLE t(n)"
	must "SELECT * FROM t"
	wait_until not prints 1 children_count
	for spare in $(mgd_children); do
		[[ $spare == "$fork_server" ]] || kill -KILL "$spare" || true
		[[ $spare == "$fork_server" ]] || wait_until test ! -e "/proc/$spare"
	done
	must "INSERT INTO t VALUES (1)"
}

@test "an idle tenant keeps no process and no descriptor" {
	restart_mgd --set idle_worker_timeout=100ms --set idle_template_timeout=100ms
	for tenant in a b c; do
		create_tenant "$tenant"
		in_tenant "$tenant" must "CREATE TABLE t AS SELECT '$tenant' AS name"
	done
	id=$(new_id)
	in_tenant a sql_start "$id" "$ENDLESS"
	in_tenant a wait_for_state "$id" executing
	assert_contains "$(tenant_descriptors)" pidfd
	in_tenant a cancel_query "$id"
	finish "$id"
	wait_until prints 1 children_count
	wait_until prints "" tenant_descriptors
	assert_equal "$(in_tenant b scalar 'SELECT name FROM t')" b
}

@test "mgd has no connection to a tenant's database, even during a transaction" {
	in_session "$(open_session)" must "CREATE TABLE t(n); BEGIN; INSERT INTO t VALUES (1)"
	assert_lacks "$(<"/proc/$MGD_PID/maps")" db.sqlite
	wait_until not has_database_open
}

@test "a second mgd on the same directory is refused, and the first goes on" {
	run timeout 20 mgd "$DATA" --listen 127.0.0.1:0
	assert_equal "$status" 1
	assert_contains "$output" "$DATA"
	must "CREATE TABLE t(n)"
	via_socket must "SELECT 1"
}

@test "queries fail with the cause if the fork server cannot start" {
	local tree=$BATS_TEST_TMPDIR/tree
	stop_mgd
	mkdir -p "$tree/bin" "$tree/libexec/mudguard"
	cp "$BUILD/bin/mgd" "$tree/bin"
	cp /bin/false "$tree/libexec/mudguard/mg-worker"
	PATH=$tree/bin:$PATH start_mgd
	sql 'SELECT 1'
	assert_error QUERY_FAILED 'the fork server keeps dying'
}

@test "a fork server that hangs while it starts does not hold up the next mgd" {
	stop_mgd
	arm_fault compile-filter hold
	launch_mgd
	wait_for_fault compile-filter hold
	crash_mgd
	start_mgd
	assert_equal "$(scalar 'SELECT 7')" 7
}

load ../lib/fixture

setup() { :; }

# start_with_tenants [MGD OPTION]...
start_with_tenants() {
	start_mgd "$@"
	create_tenant busy
	create_tenant quiet
}

@test "a full queue refuses at once, registers nothing, and spares other tenants" {
	start_with_tenants --set max_running=2 --set max_queued=4
	scenario fairness.full_queue
}

@test "a tenant with nothing running may start a query, whatever the others hold" {
	start_with_tenants --set max_running=1
	id=$(new_id)
	in_tenant busy sql_start "$id" "$ENDLESS"
	in_tenant busy wait_for_state "$id" executing
	assert_equal "$(in_tenant quiet scalar 'SELECT 1')" 1
	in_tenant busy has_state "$id" executing
}

@test "the holder of the write turn needs no slot" {
	start_mgd --set max_running=1
	session=$(open_session) id=$(new_id)
	in_session "$session" must "BEGIN; CREATE TABLE t(n)"
	sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	in_session "$session" must "INSERT INTO t VALUES (1); COMMIT"
	has_state "$id" executing
}

@test "a tenant can open a few sessions when another has all of the server's" {
	start_with_tenants --set max_sessions=384
	http PATCH /admin/tenants/busy '{"settings": {"max_sessions": 1000}}'
	scenario fairness.assured_sessions
}

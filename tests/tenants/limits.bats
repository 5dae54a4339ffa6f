load ../lib/fixture
load common

@test "a tenant's time limits bind it alone" {
	tenant create acme default_timeout=30ms max_timeout=60ms
	in_tenant acme sql "$ENDLESS"
	assert_error DEADLINE_EXCEEDED default_timeout
	assert_header X-Mudguard-Timeout-Ms 30
	in_tenant acme sql "$ENDLESS" '{"timeout_ms": 100000}'
	assert_error DEADLINE_EXCEEDED max_timeout
	assert_header X-Mudguard-Timeout-Ms 60
	must "SELECT 1" '{"timeout_ms": 100000}'
	assert_header X-Mudguard-Timeout-Ms 100000
}

@test "beyond max_running a tenant's queries wait, and beyond max_queued they are refused" {
	tenant create acme max_running=1 max_queued=1
	first=$(new_id)
	in_tenant acme running "$first"
	second=$(new_id)
	in_tenant acme sql_start "$second" "SELECT 7 AS n"
	wait_for_state "$second" queued
	in_tenant acme sql "SELECT 1"
	assert_error QUERY_REGISTRY_FULL max_queued
	must "SELECT 1"
	cancel_query "$first"
	finish "$second"
	assert_body '[{"n":7}]'
}

@test "limits on request size, sessions and output each name their setting" {
	shop acme
	tenant set acme max_request_size=1KiB max_sessions=1 max_output_rows=2 max_output_size=100
	long="SELECT 1 $(printf '%2000s' '')"
	in_tenant acme sql "$long"
	assert_status 413
	assert_contains "$BODY" max_request_size
	in_tenant acme sql "SELECT * FROM orders"
	assert_error RESULT_LIMIT_EXCEEDED max_output_rows
	in_tenant acme sql "SELECT zeroblob(100)"
	assert_error RESULT_LIMIT_EXCEEDED max_output_size
	in_tenant acme open_session
	in_tenant acme http POST /sessions
	assert_status 503
	assert_contains "$BODY" max_sessions
	must "$long"
	must "VALUES (zeroblob(100)), (2), (3)"
	open_session
	open_session
}

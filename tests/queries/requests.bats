load ../lib/fixture

@test "discovery routes answer, and only /health needs no credential" {
	anonymously http GET /health
	assert_status 200
	for path in /capabilities /kit/schema /queries; do
		http GET "$path"
		assert_status 200
		anonymously http GET "$path"
		assert_status 401
	done
	in_tenant default http GET /capabilities
	assert_status 200
	assert_equal "$(via_socket scalar 'SELECT 6 * 7')" 42
	http GET /nowhere
	assert_status 404
	http GET /sql
	assert_status 405
	assert_header Allow POST
	http PUT /admin/drain
	assert_header Allow 'POST, GET, DELETE'
}

@test "a read's status counts its statements, and shows neither SQL nor values" {
	must "SELECT 1; SELECT 'secret' AS word"
	assert_body '[{"word":"secret"}]'
	assert_header X-Mudguard-Epoch ""
	query_status "$QUERY_ID"
	assert_json '[.status, .completed_statements, .statement_index, .outcome.serialization]' \
		'["completed",2,1,"succeeded"]'
	assert_lacks "$BODY" secret
	assert_matches "$(header X-Mudguard-Fingerprint)" '^[0-9a-f]{16}$'
}

@test "a write's status is terminal with its reply, and epochs grow" {
	must "CREATE TABLE t(n)"
	first=$(header X-Mudguard-Epoch)
	must "BEGIN; INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); COMMIT"
	assert_body '[]'
	second=$(header X-Mudguard-Epoch)
	((second > first))
	query_status "$QUERY_ID"
	assert_json '[.status, .committed_statements, .first_commit_statement_index, .last_commit_epoch_text]' \
		"[\"committed\",1,3,\"$second\"]"
}

@test "the first failure stops a script, and the receipt says how far it got" {
	must "CREATE TABLE t(n UNIQUE)"
	sql "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); INSERT INTO t VALUES (1); INSERT INTO t VALUES (3)"
	assert_error CONSTRAINT_FAILED "UNIQUE constraint failed: t.n"
	assert_json '[.status, .committed_statements, .completed_statements, .statement_index]' \
		'["partially_committed",2,2,2]'
	sql "INSERT INTO t VALUES (4); INSERT INTO t VALUES (1)" '{"atomic": true}'
	assert_json '[.status, .error.code]' '["failed_before_commit","CONSTRAINT_FAILED"]'
	sql "BEGIN; INSERT INTO t VALUES (5)"
	assert_json .status failed_before_commit
	assert_equal "$(file_sql 'SELECT group_concat(n) FROM t')" 1,2
}

@test "a query id comes from the body, else the header, in either case, and is used once" {
	id=$(new_id) other=$(new_id)
	with_header "X-MongrelDB-Query-ID: $other" must "CREATE TABLE t(n)" "{\"query_id\": \"${id^^}\"}"
	assert_equal "$QUERY_ID" "$id"
	with_header "X-MongrelDB-Query-ID: ${other^^}" must "SELECT 1"
	assert_equal "$QUERY_ID" "$other"
	sql "INSERT INTO t VALUES (1)" "{\"query_id\": \"$id\"}"
	assert_error QUERY_ID_CONFLICT
	query_status "${id^^}"
	assert_json '[.status, .operation]' '["committed","CREATE"]'
	assert_equal "$(file_sql 'SELECT count(*) FROM t')" 0
}

@test "null options count as absent, known or not" {
	must "SELECT 1 AS n" '{"format": null, "query_id": null, "timeout_ms": null, "params": null,
		"max_output_rows": null, "max_output_bytes": null, "idempotency_key": null,
		"pagination": null, "batch": null, "atomic": null, "colour": null}'
	assert_body '[{"n":1}]'
}

@test "malformed requests are refused, and change nothing" {
	must "CREATE TABLE t(n)"
	scenario bad_requests.are_refused
	assert_equal "$(file_sql 'SELECT count(*) FROM t')" 0
}

@test "an oversized body is refused, with or without a length" {
	restart_mgd --set max_request_size=4KiB
	must "CREATE TABLE t(n)"
	request=$(printf '{"sql": "INSERT INTO t VALUES (1) -- %5000s"}' "")
	http POST /sql "$request"
	assert_error REQUEST_BODY_TOO_LARGE max_request_size
	with_header "Transfer-Encoding: chunked" http POST /sql "$request"
	assert_error REQUEST_BODY_TOO_LARGE
	# The declared length is enough: the answer does not wait for a body that never comes.
	with_header "Content-Length: 5000000000" http POST /sql "{}"
	assert_error REQUEST_BODY_TOO_LARGE
	assert_equal "$(file_sql 'SELECT count(*) FROM t')" 0
}

@test "an unknown or malformed id is not found" {
	query_status "$(new_id)"
	assert_error QUERY_NOT_FOUND
	query_status 123
	assert_json '[.query_id, .error.code]' '[null,"QUERY_NOT_FOUND"]'
	cancel_query "$(new_id)0"
	assert_json '[.query_id, .cancel_outcome]' '[null,"not_found"]'
}

@test "a statement that was a no-op in the schema that a worker last read still runs" {
	session=$(open_session)
	for object in "TABLE x(n)" "VIEW x AS SELECT 1" "INDEX x ON t(n)" \
		"TRIGGER x AFTER INSERT ON t BEGIN SELECT 1; END"; do
		in_session "$session" must "CREATE TABLE IF NOT EXISTS t(n)"
		must "CREATE $object"
		in_session "$session" must "DROP ${object%% *} IF EXISTS x"
		assert_equal "$(file_sql "SELECT count(*) FROM sqlite_master WHERE name = 'x'")" 0
		in_session "$session" must "CREATE $object"
		must "DROP ${object%% *} x"
		in_session "$session" must "CREATE ${object/ / IF NOT EXISTS }"
		must "DROP ${object%% *} x"
	done
}

@test "a flag in the query string is true or false, and nothing else" {
	local id
	id=$(new_id)
	create_tenant other
	must 'SELECT 1' "{\"query_id\": \"$id\"}"
	in_tenant other must 'SELECT 1' "{\"query_id\": \"$id\"}"
	for case in true:409 1:409 false:200 0:200; do
		http GET "/queries/$id?unique=${case%:*}"
		assert_status "${case#*:}"
	done
	http GET "/admin/tenants?elsewhere=maybe"
	assert_status 400
}

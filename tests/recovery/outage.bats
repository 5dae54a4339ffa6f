# A remote archive whose store fails.
# bats file_tags=plain
load ../lib/fixture
load ../lib/store
load common

setup() {
	start_store
	export ARCHIVE=$S3
}

teardown() {
	[[ -z ${MGD_PID-} ]] || stop_mgd
	fixture_teardown
}

@test "while the store is down, a commit is unknown and writes are refused; then it all settles" {
	local id
	id=$(new_id)
	start_node
	create_tenant other
	must "CREATE TABLE t(a)"
	in_tenant other must "CREATE TABLE t(a); INSERT INTO t VALUES (5)"
	query_status "$id"
	weather fail=1
	sql "INSERT INTO t VALUES (1)" "{\"query_id\": \"$id\"}"
	assert_error QUERY_OUTCOME_UNKNOWN "the archive cannot be written"
	in_tenant other sql "INSERT INTO t VALUES (6)"
	assert_error STORAGE_LIMIT_EXCEEDED "the archive cannot be written"
	assert_json .outcome.committed false
	in_tenant other sql "INSERT INTO t VALUES (6)" '{"idempotency_key": "k"}'
	assert_error IDEMPOTENCY_STORE_UNAVAILABLE
	assert_equal "$(in_tenant other scalar "SELECT sum(a) FROM t")" 5
	sql "SELECT count(*) FROM t" '{"timeout_ms": 50}'
	assert_error DEADLINE_EXCEEDED
	query_status "$(new_id)"
	assert_status 503
	http POST /admin/tenants '{"name": "late"}'
	assert_status 503
	weather fail=0
	wait_until prints true eval "query_status $id; json .committed"
	in_tenant other must "INSERT INTO t VALUES (7)"
	lose_and_recover
	assert_equal "$(scalar "SELECT sum(a) FROM t") $(in_tenant other scalar "SELECT sum(a) FROM t")" "1 12"
	in_tenant late must "SELECT 1"
}

@test "a tenant's credential learns that the store fails, and only the operator learns why" {
	local writer admin epoch write='"sql": "INSERT INTO t VALUES (2)"'
	start_node
	create_tenant acme
	writer=$(mgctl token create "$DATA" --tenant default)
	admin=$(mgctl token create "$DATA" --tenant acme --role admin)
	must "CREATE TABLE t(a)"
	in_tenant acme must "CREATE TABLE t(a)"
	epoch=$(header X-Mudguard-Epoch)
	query_status "$(new_id)"
	weather fail=1
	as_token "$writer" discreet sql "INSERT INTO t VALUES (1)"
	assert_error QUERY_OUTCOME_UNKNOWN
	sql "INSERT INTO t VALUES (2)"
	assert_error STORAGE_LIMIT_EXCEEDED "s3://bucket/node/log/"
	wait_for_log "archive-failed .*s3://bucket/node/log/.* at $AWS_ENDPOINT_URL"

	export CALL_AUTH="Bearer $admin"
	discreet http POST /sql "{$write}"
	discreet http POST /v2/pipeline "{\"requests\": [{\"type\": \"execute\", \"stmt\": {$write}}]}"
	discreet http POST /mcp '{"jsonrpc": "2.0", "id": 1, "method": "tools/call",
		"params": {"name": "execute", "arguments": {'"$write"'}}}'
	discreet query_status "$(new_id)"
	discreet cancel_query "$(new_id)"
	discreet http POST /admin/tokens '{"tenant": "acme"}'
	discreet http POST /admin/tenants/acme/verify '{}'
	discreet http POST /admin/tenants/acme/clone '{"name": "acme-copy"}'
	discreet http DELETE /admin/tenants/acme-copy
	MG_TOKEN=$admin run -4 mgctl tenant restore "$URL" acme --at "$epoch" --yes
	BODY=$output discreet :
	[[ $output =~ undo_epoch=([0-9]+) ]] || fail "it does not say how to undo it: $output"
	wait_for_log "restore-begun tenant=acme ${BASH_REMATCH[0]} "
	for path in /admin/archive /admin/tenants/acme /admin/receipts /capabilities /health; do
		http GET "$path"
		assert_status 200
		assert_lacks "$BODY" bucket
	done
	weather fail=0
	wait_for_log 'tenant-recovered tenant=acme finished=restore'
}

@test "replies that the store loses are not taken for another node's writes" {
	start_node
	must "CREATE TABLE t(a)"
	weather 'lose=0.2&late=0.1'
	for _ in {1..15}; do
		sql "INSERT INTO t VALUES (1)"
	done
	weather 'lose=0&late=0'
	wait_until must "INSERT INTO t VALUES (1)"
	assert_lacks "$(<"$LOG")" replaced
	lose_and_recover
	(($(scalar "SELECT sum(a) FROM t") > 10))
}

@test "archive_lag acknowledges without the store for that long, and a lost write is then unknown" {
	local id
	start_node --set archive_lag=2s
	must "CREATE TABLE t(a)"
	query_status "$(new_id)" # which waits for the store in any case
	printf -v id '%012x7d678d67%012x' "$((${EPOCHREALTIME/./} / 1000))" "$RANDOM"
	weather fail=1
	must "INSERT INTO t VALUES (1)" "{\"query_id\": \"$id\"}"
	wait_until not must "INSERT INTO t VALUES (2)"
	assert_contains "$BODY" "the archive cannot be written"
	crash_mgd
	weather fail=0
	lose_and_recover
	assert_equal "$(scalar "SELECT count(*) FROM t")" 0
	query_status "$id"
	assert_json '[.status, .committed]' '["outcome_unknown",null]'
}

@test "archive_lag does not apply to an admin's changes" {
	local token
	start_node --set archive_lag=1m
	token=$(mgctl token create "$DATA" --tenant default --role read --json)
	mgctl token revoke "$DATA" "$(jq -r .id <<<"$token")"
	must "CREATE TABLE t(a)"
	mgctl tenant clone "$DATA" default copy
	lose_and_recover --set archive_lag=1m
	as_token "$(jq -r .token <<<"$token")" sql "SELECT 1"
	assert_status 401
	in_tenant copy must "SELECT * FROM t"
}

@test "a new admin.token is stored before the reload is answered" {
	local new=a-new-token-that-is-long-enough-for-an-admin
	start_node
	echo "$new" >"$DATA/admin.token"
	http POST /admin/reload '{}'
	assert_status 200
	lose_and_recover
	as_token "$new" create_tenant acme
}

@test "with archive_lag, a node that stops in order has stored everything" {
	local id
	printf -v id '%012x7d678d67%012x' "$((${EPOCHREALTIME/./} / 1000))" "$RANDOM"
	start_node --set archive_lag=1m
	must "CREATE TABLE t(a)"
	must "INSERT INTO t VALUES (1)"
	stop_mgd
	lose_and_recover
	assert_equal "$(scalar "SELECT count(*) FROM t")" 1
	query_status "$id"
	assert_status 404
}

@test "with archive_lag, a stop during an outage fails, and the next start stores the rest" {
	start_node --set archive_lag=1m
	must "CREATE TABLE t(a)"
	weather fail=1
	must "INSERT INTO t VALUES (1)"
	kill -TERM "$MGD_PID"
	await_mgd_exit 1
	wait_for_log "the archive may lack acknowledged commits"
	weather fail=0
	start_node --set archive_lag=1m
	stop_mgd
	lose_and_recover
	assert_equal "$(scalar "SELECT count(*) FROM t")" 1
}

@test "a store that ignores If-None-Match, or does not answer, is refused at start" {
	weather overwrite=1
	refused 'in spite of "If-None-Match: *"'
	weather 'overwrite=0&fail=1'
	refused "could not use the archive $S3"
}

@test "no worker, template or fork server has the store's credentials" {
	local id pid count=0
	id=$(new_id)
	start_node
	must "CREATE TABLE t(a)"
	sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	tr '\0' '\n' <"/proc/$MGD_PID/environ" | grep -q "$AWS_SECRET_ACCESS_KEY"
	for pid in $(mgd_children); do
		assert_lacks "$(cat "/proc/$pid/environ" "/proc/$pid/cmdline" | tr '\0' ' ')" "$AWS_SECRET_ACCESS_KEY"
		count=$((count + 1))
	done
	((count >= 2))
	cancel_query "$id"
	finish "$id"
}

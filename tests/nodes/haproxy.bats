# bats file_tags=plain
load ../lib/fixture
load nodes

setup() {
	start_nodes
	on a
	export MUDGUARD_NODE1=${NODE_URL[a]#http://} MUDGUARD_NODE2=${NODE_URL[b]#http://} \
		MUDGUARD_MAP=$ROOT/tools/packaging/haproxy/tenants.map MUDGUARD_ADMIN_SOCKET=$BATS_TEST_TMPDIR/admin.sock
	scenario proxy.serve >"$BATS_TEST_TMPDIR/proxy" 3>&- &
	wait_until test -S "$MUDGUARD_ADMIN_SOCKET"
	PROXY=$(<"$BATS_TEST_TMPDIR/proxy")
}

# proxied TENANT TOKEN COMMAND...
proxied() { URL=$PROXY in_tenant "$1" as_token "${@:2}"; }

@test "a tenant moves there and back behind HAProxy, with no write lost or doubled" {
	scenario proxy.route add acme node1
	URL=$PROXY scenario proxy.move_under_load "$TOKEN" "$BATS_TEST_TMPDIR"/{a,b}
	assert_equal "$(states)" "active moved"
}

@test "behind HAProxy a disconnect cancels, and one node's death leaves the other's tenants alone" {
	id=$(new_id) running=$(new_id)
	proxied acme "$TOKEN" sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	hang_up "$id"
	wait_for_end "$id"
	assert_json .cancellation_reason client_disconnected

	on b
	create_tenant globex
	globex=$(mgctl token create "$DATA" --tenant globex)
	scenario proxy.route add globex node2
	session=$(proxied globex "$globex" open_session)
	proxied globex "$globex" in_session "$session" must "BEGIN; CREATE TABLE g(n); INSERT INTO g VALUES (5)"

	on a
	arm_fault after-commit hold
	curl -q --silent --noproxy '*' --output /dev/null --write-out '%{http_code}' "$PROXY/t/acme/sql" \
		--header "Authorization: Bearer $TOKEN" --json "{\"sql\": \"INSERT INTO t VALUES (2)\", \"query_id\": \"$running\"}" \
		>"$BATS_TEST_TMPDIR/code" 3>&- &
	lost=$!
	wait_for_fault after-commit hold
	crash_mgd
	wait "$lost" || true
	assert_matches "$(<"$BATS_TEST_TMPDIR/code")" '^(502|000)$'

	proxied globex "$globex" in_session "$session" must "COMMIT"
	assert_equal "$(proxied globex "$globex" scalar "SELECT n FROM g")" 5
	start_mgd
	acme query_status "$running"
	assert_json .committed true
	assert_equal "$(acme scalar "SELECT sum(n) FROM t")" 3
}

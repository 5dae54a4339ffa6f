# The runbook for a lost machine, against a real S3 server and behind the shipped HAProxy.
# bats file_tags=plain
load ../lib/fixture
load ../lib/minio
load ../lib/runbook
load nodes

# Other tests take their ports on 127.0.0.1.
free_address() {
	python3 -c 'import socket; print("%s:%d" % socket.create_server(("127.0.0.2", 0)).getsockname())'
}

setup() {
	on a
	start_mgd --set "archive=$S3"
	create_tenant acme
	TOKEN=$(mgctl token create "$DATA" --tenant acme)
	MUDGUARD_STANDBY1=$(free_address)
	export MUDGUARD_NODE1=${URL#http://} MUDGUARD_NODE2=${URL#http://} MUDGUARD_STANDBY1 \
		MUDGUARD_MAP=$ROOT/tools/packaging/haproxy/tenants.map MUDGUARD_ADMIN_SOCKET=$BATS_TEST_TMPDIR/admin.sock
	scenario proxy.serve >"$BATS_TEST_TMPDIR/proxy" 3>&- &
	wait_until test -S "$MUDGUARD_ADMIN_SOCKET"
	PROXY=$(<"$BATS_TEST_TMPDIR/proxy")
}

proxied() { URL=$PROXY in_tenant acme acme "$@"; }

proxy_reaches_a_node() {
	curl -q --silent --fail --noproxy '*' --max-time 1 --header "Authorization: Bearer $TOKEN" "$PROXY/t/acme/capabilities"
}

old_node_is_up() {
	python3 - <<-'EOF' | grep -q '^node1,mgd,.*,UP,'
		import os, socket
		admin = socket.socket(socket.AF_UNIX)
		admin.connect(os.environ["MUDGUARD_ADMIN_SOCKET"])
		admin.sendall(b"show stat\n")
		print(admin.makefile().read())
	EOF
}

@test "runbook: the machine is gone" {
	written=$(new_id)
	proxied must "CREATE TABLE t(n)"
	proxied must "INSERT INTO t VALUES (1)" "{\"query_id\": \"$written\", \"idempotency_key\": \"k\"}"
	proxied must "INSERT INTO t VALUES (2)"
	crash_mgd
	clean_data_directories
	rm -r "$DATA"

	on b
	cd "$BATS_TEST_TMPDIR"
	DATA=$PWD/data
	ARCHIVE=$S3 ADDRESS=$MUDGUARD_STANDBY1 bash -eu \
		-c "$(runbook "The machine is gone" | sed 's/^mgd /exec &/')" >>"$LOG" 2>&1 3>&- 4>&- &
	# shellcheck disable=SC2034 # for the fixture
	MGD_PID=$! LOG_START=0
	await_mgd
	wait_until proxy_reaches_a_node

	proxied query_status "$written"
	assert_json .committed true
	proxied must "INSERT INTO t VALUES (1)" '{"idempotency_key": "k"}'
	assert_json .original_query_id "$written"
	proxied must "INSERT INTO t VALUES (3)"
	assert_equal "$(proxied scalar "SELECT group_concat(n) FROM t")" 1,2,3

	mgd "$BATS_TEST_TMPDIR/stale" --listen "$MUDGUARD_NODE1" >/dev/null 2>&1 3>&- 4>&- &
	stale=$!
	wait_until old_node_is_up
	assert_equal "$(proxied scalar "SELECT count(*) FROM t")" 3
	kill "$stale"
	wait "$stale"

	mgctl tenant restore "$DATA" acme --before "$written" --yes
	assert_equal "$(proxied scalar "SELECT count(*) FROM t")" 0
	mgctl archive verify "$DATA"
	stop_mgd
}

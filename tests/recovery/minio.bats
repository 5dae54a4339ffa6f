# A recovery from a real S3 server.
# bats file_tags=plain
load ../lib/fixture
load ../lib/minio
load common

setup() {
	export ARCHIVE=$S3
}

@test "a node that writes without a pause is replaced, and no acknowledged write is lost" {
	local old_pid writer acknowledged
	sqlite3 "$BATS_TEST_TMPDIR/big.db" "CREATE TABLE t(a); INSERT INTO t VALUES (randomblob(20000000))"
	start_node
	mgctl tenant import "$DATA" big "$BATS_TEST_TMPDIR/big.db"
	must "CREATE TABLE t(a)"
	old_pid=$MGD_PID
	curl -s -w '%{stderr}%{http_code}\n' --fail-early --unix-socket "$DATA/mgd.sock" \
		--json '{"sql": "INSERT INTO t VALUES (1)"}' 'http://mgd/sql#[1-100000]' \
		>/dev/null 2>"$BATS_TEST_TMPDIR/codes" 3>&- &
	writer=$!
	wait_until prints 1 scalar "SELECT count(*) > 100 FROM t"
	DATA=$BATS_TEST_TMPDIR/new
	start_node --recover
	wait "$writer" || true
	wait_until process_gone "$old_pid"
	acknowledged=$(grep -c 200 "$BATS_TEST_TMPDIR/codes")
	assert_matches "$(($(scalar "SELECT count(*) FROM t") - acknowledged))" '^[01]$'
	assert_equal "$(in_tenant big scalar "SELECT length(a) FROM t")" 20000000
}

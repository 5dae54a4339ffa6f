# bats file_tags=once
load ../lib/fixture

setup() {
	start_mgd --set checkpoints=external --set idle_worker_timeout=50ms
	export MUDGUARD_DATA=$DATA MUDGUARD_REPLICA=file://$BATS_TEST_TMPDIR/replica
	COPY=$BATS_TEST_TMPDIR/copy.sqlite
}

start_litestream() {
	litestream replicate -config "$ROOT/tools/packaging/litestream/litestream.yml" \
		>>"$BATS_TEST_TMPDIR/mgd-litestream.log" 2>&1 3>&- &
	LITESTREAM=$!
}

stop_litestream() {
	kill "$LITESTREAM"
	wait "$LITESTREAM"
}

no_workers() {
	http GET /metrics && assert_contains "$BODY" "mudguard_workers 0"
}

# replicated TENANT: restores it to $COPY, and prints its rows.
replicated() {
	rm -f "$COPY"*
	litestream restore -o "$COPY" "$MUDGUARD_REPLICA/$1/db.sqlite" >&2 &&
		sqlite3 "$COPY" "SELECT group_concat(n) FROM t"
}

@test "with external checkpoints nothing of Mudguard's writes to the database file" {
	must "CREATE TABLE t(n)"
	file=$DATA/tenants/default/db.sqlite
	before=$(cksum <"$file")
	must "INSERT INTO t VALUES (zeroblob(6000000))"
	must "DELETE FROM t"
	sql "PRAGMA wal_checkpoint(TRUNCATE)"
	assert_error NOT_AUTHORIZED
	mkdir "$BATS_TEST_TMPDIR/migrations"
	echo "CREATE TABLE u(n);" >"$BATS_TEST_TMPDIR/migrations/1_u.sql"
	mgctl migrate baseline "$DATA" "$BATS_TEST_TMPDIR/migrations" --all --to 1
	echo "CREATE TABLE v(n);" >"$BATS_TEST_TMPDIR/migrations/2_v.sql"
	mgctl migrate up "$DATA" "$BATS_TEST_TMPDIR/migrations" --all
	mgctl tenant vacuum "$DATA" default
	mgctl tenant backup "$DATA" default "$COPY"
	arm_fault in-fence kill
	sql "INSERT INTO t VALUES (1)"
	assert_error WORKER_CRASHED
	wait_until no_workers
	stop_mgd
	assert_equal "$(cksum <"$file")" "$before"
}

@test "a tenant can neither use Litestream's tables nor take their names" {
	must "CREATE TABLE t(n)"
	for statement in "CREATE TABLE _litestream_seq(x)" "ALTER TABLE t RENAME TO '_LITESTREAM_lock'" \
		"CREATE VIRTUAL TABLE _litestream USING fts5(x)" "CREATE TABLE c(n REFERENCES _litestream_seq)"; do
		sql "$statement"
		assert_error NOT_AUTHORIZED "_litestream_ are reserved"
	done
	sqlite3 "$DATA/tenants/default/db.sqlite" "CREATE TABLE _litestream_seq(id INTEGER PRIMARY KEY, seq)"
	for statement in "DROP TABLE _litestream_seq" "INSERT INTO _litestream_seq VALUES (1, 1)" \
		"CREATE TRIGGER x BEFORE INSERT ON _litestream_seq BEGIN SELECT raise(FAIL, 'no'); END"; do
		sql "$statement"
		assert_error NOT_AUTHORIZED
	done
	must "INSERT INTO t VALUES ('_litestream_seq')"

	mgctl tenant backup "$DATA" default "$COPY"
	sqlite3 "$COPY" "CREATE TRIGGER x BEFORE INSERT ON _litestream_seq BEGIN SELECT 1; END"
	run -1 mgctl tenant import "$DATA" acme "$COPY"
	assert_contains "$output" reserved
}

@test "Litestream copies new and moved-in tenants, and its copy restores" {
	command -v litestream || skip "no litestream on PATH, and no micromamba to install it with"
	start_litestream
	create_tenant acme
	kept=$(new_id) lost=$(new_id)
	in_tenant acme must "CREATE TABLE t(n)"
	in_tenant acme must "INSERT INTO t VALUES (1)" "{\"query_id\": \"$kept\", \"idempotency_key\": \"k\"}"
	wait_until prints 1 replicated acme

	elsewhere=$BATS_TEST_TMPDIR/elsewhere
	mkdir "$elsewhere"
	mgctl tenant create "$elsewhere" globex
	mgctl sql "$elsewhere" --tenant globex "CREATE TABLE t(n); INSERT INTO t VALUES (7)"
	mgctl tenant move "$elsewhere" globex "$DATA"
	wait_until prints 7 replicated globex

	stop_litestream
	in_tenant acme must "INSERT INTO t VALUES (2)" "{\"query_id\": \"$lost\"}"
	assert_equal "$(replicated acme)" 1
	mgctl tenant restore "$DATA" acme "$COPY" --yes
	http GET "/admin/receipts?tenant=acme&limit=2"
	assert_json '[.receipts[] | .query_id, .undone]' "[\"$lost\",true,\"$kept\",false]"
	start_litestream
	in_tenant acme must "INSERT INTO t VALUES (3)"
	wait_until prints 1,3 replicated acme
	stop_litestream

	# On another machine the keys are there, and the receipts are not.
	stop_mgd
	DATA=$BATS_TEST_TMPDIR/rebuilt
	start_mgd
	mgctl tenant import "$DATA" acme "$COPY"
	in_tenant acme query_status "$kept"
	assert_status 404
	in_tenant acme must "INSERT INTO t VALUES (1)" '{"idempotency_key": "k"}'
	assert_json .original_query_id "$kept"
	assert_equal "$(in_tenant acme scalar "SELECT group_concat(n) FROM t")" 1,3
}

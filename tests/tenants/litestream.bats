load ../lib/fixture

COPY=$BATS_TEST_TMPDIR/copy.sqlite

@test "a tenant that has Litestream's tables works, and can neither use them nor take their names" {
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
	mgctl tenant restore "$DATA" default "$COPY" --yes
	assert_equal "$(scalar "SELECT n FROM t")" _litestream_seq
	sqlite3 "$COPY" "CREATE TRIGGER x BEFORE INSERT ON _litestream_seq BEGIN SELECT 1; END"
	run -1 mgctl tenant import "$DATA" acme "$COPY"
	assert_contains "$output" reserved
}

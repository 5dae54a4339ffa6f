#!/usr/bin/env bats
# Creating and adopting a tenant's database, and its WAL.
load ../lib/fixture
load helpers

DB=$DATA/tenants/default/db.sqlite

@test "ten workers create one database at once, under a path of any length" {
	local i
	stop_mgd
	DATA=$BATS_TEST_TMPDIR/$(printf '%0200d/' 1 2 3 4)data
	mkdir -p "${DATA%/*}"
	start_mgd
	for i in {1..10}; do
		sql_start "$(printf %032d "$i")" "CREATE TABLE t$i(a)"
	done
	for i in {1..10}; do
		finish "$(printf %032d "$i")"
		assert_status 200
	done
	gives "SELECT count(*) AS n, (SELECT * FROM pragma_journal_mode) AS mode FROM sqlite_schema
		WHERE name LIKE 't%'" '[{"n":10,"mode":"wal"}]'
}

@test "a plain SQLite file is adopted by its first read, which adds the state table alone" {
	stop_mgd
	rm -f "$DB"*
	sqlite3 "$DB" "PRAGMA page_size = 512; PRAGMA encoding = 'UTF-16'; PRAGMA auto_vacuum = FULL;
		CREATE TABLE t(a); INSERT INTO t VALUES ('é')"
	start_mgd
	gives 'SELECT a FROM t' '[{"a":"é"}]'
	assert_equal "$(file_sql 'PRAGMA journal_mode; SELECT name FROM sqlite_schema')" $'wal\nt\nsqlite_mg_state'
	must 'BEGIN DEFERRED; SAVEPOINT a; DELETE FROM t; ROLLBACK TO a; INSERT INTO t VALUES (2); COMMIT'
	must 'INSERT INTO t VALUES (3)' '{"idempotency_key": "k"}'
	assert_equal "$(file_sql 'SELECT count(*) FROM t; PRAGMA integrity_check')" $'3\nok'
}

@test "a newer format, or a file that is no database, is refused and left alone" {
	must 'CREATE TABLE t(a)'
	stop_mgd
	sqlite3 "$DB" "UPDATE sqlite_mg_state SET state = x'04000000'"
	start_mgd
	refused QUERY_FAILED 'format version 4' 'SELECT * FROM t' 'DROP TABLE t'
	stop_mgd
	rm -f "$DB"*
	seq 1000 >"$DB"
	start_mgd
	refused QUERY_FAILED 'not a database' 'CREATE TABLE t(a)'
	seq 1000 | cmp - "$DB"
}

@test "a worker never checkpoints by itself, even after a large commit" {
	arm_fault before-checkpoint hold
	must "CREATE TABLE t AS $(series 1500) SELECT zeroblob(4000) FROM c"
	wait_for_fault before-checkpoint hold
	must 'INSERT INTO t VALUES (1)'
	assert_equal "$(stat -c %s "$DB")" 4096
	assert_equal "$(file_sql 'SELECT count(*) FROM t')" 1501
}

@test "a WAL that a reader held large is checkpointed and shrinks once the reader has gone" {
	restart_mgd --set idle_transaction_timeout=5m --set idle_worker_timeout=5m
	must 'CREATE TABLE t(a)'
	use_session
	must 'BEGIN DEFERRED; SELECT * FROM t'
	apart must "INSERT INTO t $(series 3000) SELECT zeroblob(4000) FROM c"
	apart must 'INSERT INTO t VALUES (1)'
	(($(stat -c %s "$DB-wal") > 12000000))
	gives 'SELECT count(*) AS n FROM t' '[{"n":0}]'
	must COMMIT
	write_and_see_small_wal() {
		must 'INSERT INTO t VALUES (1)' && (($(stat -c %s "$DB-wal") <= 8 << 20))
	}
	wait_until write_and_see_small_wal
}

@test "the WAL that a large write leaves is given back when the write fails" {
	must 'CREATE TABLE t(a NOT NULL)'
	refused CONSTRAINT_FAILED t.a "INSERT INTO t $(series 4000) SELECT iif(n < 4000, zeroblob(4000), NULL) FROM c"
	read_and_see_empty_wal() {
		must 'SELECT * FROM t' && test ! -s "$DB-wal"
	}
	wait_until read_and_see_empty_wal
}

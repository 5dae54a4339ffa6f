#!/usr/bin/env bats
# The behaviour of SQLite that the commit path has to work around.
load ../lib/fixture
load helpers

setup() {
	start_mgd --set session_cancel_grace=60s --set idle_transaction_timeout=5m
	must 'CREATE TABLE t(a UNIQUE)'
}

# A session's worker keeps the WAL index alive, so the lost frames stay unseen until it too is gone.
lose_commit_then_recover() {
	use_session
	must 'SELECT * FROM t'
	arm_fault commit "$1"
	apart sql 'INSERT INTO t VALUES (1)'
	assert_json .committed false
	crash_mgd
	assert_equal "$(file_sql 'SELECT count(*) FROM t')" 0
}

@test "a commit killed at its sync does not come back at the next recovery" {
	lose_commit_then_recover kill
}

@test "nor does one whose COMMIT reported an error after writing its frames" {
	lose_commit_then_recover fail
}

@test "nothing interrupts a commit inside the fence, and the next statement never starts" {
	local id
	id=$(new_id)
	arm_fault in-fence hold
	sql_start "$id" 'INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)'
	wait_for_fault in-fence hold
	cancel_query "$id"
	assert_json .cancel_outcome too_late
	release_fault in-fence
	finish "$id"
	assert_error QUERY_CANCELLED_AFTER_COMMIT
	assert_json .committed_statements 1
	assert_equal "$(file_sql 'SELECT a FROM t')" 1
}

@test "a COMMIT refused by a deferred constraint leaves the transaction open, to be mended" {
	must 'CREATE TABLE k(a REFERENCES t(a) DEFERRABLE INITIALLY DEFERRED)'
	refused CONSTRAINT_FAILED 'FOREIGN KEY' 'INSERT INTO k VALUES (1)'
	assert_counts 0 0
	use_session
	refused CONSTRAINT_FAILED 'FOREIGN KEY' 'BEGIN; INSERT INTO k VALUES (1); COMMIT'
	assert_header X-Mudguard-Transaction open
	assert_counts 0 2
	must 'INSERT INTO t VALUES (1); COMMIT'
	assert_counts 1 2
	assert_equal "$(file_sql 'SELECT count(*) FROM k')" 1
}

@test "short statements and lock waits notice the deadline, with no need to kill the worker" {
	local lock
	use_session
	must 'CREATE TEMP TABLE alive(a)'
	sql "$(printf 'SELECT length(randomblob(20000000));%.0s' {1..3000})" '{"timeout_ms": 100}'
	assert_error DEADLINE_EXCEEDED
	must 'SELECT * FROM alive'

	exec {lock}> >(exec sqlite3 -cmd '.timeout 30000' "$DATA/tenants/default/db.sqlite" 3>&-)
	printf 'BEGIN IMMEDIATE;\n.once %s\nSELECT 1;\n' "$BATS_TEST_TMPDIR/locked" >&"$lock"
	wait_until test -s "$BATS_TEST_TMPDIR/locked"
	sql 'INSERT INTO t VALUES (1)' '{"timeout_ms": 100}'
	assert_error DEADLINE_EXCEEDED
	must 'BEGIN DEFERRED; SELECT * FROM t'
	arm_fault after-turn fail
	sql_start "$SESSION" 'INSERT INTO t VALUES (2); COMMIT'
	wait_for_fault after-turn fail
	echo 'ROLLBACK;' >&"$lock"
	finish "$SESSION"
	assert_status 200
	gives 'SELECT a FROM t UNION ALL SELECT a FROM alive' '[{"a":2}]'
}

@test "after SQLite rolls a transaction back, nothing runs on in autocommit" {
	local ending
	must "INSERT INTO t VALUES (0);
		CREATE TRIGGER no BEFORE DELETE ON t BEGIN SELECT RAISE(ROLLBACK, 'no'); END"
	use_session
	for ending in 'INSERT OR ROLLBACK INTO t VALUES (0)' 'DELETE FROM t' "INSERT INTO t $ENDLESS" "$ENDLESS"; do
		must 'BEGIN; INSERT INTO t VALUES (1); SAVEPOINT a'
		sql "$ending" '{"timeout_ms": 100}'
		refused TRANSACTION_ABORTED 'only ROLLBACK' 'INSERT INTO t VALUES (2)' 'ROLLBACK TO a' COMMIT
		gives 'ROLLBACK; SELECT a FROM t' '[{"a":0}]'
	done
}

@test "releasing the outermost savepoint is a commit, and a rollback to it loses no marker" {
	sql 'SAVEPOINT a; INSERT INTO t VALUES (1); SAVEPOINT A; RELEASE a; SELECT nope'
	assert_counts 0 4
	arm_fault after-commit kill
	sql 'SAVEPOINT a; INSERT INTO t VALUES (2); ROLLBACK TO a; INSERT INTO t VALUES (3); RELEASE "A"'
	assert_error COMMIT_OUTCOME
	assert_json .last_commit_statement_index 4
	assert_equal "$(file_sql 'SELECT a FROM t')" 3
}

@test "explaining ROLLBACK TO leaves the savepoints as they are" {
	sql 'SAVEPOINT a; INSERT INTO t VALUES (1); SAVEPOINT b; SAVEPOINT a; EXPLAIN ROLLBACK TO b;
		RELEASE a; ROLLBACK'
	assert_counts 0 7
	assert_equal "$(file_sql 'SELECT count(*) FROM t')" 0
}

@test "writes that SQLite calls read-only are still writes" {
	must "CREATE VIRTUAL TABLE f USING fts4(a); INSERT INTO f VALUES ('a'); INSERT INTO f VALUES ('b')"
	for statement in 'SELECT optimize(f) FROM f LIMIT 1' 'PRAGMA optimize'; do
		sql "$statement" '{"read_only": true}'
		assert_error NOT_AUTHORIZED read-only
	done
	refused NOT_AUTHORIZED 'inside a read' 'SELECT * FROM pragma_optimize'
	must 'SELECT optimize(f) FROM f LIMIT 1'
	assert_counts 1 1
	assert_equal "$(file_sql 'SELECT count(*) FROM f_segdir')" 1
}

@test "a deferred transaction whose snapshot is stale conflicts, and holds nobody up" {
	use_session
	must 'BEGIN DEFERRED; SELECT * FROM t'
	apart must 'INSERT INTO t VALUES (1)'
	refused TRANSACTION_CONFLICT 'run it again' 'INSERT INTO t VALUES (2)'
	apart must 'INSERT INTO t VALUES (3)'
	gives 'ROLLBACK; SELECT sum(a) AS s FROM t' '[{"s":4}]'
}

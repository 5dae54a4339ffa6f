#!/usr/bin/env bats
# Each limit fails its own query, by name, and nothing else.
# bats file_tags=both
load ../lib/fixture
load helpers

setup() {
	:
}

@test "max_memory, max_temp_size and the stack each end one query with a clear error" {
	local big
	big="$(series 4000) SELECT randomblob(2000) AS b FROM c"
	start_mgd --set max_memory=16MiB --set max_temp_size=2MiB
	refused MEMORY_LIMIT_EXCEEDED 'max_memory (16MiB)' 'SELECT length(randomblob(20000000))' \
		"CREATE TABLE t AS $(series 10000) SELECT group_concat(hex(zeroblob(2000))) FROM c"
	refused STORAGE_LIMIT_EXCEEDED 'max_temp_size (2MiB)' "$big" "CREATE TEMP TABLE t AS $big" \
		"SELECT length(b) FROM ($big) ORDER BY b LIMIT -1 OFFSET 3999"
	gives 'SELECT count(*) AS n FROM sqlite_schema' '[{"n":0}]'
	assert_equal "$(find "$DATA/tenants" -name 'etilqs*' -o -name 'spool*')" ''

	restart_mgd --set max_memory=256MiB
	seq 3000 | awk -v open="$(printf '(SELECT * FROM %.0s' {1..12})" '
		BEGIN { print "WITH v0 AS (SELECT 1)" }
		{ print ", v" NR " AS " open "v" NR - 1 "))))))))))))" }
		END { print "SELECT * FROM v" NR }' >"$BATS_TEST_TMPDIR/deep.sql"
	sql "@$BATS_TEST_TMPDIR/deep.sql"
	assert_error MEMORY_LIMIT_EXCEEDED 'out of stack'
	gives 'SELECT 1 AS a' '[{"a":1}]'
}

@test "a lost commit is settled even if the schema no longer fits in max_memory" {
	local id
	start_mgd
	must "CREATE TABLE t(a); CREATE VIEW wide AS SELECT '$(printf '%03000000d' 0)' AS a"
	id=$(new_id)
	arm_fault after-commit hold
	sql_start "$id" 'INSERT INTO t VALUES (1)'
	wait_for_fault after-commit hold
	crash_mgd
	start_mgd --set max_memory=4MiB
	wait_for_end "$id"
	assert_json .committed true
	refused MEMORY_LIMIT_EXCEEDED max_memory 'SELECT * FROM t'
}

@test "at max_db_size reads, deletes and bookkeeping go on" {
	start_mgd --set max_db_size=256KiB
	must 'CREATE TABLE t(a)'
	refused STORAGE_LIMIT_EXCEEDED 'max_db_size (256KiB)' \
		"$(printf 'INSERT INTO t VALUES (zeroblob(4000));%.0s' {1..70})"
	assert_equal "$(file_sql 'PRAGMA page_count; PRAGMA freelist_count')" $'65\n0'
	must 'UPDATE t SET a = randomblob(4000) WHERE rowid = 1' '{"idempotency_key": "k"}'
	refused STORAGE_LIMIT_EXCEEDED max_db_size 'INSERT INTO t VALUES (zeroblob(4000))'
	must 'DELETE FROM t WHERE rowid > 10'
	gives 'INSERT INTO t VALUES (zeroblob(4000)); VACUUM; SELECT count(*) AS n FROM t' '[{"n":11}]'
}

@test "near min_free_space a large tenant is stopped while a small one still grows" {
	local free
	free=$(df --output=avail -B1 "$BATS_TEST_TMPDIR" | tail -n 1)
	start_mgd
	create_tenant small
	must 'CREATE TABLE t(b)'
	stop_mgd
	truncate -s $((free / 65536 * 65536)) "$DATA/tenants/default/db.sqlite" # with a hole
	start_mgd --set min_free_space=$((free * 7 / 10))
	refused STORAGE_LIMIT_EXCEEDED min_free_space 'INSERT INTO t VALUES (zeroblob(900000))'
	in_tenant small must 'CREATE TABLE t AS SELECT zeroblob(900000) AS b'
	assert_equal "$(in_tenant small scalar 'SELECT length(b) FROM t')" 900000
}

@test "below min_free_space nothing grows, and reads, deletes and reconciliation go on" {
	start_mgd
	must "CREATE TABLE t AS $(series 2000) SELECT n, randomblob(3000) AS b FROM c; CREATE TABLE u(a)"
	restart_mgd --set min_free_space=1000000GiB
	refused STORAGE_LIMIT_EXCEEDED min_free_space 'INSERT INTO u VALUES (zeroblob(9000))' \
		'CREATE TEMP TABLE s AS SELECT * FROM t' VACUUM
	must 'SELECT b FROM t ORDER BY b LIMIT 100'
	arm_fault after-commit kill
	sql 'DELETE FROM t WHERE n > 100 RETURNING 1' '{"format": "json"}'
	assert_error COMMIT_OUTCOME
	must 'DROP TABLE u' '{"idempotency_key": "k"}'
	gives 'SELECT count(*) AS n FROM t' '[{"n":100}]'
}

@test "a change of limits reaches a session that is already open" {
	start_mgd
	use_session
	must 'CREATE TABLE t AS SELECT zeroblob(300000) AS b; SELECT length(randomblob(20000000))'
	apart http POST /admin/reload '{"max_db_size": "256KiB", "max_memory": "16MiB"}'
	refused STORAGE_LIMIT_EXCEEDED 'max_db_size (256KiB)' 'INSERT INTO t SELECT b FROM t'
	refused MEMORY_LIMIT_EXCEEDED 'max_memory (16MiB)' 'SELECT length(randomblob(20000000))'
	apart http POST /admin/reload
	must 'INSERT INTO t SELECT b FROM t; SELECT length(randomblob(20000000))'
}

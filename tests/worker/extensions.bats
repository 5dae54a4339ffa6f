#!/usr/bin/env bats
# The extensions that every connection has, and what a current SQLite adds.
load ../lib/fixture
load helpers

@test "each extension works, for a read-only caller and in a schema" {
	must "CREATE TABLE t(id DEFAULT (uuid()), price COLLATE decimal CHECK (price REGEXP '^[0-9.]+\$'), h AS (sha1(price)));
		INSERT INTO t(price) VALUES ('10.1'), ('9.2')"
	gives "SELECT decimal_sum(price) AS total, min(price) AS least, sha1('abc') AS sha1,
		substr(hex(sha3('abc')), 1, 8) AS sha3, (SELECT sum(value) FROM generate_series(1, 100)) AS sum,
		sum(uuid_str(uuid_blob(id)) = id) AS ids FROM t" \
		'[{"total":"19.3","least":"9.2","sha1":"a9993e364706816aba3e25717850c26c9cd0d89d","sha3":"3A985DA7","sum":5050,"ids":2}]' \
		'{"read_only": true}'
	refused CONSTRAINT_FAILED CHECK "INSERT INTO t(price) VALUES ('x')"
}

@test "uuid() differs between workers" {
	assert_equal "$(for _ in {1..8}; do scalar 'SELECT uuid()'; done | sort -u | wc -l)" 8
}

@test "no function runs SQL text" {
	refused SQL_ERROR 'no such function' "SELECT sha1_query('COMMIT')" "SELECT sha3_query('COMMIT')" \
		"SELECT sha3_query('COMMIT', 256)"
}

@test "the extensions stop at the deadline and at max_memory" {
	local slow
	for slow in 'count(*) FROM generate_series(1, 1e15)' "hex(zeroblob(9000000)) REGEXP '(0*){900}x'" \
		"decimal_mul(printf('%.900000c', '7'), printf('%.900000c', '7'))"; do
		sql "SELECT $slow" '{"timeout_ms": 100}'
		assert_error DEADLINE_EXCEEDED
	done
	mgctl tenant set "$DATA" default max_memory=8MiB
	refused MEMORY_LIMIT_EXCEEDED max_memory "SELECT length(decimal('1e9000000'))" \
		'SELECT group_concat(sha1(value)) FROM generate_series(1, 900000)'
}

@test "an extension that is refused memory gives no wrong answer" {
	must "CREATE TABLE t(a); INSERT INTO t VALUES ('1e5000000')"
	mgctl tenant set "$DATA" default max_memory=8MiB
	refused MEMORY_LIMIT_EXCEEDED max_memory "SELECT a = '2e5000000' COLLATE decimal FROM t"
	use_session
	refused MEMORY_LIMIT_EXCEEDED max_memory "BEGIN; DELETE FROM t WHERE a = '2e5000000' COLLATE decimal"
	refused TRANSACTION_ABORTED ROLLBACK COMMIT
	gives 'ROLLBACK; SELECT a FROM t' '[{"a":"1e5000000"}]'
}

@test "the newer forms of ALTER TABLE are writes, and keep off reserved and shadow tables" {
	local form
	must 'CREATE TABLE t(a CONSTRAINT k CHECK (a > 0)); CREATE VIRTUAL TABLE f USING fts5(a)' '{"atomic": true}'
	for form in 'ALTER a SET NOT NULL' 'ALTER a DROP NOT NULL' 'DROP CONSTRAINT k' 'ADD CONSTRAINT k CHECK (a > 1)'; do
		sql "ALTER TABLE t $form" '{"read_only": true}'
		assert_error NOT_AUTHORIZED
		must "ALTER TABLE t $form"
		assert_counts 1 1
		must "CREATE TEMP TABLE t(a CONSTRAINT ${form:0:1}k CHECK (a > 0)); ALTER TABLE t ${form/ k/ Dk}"
		assert_counts 0 2
	done
	refused CONSTRAINT_FAILED CHECK 'INSERT INTO t VALUES (1)'
	refused SQL_ERROR 'may not be altered' 'ALTER TABLE f_data ALTER block SET NOT NULL' \
		'ALTER TABLE sqlite_mg_state ALTER state DROP NOT NULL'
	stop_mgd
	sqlite3 "$DATA/tenants/default/db.sqlite" 'CREATE TABLE _litestream_seq(seq)'
	start_mgd
	refused NOT_AUTHORIZED 'are reserved' "ALTER TABLE '_litestream_seq' ALTER seq DROP NOT NULL" \
		'ALTER TABLE _litestream_seq ALTER seq SET NOT NULL'
}

@test "every virtual table module of this SQLite is one that the authorizer knows of" {
	assert_equal "$(scalar "SELECT group_concat(name, ' ' ORDER BY name) FROM pragma_module_list
		WHERE name NOT GLOB 'pragma_*'")" \
		'dbstat fts3 fts3tokenize fts4 fts4aux fts5 fts5vocab generate_series rtree rtree_i32 sqlite_dbpage sqlite_stmt'
}

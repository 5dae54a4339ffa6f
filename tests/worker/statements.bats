#!/usr/bin/env bats
# Scripts, parameters, and what counts as a commit.
# shellcheck disable=SC2016 # $1 and $name are SQL
# bats file_tags=both
load ../lib/fixture
load helpers

@test "SQLite splits a script: trigger bodies, CASE and literals stay whole" {
	must $'create table t(a); create table log(a);
		create trigger copy after insert on t begin
			insert into log values (case when new.a like \'x%\' then \'x;y\' else \'end;\' end);
			insert into log values (new.a);
		end;
		begin; insert into t values (\'x\r\n;y\'); end'
	assert_counts 4 6
	gives 'SELECT a FROM log' '[{"a":"x;y"},{"a":"x\r\n;y"}]'
	http POST /sql '{"batch": [{"sql": "CREATE TRIGGER b AFTER DELETE ON t BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; SELECT 1; END;"}]}'
	assert_status 200
	http POST /sql '{"batch": [{"sql": "DELETE FROM t"}, {"sql": "SELECT 1; SELECT 2"}]}'
	assert_error SQL_ERROR 'exactly one statement'
	assert_counts 0 0
}

@test "a byte-order mark, comments and empty statements are not statements" {
	gives $'\xef\xbb\xbf;; -- DROP TABLE t;\n/* ; */ SELECT 1 AS a;;; SELECT 2 AS a; -- the end' '[{"a":2}]'
	assert_counts 0 2
	assert_json .operation SELECT
	gives '-- nothing; at all' '[]'
	assert_counts 0 0
}

@test "errors have their code, their position, and a receipt of how far the script got" {
	sql $'CREATE TABLE t(a UNIQUE);\nINSERT INTO t VALUES (1);\nSELECT \'é\', nope FROM t; DROP TABLE t'
	assert_error SQL_ERROR 'no such column: nope at line 3, column 13'
	assert_counts 2 2
	refused CONSTRAINT_FAILED 't.a at line 1, column 11' 'SELECT 1; INSERT OR FAIL INTO t VALUES (2), (1)'
	refused NO_SQL_TRANSACTION 'no transaction is active' COMMIT ROLLBACK
	refused SAVEPOINT_NOT_FOUND 'no such savepoint: b' 'SAVEPOINT a; RELEASE b' 'ROLLBACK TO b'
	refused SQL_ERROR 'left a transaction open' 'BEGIN; INSERT INTO t VALUES (3)'
	assert_counts 0 1
	gives 'SELECT a FROM t' '[{"a":1}]'
}

@test "a commit counts if it reaches the tenant's file, even when it changed no row" {
	must "CREATE TABLE t(a); DELETE FROM t; PRAGMA user_version = 7; PRAGMA optimize"
	assert_counts 4 4
	must "BEGIN; SELECT * FROM t; COMMIT; VACUUM; EXPLAIN DELETE FROM t; PRAGMA journal_mode = WAL"
	assert_counts 0 6
	must "CREATE TEMP TABLE s(a); BEGIN; INSERT INTO s SELECT value FROM json_each('[1]'); COMMIT;
		CREATE TEMP TRIGGER seen AFTER INSERT ON t BEGIN INSERT INTO s VALUES (1); END;
		CREATE TEMP TRIGGER IF NOT EXISTS seen AFTER INSERT ON t BEGIN SELECT 1; END;
		DROP TABLE IF EXISTS temp.none"
	assert_counts 0 7
	must "CREATE TEMP TABLE s(a);
		CREATE TEMP TRIGGER through AFTER INSERT ON s BEGIN INSERT INTO t VALUES (new.a); END;
		INSERT INTO s VALUES (5)"
	assert_counts 1 3
	assert_equal "$(file_sql 'SELECT a FROM t; PRAGMA user_version')" $'5\n7'
}

@test "atomic commits all or nothing, also inside a session's transaction" {
	must 'CREATE TABLE p(id INTEGER PRIMARY KEY); CREATE TABLE k(p REFERENCES p ON DELETE CASCADE);
		INSERT INTO p VALUES (1); INSERT INTO k VALUES (1)' '{"atomic": true}'
	assert_counts 1 4
	sql 'INSERT INTO p VALUES (2); INSERT INTO p VALUES (1)' '{"atomic": true}'
	assert_error CONSTRAINT_FAILED
	sql 'INSERT INTO p VALUES (2); COMMIT' '{"atomic": true}'
	assert_error SQL_ERROR 'COMMIT cannot be used in an atomic request'
	gives 'PRAGMA foreign_keys = OFF; DELETE FROM p; INSERT INTO p VALUES (1); SELECT p FROM k' \
		'[{"p":1}]' '{"atomic": true}'

	use_session
	must 'SAVEPOINT a; INSERT INTO p VALUES (3)'
	sql 'INSERT INTO p VALUES (4); RELEASE a' '{"atomic": true}'
	assert_error SAVEPOINT_NOT_FOUND
	sql 'INSERT INTO p VALUES (5), (6) RETURNING id' '{"max_output_rows": 1}'
	assert_error RESULT_LIMIT_EXCEEDED
	must 'RELEASE a'
	assert_equal "$(file_sql 'SELECT group_concat(id) FROM p')" 1,3
}

@test "a request's statements share its parameters, and a misfit is refused before any runs" {
	must 'CREATE TABLE t(a)'
	gives 'INSERT INTO t VALUES (?); SELECT $2 AS b, $1 AS a' '[{"b":"x","a":1}]' '{"params": [1, "x"]}'
	gives 'SELECT ?2 AS b, ? AS c, ?1 AS a' '[{"b":2,"c":3,"a":1}]' '{"params": [1, 2, 3]}'
	gives "SELECT :x + @y + \$x AS s, ':z' AS z -- ?" '[{"s":4,"z":":z"}]' '{"params": {"y": 2, "x": 1}}'
	sql 'DELETE FROM t; SELECT ?' '{"params": [1, 2]}'
	assert_error SQL_ERROR 'does not use parameter 2'
	sql 'DELETE FROM t; SELECT :a, :b' '{"params": {"a": 1}}'
	assert_error SQL_ERROR 'no value for parameter :b at line 1, column 27'
	sql 'DELETE FROM t; SELECT $2, ?1' '{"params": [1, 2]}'
	assert_error SQL_ERROR 'both forms'
	gives 'SELECT a FROM t' '[{"a":1}]'
}

@test "each spelling of a parameter gets its value, in every statement and among thousands" {
	local names
	gives 'SELECT :b, @a; SELECT @b || :a || @b || $b || @a || :a || :c AS s' '[{"s":"2122113"}]' \
		'{"params": {"a": 1, "b": 2, "c": 3}}'
	gives 'SELECT $3 || $01 || $3 || $1 || $01 || $2 AS s' '[{"s":"cacaab"}]' '{"params": ["a", "b", "c"]}'
	gives 'SELECT ?1, ?2; SELECT ?3 || ?03 || ? AS s' '[{"s":"ccd"}]' '{"params": ["a", "b", "c", "d"]}'
	names=$(seq -f '(:p%g)' -s , 2000 -1 1)
	gives "SELECT sum(column1 * n) AS s FROM (SELECT *, row_number() OVER () AS n FROM (VALUES $names))" \
		'[{"s":1335334000}]' "$(jq -nc '{params: ([range(1; 2001) | {"p\(.)": .}] | add)}')"
}

@test "changes(), total_changes() and last_insert_rowid() are plain SQLite's" {
	local show='SELECT changes() AS c, total_changes() AS t, last_insert_rowid() AS r' step script=''
	use_session
	for step in 'CREATE TABLE t(a)' 'INSERT INTO t VALUES (1), (2), (3)' 'CREATE TABLE u(a)' \
		'CREATE VIRTUAL TABLE f USING fts5(a)' "INSERT INTO f VALUES ('a'), ('b')" \
		'BEGIN; UPDATE t SET a = 0 WHERE a > 1; COMMIT'; do
		script+="$step;"
		gives "$step; $show" "$(sqlite3 -json :memory: "$script $show")"
	done
	must 'INSERT INTO u VALUES (1), (2)' '{"idempotency_key": "k"}'
	gives "$show" "$(sqlite3 -json :memory: "$script INSERT INTO u VALUES (1), (2); $show")"
	must 'DELETE FROM t; INSERT INTO t(rowid) VALUES (2)' '{"format": "typed"}'
	assert_json '[.rows_changed, .last_insert_rowid]' '[1,2]'
	must 'UPDATE u SET a = 1' '{"format": "typed"}'
	assert_json '[.rows_changed, .last_insert_rowid]' '[2,null]'
}

@test "a worker plans against the schema as it is now, not as it first read it" {
	must 'CREATE TABLE t(a)'
	use_session
	must 'SELECT * FROM t'
	apart must 'ALTER TABLE t ADD b'
	must 'INSERT INTO t VALUES (1, 2)'
	apart must 'CREATE TABLE u(a); CREATE INDEX i ON u(a)'
	assert_contains "$(rows 'PRAGMA index_list(u)')" '"name":"i"'
	gives 'SELECT * FROM t' '[{"a":1,"b":2}]'
}

@test "a worker that opened the database before its _mg_ tables were made finds them" {
	local keyed='{"idempotency_key": "k"}'
	use_session
	must 'SELECT 1'
	apart must 'CREATE TABLE t(a)'
	must 'CREATE TABLE u(a)'
	apart must 'INSERT INTO t VALUES (1)' "$keyed"
	must 'INSERT INTO t VALUES (1)' "$keyed"
	assert_json .idempotency_replayed true
}

@test "a keyed write is replayed without being planned, until its key expires" {
	local keyed='{"idempotency_key": "k"}'
	must 'CREATE TABLE t(a)'
	must 'ALTER TABLE t RENAME TO u' "$keyed"
	must 'ALTER TABLE t RENAME TO u' "$keyed"
	assert_json .idempotency_replayed true
	must 'INSERT INTO u VALUES (:a + :b)' '{"idempotency_key": "p", "params": {"a": 1, "b": 2}}'
	must 'INSERT INTO u VALUES (:a + :b)' '{"idempotency_key": "p", "params": {"b": 2, "a": 1}}'
	assert_json .idempotency_replayed true

	stop_mgd
	sqlite3 "$DATA/tenants/default/db.sqlite" 'UPDATE sqlite_mg_keys SET expires_at_ms = 1'
	start_mgd
	must 'INSERT INTO u VALUES (4)' "$keyed"
	assert_json .idempotency_replayed false
	assert_equal "$(file_sql 'SELECT group_concat(a) FROM u; SELECT key FROM sqlite_mg_keys')" $'3,4\nk'
}

@test "a fingerprint ignores literals, comments, spacing and case, and nothing else" {
	local print
	print=$(mgctl fingerprint "SELECT a FROM t WHERE b = 1.5e+3 AND c = 'it''s' AND d = x'00'")
	assert_equal "$(mgctl fingerprint "select A /* */ from t where b=? and c=:c and d=.5;")" "$print"
	assert_lacks "$(mgctl fingerprint "SELECT a FROM u WHERE b = 1 AND c = 2 AND d = 3")" "$print"
	sql "SELECT a FROM t WHERE b = 1 AND c = 2 AND d = 3"
	query_status "$QUERY_ID"
	assert_header X-Mudguard-Fingerprint "$print"
}

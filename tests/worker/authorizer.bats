#!/usr/bin/env bats
# What a tenant's SQL may not do, and the ordinary things that must work in spite of that.
load ../lib/fixture
load helpers

@test "ATTACH and VACUUM INTO reach no other tenant's file, by literal or by parameter" {
	local statement
	mgctl tenant create "$DATA" other
	in_tenant other must 'CREATE TABLE secret(a)'
	refused NOT_AUTHORIZED ATTACH "ATTACH '$DATA/tenants/other/db.sqlite' AS o" "ATTACH '' AS o"
	refused NOT_AUTHORIZED 'VACUUM INTO' "VACUUM INTO '$DATA/tenants/other/copy'" "vacuum main/**/into 'copy'"
	for statement in 'ATTACH ? AS o' 'VACUUM INTO ?'; do
		sql "$statement" '{"params": ["../other/copy"]}'
		assert_error NOT_AUTHORIZED
	done
	assert_equal "$(find "$DATA" -name copy)" ''
	must VACUUM
}

@test "pragmas that bear on durability, locks, files or limits can be read but not set" {
	refused NOT_AUTHORIZED 'may be read, but not set' 'PRAGMA secure_delete = OFF' \
		'EXPLAIN PRAGMA query_only(0)' 'PRAGMA main.journal_mode = DELETE' \
		'PRAGMA max_page_count = 9' 'PRAGMA locking_mode = EXCLUSIVE' \
		'PRAGMA hard_heap_limit = 0' 'PRAGMA "Writable_Schema" = ON'
	refused NOT_AUTHORIZED 'is not allowed' 'PRAGMA wal_checkpoint' "PRAGMA temp_store_directory = '/'"
	gives 'PRAGMA synchronous' '[{"synchronous":2}]'
	gives 'PRAGMA foreign_keys' '[{"foreign_keys":1}]'
}

@test "the pragmas that drivers send on connecting are accepted, and change nothing" {
	local name
	for name in busy_timeout journal_size_limit mmap_size synchronous temp_store wal_autocheckpoint; do
		must "PRAGMA $name"
		gives "PRAGMA $name = 1; PRAGMA $name" "$BODY"
	done
	gives "PRAGMA journal_mode = WAL; PRAGMA encoding = 'UTF-8'; PRAGMA locking_mode = NORMAL;
		PRAGMA read_uncommitted = 0; PRAGMA synchronous(0); PRAGMA synchronous" '[{"synchronous":2}]'
}

@test "what the build enables for trusted callers is refused" {
	refused NOT_AUTHORIZED 'is not allowed' "SELECT fts3_tokenizer('simple')" \
		"SELECT fts3_tokenizer('x', zeroblob(8))" "SELECT load_extension('none')" \
		'SELECT * FROM sqlite_stmt' 'SELECT * FROM dbstat' 'SELECT * FROM sqlite_dbpage' \
		'CREATE VIRTUAL TABLE temp.d USING dbstat'
}

@test "Mudguard's tables cannot be read, changed, shadowed or referred to" {
	must 'CREATE TABLE t(id INTEGER PRIMARY KEY, state BLOB NOT NULL)' '{"idempotency_key": "k"}'
	refused NOT_AUTHORIZED 'are reserved' \
		'SELECT count(*) FROM SQLITE_MG_KEYS' "INSERT INTO t SELECT * FROM 'sqlite_mg_state'" \
		"SELECT t.id FROM (SELECT 1), t JOIN 'sqlite_mg_state' USING (id)" \
		'DELETE FROM sqlite_mg_state' 'UPDATE sqlite_mg_state SET state = 1' \
		'INSERT INTO sqlite_mg_state VALUES (2, 2)' 'DROP TABLE sqlite_mg_keys' \
		'CREATE TEMP TABLE _mg_state(a)' 'CREATE TEMP VIEW [_mg_keys] AS SELECT 1' \
		'CREATE VIEW v AS SELECT * FROM sqlite_mg_keys' \
		"CREATE TRIGGER g AFTER INSERT ON t BEGIN DELETE FROM 'sqlite_mg_keys'; END" \
		"CREATE TABLE r(a REFERENCES 'sqlite_mg_keys')" \
		'ALTER TABLE t ADD r REFERENCES "sqlite_mg_keys"' \
		"ALTER TABLE t RENAME TO '_mg_migrations'" 'CREATE VIRTUAL TABLE _mg USING fts5(a)' \
		"CREATE VIRTUAL TABLE f USING fts5(result, content='sqlite_mg_keys')" 'SAVEPOINT _mg_marker'
	refused SQL_ERROR 'reserved for internal use' 'CREATE TABLE sqlite_mg_migrations(a)' \
		'CREATE TEMP TABLE sqlite_mg_state(a)' 'ALTER TABLE t RENAME TO sqlite_mg_migrations'
	refused SQL_ERROR 'may not be' 'ALTER TABLE sqlite_mg_keys RENAME TO k' \
		'CREATE INDEX i ON sqlite_mg_keys(epoch)' 'DELETE FROM sqlite_schema'
	refused SQL_ERROR 'system table' \
		'CREATE TEMP TRIGGER g AFTER INSERT ON sqlite_mg_keys BEGIN SELECT 1; END'
	gives "INSERT INTO t VALUES (1, 'sqlite_mg_keys'); SELECT state FROM t
		UNION ALL SELECT name FROM sqlite_schema WHERE name IN ('x', 'sqlite_mg_state')" \
		'[{"state":"sqlite_mg_keys"},{"state":"sqlite_mg_state"}]'
}

@test "upkeep statements and a sqlite3 dump work beside those tables" {
	local source=$BATS_TEST_TMPDIR/source.db
	sqlite3 "$source" 'CREATE TABLE t(id INTEGER PRIMARY KEY AUTOINCREMENT, a, b); CREATE INDEX i ON t(a);
		INSERT INTO t(a) VALUES (1), (2), (3); DELETE FROM t WHERE id = 3; ANALYZE'
	must 'CREATE TABLE first(a)' '{"idempotency_key": "k"}'
	must "$(sqlite3 "$source" .dump)"
	gives 'SELECT seq, stat FROM sqlite_sequence, sqlite_stat1' '[{"seq":3,"stat":"2 1"}]'
	gives 'ALTER TABLE t RENAME TO u; ALTER TABLE u DROP b; ALTER TABLE u ADD c CHECK (c > 0);
		ALTER TABLE u RENAME a TO d; ANALYZE; REINDEX; VACUUM; PRAGMA foreign_key_check;
		PRAGMA integrity_check' '[{"integrity_check":"ok"}]'
}

@test "a read token reads FTS5, R*Tree and JSON from a fresh worker, and writes nothing" {
	local token
	must "CREATE TABLE t(id INTEGER PRIMARY KEY, doc CHECK (json_valid(doc)), x AS (doc ->> 'x'));
		CREATE INDEX i ON t(json_extract(doc, '\$.x'));
		CREATE VIRTUAL TABLE f USING fts5(body); CREATE VIRTUAL TABLE r USING rtree(id, low, high);
		CREATE VIEW found AS SELECT rowid AS id FROM f WHERE f MATCH 'fox';
		CREATE TRIGGER keep AFTER INSERT ON t BEGIN
			INSERT INTO f(rowid, body) VALUES (new.id, new.doc ->> 'body');
			INSERT INTO r VALUES (new.id, new.x, new.x);
		END"
	must "INSERT INTO t(doc) VALUES (json_object('x', 5, 'body', 'dog')), (json_object('x', 9, 'body', 'fox'))"
	token=$(mgctl token create "$DATA" --tenant default --role read)
	as_token "$token" gives 'SELECT id FROM found' '[{"id":2}]'
	as_token "$token" gives 'SELECT id FROM r WHERE low < 6' '[{"id":1}]'
	as_token "$token" gives "BEGIN; COMMIT; SELECT x FROM t, json_each('[9]') WHERE x = value" '[{"x":9}]'
	as_token "$token" refused NOT_AUTHORIZED 'not authorized' 'PRAGMA user_version(7)' \
		'PRAGMA main.writable_schema=ON' "WITH x AS (SELECT 1) INSERT INTO t(doc) SELECT * FROM x" \
		"INSERT INTO f(f) VALUES ('rebuild')" 'CREATE TEMP TABLE s(a)' 'BEGIN IMMEDIATE' VACUUM ANALYZE
	assert_equal "$(file_sql 'PRAGMA user_version; SELECT count(*) FROM t')" $'0\n2'
}

@test "no trigger writes a shadow table, whoever fires it" {
	local write='BEGIN INSERT INTO g_config VALUES (random(), 1); END'
	must "CREATE VIRTUAL TABLE f USING fts5(a); CREATE VIRTUAL TABLE r USING rtree(id, low, high);
		INSERT INTO f VALUES ('a'); INSERT INTO r VALUES (1, 1, 1);
		CREATE TABLE k(f REFERENCES f_content ON DELETE CASCADE, r REFERENCES r_rowid ON DELETE CASCADE);
		INSERT INTO k VALUES (1, 1); CREATE TRIGGER by_key AFTER DELETE ON k $write"
	refused SQL_ERROR 'triggers on shadow tables' "CREATE TRIGGER direct AFTER INSERT ON f_content $write"
	must 'CREATE VIRTUAL TABLE g USING fts5(a)'
	refused SQL_ERROR 'g_config may not be modified' 'DELETE FROM k'
	refused NOT_AUTHORIZED 'may not write to g_config' 'DELETE FROM f' 'DELETE FROM r'
	gives 'SELECT k FROM g_config' '[{"k":"version"}]'
}

@test "a table that only has a shadow table's name is written by triggers as any other" {
	must 'CREATE TABLE tree_node(id); CREATE TABLE tree_data(id); CREATE VIRTUAL TABLE r USING rtree(id, low, high);
		CREATE VIRTUAL TABLE f USING fts5(a); CREATE TRIGGER copy AFTER INSERT ON tree_node BEGIN
			INSERT INTO r VALUES (new.id, 0, 0); INSERT INTO f VALUES (new.id); INSERT INTO tree_data VALUES (new.id);
		END'
	use_session
	must 'BEGIN; INSERT INTO tree_node VALUES (1), (2)'
	must 'INSERT INTO tree_node VALUES (3); COMMIT'
	must 'CREATE TEMP TABLE s(a); CREATE TEMP TRIGGER through AFTER INSERT ON s BEGIN
		INSERT INTO tree_node VALUES (new.a); END; INSERT INTO s VALUES (4)'
	gives 'SELECT sum(id) AS n FROM tree_data JOIN r USING (id)' '[{"n":10}]'
}

@test "no table of the tenant's becomes a shadow table" {
	must "CREATE TABLE f_stat(id INTEGER PRIMARY KEY, value); INSERT INTO f_stat VALUES (0, 'forged');
		CREATE VIRTUAL TABLE x USING fts3(a); CREATE TABLE g_content(a)"
	refused NOT_AUTHORIZED 'for a shadow table' 'CREATE VIRTUAL TABLE F USING fts4(a)' \
		"CREATE VIRTUAL TABLE g USING fts5(a, content='')"
	refused NOT_AUTHORIZED 'for a shadow table' 'ALTER TABLE x RENAME TO f'
	gives 'CREATE VIRTUAL TABLE f USING fts5(a); ALTER TABLE x RENAME TO y; DELETE FROM f_stat RETURNING id' '[{"id":0}]'
}

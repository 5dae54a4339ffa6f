# What tools see of a tenant's schema, and what import, restore and check make of it.
load ../lib/fixture
load common

setup() {
	start_mgd
	cd "$WORK" || return
}

# comes_back WARNING: a backup of the default tenant is imported and restored, with that warning.
comes_back() {
	local before
	before=$(file_sql .dump)
	tenant backup default copy.db --force
	run -0 tenant import copy copy.db foreign_keys=on
	assert_contains "$output" "$1"
	run -0 tenant restore default copy.db --yes
	assert_contains "$output" "$1"
	assert_equal "$(file_sql .dump)" "$before"
	assert_equal "$(file_sql .dump copy)" "$before"
}

# spoil FILE NAME: changes the last byte of that table's first page, which belongs to its first row.
spoil() {
	local page
	page=$(sqlite3 "$1" "SELECT rootpage FROM sqlite_schema WHERE name = '$2'")
	printf '\7' | dd of="$1" bs=1 seek=$((page * 4096 - 1)) conv=notrunc status=none
}

# Each query has the joins and the filter with which that tool reads a schema.
@test "drizzle-kit, Kysely, SQLAlchemy and the sqlite3 shell see only the tenant's objects" {
	mkdir migrations
	echo "CREATE TABLE t(a UNIQUE REFERENCES t(a)); CREATE INDEX i ON t(a);" >migrations/1_t.sql
	mgctl migrate up "$DATA" migrations --all
	must "INSERT INTO t VALUES (1)" '{"idempotency_key": "k"}'
	must "ANALYZE; VACUUM"
	prints 4 scalar "SELECT count(*) FROM sqlite_schema WHERE tbl_name GLOB 'sqlite_mg_*'"
	local drizzle="m.tbl_name NOT LIKE 'sqlite\\_%' ESCAPE '\\'"
	for source in "sqlite_master m JOIN pragma_table_xinfo(m.name) WHERE m.type IN ('table', 'view') AND $drizzle" \
		"sqlite_master m, pragma_foreign_key_list(m.name) WHERE $drizzle" \
		"sqlite_master m, pragma_index_list(m.name) l, pragma_index_info(l.name) WHERE $drizzle" \
		"sqlite_master m, pragma_table_info(m.name) WHERE m.type IN ('table', 'view') AND m.name NOT LIKE 'sqlite_%'" \
		"sqlite_master m WHERE type = 'table' AND name NOT LIKE 'sqlite~_%' ESCAPE '~'"; do
		prints t scalar "SELECT group_concat(DISTINCT m.name) FROM $source"
	done
	prints i scalar "SELECT group_concat(name) FROM sqlite_schema WHERE type = 'index' AND name NOT LIKE 'sqlite_%'"
	prints t file_sql .tables
	assert_lacks "$(file_sql .dump)" _mg_
}

@test "a default or a generated value that is not of its column's type comes back, and passes check" {
	# SQLite 3.40 let such a row into a STRICT table.
	sqlite3 old.db "CREATE TABLE s(a INT, b INT AS (a / 2.0)); INSERT INTO s VALUES (1);
		PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = sql || ' STRICT'"
	tenant restore default old.db --yes
	must "CREATE TABLE t(a); INSERT INTO t VALUES (1); ALTER TABLE t ADD b VARCHAR(5) NOT NULL DEFAULT false"
	comes_back ""
	prints 0.5 scalar "SELECT b FROM s"
	tenant check default
}

@test "so do broken constraints and full-text indexes, which check lists; stale indexes are mended" {
	must "CREATE TABLE c(a CHECK (a > 0)); PRAGMA ignore_check_constraints = ON; INSERT INTO c VALUES (0)"
	must "CREATE TABLE t(a); CREATE INDEX i ON t(a) WHERE a LIKE 'x';
		PRAGMA case_sensitive_like = ON; INSERT INTO t VALUES ('X')"
	must "CREATE VIRTUAL TABLE f USING fts4(a, content=t); INSERT INTO f(docid, a) VALUES (9, 'stale')"
	must "CREATE TABLE r(a); INSERT INTO r VALUES (1); ALTER TABLE r ADD b REAL DEFAULT 9007199254740993;
		CREATE INDEX j ON r(b); UPDATE r SET a = 2"
	run -1 tenant check default
	assert_contains "$output" "index i does not match its table; REINDEX builds it again"
	assert_contains "$output" "index j does not match"
	comes_back ""
	run -1 tenant check default
	assert_contains "$output" "CHECK constraint failed in c"
	assert_lacks "$output" "does not match its table"
}

@test "an index that another SQLite computed is built again, and named if its keys are no longer unique" {
	# The edited expressions stand in for results that changed, as that of round(2.675, 2) did.
	sqlite3 old.db "CREATE TABLE t(a REAL); INSERT INTO t VALUES (1.0 / 3), (2.675);
		CREATE UNIQUE INDEX \"a\"\"i\" ON t(format('%.15g', a)); CREATE INDEX r ON t(round(a + 0.001, 2));
		CREATE UNIQUE INDEX u ON t(a + 0); PRAGMA writable_schema = ON;
		UPDATE sqlite_schema SET sql = replace(replace(replace(sql,
			'format(''%.15g'', a)', 'CAST(a AS TEXT)'), ' + 0.001', ''), 'a + 0', 'a * 0')"
	run -0 tenant restore default old.db --yes
	assert_contains "$output" "unique index u has rows with the same key"
	prints 1 scalar "SELECT count(*) FROM t WHERE CAST(a AS TEXT) = CAST(1.0 / 3 AS TEXT)"
	prints 1 scalar "SELECT count(*) FROM t WHERE round(a, 2) = round(2.675, 2)"
	run -1 tenant check default
	assert_equal "$(grep '^[a-z ]*index' <<<"$output")" \
		"unique index u has rows with the same key; change or delete all but one"
}

@test "damage is found behind any number of harmless findings, and behind a column that fails" {
	sqlite3 many.db "CREATE TABLE a(x); CREATE TABLE t(n); CREATE INDEX i ON t(n); CREATE TABLE z(x);
		INSERT INTO t VALUES (1000); INSERT INTO a SELECT value FROM generate_series(1, 500);
		INSERT INTO z SELECT * FROM a"
	cp many.db fails.db
	for table in a z; do
		sqlite3 many.db "PRAGMA writable_schema = ON;
			UPDATE sqlite_schema SET sql = 'CREATE TABLE $table(x TEXT)' WHERE name = '$table'"
		sqlite3 fails.db "ALTER TABLE $table ADD y AS (json(x)) NOT NULL; PRAGMA writable_schema = ON;
			UPDATE sqlite_schema SET sql = replace(sql, 'json(x)', 'json(''{'' || x)') WHERE name = '$table'"
	done
	run -0 tenant import fails fails.db
	assert_contains "$output" "a value cannot be computed: malformed JSON"
	for file in many.db fails.db; do
		spoil "$file" t
		run -1 tenant import refused "$file"
		assert_contains "$output" "the file is damaged: row 1 missing from index i"
	done
}

@test "a file that uses what recent versions of SQLite added works as it did" {
	must "CREATE TABLE t(at DEFAULT (unixepoch('subsec')), j DEFAULT (jsonb('{\"a\":1}')), s);
		CREATE TRIGGER g AFTER INSERT ON t BEGIN UPDATE t SET s = concat('x', NULL, 1); END;
		CREATE VIRTUAL TABLE f USING fts5(a); INSERT INTO f(f, rank) VALUES ('secure-delete', 1);
		INSERT INTO f VALUES ('one'), ('two'); DELETE FROM f WHERE a = 'one'"
	tenant backup default new.db
	run -0 tenant import new new.db
	assert_equal "$output" "Imported new.db as tenant new"
	in_tenant new must "INSERT INTO t DEFAULT VALUES; INSERT INTO f VALUES ('two too')"
	assert_equal "$(in_tenant new rows "SELECT typeof(at) at, j ->> 'a' a, s, (SELECT count(*) FROM f('two')) n FROM t")" \
		'[{"at":"real","a":1,"s":"x1","n":2}]'
	run -0 tenant check new
	assert_equal "$output" ok
}

@test "import and check name each function, collation, module and tokenizer that the server lacks" {
	sqlite3 a.db "CREATE TABLE d(a DEFAULT (app_id())); CREATE TABLE t(a, b); CREATE TABLE k(a CHECK (length(a)));
		CREATE VIEW v AS SELECT app_view(a) FROM t; CREATE TABLE c(a COLLATE rtrim);
		CREATE TRIGGER g AFTER UPDATE OF b ON t BEGIN SELECT app_update(); END;
		CREATE TRIGGER h AFTER DELETE ON t BEGIN SELECT app_delete(); END;
		CREATE VIEW w AS SELECT 1 AS a; CREATE TRIGGER j INSTEAD OF INSERT ON w BEGIN SELECT app_instead(); END;
		CREATE VIRTUAL TABLE f5 USING fts5(a, tokenize=porter); CREATE VIRTUAL TABLE f4 USING fts4(a, tokenize=porter);
		PRAGMA writable_schema = ON;
		INSERT INTO sqlite_schema VALUES ('table', 'm', 'm', 0, 'CREATE VIRTUAL TABLE m USING app_module(a)');
		UPDATE sqlite_schema SET sql = replace(replace(replace(sql, 'rtrim', 'app_order'), 'length', 'app_check'),
			'porter', 'app_' || name)"
	run -0 tenant import app a.db
	imported=$output
	run -1 tenant check app
	for name in id view update delete instead order check module f5 f4; do
		wait_for_log "needs what this server lacks: [a-z ]+: app_$name"
		for text in "$imported" "$output"; do
			assert_matches "$text" "needs what this server lacks: [a-z ]+: app_$name"
		done
	done
	assert_contains "$output" "reading view v needs what this server lacks: no such function: app_view"
}

@test "a file whose index needs what the server lacks cannot be checked, and is refused by name" {
	sqlite3 a.db "CREATE TABLE t(a); CREATE INDEX i ON t(a COLLATE uint); INSERT INTO t VALUES (1)"
	run -1 tenant import app a.db
	assert_contains "$output" "no such collation sequence: uint"
}

@test "an imported file keeps double-quoted strings if a view or a trigger needs them, and only then" {
	local table='CREATE TABLE t(a CHECK (a <> "no"), b DEFAULT "d"); CREATE VIEW "v" AS SELECT "a" FROM "t";'
	sqlite3 plain.db "$table"
	run -0 tenant import plain plain.db
	assert_equal "$output $(shown plain .overrides)" "Imported plain.db as tenant plain {}"
	for event in "AFTER INSERT ON t" "BEFORE UPDATE OF b ON t" "AFTER DELETE ON t" "INSTEAD OF UPDATE ON v"; do
		rm -f a.db
		sqlite3 a.db "$table CREATE TRIGGER g $event BEGIN SELECT \"text\"; END"
		run -0 tenant import "t$((++n))" a.db
		assert_contains "$output" 'needs double_quoted_strings=on: no such column: "text"'
		assert_contains "$output" "double_quoted_strings is now on for this tenant"
		assert_equal "$(shown "t$n" .overrides)" '{"double_quoted_strings":"on"}'
	done
	in_tenant t4 must "UPDATE v SET a = 1"
	tenant import strict a.db double_quoted_strings=off
	in_tenant strict sql "UPDATE v SET a = 1"
	assert_error SQL_ERROR double_quoted_strings
}

@test "a state table that was spoilt is made again once its row is deleted" {
	must "CREATE TABLE t(a)"
	stop_mgd
	sqlite3 "$DATA/tenants/default/db.sqlite" "UPDATE sqlite_mg_state SET state = x'00'"
	run -1 mgctl sql "$DATA" "SELECT 1"
	assert_contains "$output" "delete the table's row"
	sqlite3 "$DATA/tenants/default/db.sqlite" "DELETE FROM sqlite_mg_state"
	assert_equal "$(value default "INSERT INTO t VALUES (7) RETURNING a")" 7
}

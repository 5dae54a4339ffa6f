#!/usr/bin/env bats
# Where plain SQLite would lose data in silence: double quotes, DROP TABLE, and pragmas on their own.
load ../lib/fixture
load helpers

# family [KEY]: a parent p, and a child c with that foreign key clause and one row.
family() {
	must "CREATE TABLE p(id INTEGER PRIMARY KEY); CREATE TABLE c(p ${1:-REFERENCES p ON DELETE CASCADE});
		INSERT INTO p VALUES (1), (2); INSERT INTO c VALUES (1)"
}

@test "a name in double quotes is never a string, and the error names the setting" {
	must "CREATE TABLE q(status); INSERT INTO q VALUES ('paid'); CREATE TABLE new(status, note);
		CREATE VIEW v AS SELECT \"nope\" FROM q"
	refused SQL_ERROR 'setting double_quoted_strings at line 1' \
		"DELETE FROM q WHERE \"statuss\" <> 'paid'" 'INSERT INTO new SELECT "status", "note" FROM q' \
		'CREATE TABLE t(a CHECK ("b" > 0))' 'CREATE TABLE t(a, b AS ("c"))' 'CREATE INDEX i ON q("nope")' \
		'CREATE INDEX i ON q(status) WHERE "nope"' 'ALTER TABLE q ADD n CHECK (("m") > 0)' \
		'ALTER TABLE main."q" ADD COLUMN "n" TEXT CHECK (n > 0) GENERATED ALWAYS AS (upper("statuss"))' \
		'ALTER TABLE main.q ADD n CHECK (q.n > 0 AND q.status <> "statuss")' \
		'ALTER TABLE q ADD n CHECK (rowid > 0 AND "statuss" > 0)' \
		'ALTER TABLE q ADD CONSTRAINT k CHECK ("nope" > 0)' 'SELECT * FROM v'
	sql 'SELECT nope FROM q'
	assert_error SQL_ERROR 'no such column: nope at line 1'
	gives 'ALTER TABLE q ADD "n" CHECK ("q"."n" <> "status"); ALTER TABLE q ADD u AS (upper("status"));
		SELECT * FROM q' '[{"status":"paid","n":null,"u":"PAID"}]'
	refused SQL_ERROR double_quoted_strings 'VACUUM; CREATE INDEX i ON q("nope")' \
		'ALTER TABLE q ADD z; CREATE INDEX i ON q("nope")'
}

@test "double_quoted_strings is one tenant's, and reaches an open session and its cached statements" {
	create_tenant other
	use_session
	mgctl tenant set "$DATA" default double_quoted_strings=on
	gives 'SELECT "x" AS a' '[{"a":"x"}]'
	must 'CREATE TABLE t(a); ALTER TABLE t ADD b AS ("x"); CREATE INDEX i ON t(a) WHERE a = "x"'
	apart in_tenant other refused SQL_ERROR double_quoted_strings 'SELECT "x" AS a'
	mgctl tenant set "$DATA" default double_quoted_strings=off
	refused SQL_ERROR double_quoted_strings 'SELECT "x" AS a'
}

@test "stored tables and indexes with such strings are used, altered and vacuumed with the setting off" {
	mgctl tenant set "$DATA" default double_quoted_strings=on
	must 'CREATE TABLE t(a DEFAULT "new" CHECK (a <> "bad"), b AS (a || "!"), c); CREATE TABLE u(a, b);
		CREATE INDEX i ON t(c || "x") WHERE a = "new"; CREATE VIRTUAL TABLE f USING fts5(a)'
	mgctl tenant set "$DATA" default double_quoted_strings=off
	must 'INSERT INTO t DEFAULT VALUES; VACUUM; REINDEX; ALTER TABLE t ADD d; ALTER TABLE f RENAME TO g;
		ALTER TABLE t RENAME TO s; ALTER TABLE s ALTER a SET NOT NULL'
	mgctl tenant backup "$DATA" default "$BATS_TEST_TMPDIR/copy"
	must 'BEGIN; ALTER TABLE u DROP b; ROLLBACK; ALTER TABLE s RENAME c TO e'
	gives 'SELECT a, b FROM s' '[{"a":"new","b":"new!"}]'
	refused CONSTRAINT_FAILED CHECK "INSERT INTO s(a) VALUES ('bad')"
}

@test "a DROP TABLE that would delete or change another table's rows is refused" {
	local key
	for key in 'REFERENCES p ON DELETE CASCADE' 'REFERENCES "P"(ID) ON DELETE SET NULL' \
		'DEFAULT 2 REFERENCES p ON DELETE SET DEFAULT' \
		'TEXT REFERENCES p ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED'; do
		family "$key"
		refused CONSTRAINT_FAILED 'cannot drop table p: that would delete or change rows of c (ON DELETE' \
			'DROP TABLE p' 'drop table if exists main.[P]' 'BEGIN; PRAGMA foreign_keys = OFF; DROP TABLE p; COMMIT' \
			'BEGIN DEFERRED; PRAGMA defer_foreign_keys = ON; DROP TABLE p; COMMIT'
		assert_contains "$BODY" 'PRAGMA foreign_keys = OFF in the same request or session'
		gives 'PRAGMA foreign_keys = OFF; DROP TABLE p; SELECT p + 0 AS p FROM c' '[{"p":1}]'
		must 'DROP TABLE c'
	done
}

@test "that holds however the key matches, and for temporary tables" {
	local script
	for script in \
		"CREATE TABLE p(k PRIMARY KEY); CREATE TABLE c(k TEXT REFERENCES p ON DELETE CASCADE);
			INSERT INTO p VALUES (1), ('1'); INSERT INTO c VALUES (1);
			PRAGMA foreign_keys = OFF; DELETE FROM p WHERE k = '1'; PRAGMA foreign_keys = ON" \
		"CREATE TABLE p(k INTEGER PRIMARY KEY); CREATE TABLE c(k REFERENCES p ON DELETE CASCADE);
			INSERT INTO p VALUES (1); INSERT INTO c VALUES ('1')" \
		"CREATE TABLE p(a COLLATE NOCASE, [b\"], PRIMARY KEY ([b\"], a)) WITHOUT ROWID;
			CREATE TABLE c(x, y, PRIMARY KEY (x), FOREIGN KEY (x, y) REFERENCES p ON DELETE CASCADE) WITHOUT ROWID;
			INSERT INTO p VALUES ('a', 1); INSERT INTO c VALUES (1, 'A')" \
		"CREATE TABLE p(id INTEGER PRIMARY KEY, up UNIQUE REFERENCES p ON DELETE SET NULL);
			CREATE TABLE c(up REFERENCES p(up) ON UPDATE CASCADE);
			INSERT INTO p VALUES (1, NULL), (2, 1); INSERT INTO c VALUES (1)" \
		"CREATE TEMP TABLE p(k PRIMARY KEY); CREATE TEMP TABLE c(k REFERENCES p ON DELETE CASCADE);
			INSERT INTO p VALUES (1); INSERT INTO c VALUES (1)"; do
		refused CONSTRAINT_FAILED 'change rows of c' "$script; DROP TABLE p"
		must 'DROP TABLE IF EXISTS c; DROP TABLE IF EXISTS p'
	done
	must 'CREATE TABLE p(id INTEGER PRIMARY KEY, up REFERENCES p ON DELETE CASCADE); CREATE TABLE log(id);
		CREATE TRIGGER gone AFTER DELETE ON p BEGIN DELETE FROM log WHERE id = old.id; END;
		INSERT INTO p VALUES (1, NULL), (2, 1); INSERT INTO log VALUES (2)'
	refused CONSTRAINT_FAILED 'the tables that its triggers write' 'DROP TABLE p'
	gives 'DROP TRIGGER gone; DROP TABLE p; SELECT * FROM log' '[{"id":2}]'
}

@test "a DROP TABLE that changes no other rows works, and a refused one leaves its transaction open" {
	family 'UNIQUE REFERENCES p ON DELETE CASCADE'
	must 'CREATE TABLE grand(c REFERENCES c(p) ON DELETE CASCADE); INSERT INTO grand VALUES (1);
		CREATE TABLE odd(p REFERENCES p(missing) ON DELETE CASCADE);
		PRAGMA foreign_keys = OFF; INSERT INTO c VALUES (NULL), (7); INSERT INTO odd VALUES (1)'
	must 'CREATE TEMP TABLE p(id PRIMARY KEY); INSERT INTO p VALUES (1); EXPLAIN DROP TABLE main.p; DROP TABLE p'
	use_session
	must 'BEGIN; CREATE TABLE kept(a)'
	refused CONSTRAINT_FAILED 'rows of c' 'DROP TABLE p'
	refused CONSTRAINT_FAILED 'rows of grand' 'DROP TABLE c'
	must 'DELETE FROM c WHERE p = 1; DROP TABLE p; COMMIT'
	gives 'SELECT p FROM c UNION ALL SELECT p FROM odd UNION ALL SELECT a FROM kept' '[{"p":null},{"p":7},{"p":1}]'
}

@test "a virtual table is not dropped if rows that refer to its shadow tables would go too" {
	must "CREATE VIRTUAL TABLE f USING fts5(a); CREATE VIRTUAL TABLE f_r USING rtree(id, a, b);
		INSERT INTO f VALUES ('x'); INSERT INTO f_r VALUES (1, 1, 1);
		CREATE TABLE c(f REFERENCES f_content(id) ON DELETE CASCADE);
		CREATE TABLE d(r REFERENCES f_r_rowid(rowid) ON DELETE SET NULL);
		INSERT INTO c VALUES (1); INSERT INTO d VALUES (1)"
	refused CONSTRAINT_FAILED 'rows of c' 'DROP TABLE F'
	refused CONSTRAINT_FAILED 'rows of d' 'DROP TABLE f_r'
	must 'DELETE FROM c; DROP TABLE f'
	gives 'PRAGMA foreign_keys = OFF; DROP TABLE f_r; SELECT r FROM d' '[{"r":1}]'
}

@test "SQLAlchemy can read the isolation level, which no one can lower" {
	gives 'PRAGMA read_uncommitted' '[{"read_uncommitted":0}]'
	refused NOT_AUTHORIZED read_uncommitted 'PRAGMA read_uncommitted = 1'
}

@test "a DROP TABLE is judged by the tables as they are when it gets the turn" {
	local id
	id=$(new_id)
	use_session
	must BEGIN
	family
	apart sql_start "$id" 'DROP TABLE IF EXISTS p'
	apart wait_for_state "$id" queued
	must COMMIT
	apart wait_for_end "$id"
	assert_json .terminal_error.code CONSTRAINT_FAILED
	gives 'SELECT p FROM c' '[{"p":1}]'
}

@test "after foreign_keys = OFF inside a transaction, no action of a foreign key takes effect" {
	local off='BEGIN; PRAGMA foreign_keys = OFF'
	must 'CREATE TABLE p(id INTEGER PRIMARY KEY, up REFERENCES p ON DELETE CASCADE);
		CREATE TABLE c(p REFERENCES p ON DELETE CASCADE ON UPDATE SET NULL); CREATE TABLE bell(x); CREATE TABLE log(x);
		CREATE TRIGGER ring AFTER INSERT ON bell BEGIN DELETE FROM p WHERE id = new.x; END;
		CREATE TRIGGER note AFTER INSERT ON log BEGIN DELETE FROM bell; END;
		INSERT INTO p VALUES (1, NULL), (2, NULL), (3, 2), (4, NULL); INSERT INTO c VALUES (1); INSERT INTO bell VALUES (0)'
	refused CONSTRAINT_FAILED 'Put the pragma before BEGIN' \
		"$off; "{'DELETE FROM p WHERE id = '{1,2},'UPDATE p SET id = 9 WHERE id = 1'}'; COMMIT' \
		"$off; "{'REPLACE INTO p VALUES (1, NULL)','INSERT INTO bell VALUES (1)'}'; COMMIT'
	must "$off; DELETE FROM p WHERE id = 4; INSERT INTO log VALUES (1); COMMIT"
	gives 'SELECT p, (SELECT count(*) FROM p) AS n FROM c' '[{"p":1,"n":3}]'
	must "$off; PRAGMA foreign_keys = ON; DELETE FROM p WHERE id = 2; COMMIT; $off; COMMIT; DELETE FROM p"
	gives 'SELECT p FROM c' '[]'
}

@test "outside a session, a pragma that would affect nothing before it ends is refused" {
	family
	refused SQL_ERROR 'PRAGMA foreign_keys would have no effect' 'PRAGMA foreign_keys=OFF' \
		'/* ; */ pragma main."Foreign_Keys"(0);;' "PRAGMA foreign_keys = 'no'" 'PRAGMA foreign_keys = of' \
		'PRAGMA journal_mode = WAL; PRAGMA foreign_keys = false; PRAGMA cache_size = -9' \
		'DELETE FROM c; PRAGMA foreign_keys = OFF'
	assert_contains "$BODY" 'or use a session'
	refused SQL_ERROR 'would have no effect' 'PRAGMA trusted_schema = OFF' 'PRAGMA case_sensitive_like = 1' \
		'PRAGMA '{defer_foreign_keys,ignore_check_constraints,legacy_alter_table}' = TRUE' \
		'PRAGMA foreign_keys = ON; PRAGMA '{recursive_triggers,reverse_unordered_selects}' = yes'
	sql 'PRAGMA foreign_keys = OFF' '{"atomic": true}'
	assert_error SQL_ERROR 'would have no effect'
	http POST /sql '{"batch": [{"sql": "DELETE FROM c"}, {"sql": "PRAGMA foreign_keys = OFF"}]}'
	assert_error SQL_ERROR 'would have no effect'
	gives 'SELECT p FROM c' '[{"p":1}]'
}

@test "a pragma is accepted if it is used, changes nothing, or is a session's" {
	family
	must 'PRAGMA foreign_keys = ON; PRAGMA recursive_triggers = 0; PRAGMA trusted_schema = 1; PRAGMA cache_size = 9'
	must 'PRAGMA foreign_keys = OFF; PRAGMA foreign_keys = ON'
	must "$(sqlite3 :memory: .dump)"
	gives 'PRAGMA foreign_keys = OFF; PRAGMA foreign_keys' '[{"foreign_keys":0}]'
	http POST /sql '{"batch": [{"sql": "PRAGMA foreign_keys = OFF"}, {"sql": "DELETE FROM p"}]}'
	assert_status 200
	gives 'SELECT p FROM c' '[{"p":1}]'

	mgctl tenant set "$DATA" default foreign_keys=off
	must 'PRAGMA foreign_keys = OFF'
	must 'PRAGMA foreign_keys = OFF; DROP TABLE p; PRAGMA foreign_keys = ON'
	refused SQL_ERROR "tenant's setting foreign_keys" 'PRAGMA foreign_keys = ON'
	use_session
	must 'PRAGMA foreign_keys = ON'
	gives 'PRAGMA foreign_keys' '[{"foreign_keys":1}]'
}

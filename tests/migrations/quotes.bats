#!/usr/bin/env bats
# Double-quoted strings in a migration.
load ../lib/fixture
load migrations

@test "double-quoted strings need their marker, which ends with its file, whose views and triggers work on" {
	local body=('CREATE TABLE t(a CHECK (a <> "bad")); CREATE TABLE log(a); CREATE VIEW v AS SELECT "a", "b" AS b FROM t;'
		'CREATE TRIGGER g AFTER INSERT ON t BEGIN INSERT INTO log VALUES ("seen"); END;' 'INSERT INTO t VALUES ("x");')
	put 1_old.sql "${body[@]}"
	put 2_rebuild.sql 'CREATE TABLE new(a, note);' 'INSERT INTO new SELECT "a", "note" FROM t;'
	migrate 1 up
	assert_report '.failures[] | [.file, (.message | test("-- mg:double-quoted-strings"))]' '["1_old.sql",true]'
	put 1_old.sql "${body[@]}" '-- mg:double-quoted-strings'
	migrate 1 up
	assert_report '.failures[] | [.file, .line, (.message | test("no such column: \"note\""))]' '["2_rebuild.sql",2,true]'
	must "INSERT INTO t VALUES ('y')"
	assert_db 'SELECT * FROM v; SELECT * FROM log' 'x|b y|b seen seen'
}

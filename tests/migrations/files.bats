#!/usr/bin/env bats
# What one file does to one tenant: transactions, foreign keys, deadlines and the ledger's rules.
load ../lib/fixture
load migrations

family() {
	put 1_family.sql 'CREATE TABLE parent(id INTEGER PRIMARY KEY, name);' \
		'CREATE TABLE child(note, parent REFERENCES parent ON DELETE CASCADE);' \
		"INSERT INTO parent VALUES (1, 'a'), (2, 'b'); INSERT INTO child VALUES ('x', 1), ('y', 2);"
	migrate 0 up
}

# rebuild_parent [CONDITION] [FIRST LINE]
rebuild_parent() {
	put 2_rebuild.sql "${2-}" 'PRAGMA foreign_keys=OFF;' 'CREATE TABLE new(id INTEGER PRIMARY KEY, name NOT NULL);' \
		"INSERT INTO new SELECT * FROM parent WHERE ${1:-1};" 'PRAGMA foreign_keys=ON;' 'DROP TABLE parent;' \
		'ALTER TABLE new RENAME TO parent;'
}

@test "rebuilding a parent keeps its children, and losing one fails the file" {
	family
	rebuild_parent 'id = 1'
	migrate 1 up
	assert_report '.failures[] | [.code, .file, .line, (.message | test("rows of child .* of parent"))]' \
		'["CONSTRAINT_FAILED","2_rebuild.sql",null,true]'
	assert_db 'SELECT count(*) FROM parent' 2
	rebuild_parent
	migrate 0 up
	assert_db 'SELECT * FROM child' 'x|1 y|2'
	sql "INSERT INTO child VALUES ('z', 3)"
	assert_error CONSTRAINT_FAILED
}

@test "old orphans pass, also through a rebuild and a rename, but cannot be traded for new ones" {
	family
	must "PRAGMA foreign_keys=OFF; INSERT INTO child VALUES ('old', 7);
		CREATE TABLE odd(x REFERENCES parent(name)); INSERT INTO odd VALUES ('a')"
	put 2_move.sql 'CREATE TABLE kid(parent TEXT REFERENCES parent, note);' \
		'INSERT INTO kid SELECT parent, note FROM child ORDER BY 1 DESC;' 'DROP TABLE child;'
	migrate 0 up
	put 3_bad.sql 'UPDATE kid SET parent = 8 WHERE parent = 7;'
	migrate 1 up
	put 3_bad.sql "INSERT INTO kid VALUES (7, 'twin');"
	migrate 1 up
	put 3_bad.sql 'ALTER TABLE kid ADD COLUMN other REFERENCES parent DEFAULT 9;'
	migrate 1 up
	assert_report '.failures[].code' CONSTRAINT_FAILED
	assert_db 'SELECT parent FROM kid' '7 2 1'
}

@test "without a transaction, orphans are still compared with the start of the file" {
	family
	rebuild_parent 'id = 1' '-- mg:no-transaction'
	migrate 1 up
	migrate 1 up
	assert_report '.failures[].code' CONSTRAINT_FAILED
	echo 'DELETE FROM child WHERE parent = 2;' >>"$DIR/2_rebuild.sql"
	migrate 0 up
	assert_db 'SELECT * FROM child' 'x|1'
}

@test "a file's own BEGIN and COMMIT commit nothing before its ledger row" {
	put 1_a.sql 'PRAGMA journal_mode=WAL;' 'BEGIN TRANSACTION;' 'CREATE TABLE a(x);' 'COMMIT;' \
		'SAVEPOINT s; CREATE TABLE b(x); ROLLBACK TO s; RELEASE s;' 'SELECT x,' '  y FROM a;'
	migrate 1 up
	assert_report '.tenants[].error | [.code, .message, .line, .committed]' '["SQL_ERROR","no such column: y",7,false]'
	assert_tables ''
	sed -i 's/ y / x /' "$DIR/1_a.sql"
	migrate 0 up
	assert_tables a
	query_status "$(file_sql 'SELECT query_id FROM sqlite_mg_migrations')"
	assert_json '[.status, .committed_statements]' '["committed",1]'
}

@test "the server's pragmas are skipped, but never with the statement after a missing semicolon" {
	put 1_a.sql "PRAGMA encoding = 'UTF-8'; PRAGMA page_size(8192); PRAGMA main.auto_vacuum = INCREMENTAL;" \
		'PRAGMA cache_size = -2000; PRAGMA locking_mode = NORMAL; PRAGMA journal_mode; CREATE TABLE a(x);'
	for pragma in 'foreign_keys = OFF' 'journal_mode = WAL' 'cache_size(9)' foreign_keys 'legacy_alter_table = OFF'; do
		put 2_b.sql "PRAGMA $pragma" 'CREATE TABLE b(x);'
		migrate 1 up
		assert_report '.failures[] | [.file, .line, .message]' '["2_b.sql",2,"near \"CREATE\": syntax error"]'
	done
	assert_ledger 1
}

@test "a parameter fails its file, and is never written as NULL" {
	put 1_a.sql "CREATE TABLE a(x); INSERT INTO a VALUES (':kept?');"
	for parameter in "\$OWNER" :owner '?'; do
		put 2_b.sql '' "UPDATE a SET x = $parameter;"
		migrate 1 up
		assert_report '.failures[] | "\(.line) \(.message | split(";")[0])"' "2 no value for parameter $parameter"
	done
	assert_db 'SELECT x FROM a' ':kept?'
}

@test "a file without a transaction resumes at the first statement that did not commit" {
	put 1_a.sql '-- mg:no-transaction' 'PRAGMA case_sensitive_like = ON;' 'CREATE TABLE log(n);' \
		'INSERT INTO log VALUES (1);' 'VACUUM;' 'BEGIN;' 'INSERT INTO log VALUES (2);' \
		'INSERT INTO wrong VALUES (3);' 'COMMIT;' "INSERT INTO log VALUES ('a' LIKE 'A');"
	migrate 1 up
	assert_report '.tenants[].error | [.line, .committed]' '[8,true]'
	assert_db 'SELECT n FROM log' 1
	migrate 0 status
	assert_report '.versions[] | [.version, .partial]' '[null,"1_a.sql"]'
	sed -i 's/wrong/log/; s/VALUES (1)/VALUES (9)/' "$DIR/1_a.sql"
	migrate 1 up
	assert_report '.failures[].message | test("first 4 statements were applied, and have changed")' true
	sed -i 's/VALUES (9)/VALUES (1)/' "$DIR/1_a.sql"
	migrate 0 up
	assert_db 'SELECT n FROM log' '1 2 3 0'
	assert_ledger 1
}

@test "a file does not see the temporary tables and settings of the one before it" {
	put 1_a.sql 'CREATE TABLE log(n);' 'CREATE TEMP TABLE log(n);' 'PRAGMA case_sensitive_like = ON;'
	put 2_b.sql "INSERT INTO log VALUES ('a' LIKE 'A');"
	migrate 0 up
	assert_db 'SELECT n FROM log' 1
}

@test "a file is tenant SQL: it cannot reach the ledger or another file" {
	put 1_a.sql 'CREATE TABLE a(x);'
	for text in 'DELETE FROM sqlite_mg_migrations;' "ATTACH '$BATS_TEST_TMPDIR/other' AS other;"; do
		put 2_b.sql "$text"
		migrate 1 up
		assert_report '.failures[].code' NOT_AUTHORIZED
	done
	assert_ledger 1
}

@test "each statement has its own deadline, which mg:timeout sets up to max_migration_timeout" {
	put 1_a.sql 'CREATE TABLE slow(x); INSERT INTO slow VALUES (1);' "$SPIN"
	migrate 1 up --timeout 200ms
	assert_report '.failures[].code' DEADLINE_EXCEEDED
	put 1_a.sql 'CREATE TABLE slow(x); INSERT INTO slow VALUES (1);' '-- mg:timeout 50ms' "$SPIN"
	migrate 1 up
	assert_report '.failures[] | [.code, .line]' '["DEADLINE_EXCEEDED",3]'

	put 1_a.sql 'CREATE TABLE slow(x); INSERT INTO slow VALUES (1);' '-- mg:timeout 2h' "$SPIN"
	for limit in 24h:7200 1h:3600; do
		http POST /admin/reload "{\"max_migration_timeout\": \"${limit%:*}\"}"
		migrate_start --timeout 1m
		wait_until running default pid
		left=$(($(running default deadline_ms_remaining) / 1000))
		((left <= ${limit#*:} && left > ${limit#*:} - 100))
		mgctl kill "$DATA" "$(running default query_id)"
		migrate_finish 1
		assert_report '.failures[] | [.code, .line]' '["QUERY_CANCELLED",3]'
	done
	assert_tables ''
}

@test "an older version that appears is refused until it is asked for; so is a missing file" {
	put 1_a.sql 'CREATE TABLE a(x);' && put 3_c.sql 'CREATE TABLE c(x);'
	migrate 0 up
	put 2_b.sql 'CREATE TABLE b(x);' && put 4_d.sql 'CREATE TABLE d(x);'
	migrate 1 up
	assert_report '.failures[] | [.file, (.message | test("--allow-out-of-order"))]' '["2_b.sql",true]'
	assert_ledger '1 3'
	migrate 0 up --allow-out-of-order
	assert_ledger '1 3 2 4'
	rm "$DIR/2_b.sql"
	migrate 1 up
	assert_report '.failures[] | [.file, (.message | test("--allow-missing"))]' '["2_b.sql",true]'
	migrate 0 up --allow-missing
}

@test "a corrected file needs --accept-changed once, and status shows who ran which text" {
	create_tenants acme zeta
	put 1_users.sql 'CREATE TABLE users(email);'
	migrate 0 up --all
	in_tenant acme must "INSERT INTO users VALUES ('a'), ('a')"
	put 2_unique.sql 'CREATE UNIQUE INDEX by_email ON users(email);'
	migrate 1 up --all
	put 2_unique.sql 'DELETE FROM users WHERE rowid NOT IN (SELECT min(rowid) FROM users GROUP BY email);' \
		'CREATE UNIQUE INDEX by_email ON users(email);'
	migrate 1 up --all
	assert_report '[.stopped, (.failures[] | .file, (.message | test("--accept-changed 2")))]' '["changed","2_unique.sql",true]'
	assert_ledger 1 acme
	migrate 0 up --all --accept-changed 2
	assert_ledger '1 2' acme
	assert_ledger '1 2 2:accepted' zeta
	migrate 0 up --all
	migrate 0 status --all
	assert_report '[.texts[] | [.file, .present, .tenants]]' \
		'[["2_unique.sql",true,["acme"]],["2_unique.sql",false,["default","zeta"]]]'
}

@test "the routes check the ledger's state, the caller and the body" {
	local file='"version": "1", "name": "a", "checksum": "c", "statements": 1'
	http POST /admin/migrations/apply "{\"state\": \"empty\", $file, \"steps\": [\"CREATE TABLE a(x)\", \"COMMIT\"]}"
	assert_error SQL_ERROR
	http POST /admin/migrations/apply "{\"state\": \"empty\", $file, \"steps\": [7]}"
	assert_error INVALID_QUERY_OPTIONS
	http POST /admin/migrations/apply "{\"state\": \"empty\", $file, \"steps\": [\"CREATE TABLE a(x)\"]}"
	assert_json '[.stale, .outcome.committed]' '[null,true]'
	http POST /admin/migrations/apply "{\"state\": \"empty\", $file, \"steps\": [\"CREATE TABLE b(x)\"]}"
	assert_json '[.stale, .outcome.committed, .ledger[].name]' '[true,false,"a"]'
	http POST /admin/migrations/copy '{}'
	assert_error INVALID_QUERY_OPTIONS session
	as_token "$(mgctl token create "$DATA" --tenant default)" http POST /admin/migrations/read '{}'
	assert_status 403
	assert_tables a
}

@test "a tenant's limits hold for a file, but not for its ledger row or its answer" {
	put 1_a.sql 'CREATE TABLE a(x);'
	migrate 0 up
	mgctl tenant set "$DATA" default max_db_size=4KiB max_output_size=16B max_request_size=8KiB
	put 2_b.sql 'INSERT INTO a VALUES (zeroblob(100000));'
	migrate 1 up
	assert_report '.failures[] | [.code, .line]' '["STORAGE_LIMIT_EXCEEDED",1]'
	put 2_b.sql "SELECT '$(printf %010000d 0)';"
	run -1 mgctl migrate up "$DATA" "$DIR" --all
	assert_contains "$output" '2_b.sql is larger than max_request_size'
	put 2_b.sql 'DELETE FROM a;'
	migrate 0 up
}

@test "a ledger of a newer format is refused" {
	put 1_a.sql 'CREATE TABLE a(x);'
	migrate 0 up
	stop_mgd
	sqlite3 "$DATA/tenants/default/db.sqlite" 'UPDATE sqlite_mg_migrations SET format = 3'
	migrate 1 up
	assert_report '.failures[].message' 'its migration ledger has format 3, which needs a newer Mudguard'
}

#!/usr/bin/env bats
# Files that would do harm, or could not be sent.
load ../lib/fixture
load migrations

# breaks MESSAGE LINE...: this second file fails with that, and changes nothing.
breaks() {
	put 2_b.sql "${@:2}"
	migrate 1 up
	assert_contains "$(jq -r '.failures[].message' "$REPORT")" "$1"
	assert_ledger 1
}

@test "a file that breaks a foreign key, a view, a trigger or a search fails, and names it" {
	put 1_a.sql 'CREATE TABLE p(id INTEGER PRIMARY KEY, code); CREATE UNIQUE INDEX codes ON p(code);' \
		'CREATE TABLE c(p REFERENCES p); CREATE TABLE d(code REFERENCES p(code));' \
		'CREATE TABLE log(n); CREATE TABLE t(x); CREATE VIEW v AS SELECT x FROM t;' \
		'CREATE TRIGGER noted AFTER UPDATE OF x ON t BEGIN INSERT INTO log VALUES (1); END;' \
		'CREATE TRIGGER into_v INSTEAD OF INSERT ON v BEGIN SELECT 1; END;' \
		'CREATE TABLE docs(body); CREATE VIRTUAL TABLE f USING fts5(body, content=docs);'
	migrate 0 up
	breaks 'writing to table c worked before this migration, and now fails: no such table: main.old' \
		'ALTER TABLE p RENAME TO old; CREATE TABLE p(id INTEGER PRIMARY KEY, code UNIQUE); DROP TABLE old;'
	breaks 'writing to table d worked before' 'DROP INDEX codes;'
	breaks 'reading view v worked before' 'DROP TABLE t;'
	breaks 'writing to table t worked before' 'ALTER TABLE log ADD COLUMN m;'
	breaks 'reading table f worked before' 'DROP TABLE docs;'
	breaks 'writing to table log worked before' 'CREATE TRIGGER bad AFTER DELETE ON log BEGIN SELECT old.z; END;'
	put 2_b.sql '-- mg:allow-broken-schema' 'DROP TABLE log;'
	put 3_c.sql 'DROP TRIGGER into_v; DROP TABLE c;'
	migrate 0 up
}

@test "a file without a transaction is held to the schema that it began with, also when resumed" {
	put 1_a.sql 'CREATE TABLE t(x); CREATE VIEW v AS SELECT x FROM t;'
	put 2_b.sql '-- mg:no-transaction' 'DROP TABLE t;' 'CREATE TABLE t(y);'
	migrate 1 up
	migrate 1 up
	assert_contains "$(<"$REPORT")" 'reading view v worked before'
	sed -i 's/(y)/(x)/' "$DIR/2_b.sql"
	migrate 0 up
}

@test "a file beyond max_request_size is refused once, unless nobody needs it or it fits" {
	stop_mgd
	start_mgd --set max_request_size=8KiB
	create_tenants a b
	put 1_a.sql 'CREATE TABLE a(x);'
	put 2_big.sql "INSERT INTO a VALUES ('$(printf %010000d 0)');"
	mgctl tenant set "$DATA" a max_request_size=1MiB
	run -1 mgctl migrate up "$DATA" "$DIR" --all
	assert_contains "$output" '2_big.sql is larger than max_request_size, which is 8KiB for b'
	assert_equal "$(in_tenant a scalar 'SELECT count(*) FROM sqlite_schema')" 0
	migrate 0 up --tenant a
	mgctl tenant set "$DATA" a max_request_size=8KiB
	put 3_c.sql 'CREATE TABLE c(x);'
	migrate 0 up --tenant a
	assert_ledger '1 2 3' a
}

@test "a file is refused once if only one tenant's limit is too low, also for what surrounds its SQL" {
	local i
	create_tenants a b
	mgctl tenant set "$DATA" b max_request_size=8KiB
	put 1_a.sql '-- mg:no-transaction' 'CREATE TABLE a(x);'
	for i in {1..150}; do echo "INSERT INTO a VALUES ($i);"; done >>"$DIR/1_a.sql"
	for choice in --all '--tenant a --tenant b'; do
		# shellcheck disable=SC2086 # several words
		run -1 mgctl migrate up "$DATA" "$DIR" $choice
		assert_contains "$output" '1_a.sql is larger than max_request_size, which is 8KiB for b'
		assert_equal "$(in_tenant a scalar 'SELECT count(*) FROM sqlite_schema')" 0
	done
}

#!/usr/bin/env bats
# Other tools' directories and ledgers, as they are.
# shellcheck disable=SC2016 # placeholders are meant literally
load ../lib/fixture
load migrations

@test "goose: up sections, triggers, NO TRANSACTION and the environment" {
	put 00001_users.sql '-- +goose Up' 'CREATE TABLE users(name, n);' '-- +goose StatementBegin' \
		'create trigger count_up after insert on users begin' \
		"  update users set n = case when name = 'x;y' then 1 else 2 end;" '  update users set n = n * 10;' \
		'end;' '-- +goose StatementEnd' '-- +goose Down' "this can't be undone" 'DROP TABLE users;'
	put 00002_seed.sql '-- +goose NO TRANSACTION' '-- +goose up' "INSERT INTO users(name) VALUES ('x;y');" \
		'VACUUM;' '-- +goose ENVSUB ON' "INSERT INTO users(name) VALUES ('\${WHO}\${NOBODY:-!}\$\$');" \
		'-- +goose ENVSUB OFF' "INSERT INTO users(name) VALUES ('\${WHO}" "-- +goose Down');"
	put helpers.go 'package migrations'
	WHO=ann migrate 0 up
	assert_db 'SELECT name, n FROM users' 'x;y|10 ann!$|20 ${WHO} -- +goose Down|20'
	assert_ledger '1 2'
}

@test "goose: the forms of a variable" {
	put 1_forms.sql '-- +goose Up' '-- +goose ENVSUB ON' 'CREATE TABLE t(x);' \
		'INSERT INTO t VALUES ('\''${WHO?a-b},${WHO:+c-d},${NOBODY+e},${EMPTY-f},${EMPTY:-g},\$WHO'\'');'
	WHO=ann EMPTY='' migrate 0 up
	assert_db 'SELECT x FROM t' 'ann,c-d,,,g,$WHO'
	for form in '${NOBODY?must-be-set}' '${NOBODY:-$WHO}'; do
		put 2_refused.sql '-- +goose Up' '-- +goose ENVSUB ON' "SELECT '$form';"
		WHO=ann refused "2_refused.sql:3: the placeholder $form has no value"
	done
}

@test "dbmate: several pairs, each with its own transaction option" {
	put 20240101120000_two.sql '-- migrate:up' 'CREATE TABLE a(x)' '-- migrate:down' 'DROP TABLE a;' \
		'-- migrate:up transaction:false' 'VACUUM;' '-- migrate:down' \
		'-- migrate:up' 'CREATE TABLE b(x);' 'INSERT INTO nowhere VALUES (1);' '-- migrate:down' 'DROP TABLE b;'
	migrate 1 up
	assert_report '.failures[] | [.line, .message]' '[10,"no such table: nowhere"]'
	assert_tables a
	sed -i s/nowhere/b/ "$DIR"/*
	migrate 0 up
	assert_tables 'a b'
}

@test "golang-migrate: numeric order from zero, and no down file" {
	put 0000_first.up.sql 'CREATE TABLE log(n); INSERT INTO log VALUES (0);'
	for n in 10 2 1; do
		put "${n}_next.up.sql" "INSERT INTO log VALUES ($n);"
		put "${n}_next.down.sql" 'DROP TABLE log;'
	done
	migrate 0 up --to 02
	assert_db 'SELECT n FROM log' '0 1 2'
	migrate 0 up
	assert_db 'SELECT n FROM log' '0 1 2 10'
	assert_report '.tenants[] | [.from, .version, .applied]' '["2","10",1]'
}

@test "Flyway: dotted versions, subfolders, placeholders, settings and repeatables" {
	put V1__log.sql 'CREATE TABLE log(n);'
	put V1_10__ten.sql "INSERT INTO log VALUES ('\${Who}');"
	put sub/V1.2__two.sql "INSERT INTO log VALUES ('\${flyway:filename}');"
	put U1.2__two.sql 'DROP TABLE log;'
	put V2__raw.sql "INSERT INTO log VALUES ('\${kept}'); VACUUM;"
	put V2__raw.sql.conf executeInTransaction=false 'placeholderReplacement = false'
	put R__view.sql 'DROP VIEW IF EXISTS v;' "CREATE VIEW v AS SELECT '\${who}';"
	refused 'V1_10__ten.sql:1: the placeholder ${Who} has no value'
	migrate 0 up --placeholder who=ann --to 1.10
	assert_ledger '1 1.2 1.10'
	migrate 0 up --placeholder who=ann
	migrate 0 up --placeholder who=ann
	assert_db 'SELECT n FROM log' 'V1.2__two.sql ann ${kept}'
	assert_ledger '1 1.2 1.10 2 R__view.sql'
	migrate 0 up --placeholder who=bob
	assert_db 'SELECT * FROM v' bob
	rm "$DIR"/V2__*
	migrate 0 up --placeholder who=ann
	assert_db 'SELECT * FROM v' bob
}

@test "Flyway: repeatables run in the order of their descriptions" {
	put V1__log.sql 'CREATE TABLE log(n);'
	for name in 1_a 10_a v v_2 v2 vB; do put "R__$name.sql" "INSERT INTO log VALUES ('$name');"; done
	migrate 0 up
	migrate 0 up
	assert_db 'SELECT n FROM log' '1_a 10_a v v_2 v2 vB'
}

@test "a comment about going down is prose where no down section can follow it" {
	put 1_a.sql '-- migrate: the first tables' 'CREATE TABLE a(' '-- down' 'x); -- down' '-- Down the line, b holds more' \
		'CREATE TABLE b(x);' '-- Down' '-- DROP TABLE b;'
	put 2_c.sql '-- +migrate Up' '-- +migrate StatementBegin' 'CREATE TABLE c(x);' '-- +migrate StatementEnd' \
		'-- Down' '-- +migrate Down' 'DROP TABLE c;'
	migrate 0 up
	assert_tables 'a b c'
}

@test "Prisma and Diesel: in the order of the folders' names" {
	create_tenants diesel
	put 0_init/migration.sql 'CREATE TABLE log(n);'
	put 20240101120000_b/migration.sql "INSERT INTO log VALUES ('b');"
	put 20240101120000_a/migration.sql "INSERT INTO log VALUES ('a');"
	put 3_late/migration.sql "INSERT INTO log VALUES ('c');"
	put migration_lock.toml 'provider = "sqlite"'
	migrate 0 up --to 0
	migrate 0 up
	assert_db 'SELECT n FROM log' 'a b c'
	rm -r "$DIR"
	put 2024-01-01-120000_log/up.sql 'CREATE TABLE log(n);'
	put 2024-01-01-120000_log/down.sql 'DROP TABLE log;'
	put 2024-02-01-120000_tidy/up.sql 'VACUUM;'
	put 2024-02-01-120000_tidy/metadata.toml 'run_in_transaction = false'
	migrate 0 up --tenant diesel
	assert_ledger '20240101120000 20240201120000' diesel
}

drizzle_directory() {
	put 0000_a.sql 'CREATE TABLE `a` (x)' '--> statement-breakpoint' 'CREATE TABLE b(x);--> statement-breakpoint'
	put 0001_c.sql 'CREATE TABLE c(x);'
	put meta/_journal.json '{"entries": [{"tag": "0000_a", "when": 1700}, {"tag": "0001_c", "when": 1800}]}'
}

@test "Drizzle: breakpoints, and a journal that must agree with the files" {
	drizzle_directory
	migrate 0 up
	assert_tables 'a b c'
	put 0002_stray.sql 'CREATE TABLE d(x);'
	refused '0002_stray.sql is not in meta/_journal.json'
}

@test "Atlas: an archive's checks and migration run, and its down.sql does not" {
	put 1_u.sql '-- atlas:txtar' '' '-- down.sql --' 'DROP TABLE u;' '-- migration.sql --' \
		'CREATE TABLE u(a); INSERT INTO u VALUES (1);'
	put 2_drop.sql '-- atlas:txtar' '' '-- checks/empty.sql --' '-- atlas:assert DS102' \
		'SELECT NOT EXISTS (SELECT 1 FROM u);' '-- migration.sql --' '-- atlas:txmode none' \
		'-- atlas:nolint' 'DROP TABLE u;' 'VACUUM;' '-- down.sql --' 'CREATE TABLE u(a);'
	migrate 1 up
	assert_report '.failures[] | [.line, .message]' '[5,"CHECK constraint failed: this check is not true"]'
	assert_tables u
	must 'DELETE FROM u'
	migrate 0 up
	assert_tables ''
}

@test "Atlas's delimiters and txmode, and sqlx's no-transaction" {
	put 1_a.sql '-- atlas:delimiter \n\n' '' 'CREATE TABLE t(' '' 'x) -- why' '' "INSERT INTO t VALUES ('a" '' "b')"
	put 2_b.sql '-- atlas:delimiter $$' '-- atlas:txmode none' '' \
		'CREATE TRIGGER r AFTER DELETE ON t BEGIN SELECT 1; END$$' 'VACUUM$$' "INSERT INTO t VALUES ('\$\$')"
	put 3_c.sql '-- no-transaction' 'INSERT INTO t VALUES (3);' 'VACUUM;' 'SELECT nothing_here;'
	migrate 1 up
	assert_report '.failures[] | [.file, .line]' '["3_c.sql",4]'
	assert_db 'SELECT x FROM t' 'a  b $$ 3'
}

@test "Atlas: an empty tenant starts from the last checkpoint, and the others skip it" {
	create_tenants old new
	put 1_a.sql 'CREATE TABLE a(x);'
	put 2_all.sql '-- atlas:checkpoint' '' 'CREATE TABLE a(x);'
	put 3_b.sql 'CREATE TABLE b(x);'
	put 4_all.sql '-- atlas:checkpoint v2' '' 'CREATE TABLE a(x); CREATE TABLE b(x);'
	put 5_c.sql 'CREATE TABLE c(x);'
	migrate 0 up --to 1 --tenant old
	migrate 0 up --to 3
	migrate 0 up --all
	migrate 0 up --all
	assert_counts '{"current":3}'
	assert_ledger '1 3 5' old
	assert_ledger '2 3 5'
	assert_ledger '4 5' new
}

@test "a down file under another tool's name is refused, not run beside its up" {
	local up down
	while read -r up down; do
		put "$up" 'CREATE TABLE u(a);'
		put "$down" 'DROP TABLE IF EXISTS u;'
		run -1 mgctl migrate up "$DATA" "$DIR" --all
		assert_contains "$output" "$down seems to undo $up"
		rm "$DIR/$up" "$DIR/$down"
	done <<-END
		1_u.sql 1_u_down.sql
		1_u_up.sql 1_u_DOWN.sql
		1-up.sql 1-down.sql
		0001.u.sql 0001.u.rollback.sql
		001.do.u.sql 001.undo.u.sql
	END
	put 1_u.sql 'CREATE TABLE u(a);'
	put 1_scale_down.sql 'CREATE TABLE v(a);'
	put 2_u_rollback.sql 'DROP TABLE u;'
	migrate 0 up
	assert_tables v
}

@test "files that share a number run in order of name, or in the journal's" {
	create_tenants new drizzle
	put 0001_log.sql 'CREATE TABLE log(n);'
	put 0002_b.sql "INSERT INTO log VALUES ('b');"
	migrate 0 up
	put 0002_a.sql "INSERT INTO log VALUES ('a');"
	migrate 1 up
	assert_report '.failures[].file' 0002_a.sql
	migrate 0 up --allow-out-of-order
	assert_db 'SELECT n FROM log' 'b a'
	migrate 0 up --tenant new --to 0002_a
	assert_ledger '1 2_a' new
	migrate 0 up --tenant new
	assert_db 'SELECT n FROM log' 'a b' new
	put 0000_c.sql "INSERT INTO log VALUES ('c');"
	put meta/_journal.json '{"entries": [{"tag": "0001_log"}, {"tag": "0002_b"}, {"tag": "0002_a"}, {"tag": "0000_c"}]}'
	migrate 0 up --tenant drizzle --to 2_b
	migrate 0 up --tenant drizzle
	assert_db 'SELECT n FROM log' 'b a c' drizzle
	rm -r "$DIR"/{meta,0000_c.sql,0002_a.sql}
	migrate 0 up --tenant new --allow-missing
	assert_db 'SELECT n FROM log' 'a b' new
}

@test "a byte-order mark, CRLF, and no last semicolon or newline change nothing" {
	local text=$'-- +goose Up\n-- mg:timeout 5s\nCREATE TABLE t(x);\nINSERT INTO t VALUES (\'a\nb\')' n=0 form
	create_tenants t1 t2 t3 t4
	put 1_a.sql "$text;"
	migrate 0 up
	for form in $'\xef\xbb\xbf'"$text;" "${text//$'\n'/$'\r\n'};"$'\r\n' "$text" "${text/(x)/( x /* why */ ) };; -- the end"; do
		printf %s "$form" >"$DIR/1_a.sql"
		migrate 0 up --tenant default "t$((++n))"
		assert_counts '{"migrated":1,"current":1}'
		assert_db 'SELECT hex(x) FROM t' 610A62 "t$n"
	done
}

# alone NAME PART LINE...: beside one good file, this one is refused.
alone() {
	rm -rf "$DIR"
	put "$GOOD" 'CREATE TABLE t(x);'
	put "$1" "${@:3}"
	refused "$2"
}

@test "what cannot run is refused by name before any tenant is touched" {
	GOOD=2_a.sql
	alone 02_b.sql '02_b.sql and 2_a.sql have the same version' ''
	alone 2_b.sql '2_a.sql and 2_b.sql have the same version' '-- +goose Up'
	alone 2_b.up.sql '2_a.sql and 2_b.up.sql have the same version' ''
	for comment in 'atlas:txmode all' 'atlas:import a.sql' 'atlas:assert oneof' 'migrate:up transaction:no' \
		'+migrate Up notransation' '+migrate Down later' '+gooseUp' 'mg:batch' 'mg:batch a b' 'mg:batch "a'; do
		alone 3_b.sql "3_b.sql:1: \"-- $comment\" is not a marker" "-- $comment" 'SELECT 1;'
	done
	alone 3_b.sql '3_b.sql:2: "-- seed.sql --" is not a marker' '-- atlas:txtar' '-- seed.sql --'
	alone 3_b.sql 'this archive has no line "-- migration.sql --"' '-- atlas:txtar' 'SELECT 1;'
	alone 3_b.sql '3_b.sql:3: checks must stand before' '-- atlas:txtar' '-- migration.sql --' '-- checks.sql --'
	alone 3_b.sql '3_b.sql:2: this marker must stand before the first' 'SELECT 1;' '-- atlas:checkpoint'
	alone 3_b.sql "3_b.sql:2: this marker must be the file's first line" '' '-- no-transaction'
	alone 3_b.sql '3_b.sql:2: a statement after mg:batch' '-- mg:batch t' 'UPDATE t SET x = 1 WHERE rowid >= :first;'
	alone 3_b.sql '3_b.sql:1: no statement follows' '-- mg:batch t'
	alone 3_b.sql '3_b.sql:3: a backfill commits as it goes' 'BEGIN;' '-- mg:batch t' 'SELECT :first, :last; COMMIT;'
	alone 3_b.sql '3_b.sql:1: this comment would hide' $'-- why\rCREATE TABLE a(x);'
	alone 3_seed.go '3_seed.go: Go migrations are not supported' 'package migrations'
	alone seed.sql 'seed.sql: it is not named like a migration' ''
	alone V3__b.sql "follow different tools' layouts" ''
	alone 3_b/readme '3_b: it holds neither' ''
	alone 3_b.sql '3_b.sql:2: VACUUM cannot run in a transaction; add the line "-- mg:no-transaction"' '' 'vacuum;'
	alone 3_b.sql '3_b.sql:1: a tenant'"'"'s journal_mode is always WAL' 'PRAGMA journal_mode = DELETE;'
	alone 3_b.sql '3_b.sql:1: a migration cannot roll itself back' 'BEGIN; ROLLBACK;'
	alone 3_b.sql '3_b.sql:1: "-- mg:timeout 10" is not a marker' '-- mg:timeout 10' 'SELECT 1;'
	alone 3_b.sql '3_b.sql:1: "-- +goose Dwon" is not a marker' '-- +goose Dwon'
	alone 3_b.sql '3_b.sql:2: "-- migrate:dwon" is not a marker' '-- migrate:up' '-- migrate:dwon'
	alone 3_b.sql '3_b.sql:2: "-- +migrate Dwon" is not a marker' '-- +migrate Up' '-- +migrate Dwon'
	alone 3_b.sql '3_b.sql:2: this comment seems to begin a down section' '-- migrate:up' '-- migrate: down' 'DROP TABLE a;'
	for comment in '-- Down' '--- DOWN ---' '-- +micrate Down' '-- //@UNDO' '---- create above / drop below ----'; do
		alone 3_b.sql '3_b.sql:3: this comment seems to begin a down section' '-- Up' 'CREATE TABLE a(x);' "$comment" 'DROP TABLE a;'
	done
	alone 3_b.sql '3_b.sql:2: no statement follows' 'SELECT 1;' '-- mg:timeout 1h'
	alone 3_b.sql '3_b.sql:1: this statement stands before' 'SELECT 1;' '-- migrate:up'
	alone 3_b.sql '3_b.sql:2: this quote is never closed' 'SELECT 1;' "SELECT 'a;"
	alone 3_b.sql '3_b.sql:2: this transaction is never committed' '-- mg:no-transaction' 'BEGIN; SELECT 1;'
	alone 3_b.sql '3_b.sql:2: this is not UTF-8' '' $'SELECT \'caf\xe9\';'
	GOOD=V1__a.sql
	alone V1.0__b.sql 'have the same version' ''
	alone V1__a.sql.conf 'executeInTransaction=no is not supported' executeInTransaction=no
	alone V1__a.sql.conf 'encoding=ISO-8859-1 is not supported' encoding=ISO-8859-1
	alone V2__Seed.java 'V2__Seed.java: migrations that are programs' ''
	alone afterMigrate.sql "afterMigrate.sql: Flyway's callbacks" ''
	alone B2__all.sql "B2__all.sql: Flyway's baseline migrations" ''
	rm "$DIR/B2__all.sql"
	refused 'no migration has the version "9"' --to 9
}

# adopts TENANT LEDGER SQL: a tenant that another tool left like this gets that ledger.
adopts() {
	create_tenants "$1"
	in_tenant "$1" must "CREATE TABLE a(x); CREATE TABLE b(x); $3"
	migrate 0 baseline --tenant "$1"
	migrate 0 up --tenant "$1"
	assert_ledger "$1:origin $2" "$1"
}

@test "baseline reads each tool's ledger" {
	put 01_a.sql 'CREATE TABLE a(x);' && put 02_b.sql 'CREATE TABLE b(x);' && put 03_c.sql 'CREATE TABLE c(x);'
	adopts goose '1:adopted 2:adopted 3' 'CREATE TABLE goose_db_version(id INTEGER PRIMARY KEY AUTOINCREMENT,
		version_id, is_applied); INSERT INTO goose_db_version(version_id, is_applied)
		VALUES (0, 1), (1, 1), (2, 1), (3, 1), (3, 0)'
	adopts golang-migrate '1:adopted 2:adopted 3' 'CREATE TABLE schema_migrations(version uint64, dirty bool);
		CREATE UNIQUE INDEX version_unique ON schema_migrations(version); INSERT INTO schema_migrations VALUES (2, 0)'
	adopts sqlx '1:adopted 2:adopted 3' 'CREATE TABLE _sqlx_migrations(version BIGINT PRIMARY KEY, success BOOLEAN);
		INSERT INTO _sqlx_migrations VALUES (1, TRUE), (2, TRUE)'
	adopts atlas '1:adopted 2:adopted 3' "CREATE TABLE atlas_schema_revisions(version text, type, applied, total);
		INSERT INTO atlas_schema_revisions VALUES ('.atlas_cloud_identifier', 2, 0, 0), ('02', 1, 0, 0)"
	migrate 0 up
	migrate 0 status --all
	assert_report '[.drift, [.versions[] | .version, (.tenants | length)]]' '[[],["3",5]]'

	rm -r "$DIR"
	put V1__a.sql 'CREATE TABLE a(x);' && put V2.1__b.sql 'CREATE TABLE b(x);' && put V3__c.sql 'CREATE TABLE c(x);'
	adopts flyway '1:adopted 2.1:adopted 3' "CREATE TABLE flyway_schema_history(installed_rank, version, type, success);
		INSERT INTO flyway_schema_history VALUES (1, '1.5', 'BASELINE', 1), (2, '2.1', 'SQL', 1),
		(3, NULL, 'SQL', 1), (4, '3', 'SQL', 1), (5, '3', 'UNDO_SQL', 1)"
	rm -r "$DIR"
	put 1_a/migration.sql 'CREATE TABLE a(x);' && put 2_c/migration.sql 'CREATE TABLE c(x);'
	adopts prisma '1_a:adopted 2_c' "CREATE TABLE _prisma_migrations(migration_name, finished_at, rolled_back_at);
		INSERT INTO _prisma_migrations VALUES ('1_a', 5, NULL), ('2_c', NULL, 6)"
	rm -r "$DIR"
	put 2024-01-01-120000_a/up.sql 'CREATE TABLE a(x);' && put 2024-01-02-120000_c/up.sql 'CREATE TABLE c(x);'
	adopts diesel '20240101120000:adopted 20240102120000' "CREATE TABLE __diesel_schema_migrations(version VARCHAR(50));
		INSERT INTO __diesel_schema_migrations VALUES ('20240101120000')"
}

# merged_late TOOL A B C LEDGER [HEADER]: the tool ran files A and C, and ledgers/ has its own export
# or sqlite3's dump of what it left. They are of dbmate 2, sql-migrate of 2019, Drizzle 0.44 and
# 1.0.0-rc.4, and wrangler 3.
merged_late() {
	put "$2" "${6-}" 'CREATE TABLE a(x);' && put "$3" "${6-}" 'CREATE TABLE b(x);' && put "$4" "${6-}" 'CREATE TABLE c(x);'
	create_tenants "$1"
	mgctl sql "$DATA" --tenant "$1" -f "$BATS_TEST_DIRNAME/ledgers/$1.sql"
	migrate 0 baseline --tenant "$1"
	migrate 0 up --tenant "$1" --allow-out-of-order
	assert_ledger "${1%[01]}:origin $5" "$1"
	rm -r "$DIR"
}

@test "baseline leaves a file that was merged late, in ledgers that the tools themselves wrote" {
	merged_late dbmate 01_a.sql 02_b.sql 03_c.sql '1:adopted 3:adopted 2' '-- migrate:up'
	merged_late sql-migrate 01_a.sql 02_b.sql 02_c.sql '1:adopted 2_c:adopted 2_b' '-- +migrate Up'
	merged_late wrangler 0002_a.sql 0002_b.sql 0002_c.sql '2_a:adopted 2_c:adopted 2_b'
	put meta/_journal.json '{"entries": [{"tag": "0000_a", "when": 1704067200123},
		{"tag": "0001_c", "when": 1709251200456}, {"tag": "0001_b", "when": 1706745600789}]}'
	merged_late drizzle0 0000_a.sql 0001_b.sql 0001_c.sql '0:adopted 1_c:adopted 1_b'
	merged_late drizzle1 {20240101000000_a,20240201000000_b,20240301000000_c}/migration.sql \
		'20240101000000_a:adopted 20240301000000_c:adopted 20240201000000_b'
}

@test "up refuses tables without a ledger; baseline adopts them, but not a dirty or an empty tenant" {
	put 1_a.sql 'CREATE TABLE a(x);' && put 2_b.sql 'CREATE TABLE b(x);'
	create_tenants old older
	in_tenant old must 'CREATE TABLE a(x); CREATE TABLE schema_migrations(version, dirty);
		INSERT INTO schema_migrations VALUES (2, 1)'
	in_tenant older must 'CREATE TABLE z(x)'
	migrate 1 up --tenant old older
	assert_report '.failures[] | [.tenants, (.message | test("migrate baseline"))]' '[["old","older"],true]'
	migrate 1 baseline --all
	assert_report '[.failures[].message | test("version 2 failed|no ledger of a known")]' '[true,true]'
	migrate 0 baseline --tenant older --to none
	migrate 0 baseline --all --to 1 --dry-run
	migrate 0 baseline --all --to 1
	assert_report '[.tenants[].result]' '["left_out","adopted","current"]'
	migrate 0 up --all
	assert_ledger 'version:origin 1:adopted 2' old
	assert_tables 'a b z' older
}

# next_is FILE REGEX [LINE]: in a directory with that file, "new" makes a path like this.
next_is() {
	rm -rf "$DIR"
	put "$1" "${3-}"
	MADE=$(mgctl migrate new "$DIR" 'Add ../users!')
	assert_matches "${MADE#"$DIR/"}" "^$2\$"
	[[ -f $MADE ]]
}

@test "new follows the directory's own layout" {
	assert_equal "$(mgctl migrate new "$DIR" first)" "$DIR/0001_first.sql"
	next_is 009_a.sql 010_Add_users.sql '-- +goose Up'
	assert_equal "$(<"$MADE")" $'-- +goose Up\n\n-- +goose Down'
	next_is 29990101120059_a.sql 29990101120100_Add_users.sql '-- migrate:up'
	assert_contains "$(<"$MADE")" '-- migrate:down'
	next_is 1_a.sql 2_Add_users.sql '-- +migrate Up'
	assert_equal "$(<"$MADE")" $'-- +migrate Up\n\n-- +migrate Down'
	next_is 9_a.up.sql 10_Add_users.up.sql
	[[ -f $DIR/10_Add_users.down.sql ]]
	next_is V1_9__a.sql V1_10__Add_users.sql
	next_is 0_init/migration.sql '20[0-9]{12}_Add_users/migration.sql'
	next_is 2024-01-01-120000_a/up.sql '20[0-9-]{15}_Add_users/up.sql'
	rm -r "$DIR"
	drizzle_directory
	run -1 mgctl migrate new "$DIR" x
	assert_contains "$output" 'drizzle-kit generate --custom'
}

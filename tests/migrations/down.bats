#!/usr/bin/env bats
# Going back with "migrate down", and what a dry run warns of.
load ../lib/fixture
load migrations

# step N: a file that makes table tN, and whose down drops it.
step() { put "$1_t.sql" '-- migrate:up' "CREATE TABLE t$1(x);" '-- migrate:down' "DROP TABLE t$1;"; }

down() { migrate "$1" down --yes "${@:2}"; }

@test "down undoes the newest first, keeps the history, and up applies them again" {
	local epoch
	step 1 && step 2 && step 3
	create_tenants early
	migrate 0 up --tenant early --to 1
	migrate 0 up
	must 'INSERT INTO t1 VALUES (1)'
	epoch=$(header X-Mudguard-Epoch)
	down 0 --all --to 2 --dry-run
	assert_tables 't1 t2 t3'
	down 0 --all --to 2
	assert_report '[.action, .target, (.tenants[] | [.result, .from, .version])]' \
		'["down","2",["migrated","3","2"],["behind","1","1"]]'
	assert_report '.tenants[0].epoch' "$epoch"
	down 0 --to 2
	assert_counts '{"current":1}'
	down 0 --to none
	assert_report '.tenants[] | [.from, .version, .applied]' '["2",null,2]'
	assert_tables ''
	migrate 0 status
	assert_report '.tenants[] | [.version, .pending]' '[null,3]'
	put 2_t.sql 'CREATE TABLE mended(x);'
	migrate 0 up
	assert_tables 'mended t1 t3'
	assert_ledger '1 2 3 3:reverted 2:reverted 1:reverted 1 2 3'
	assert_db 'SELECT group_concat(format, '"''"') FROM sqlite_mg_migrations' 111222222
}

@test "the report's epoch undoes a run on a tenant that was restored from another's backup" {
	step 1
	create_tenants other
	migrate 0 up --all
	in_tenant other must 'INSERT INTO t1 VALUES (7)'
	mgctl tenant backup "$DATA" other "$BATS_TEST_TMPDIR/other.db"
	mgctl tenant restore "$DATA" default "$BATS_TEST_TMPDIR/other.db" --yes
	down 0 --to none
	mgctl tenant restore "$DATA" default --yes --at "$(jq '.tenants[0].epoch' "$REPORT")"
	assert_equal "$(scalar 'SELECT sum(x) FROM t1')" 7
}

@test "down reads each layout's own place for it" {
	local up='CREATE TABLE t(x);' drop='DROP TABLE t;' layout
	for layout in goose sql-migrate golang-migrate diesel flyway; do
		rm -rf "$DIR"
		case $layout in
		goose) put 1_t.sql '-- +goose Up' "$up" '-- +goose Down' "$drop" ;;
		sql-migrate) put 1_t.sql '-- +migrate Up' "$up" '-- +migrate Down' "$drop" ;;
		golang-migrate) put 1_t.up.sql "$up" && put 1_t.down.sql "$drop" ;;
		flyway) put V1__t.sql "$up" && put U1__t.sql "$drop" && put R__v.sql 'CREATE VIEW IF NOT EXISTS v AS SELECT 1;' ;;
		diesel) put 2024-01-01-120000_t/up.sql "$up" && put 2024-01-01-120000_t/down.sql "$drop" ;;
		esac
		migrate 0 up
		assert_tables t
		down 0 --to 0
		assert_tables ''
	done
	migrate 0 up
	assert_report '[.files[].file]' '["V1__t.sql","R__v.sql"]'
}

@test "no tenant is touched if any of them needs a down that is missing, or without --yes" {
	step 1 && step 2
	create_tenants t{01..20}
	migrate 0 up --all
	put 3_final.sql 'CREATE TABLE t3(x);'
	migrate 0 up --tenant t03
	down 1 --all --to 1
	assert_counts '{"not_started":20,"failed":1}'
	assert_report '[.stopped, .failures[].tenants[]]' '["no_down","t03"]'
	assert_contains "$(jq -r '.failures[].message' "$REPORT")" 3_final.sql
	mv "$DIR/3_final.sql" "$BATS_TEST_TMPDIR"
	down 1 --all --to 1
	assert_contains "$(<"$REPORT")" 'is not among the migrations, so it cannot be undone'
	mv "$BATS_TEST_TMPDIR/3_final.sql" "$DIR"
	migrate 2 down --to 1
	migrate 2 down --yes
	assert_ledger '1 2'
	down 0 --to 1
	assert_tables t1
}

@test "a failed canary stops down, and a down that was killed needs only a rerun" {
	put 1_log.sql 'CREATE TABLE log(n);'
	put 2_each.sql '-- migrate:up' 'CREATE TABLE t(x);' '-- migrate:down transaction:false' \
		'INSERT INTO log VALUES (1);' '-- mg:batch log' 'UPDATE log SET n = n + 1 WHERE rowid BETWEEN :first AND :last;' \
		'DROP TABLE t;'
	create_tenants a
	migrate 0 up --all
	arm_fault after-publish kill
	down 1 --all --to 1 --canary 1
	assert_report '[.stopped, .tenants[0].version, .tenants[0].epoch > 0]' '["canary","2",true]'
	assert_ledger '1 2 2:reverting' a
	migrate 1 up --tenant a
	assert_contains "$(<"$REPORT")" 'it is partly undone'
	down 0 --all --to 1
	assert_db 'SELECT n FROM log' 2 a
	assert_ledger '1 2 2:reverted' a
}

@test "up to an older version says that the tenant is past it" {
	step 1 && step 2
	migrate 0 up
	migrate 0 up --to 1
	assert_counts '{"ahead":1}'
	assert_matches "$(mgctl migrate up "$DATA" "$DIR" --all --to 1)" '1 past that version.*mgctl migrate down'
}

@test "a dry run names the data that would be dropped, and where" {
	put 1_t.sql 'CREATE TABLE a(kept, "lo""st", unused); CREATE TABLE b(kept, lost); CREATE TABLE c(x); CREATE TABLE d(x, y);'
	create_tenants empty
	migrate 0 up --all
	must 'INSERT INTO a VALUES (1, 2, NULL); INSERT INTO b VALUES (1, 2); INSERT INTO c VALUES (1); INSERT INTO d VALUES (1, 2)'
	put 2_drop.sql 'ALTER TABLE main.a DROP COLUMN "lo""st";' 'ALTER TABLE a DROP unused;' \
		'ALTER TABLE b RENAME TO old; CREATE TABLE b(kept); INSERT INTO b SELECT kept FROM old;' 'DROP TABLE old;' \
		'DROP TABLE c;' 'CREATE TABLE copy AS SELECT * FROM d; DROP TABLE d;' \
		'CREATE TABLE d AS SELECT * FROM copy; DROP TABLE copy;'
	migrate 0 up --all --dry-run
	assert_report '[.warnings[] | select(.kind == "drops_data") | [.line, .table, .column, .tenants[]]]' \
		'[[1,"a","lo\"st","default"],[4,"b","lost","default"],[5,"c",null,"default"]]'
	assert_matches "$(mgctl migrate up "$DATA" "$DIR" --all --dry-run)" \
		'2_drop.sql:4: drops column b.lost, which holds data.*1 tenant: default.*2_drop.sql:5: drops table c,'
	migrate 0 up --all
	assert_report .warnings '[]'
}

@test "a dry run names the statements that would hold up other writes, and where" {
	put 1_t.sql 'CREATE TABLE t(x);'
	create_tenants empty
	migrate 0 up --all
	must 'INSERT INTO t VALUES (1)'
	put 2_slow.sql 'CREATE TABLE quick(x);' "${SPIN/FROM c)/FROM c LIMIT 3000000)}"
	sed -i 's/FROM slow/FROM t/' "$DIR/2_slow.sql"
	migrate 0 up --all --dry-run
	assert_report '.warnings[] | select(.line == 2) | [.kind, .file, .longest_ms >= 100, .slowest, .tenants]' \
		'["long_write","2_slow.sql",true,"default",["default"]]'
}

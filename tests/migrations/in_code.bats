#!/usr/bin/env bats
# Migrations that a program gives to libmg as callbacks; see in_code.c.
load ../lib/fixture
load migrations

# in_code STATUS MODE SQL...
in_code() {
	local code=0
	"$BUILD/tests/migrations/in-code" "$DATA" "${@:2}" >"$REPORT" || code=$?
	assert_equal "$code" "$1" "the exit status, with the report: $(report_head)"
}

@test "a callback's queries commit together with its ledger row, once, with foreign keys off" {
	local rebuild=('CREATE TABLE new(id INTEGER PRIMARY KEY); INSERT INTO new SELECT * FROM parent'
		'DROP TABLE parent' 'ALTER TABLE new RENAME TO parent' 'INSERT INTO child VALUES (1)')
	create_tenants a b
	in_code 0 dry "${rebuild[@]}"
	assert_counts '{"migrated":3}'
	assert_tables '' a
	in_code 0 up "${rebuild[@]}"
	in_code 0 up "${rebuild[@]}"
	assert_counts '{"current":3}'
	assert_db 'SELECT id FROM child' '1 1' b
	assert_ledger '1 2' b
}

@test "a callback that fails, commits, orphans rows or is abandoned leaves nothing" {
	in_code 1 up 'CREATE TABLE t(x)' 'SELECT nothing FROM t'
	assert_report '.failures[] | [.code, .file]' '["MIGRATION_FAILED","in code"]'
	in_code 1 up 'CREATE TABLE t(x)' COMMIT
	in_code 1 up 'CREATE TABLE t(x)' 'DELETE FROM parent'
	assert_report '.failures[].code' CONSTRAINT_FAILED
	in_code 1 ignore 'INSERT OR ROLLBACK INTO parent VALUES (1)' ROLLBACK 'CREATE TABLE t(x)'
	assert_report '.failures[].code' TRANSACTION_ABORTED
	in_code 1 cancel 'CREATE TABLE t(x)'
	assert_counts '{"cancelled":1}'
	in_code 0 free 'CREATE TABLE t(x)'
	assert_tables 'child parent'
	assert_ledger 1
	must 'INSERT INTO parent VALUES (2)'
}

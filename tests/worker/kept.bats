#!/usr/bin/env bats
# With queries_per_worker above 1, nothing passes from one request to the next.
# bats file_tags=both
load ../lib/fixture
load helpers

setup() {
	start_mgd --set queries_per_worker=1000 --set idle_worker_timeout=5m
	must 'CREATE TABLE t(a); CREATE TABLE log(a);
		CREATE TRIGGER copy AFTER INSERT ON t BEGIN INSERT INTO log VALUES (1); END'
}

# on_one_worker SQL COMMAND...: runs the SQL, then the command, until one worker has served both.
# Each selects mg_probe('pid') as "pid".
on_one_worker() {
	local first
	must "$1"
	first=$(json '.[0].pid')
	"${@:2}"
	[[ $(json '.[0].pid') == "$first" ]]
}

@test "a kept worker writes, and shows the next request none of its counters" {
	wait_until on_one_worker "INSERT INTO t VALUES (1), (2), (3) RETURNING mg_probe('pid') AS pid" \
		must "SELECT mg_probe('pid') AS pid, changes() + total_changes() + last_insert_rowid() AS n"
	assert_json '.[0].n' 0
	wait_until on_one_worker "INSERT INTO t VALUES (1), (2), (3) RETURNING mg_probe('pid') AS pid" \
		must "INSERT INTO t VALUES (changes()), (changes()) RETURNING mg_probe('pid') AS pid, a"
	assert_json 'map(.a)' '[0,0]'
}

@test "a worker is kept after it has recorded a copy through a view" {
	must 'CREATE VIEW v AS SELECT a FROM t; INSERT INTO t VALUES (1)'
	wait_until on_one_worker "INSERT INTO log SELECT a FROM v RETURNING mg_probe('pid') AS pid" \
		must "SELECT mg_probe('pid') AS pid"
}

@test "a worker that a request has changed is not kept, and an open transaction is rolled back" {
	local change
	for change in 'CREATE TEMP TABLE s(a)' 'PRAGMA foreign_keys = OFF' \
		'EXPLAIN PRAGMA recursive_triggers = ON' 'PRAGMA temp.user_version = 1' \
		'SELECT * FROM sqlite_temp_schema'; do
		must "$change; SELECT mg_probe('pid') AS pid"
		wait_until process_gone "$(json '.[0].pid')"
	done
	refused SQL_ERROR 'left a transaction open' 'BEGIN; INSERT INTO t VALUES (1)'
	refused NO_SQL_TRANSACTION 'no transaction' COMMIT
	gives 'SELECT count(*) AS n FROM t' '[{"n":0}]'
}

@test "a cached statement is checked against each request's role, and against the schema" {
	local write='INSERT INTO t VALUES (1)'
	use_session
	must "$write"
	sql "$write" '{"read_only": true}'
	assert_error NOT_AUTHORIZED read-only
	must 'CREATE TEMP TABLE t(a)'
	must "$write"
	assert_counts 0 1
	assert_equal "$(file_sql 'SELECT count(*) FROM t')" 1
}

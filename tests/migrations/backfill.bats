#!/usr/bin/env bats
# Statements that run once for each range of rowids: "-- mg:batch".
load ../lib/fixture
load migrations

RANGE='rowid BETWEEN :first AND :last'
# It takes time for each row, so that a few thousand need many commits.
COSTLY='length(randomblob(8000))'

# table ROWS [COLUMNS]: applies a first file that makes t, with id from 1 to ROWS and n = 0.
table() {
	put 1_t.sql "CREATE TABLE t(${2:-id INTEGER PRIMARY KEY, n}); CREATE TABLE log(first, last);" \
		"WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c LIMIT $1)" \
		'INSERT INTO t(id, n) SELECT i, 0 FROM c;'
	migrate 0 up --all
}

add_one() { put 2_add.sql '-- mg:batch t' "UPDATE t SET n = n + ($COSTLY > 0) WHERE $RANGE;" "$@"; }

assert_spread() { assert_db 'SELECT n, count(*) FROM t GROUP BY n' "$@"; }

count_queries() { mgctl ps "$DATA" --json | jq 'map(select(.state == "queued" or .operation == "MIGRATE")) | length'; }

# Leaves the backfill with its first ranges committed.
begin_backfill() {
	arm_fault after-publish kill
	migrate 1 up
	assert_ledger '1 2:partial'
	assert_db 'SELECT DISTINCT n FROM t ORDER BY n' '0 1'
}

@test "a small table takes one range, and its whole file one commit" {
	table 900
	put 2_log.sql 'ALTER TABLE t ADD m;' '-- mg:batch "T"' 'INSERT INTO log VALUES (:first, :last);' \
		'-- mg:batch log' "UPDATE log SET first = -first WHERE $RANGE;" 'DROP TABLE t;'
	migrate 0 up
	assert_db 'SELECT * FROM log' '-1|900'
	query_status "$(file_sql "SELECT query_id FROM sqlite_mg_migrations WHERE version = '2'")"
	assert_json .committed_statements 1
}

@test "ranges leave no gap in sparse, negative and extreme rowids, and an empty table has none" {
	table 0
	create_tenants empty
	must "WITH RECURSIVE c(i) AS (SELECT -5000 UNION ALL SELECT i + 1 FROM c LIMIT 10000)
		INSERT INTO t SELECT i * i * i * 1000003, 0 FROM c"
	must 'INSERT INTO t VALUES (-9223372036854775808, 0), (9223372036854775807, 0), (9223372036854775806, 0)'
	must 'INSERT OR IGNORE INTO t SELECT 1 + row_number() OVER (), 0 FROM t LIMIT 2500'
	add_one '-- mg:batch t' 'INSERT INTO log VALUES (:first, :last);'
	migrate 0 up --all
	assert_spread '1|12503'
	assert_db 'SELECT min(first), max(last), count(*) BETWEEN 2 AND 100 FROM log' \
		'-9223372036854775808|9223372036854775807|1'
	assert_db 'SELECT count(*) FROM log a JOIN log b ON b.rowid = a.rowid + 1 AND b.first <> a.last + 1' 0
	assert_db 'SELECT count(*) FROM log' 0 empty
	assert_ledger '1 2' empty
}

@test "killed at random moments, a backfill changes each row once" {
	local points=(after-turn before-fence in-fence after-commit after-publish) round pid
	table 40000
	put 2_add.sql 'INSERT INTO log VALUES (1, 1);' '-- mg:batch t' \
		"UPDATE t SET n = n + ($COSTLY > 0) WHERE $RANGE;" 'INSERT INTO log VALUES (2, 2);'
	RANDOM=20
	for round in {0..13}; do
		((round >= 5)) || arm_fault "${points[round]}" kill
		migrate_start
		sleep "0.0$((RANDOM % 90 + 10))" # the moment is the test's input
		case $((round < 5 ? 3 : round % 3)) in
		0) kill -KILL "$RUN_PID" || true ;;
		1) pid=$(running default pid) && kill -KILL "$pid" || kill -INT "$RUN_PID" || true ;;
		2) crash_mgd && start_mgd ;;
		esac
		wait "$RUN_PID" || true
		# The rows that are done are exactly those before the ledger's position.
		assert_db "SELECT count(*) FROM t WHERE n <> coalesce((SELECT kind = 'applied' OR orphans ->> 'finished'
			OR t.id < orphans ->> 'next' FROM sqlite_mg_migrations WHERE version = '2'), 0)" 0
	done
	migrate 0 up
	assert_spread '1|40000'
	assert_db 'SELECT first FROM log' '1 2'
	assert_ledger '1 2'
}

@test "two runs at once share the ranges, and other writes go in between" {
	local other
	table 30000
	add_one
	begin_backfill
	must 'INSERT INTO t VALUES (30001, 7)'
	must "CREATE TRIGGER seen AFTER INSERT ON log BEGIN
		UPDATE log SET last = (SELECT count(*) FROM t WHERE n = 1) WHERE rowid = new.rowid; END"
	arm_fault before-fence hold
	migrate_start
	wait_for_fault before-fence hold
	MG_TOKEN=$ADMIN_TOKEN mgctl migrate up "$URL" "$DIR" --all 3>&- &
	other=$!
	mgctl sql "$DATA" 'INSERT INTO log VALUES (0, 0)' 3>&- &
	wait_until prints 3 count_queries
	release_fault before-fence
	migrate_finish 0
	wait "$other" "$!"
	assert_spread '1|30000 7|1'
	assert_db 'SELECT last < 30000 FROM log' 1
}

@test "a backfill may add rows behind or beyond its ranges, but none that it would meet again" {
	table 5000
	put 2_copy.sql '-- mg:batch t' "INSERT INTO t(n) SELECT 1 FROM t WHERE $RANGE;"
	migrate 0 up
	assert_spread '0|5000 1|5000'
	must 'DELETE FROM t WHERE id % 2 = 0'
	must 'CREATE TRIGGER twin AFTER UPDATE OF n ON t BEGIN INSERT INTO t VALUES (new.id + 4001, 4); END'
	for statement in "INSERT INTO t SELECT id + 4001, 2 FROM t" 'UPDATE t SET id = id + 4001' \
		'UPDATE t SET _rowid_ = id + 4001' 'UPDATE t SET n = 3'; do
		put 3_ahead.sql '-- mg:batch t' "$statement WHERE $RANGE;"
		migrate 1 up
		assert_contains "$(<"$REPORT")" 'gave a row of t a rowid that it has yet to reach'
	done
	assert_spread '0|2500 1|2500'
}

@test "VACUUM waits for a backfill only if it could renumber the rows" {
	table 20000 'id, n'
	must 'DELETE FROM t WHERE id % 2 = 0'
	add_one
	begin_backfill
	sql VACUUM
	assert_contains "$(json .error.message)" 'cannot VACUUM until the backfill of t has finished'
	not mgctl tenant vacuum "$DATA" default
	migrate 0 up
	must VACUUM
	assert_spread '1|10000'
}

@test "a failed range names its line, and a changed backfill goes on only if that is accepted" {
	table 20000 'id INTEGER PRIMARY KEY, n CHECK (id <> 19000 OR n <> 1)'
	add_one 'INSERT INTO log VALUES (1, 1);'
	migrate 1 up
	assert_report '.failures[] | [.code, .file, .line]' '["CONSTRAINT_FAILED","2_add.sql",2]'
	assert_report '.tenants[0] | [.version, .epoch > 0]' '["1",true]'
	must VACUUM
	migrate 1 down --to 1 --yes
	assert_contains "$(<"$REPORT")" 'it is partly applied'
	put 2_add.sql 'UPDATE t SET n = n + 2;'
	migrate 1 up --accept-changed 2
	assert_contains "$(<"$REPORT")" 'its backfill of t has begun, and must be finished first'
	put 2_add.sql '-- mg:batch log' "UPDATE t SET n = n + 2 WHERE $RANGE;"
	migrate 1 up --accept-changed 2
	assert_contains "$(<"$REPORT")" 'its backfill began on t, and cannot go on with log'
	put 2_add.sql '-- mg:batch t' "UPDATE t SET n = n + 2 WHERE $RANGE;"
	migrate 1 up
	assert_contains "$(<"$REPORT")" 'have changed since'
	migrate 0 up --accept-changed 2
	assert_db 'SELECT DISTINCT n FROM t' '1 2'
}

@test "a repeatable file that is changed in its backfill starts again at the first row" {
	local round
	table 5000
	mv "$DIR/1_t.sql" "$DIR/V1__t.sql"
	for round in 1 2; do
		put R__log.sql 'DELETE FROM log;' '-- mg:batch t' \
			"INSERT INTO log SELECT id, $round * ($COSTLY > 0) FROM t WHERE $RANGE;"
		arm_fault after-publish kill
		migrate 1 up
		assert_ledger '1 R__log.sql:partial'
	done
	migrate 0 up
	assert_db 'SELECT count(*), min(first), min(last) FROM log' '5000|1|2'
}

@test "foreign keys are enforced in a backfill, and checked for the statements around it" {
	table 3000
	must 'CREATE TABLE child(id REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (1), (2500), (2501)'
	local prune=('-- mg:batch t' "DELETE FROM t WHERE id % 2 = 0 AND $RANGE;")
	put 2_keys.sql '-- mg:batch child' "UPDATE child SET id = -id WHERE $RANGE;"
	migrate 1 up
	assert_report '.failures[].code' CONSTRAINT_FAILED
	put 2_keys.sql 'DELETE FROM t WHERE id = 1;' "${prune[@]}"
	migrate 1 up
	assert_contains "$(<"$REPORT")" 'it leaves rows of child'
	put 2_keys.sql "${prune[@]}" 'DELETE FROM t WHERE id = 1;'
	migrate 1 up
	assert_contains "$(<"$REPORT")" 'it leaves rows of child'
	put 2_keys.sql 'DROP TABLE log;' "${prune[@]}"
	must 'CREATE VIEW logged AS SELECT * FROM log'
	migrate 1 up
	assert_contains "$(jq -r '.failures[].message' "$REPORT")" logged
	put 2_keys.sql "${prune[@]}"
	migrate 0 up
	assert_db 'SELECT id FROM child' '1 2501'
}

@test "what cannot be backfilled is refused, also on a tenant without rows" {
	local name why
	table 0
	must 'CREATE TABLE w(k PRIMARY KEY) WITHOUT ROWID; CREATE TABLE r(rowid); CREATE VIEW v AS SELECT 1'
	while IFS='|' read -r name why; do
		put 2_bad.sql 'CREATE TABLE early(x);' "-- mg:batch $name" 'SELECT :first, :last;'
		migrate 1 up
		assert_contains "$(jq -r '.failures[].message' "$REPORT")" "cannot backfill $name by its rowids: $why"
	done <<-END
		w|it is WITHOUT ROWID
		r|a column named rowid hides them
		v|it is not an ordinary table
		gone|there is no such table
		sqlite_mg_migrations|there is no such table
	END
	put 2_bad.sql '-- mg:batch t' "UPDATE t SET typo = 1 WHERE $RANGE;"
	migrate 1 up
	assert_contains "$(<"$REPORT")" 'no such column: typo'
	put 2_bad.sql '-- mg:batch t' "UPDATE t SET n = :n WHERE $RANGE;"
	migrate 1 up
	assert_contains "$(<"$REPORT")" 'no value for parameter :n; a backfill has only :first and :last'
	put 2_bad.sql 'CREATE TEMP TABLE lookup(x);' '-- mg:batch t' 'SELECT :first, :last;'
	migrate 1 up
	assert_contains "$(<"$REPORT")" 'a backfill cannot follow a temporary table'
	assert_tables 'log r t w'
	must 'INSERT INTO w VALUES (1), (2)'
	put 2_bad.sql 'CREATE TABLE todo AS SELECT k FROM w;' '-- mg:batch todo' \
		"UPDATE w SET k = -k WHERE k IN (SELECT k FROM todo WHERE $RANGE);" 'DROP TABLE todo;'
	migrate 0 up
	assert_db 'SELECT k FROM w' '-2 -1'
}

@test "ranges shrink for slow rows, but not for a cost that each range has anyway" {
	local count='(WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c LIMIT 150000) SELECT count(*) FROM c)'
	table 3000
	put 2_slow.sql '-- mg:batch t' \
		"INSERT INTO log SELECT :first, :last + 0 * sum(length(randomblob(40000))) FROM t WHERE $RANGE;"
	migrate 0 up
	assert_db 'SELECT last FROM log LIMIT 2' '1000 1500'
	must 'DELETE FROM log'
	put 3_fixed.sql '-- mg:batch t' "INSERT INTO log SELECT :first, :last + 0 * $count;"
	migrate 0 up
	assert_db 'SELECT count(*) < 100, max(last) FROM log' '1|3000'
}

@test "a backfill in code commits each range with its progress, and shows how far it is" {
	local program=$BUILD/tests/migrations/in-code add='UPDATE t SET n = n + 1 WHERE rowid BETWEEN ? AND ?'
	"$program" "$DATA" first
	must "CREATE TABLE t(n CHECK (n < 2)); WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c LIMIT 3000)
		INSERT INTO t SELECT i = 2900 FROM c"
	not "$program" "$DATA" batch "$add" >"$REPORT" 2>"$BATS_TEST_TMPDIR/progress"
	assert_equal "$(head -1 "$BATS_TEST_TMPDIR/progress")" 'default, in code: 250 rows, 8%'
	assert_ledger '1 2:partial'
	must 'UPDATE t SET n = 0 WHERE rowid = 2900'
	"$program" "$DATA" batch "$add"
	assert_spread '1|3000'
	assert_ledger '1 2'
}

#!/usr/bin/env bats
# Backfills whose statement does not keep to its range.
load ../lib/fixture
load migrations

table() {
	put 1_t.sql 'CREATE TABLE t(id INTEGER PRIMARY KEY, n); CREATE TABLE coded(id INT PRIMARY KEY, n);' \
		'WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c LIMIT 3500)' \
		'INSERT INTO t SELECT i, 0 FROM c; INSERT INTO coded SELECT id + 9000, 0 FROM t;'
	migrate 0 up --all
}

@test "a condition that leaves out an end of the range is refused" {
	local where version=1
	table
	for where in 'id >= :first AND id < :last' 'id>:first AND id<=:last' ':first < id AND id <= :last' \
		'id >= :first AND :last > id' 'id BETWEEN :last AND :first'; do
		put 2_add.sql '-- mg:batch t' "UPDATE t SET n = n + 1 WHERE $where;"
		run -1 mgctl migrate up "$DATA" "$DIR" --all
		assert_contains "$output" '2_add.sql:2: this backfill would skip rows'
	done
	for where in 'id >= :first AND id <= :last' 'id > :first - 1 AND id < :last + 1' \
		':first <= id AND :last >= id AND 0 <> :first AND :first <> 0' 'NOT (id < :first OR id > :last)'; do
		put "$((++version))_add.sql" '-- mg:batch t' "UPDATE t SET n = n + 1 WHERE $where;"
	done
	migrate 0 up
	assert_db 'SELECT n, count(*) FROM t GROUP BY n' '4|3500'
}

@test "a backfill fails if it takes another column for the rowid, or updates rows outside its range" {
	local statement
	table
	for statement in 'UPDATE coded SET n = 1' 'INSERT INTO t SELECT id, n FROM coded'; do
		put 2_add.sql '-- mg:batch coded' "$statement WHERE id BETWEEN :first AND :last;"
		migrate 1 up
		assert_contains "$(<"$REPORT")" 'are rowids of coded, which the backfill never reads'
	done
	put 2_add.sql '-- mg:batch coded' 'UPDATE t SET n = 1 WHERE rowid BETWEEN :first AND :last;'
	migrate 1 up
	assert_contains "$(<"$REPORT")" 'are rowids of coded, which the backfill never reads'
	put 2_add.sql '-- mg:batch t' 'UPDATE t SET n = n + 1 WHERE id BETWEEN :first AND :last OR id = 3400;'
	migrate 1 up
	assert_contains "$(<"$REPORT")" 'changed a row of t outside its range'
	assert_db 'SELECT sum(n) FROM t' 0
	put 2_add.sql 'CREATE TRIGGER tally AFTER UPDATE ON t WHEN new.id = 1 BEGIN UPDATE t SET n = 5 WHERE id = 3500; END;' \
		'-- mg:batch t' 'UPDATE t SET n = n + 1 WHERE _rowid_ BETWEEN :first AND :last;' \
		'-- mg:batch coded' 'UPDATE coded SET n = n + 1 WHERE oid BETWEEN :first AND :last;'
	migrate 0 up
	assert_db 'SELECT sum(n) FROM t UNION ALL SELECT sum(n) FROM coded' '3505 3500'
	put 3_add.sql '-- mg:batch coded' 'UPDATE coded SET n = n + 1 WHERE rowid BETWEEN :first AND :last OR rowid = 7;'
	migrate 1 up
	assert_contains "$(<"$REPORT")" 'changed a row of coded outside its range'
	assert_db 'SELECT n < 3 FROM coded WHERE rowid = 7' 1
}

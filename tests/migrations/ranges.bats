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

# mgctl sql on many tenants.
# shellcheck disable=SC2154 # bats' run sets stderr
load ../lib/fixture
load helpers

setup() {
	start_mgd
	must "CREATE TABLE t (n); INSERT INTO t VALUES (1)"
	local n=10 name
	for name in eu-a eu-b us-a; do
		create_tenant $name
		in_tenant $name must "CREATE TABLE t (n); INSERT INTO t VALUES ($n), ($n + 1)"
		n=$((n * 10))
	done
}

@test "rows come tenant by tenant, and --then totals them" {
	ctl 0 sql "$DATA" --all "SELECT n FROM t ORDER BY n DESC" --json
	assert_jq 'map("\(.tenant) \(.n)") | join(",")' \
		'default 1,eu-a 11,eu-a 10,eu-b 101,eu-b 100,us-a 1001,us-a 1000'
	ctl 0 sql "$DATA" --tenant 'eu-*' -t us-a -t eu-a "SELECT sum(n) AS s FROM t WHERE n > ?" -p 10 \
		--then "SELECT count(*), sum(s) AS total FROM results;"
	assert_equal "$output" $'count(*) | total\n---------+------\n       3 |  2213'
	ctl 1 sql "$DATA" --tenant 'asia-*' "SELECT 1"
	assert_contains "$stderr" 'no tenant matches "asia-*"'
}

@test "values, and columns of any name, stay as they are" {
	local odd="SELECT 9007199254740993 AS rowid, 0.1 AS id, '007' AS tenant, x'' AS c0, x'00ff' AS c0,
		NULL AS \"a\"\"b\", '=1+1', 'é' || char(0x9b) || replace(hex(zeroblob(20000)), '00', '€')"
	for format in json csv; do
		ctl 0 sql "$DATA" -t eu-a --format $format "SELECT 'eu-a' AS tenant, * FROM (SELECT * FROM ($odd))"
		alone=${output//tenant:1/tenant}
		ctl 0 sql "$DATA" -t 'eu-[a]' --format $format "$odd"
		assert_equal "${output//tenant:1/tenant}" "$alone" "the $format"
	done
	mgctl sql "$DATA" -t eu-a --format arrow "SELECT 'eu-a' AS tenant, n FROM t" >"$BATS_TEST_TMPDIR/alone"
	mgctl sql "$DATA" -t 'eu-[a]' --format arrow "SELECT n FROM t" | cmp - "$BATS_TEST_TMPDIR/alone"
}

@test "a tenant that fails is named, and no total is silently partial" {
	in_tenant eu-b must "DROP TABLE t"
	mgctl tenant suspend "$DATA" us-a
	ctl 1 sql "$DATA" --all "SELECT sum(n) AS s FROM t" --then "SELECT sum(s) FROM results"
	assert_equal "$output" ""
	assert_contains "$stderr" "eu-b: no such table: t"
	assert_contains "$stderr" 'us-a: tenant "us-a" is suspended'
	assert_contains "$stderr" "2 of 4 tenants gave no rows, so --then was not run"
	ctl 1 sql "$DATA" --all "SELECT sum(n) AS s FROM t" --then "SELECT sum(s) s FROM results" --partial --json
	assert_jq '.[0].s' 22

	in_tenant eu-b must "CREATE TABLE t (other)"
	ctl 1 sql "$DATA" -t 'eu-*' -t nobody --jobs 1 "SELECT * FROM t" --json
	assert_jq 'map(.n)' '[10,11]'
	assert_contains "$stderr" "eu-b: its columns (other) are not those of eu-a (n)"
	assert_contains "$stderr" "nobody: "
}

@test "--then is one query, which sees only the results" {
	for then in 'SELECT "m" FROM results' "DROP VIEW results" "SELECT 1; SELECT 2" "SELECT ?" ""; do
		ctl 1 sql "$DATA" -t eu-a "SELECT n FROM t" --then "$then"
		assert_equal "$output" ""
		assert_contains "$stderr" "--then: "
	done
	ctl 2 sql "$DATA" "SELECT 1" --then "SELECT 2"
}

@test "it only reads unless asked to write, and a keyed write can be repeated" {
	ctl 1 sql "$DATA" --all "DELETE FROM t"
	assert_equal "$(in_tenant eu-a scalar "SELECT count(*) FROM t")" 2

	in_tenant eu-b must "CREATE UNIQUE INDEX u ON t (n); INSERT INTO t VALUES (7)"
	ctl 4 sql "$DATA" --all --write --idempotency-key k "INSERT INTO t VALUES (7)" --json
	assert_jq 'map("\(.tenant) \(.rows_changed)") | join(",")' 'default 1,eu-a 1,us-a 1'
	assert_contains "$stderr" "3 tenants committed"
	in_tenant eu-b must "DELETE FROM t WHERE n = 7"
	ctl 0 sql "$DATA" --all --write --idempotency-key k "INSERT INTO t VALUES (7)"
	ctl 0 sql "$DATA" --all "SELECT count(*) AS n FROM t WHERE n = 7" --json
	assert_jq 'map(.n)' '[1,1,1,1]'
}

@test "Ctrl-C stops a write, and says which tenants committed" {
	ctl_start sql "$DATA" -t 'eu-*' -t us-a --write --jobs 1 --json \
		"INSERT INTO t VALUES (0); WITH RECURSIVE c(i) AS (SELECT max(n) FROM t UNION ALL
			SELECT i FROM c WHERE i > 100) SELECT count(*) AS n FROM c"
	wait_until listed '.tenant == "eu-b" and .committed_statements == 1'
	kill -TERM "$CTL_PID"
	ctl_finish 4
	assert_jq 'map(.tenant)' '["eu-a"]'
	assert_matches "$stderr" "eu-b: .*1 commit stands"
	assert_equal "$(in_tenant us-a scalar "SELECT count(*) FROM t")" 2
}

@test "a blob stays one, however often its row is read" {
	for format in table csv json arrow; do
		mgctl sql "$DATA" -t eu-a --format $format "SELECT 'eu-a' AS tenant, x'41' AS b, x'' AS e" \
			>"$BATS_TEST_TMPDIR/alone"
		mgctl sql "$DATA" -t 'eu-[a]' --format $format "SELECT x'41' AS b, x'' AS e" |
			cmp - "$BATS_TEST_TMPDIR/alone"
	done
}

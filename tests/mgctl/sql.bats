# mgctl sql with one request: formats, parameters, errors and exit codes.
# shellcheck disable=SC2154,SC2016 # bats' run sets stderr; $1 and $name are SQL
load ../lib/fixture
load helpers

@test "a table is aligned by display width, and nothing in it can act on a terminal" {
	local accented=$'e\xcc\x81'
	ctl 0 sql "$DATA" "SELECT '東京' AS city, 1 AS n, x'00ff' AS b
		UNION ALL SELECT 'e' || char(769), 1000, NULL
		UNION ALL SELECT char(27, 10), 0.1 + 0.2, CAST(x'ff' AS TEXT)"
	assert_equal "$output" "city   |                   n | b
-------+---------------------+--------
東京   |                   1 | x'00ff'
$accented      |                1000 | NULL
\\x1b\\n | 0.30000000000000004 | \\xff"
	ctl 0 sql "$DATA" --json "SELECT char(27, 127, 155, 8238, 233) AS t"
	assert_equal "$output" '[{"t":"\u001b\u007f\u009b\u202eé"}]'
	ctl 1 sql "$DATA" $'SELECT * FROM "\e[2J"'
	assert_contains "$stderr" 'no such table: \x1b[2J'
	assert_lacks "$stderr" $'\e'
}

@test "CSV keeps NULL, empty text, blobs, numbers and their spellings apart" {
	ctl 0 sql "$DATA" --format csv "SELECT NULL AS \"a,b\", '' AS c, x'' AS d, x'ab' AS e, '\\xab' AS f,
		1 AS g, 1.0 AS h, '1' AS i, 'say \"x\"' || char(10) AS j, -9223372036854775808 AS k, 1e999 AS l"
	assert_equal "$output" $'"a,b",c,d,e,f,g,h,i,j,k,l\r\n,"",\\x,\\xab,"\\xab",1,1.0,"1","say ""x""\n",-9223372036854775808,Infinity\r'
}

@test "Arrow is the server's file, byte for byte" {
	must 'SELECT 1 AS n' '{"format": "arrow"}'
	mgctl sql "$DATA" --format arrow 'SELECT 1 AS n' | cmp - "$BODY_FILE"
}

@test "parameters keep their types, by position and by name" {
	local pair
	for pair in "null NULL" "9007199254740993 9007199254740993" "1.0 1.0" "true 1" "007 '007'" \
		"a=b 'a=b'" "text:12 '12'" "real:2 2.0" "blob:00ff X'00FF'" "-5 -5" "text:null 'null'" " ''"; do
		ctl 0 sql "$DATA" --json 'SELECT quote(?) AS v' --param "${pair% *}"
		assert_jq '.[0].v' "${pair#* }"
	done
	prints '[{"a":2,"b":"x=y"}]' mgctl sql "$DATA" --json 'SELECT :a AS a, $b AS b' -p :a=2 -p b=x=y
	prints '[{"v":"ba"}]' mgctl sql "$DATA" --json 'SELECT $2 || $1 AS v' -p a -p b
}

@test "an error points at its place, whatever the line ends, and says what stays committed" {
	cd "$BATS_TEST_TMPDIR"
	printf '\xef\xbb\xbfCREATE TABLE t (n UNIQUE);\r\n\r\nSELECT '\''é'\'', nme FROM t' >a.sql
	ctl 4 sql "$DATA" -f a.sql
	assert_equal "${stderr%%' (epoch'*}" "mgctl: a.sql:3:13: no such column: nme (SQL_ERROR)
    3 | SELECT 'é', nme FROM t
      |             ^
mgctl: 1 commit stands, the last made on line 1"
	ctl 1 sql "$DATA" --atomic <<<$'INSERT INTO t VALUES (1);\n  INSERT INTO t VALUES (1);'
	assert_matches "$stderr" '^mgctl: <stdin>:2:3: UNIQUE constraint failed.*nothing was committed$'
	ctl 1 sql "$DATA" <<<$'INSERT INTO t VALUES (1);\nSELECT \'\xe9\';'
	assert_contains "$stderr" '<stdin>:2:9: this is not UTF-8'
	prints 0 scalar 'SELECT count(*) FROM t'
}

@test "each outcome has its exit code" {
	ctl 0 sql "$DATA" 'CREATE TABLE t (n)'
	assert_equal "$output$stderr" ""
	ctl 1 sql "$DATA" --read-only 'INSERT INTO t VALUES (1)'
	ctl 1 sql "$DATA" 'BEGIN; INSERT INTO t VALUES (1)'
	ctl 1 sql "$DATA" --tenant absent 'SELECT 1'
	ctl 124 sql "$DATA" --timeout-ms 20 "$STUCK"
	run bash -c 'mgctl sql "$DATA" "INSERT INTO t VALUES (2) RETURNING n" >/dev/full'
	assert_equal "$status" 4
	arm_fault in-fence kill
	ctl 1 sql "$DATA" 'INSERT INTO t VALUES (3)'
	arm_fault after-commit kill
	ctl 4 sql "$DATA" 'INSERT INTO t VALUES (4)'
	prints 2,4 scalar 'SELECT group_concat(n) FROM t'
}

@test "losing mgd in mid-commit exits with 3, and names the query to ask about" {
	local id
	id=$(new_id)
	arm_fault after-commit hold
	MG_TOKEN=$ADMIN_TOKEN ctl_start sql "$URL" --query-id "$id" 'CREATE TABLE t (n)'
	wait_for_fault after-commit hold
	crash_mgd
	ctl_finish 3
	assert_contains "$stderr" "whether query $id committed is unknown"
	start_mgd
	ctl 0 status "$DATA" "$id" --json
	assert_jq .committed true
}

@test "a space that is none is named, and SQL is not taken for a target" {
	ctl 1 sql "$DATA" $'SELECT \'\xc2\xa0\';\nSELECT 1 FROM\xc2\xa0sqlite_schema WHERE 1 1'
	assert_contains "$stderr" "line 2 has U+00A0"
	ctl 1 sql "$DATA" $'SELECT nme, \'\xc2\xa0\''
	assert_lacks "$stderr" U+00A0
	cd "$BATS_TEST_TMPDIR"
	ctl 2 sql 'select 1' </dev/null
	[ ! -e 'select 1' ]
}

@test "a keyed write runs once" {
	must 'CREATE TABLE t (n)'
	ctl 0 sql "$DATA" --idempotency-key k 'INSERT INTO t VALUES (1)'
	ctl 0 sql "$DATA" --idempotency-key k 'INSERT INTO t VALUES (1)'
	assert_contains "$stderr" "not run again"
	prints 1 scalar 'SELECT count(*) FROM t'
}

@test "a URL takes its credential from the environment" {
	MG_TOKEN=$ADMIN_TOKEN prints '[{"n":1}]' mgctl sql "$URL" --json 'SELECT 1 AS n'
	MG_TOKEN=wrong ctl 1 sql "$URL" 'SELECT 1'
	assert_contains "$stderr" MG_TOKEN
	MG_TOKEN=wrong ctl 0 sql "$DATA" 'SELECT 1'
}

@test "Ctrl-C cancels, prints no rows, and reports what had committed" {
	ctl_start sql "$DATA" "${ENDLESS/count(\*)/n} WHERE n < 100"
	wait_until listed '.steps > 0'
	kill -INT "$CTL_PID"
	ctl_finish 130
	assert_equal "$output" ""
	assert_contains "$stderr" "nothing was committed"

	ctl_start sql "$DATA" "CREATE TABLE t (n); $ENDLESS"
	wait_until listed '.committed_statements == 1 and .state == "executing"'
	kill -INT "$CTL_PID"
	ctl_finish 4
}

@test "Ctrl-C during a commit waits for its true outcome, and a second one does not" {
	interrupt_in_fence() {
		arm_fault in-fence hold
		ctl_start sql "$DATA" "CREATE TABLE $1 (n)"
		wait_for_fault in-fence hold
		kill -INT "$CTL_PID"
		wait_until grep -q cancelling "$BATS_TEST_TMPDIR/err"
	}
	interrupt_in_fence a
	release_fault in-fence
	ctl_finish 0
	assert_contains "$stderr" "finished before it could be cancelled"

	interrupt_in_fence b
	kill -INT "$CTL_PID"
	ctl_finish 130
	release_fault in-fence
}

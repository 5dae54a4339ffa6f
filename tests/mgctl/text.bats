# Tenants' text stays text: in a spreadsheet, on a terminal and in mgd's log.
# shellcheck disable=SC2154 # bats' run sets stderr
load ../lib/fixture
load helpers

# A line break, an escape sequence, a C1 control and a change of direction; and how they are shown.
HOSTILE=$'x\nforged\r\e[2J\xc2\x9b\xe2\x80\xae'
SHOWN='x\nforged\r\x1b[2J\u009b\u202e'

# harmless TEXT
harmless() {
	local part
	for part in $'\nforged' $'\r' $'\e' $'\xc2\x9b' $'\xe2\x80\xae'; do
		assert_lacks "$1" "$part" || return
	done
}

# shows EXIT_CODE ARGUMENT...: mgctl prints the hostile text, escaped.
shows() {
	ctl "$@"
	assert_contains "$output$stderr" "$SHOWN"
	harmless "$output$stderr"
}

# csv_of [OPTION] -- TEXT...: one row for each.
csv_of() {
	local options=() params=() values='' text
	while [[ $1 != -- ]]; do options+=("$1") && shift; done
	for text in "${@:2}"; do params+=(--param "text:$text") values+='(?),'; done
	ctl 0 sql "$DATA" --format csv "${options[@]}" "VALUES ${values%,}" "${params[@]}"
}

@test "CSV escapes what a spreadsheet would run, counts it, and --exact does not" {
	local formulas=('=HYPERLINK(A1)' '@SUM(1)' '+1+1' '-2+3' -inf +0x1 '-1e5+A1' ' =1' $'\t=1' $'\r\n@a'
		$'\xef\xbb\xbf=1' $'\xef\xbc\x9d1')
	csv_of -- "${formulas[@]}"
	assert_equal "$output"$'\n' $'column1\r\n'"$(printf '"\x27%s"\r\n' "${formulas[@]}")"$'\n'
	assert_contains "$stderr" "put ' before 12 values that a spreadsheet would run; --exact"
	csv_of --spreadsheet -- '=1'
	assert_equal "$output" $'column1\r\n"\'=1"\r'
	csv_of --exact -- "${formulas[@]}"
	assert_equal "$output" $'column1\r\n'"$(printf '"%s"\r\n' "${formulas[@]}")"
	assert_equal "$stderr" ""
	ctl 2 sql "$DATA" --exact 'SELECT 1'
	ctl 2 sql "$DATA" --format csv --exact --spreadsheet 'SELECT 1'
}

@test "CSV leaves numbers and plain text alone, and escapes a header" {
	csv_of -- -5 +1.5e-3 -1,200.50 -5% - = a=b "'=1" $'\tword' 'a;=1'
	assert_equal "${output//$'\r\n'/ }" $'column1 "-5" "+1.5e-3" "-1,200.50" -5% - = a=b \'=1 "\tword" "a;=1"\r'
	assert_equal "$stderr" ""
	ctl 0 sql "$DATA" --format csv 'SELECT -1 AS "=A1", -2.5 AS b'
	assert_equal "$output" $'"\'=A1",b\r\n-1,-2.5\r'
	assert_contains "$stderr" "before 1 value that"
	mgctl sql "$DATA" --format csv --exact "SELECT '=' || char(0, 27) AS v" | cmp - <(printf 'v\r\n"=\0\e"\r\n')
}

@test "names, values and messages are escaped in results, errors and migrations" {
	mkdir "$BATS_TEST_TMPDIR/files"
	echo 'CREATE TABLE first (n);' >"$BATS_TEST_TMPDIR/files/1_a.sql"
	ctl 0 migrate up "$DATA" "$BATS_TEST_TMPDIR/files" --all
	must "CREATE TABLE t (\"$HOSTILE\"); INSERT INTO t VALUES ('$HOSTILE');
		CREATE TRIGGER r BEFORE INSERT ON t BEGIN SELECT raise(ABORT, '$HOSTILE'); END"
	shows 0 sql "$DATA" 'SELECT * FROM t'
	assert_equal "${#lines[@]}" 3
	ctl 0 sql "$DATA" --json 'SELECT * FROM t'
	harmless "$output"
	assert_jq '.[0][]' "$HOSTILE"
	shows 1 sql "$DATA" 'INSERT INTO t VALUES (1)'
	echo 'INSERT INTO t VALUES (1);' >"$BATS_TEST_TMPDIR/files/2_b.sql"
	shows 1 migrate up "$DATA" "$BATS_TEST_TMPDIR/files" --all
	ctl 1 migrate up "$DATA" "$BATS_TEST_TMPDIR/files" --all --json
	harmless "$output$stderr"
	ctl 0 receipts "$DATA"
	harmless "$output$stderr"
}

@test "a table's name is one line of tenant check" {
	must "CREATE TABLE \"$HOSTILE\" (n CHECK (n > 0))"
	stop_mgd
	sqlite3 "$DATA/tenants/default/db.sqlite" "PRAGMA ignore_check_constraints = ON; INSERT INTO \"$HOSTILE\" VALUES (0)"
	start_mgd
	shows 1 tenant check "$DATA" default
	assert_equal "$output" "CHECK constraint failed in $SHOWN"
}

@test "mgd's log has one harmless line for each event" {
	stop_mgd
	mkdir "$DATA/tenants/$HOSTILE"
	start_mgd --set slow_query_threshold=1ms
	wait_for_log folder-ignored
	assert_contains "$(<"$LOG")" "$SHOWN"
	http POST /admin/tokens "{\"tenant\": \"default\", \"name\": $(json_string "$HOSTILE")}"
	assert_status 400
	sql "/* $HOSTILE */ $ENDLESS" '{"timeout_ms": 20}'
	wait_for_log slow-query
	harmless "$(<"$LOG")"
}

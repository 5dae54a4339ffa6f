# The shell's commands, given in place of SQL.
# shellcheck disable=SC2154 # ctl sets stderr
load ../lib/fixture
load helpers

setup() {
	start_mgd
	cd "$BATS_TEST_TMPDIR" || exit
}

teardown() { screen_teardown; }

# import EXIT_CODE PRINTF_FORMAT [ARGUMENTS]: imports those bytes into t.
import() {
	# shellcheck disable=SC2059
	printf "$2" >'my file.csv'
	ctl "$1" sql "$DATA" ".import 'my file.csv' t ${3-}"
}

rows() {
	mgctl sql "$DATA" --json "$1" | jq -c 'map([.[]])'
}

@test ".import gives the same rows however the file was saved" {
	local form
	for form in 'id,zip,name,price\n1,01067,"a, ""b""\nc",1.5\n2,10115,é,\n' \
		'\xef\xbb\xbfid,zip,name,price\r\n1,01067,"a, ""b""\nc",1.5\r\n2,10115,é,' \
		'id\tzip\tname\tprice\r1\t01067\t"a, ""b""\nc"\t1.5\r2\t10115\té\t\r' \
		'sep=;\nid;zip;name;price\n1;01067;"a, ""b""\nc";1.5\n\n;;;\n2;10115;é;\n' \
		'id, zip, name, price\n1, 01067, "a, ""b""\nc", 1.5\n2, 10115, é, \n' \
		'Orders,,,,\n,,,,\nid, zip ,name,price,\n"1","01067","a, ""b""\nc", 1.5,\n2,10115,é,"",\n'; do
		import 0 "$form"
		assert_equal "$output" 'CREATE TABLE "t"("id" INTEGER, "zip" TEXT, "name" TEXT, "price" REAL);
imported 2 rows into t'
		prints '[[1,"01067","a, \"b\"\nc",1.5],[2,"10115","é",null]]' rows 'SELECT * FROM t'
		must 'DROP TABLE t'
	done
	import 0 'n\n1\nn/a\n2\n'
	assert_matches "$stderr" 'csv:3: "n" has numbers, but this cell is none, so it is TEXT'
	must 'DROP TABLE t'
	import 1 'name\nSmith, John\nDoe, Jane\n'
	assert_matches "$stderr" 'line 1 is a title, or the header of one column'
	import 0 'name\nSmith, John\nDoe, Jane\n' '--header-line 1'
	import 0 'People\nname,\nRoe,\n' '--header-line 2 --separator ,'
	prints '[["Smith, John"],["Doe, Jane"],["Roe"]]' rows 'SELECT name FROM t'
	must 'DROP TABLE t'
	import 0 'name\nAda\nBo; Cy\n'
	prints '[["Ada"],["Bo; Cy"]]' rows 'SELECT * FROM t'
}

@test ".import takes a semicolon as its last word, and no empty text for a date or a flag" {
	must 'CREATE TABLE t(day DATE, flag BOOLEAN NOT NULL)'
	import 1 'day;flag\n2027-01-02;\n' '--separator ;'
	assert_matches "$stderr" 'csv:2: NOT NULL constraint failed: t.flag'
	import 0 'day;flag\n"";1\n' '--separator ;;'
	prints '[[null,1]]' rows 'SELECT * FROM t'
}

@test ".import stores a spreadsheet's flags as 1 and 0, and rounds no integer" {
	local case
	must 'CREATE TABLE t(id BIGINT, paid BOOLEAN)'
	import 0 'id,paid\n1,TRUE\n2.0, false \n3,1\n9223372036854775807,\n'
	for case in '4,yes|"paid" takes TRUE, FALSE or numbers, not "yes"' '4,true or not|"paid" takes' \
		'12345678901234567890,0|"id" takes integers of 64 bits' '1.23457E+18,0|"id" takes integers'; do
		import 1 "id,paid\\n${case%%|*}\\n"
		assert_matches "$stderr" "csv:2: ${case#*|}"
	done
	prints '[["1",1],["2",0],["3",1],["9223372036854775807",null]]' rows "SELECT id || '', paid FROM t"
}

@test ".import points to the option that a wide title or grouped thousands need" {
	import 1 'Exported,2027-01-02\n\na,b,c\n1,2,3\n'
	assert_matches "$stderr" 'add --header-line 3'
	import 0 'Exported,2027-01-02\n\na,b,c\n1,"1,234.5","x, y"\n' '--header-line 3'
	assert_matches "$stderr" '^[^"]*csv:4: "b" has numbers[^"]*--decimal-point$'
	prints '[[1,"1,234.5","x, y"]]' rows 'SELECT * FROM t'
}

@test ".import does not guess a decimal mark" {
	import 1 'a;b\n1;2\n3;1.234\n'
	assert_matches "$stderr" 'csv:3: the number in "b" depends on the decimal mark'
	import 0 'a;b\n1;2,5\n3;1.234\n' --decimal-comma
	import 0 'a,b\n5,"1,234.5"\n' --decimal-point
	import 1 'a,b\n7,"1,5"\n'
	assert_matches "$stderr" 'csv:2: "b" takes numbers, not "1,5"'
	prints '[[1,2.5],[3,1234],[5,1234.5]]' rows 'SELECT * FROM t'
}

@test ".import names the line that is wrong, and then adds nothing" {
	local case
	must 'CREATE TABLE t(n INTEGER UNIQUE, s TEXT)'
	for case in 'n,s\n1,"a\nb"\n2\n|csv:4: the row has 1 cell, but the header has 2' \
		'n,s\r\n1,a\r\n2,"b\r\n|csv:3: a quote is never closed' \
		'n,s\n1,a\n2,\xe9\n|csv:3: this is not UTF-8' \
		'n,S,N\n|has "N" twice' '1,a\n2,b\n|t has no column "1"' '|is empty' \
		"n\\n$(seq -s '\n' 2500)\\n7\\n|csv:2502: UNIQUE constraint failed"; do
		import 1 "${case%%|*}"
		assert_matches "$stderr" "${case#*|}"
	done
	prints 0 scalar 'SELECT count(*) FROM t'
}

@test ".import reads back what --format csv --exact wrote" {
	must "CREATE TABLE s(i INT, r REAL, x TEXT, b BLOB); CREATE TABLE t(i INT, r REAL, x TEXT, b BLOB);
		INSERT INTO s VALUES (9007199254740993, 0.1 + 0.2, '', x'00ff'), (NULL, 1e-7, NULL, NULL),
		(-1, 2, ' =007;\"', 'text')"
	mgctl sql "$DATA" --format csv --exact 'SELECT * FROM s' >s.csv
	ctl 0 sql "$DATA" '.import s.csv t'
	prints 3 scalar 'SELECT count(*) FROM (SELECT * FROM s INTERSECT SELECT * FROM t)'
}

@test ".dump writes what .read loads, and .read stops at a failure" {
	must "CREATE TABLE c(p REFERENCES p); CREATE TABLE p(id INTEGER PRIMARY KEY);
		INSERT INTO p VALUES (1); INSERT INTO c VALUES (1)"
	create_tenant copy
	ctl 0 sql "$DATA" '.dump > all.sql'
	ctl 1 sql "$DATA" '.dump > all.sql'
	assert_matches "$stderr" 'File exists'
	ctl 0 sql "$DATA" -t copy '.read all.sql'
	mgctl sql "$DATA" -t copy .dump | cmp - all.sql
	printf 'INSERT INTO p VALUES (2);\nSELECT 41 + 1;\n  SELECT nme;\nDELETE FROM c;' >script.sql
	ctl 4 sql "$DATA" '.read script.sql'
	assert_matches "$output" 42
	assert_matches "$stderr" 'script.sql:3:10: no such column'
	prints '[[2,1]]' rows 'SELECT count(*), (SELECT count(*) FROM c) FROM p'
}

@test ".indexes and .plan" {
	must 'CREATE TABLE t(a, b); CREATE UNIQUE INDEX i ON t(a, b + 1) WHERE b; CREATE TABLE u(a)'
	ctl 0 sql "$DATA" .indexes
	assert_matches "$output" 't +\| i +\| a, \(expression\) \| unique, partial$'
	ctl 1 sql "$DATA" '.indexes v'
	ctl 0 sql "$DATA" '.plan DELETE FROM t WHERE b = (SELECT max(a) + ? FROM u);'
	assert_equal "$output" $'SCAN t\nSCALAR SUBQUERY 1\n  SEARCH u'
	ctl 1 sql "$DATA" '.plan SELECT 1; DROP TABLE t'
	prints 0 scalar 'SELECT count(*) FROM t'
}

# tab TEXT REGEX: types the text and a tab, and waits until the screen ends with this.
tab() {
	screen send-keys -l -- "$1"
	await_screen "${1: -2} *\$"
	screen send-keys Tab
	await_screen "$2 *\$"
}

@test "Tab completes commands, files, tables, columns and keywords, but not in a paste" {
	must 'CREATE TABLE orders(total, "to pay"); CREATE TABLE other(tone)'
	touch 'script 1.sql'
	screen_start "mgctl sql '$DATA'"
	await_screen 'default>'
	tab .rea '\.read'
	tab ' scr' '"script 1\.sql"'
	screen send-keys C-u
	tab sele SELECT
	tab ' * FROM ord' orders
	tab ' WHERE to' '"to pay"  total.*WHERE to'
	tab 't' 'WHERE total'
	screen send-keys C-u
	screen set-buffer $'SELECT\thex(\'ord\t\');\n'
	screen paste-buffer
	await_screen 6F726409
}

load ../lib/fixture
load results

TYPED='{"format": "typed"}'
ARROW='{"format": "arrow"}'

@test "numbers are written in the fewest digits that read back exactly" {
	run -0 "$BUILD/tests/reals" 20000
	assert_matches "$output" '^10[0-9]{4} numbers agree$'
}

@test "64-bit integers are exact, in and out" {
	local select='SELECT ?1 AS a, ?2 AS b, ?3 AS c, 9007199254740991 AS d'
	local params='"params": [9007199254740993, {"int": "9223372036854775807"}, -9223372036854775808]'

	must "$select" "{$params}"
	assert_body '[{"a":9007199254740993,"b":9223372036854775807,"c":-9223372036854775808,"d":9007199254740991}]'
	must "$select" "{$params, \"format\": \"typed\"}"
	assert_typed_rows '[[{"int":"9007199254740993"},{"int":"9223372036854775807"},{"int":"-9223372036854775808"},9007199254740991]]'
	must "$select" "{$params, \"format\": \"arrow\"}"
	assert_arrow '[.columns[][].int]' '["9007199254740993","9223372036854775807","-9223372036854775808","9007199254740991"]'
}

@test "an integer parameter beyond 64 bits is refused" {
	sql 'SELECT ?' '{"params": [9223372036854775808]}'
	assert_error SQL_ERROR "64 bits"
	sql 'SELECT ?' '{"params": [{"int": "-9223372036854775809"}]}'
	assert_error SQL_ERROR "64 bits"
}

@test "reals stay reals, and infinity is not NULL" {
	local select='SELECT 1.0 a, 0.1 + 0.2 b, -0.0 c, 1e999 d, -1e999 e, 1e-7 f, 1e21 g, 0.0001 h'

	must 'SELECT typeof(?) a, typeof(?) b, typeof(?) c' '{"params": [1, 1.0, {"real": "1"}]}'
	assert_body '[{"a":"integer","b":"real","c":"real"}]'
	must "$select"
	assert_body '[{"a":1.0,"b":0.30000000000000004,"c":-0.0,"d":"Infinity","e":"-Infinity","f":1e-7,"g":1e+21,"h":0.0001}]'
	must "$select" "$TYPED"
	assert_typed_rows '[[1.0,0.30000000000000004,-0.0,{"real":"Infinity"},{"real":"-Infinity"},1e-7,1e+21,0.0001]]'
	must "$select" "$ARROW"
	assert_arrow '[.columns[][].real]' '["1","0.30000000000000004","-0","Infinity","-Infinity","1e-7","1e+21","0.0001"]'
}

@test "a blob, its hex spelling, empty values and NULL are all distinct" {
	local select="VALUES (x'00ff'), ('00ff'), (x''), (''), (NULL)"
	local values='[{"blob":"00ff"},"00ff",{"blob":""},"",null]'

	must "$select" "$TYPED"
	assert_json '[.rows[][]]' "$values"
	for format in arrow arrow-stream; do
		must "$select" "{\"format\": \"$format\"}"
		assert_arrow '[.types[0], .columns[0]]' "[\"Union\",$values]"
	done
	must "$select"
	assert_json '[.[][]]' '["00ff","00ff","","",null]'
}

@test "text that is not UTF-8 fails with its column's name, and typed carries it" {
	local select="SELECT 1 AS fine, CAST(x'ff' AS TEXT) AS broken"

	for format in json arrow arrow-stream; do
		sql "$select" "{\"format\": \"$format\"}"
		assert_error SERIALIZATION_FAILED '"broken"'
	done
	sql "$select" '{"pagination": {"projection": ["broken"], "page_size_rows": 1}}'
	assert_error SERIALIZATION_FAILED '"broken"'
	# Cut short after a word of ASCII, too long a form, a surrogate, and beyond U+10FFFF.
	must "SELECT CAST(column1 AS TEXT) FROM
		(VALUES (x'ff'), (x'616161616161616161c3'), (x'c080'), (x'eda080'), (x'f4908080'))" "$TYPED"
	assert_json '[.rows[][].text]' '["ff","616161616161616161c3","c080","eda080","f4908080"]'
}

@test "bytes that are not UTF-8 in names, types and messages give valid replies" {
	stop_mgd
	printf 'CREATE TABLE t("a\xff" "T\xfe", "a\xfe"); INSERT INTO t VALUES (1, 2);' |
		sqlite3 "$DATA/tenants/default/db.sqlite"
	start_mgd

	must 'SELECT * FROM t'
	assert_body '[{"a�":1,"a�:1":2}]'
	must 'SELECT * FROM t' "$TYPED"
	assert_json .columns '[{"name":"a�","type":"T�"},{"name":"a�","type":null}]'
	must 'SELECT * FROM t' "$ARROW"
	assert_arrow .names '["a�","a�:1"]'
	sql "SELECT json_extract('{}', CAST(x'ff' AS TEXT))"
	assert_error SQL_ERROR '�'
}

@test "a NUL in a parameter comes back, and one in the SQL is refused" {
	must 'SELECT ?1 AS v, length(CAST(?1 AS BLOB)) AS n' '{"params": ["a\u0000b"]}'
	assert_body '[{"v":"a\u0000b","n":3}]'
	must 'SELECT ?' '{"params": ["a\u0000b"], "format": "arrow"}'
	assert_arrow .columns '[["a\u0000b"]]'
	http POST /sql '{"sql": "SELECT 1\u0000, 2"}'
	assert_error SQL_ERROR NUL
}

@test "a join of two tables that both have id returns both" {
	local select='SELECT * FROM a JOIN b'

	must 'CREATE TABLE a(id INTEGER); CREATE TABLE b(id TEXT);
		INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)'
	must "$select"
	assert_body '[{"id":1,"id:1":"2"}]'
	must "$select" "$TYPED"
	assert_json '[.columns, .rows]' '[[{"name":"id","type":"INTEGER"},{"name":"id","type":"TEXT"}],[[1,"2"]]]'
	must "$select" "$ARROW"
	assert_arrow '[.names, .columns]' '[["id","id:1"],[[{"int":"1"}],["2"]]]'
}

@test "repeated names get the suffixes of SQLite's subqueries" {
	local select='SELECT 1 a, 2 "a:1", 3 A, 4 "a:1", 5 "b:x", 6 "b:x", 7 "c:", 8 "c:", 9 "", 10 ""'

	must "$select"
	assert_body "$(sqlite3 -json :memory: "SELECT * FROM ($select)")"
	must "SELECT 0 a$(printf ', %d a' {1..999})"
	assert_json '.[0] | [length, .a, .["a:999"]]' '[1000,0,999]'
}

@test "a write, and a query with no rows, have an empty result in each format" {
	must 'CREATE TABLE t(n INTEGER, s VARCHAR(9), d DATE)'
	assert_body '[]'
	must 'INSERT INTO t(rowid) VALUES (9007199254740993)' "$TYPED"
	assert_json '[.columns, .rows, .rows_changed, .last_insert_rowid]' '[[],[],1,{"int":"9007199254740993"}]'
	must 'DELETE FROM t' "$ARROW"
	assert_header Content-Length 0
	must 'DELETE FROM t' '{"format": "arrow-stream"}'
	assert_arrow .names '[]'
	for format in arrow arrow-stream; do
		must 'SELECT * FROM t' "{\"format\": \"$format\"}"
		assert_arrow '[.types, .columns]' '[["Int64","Utf8","Null"],[[],[],[]]]'
	done
}

@test "a typed batch has a result for each statement" {
	http POST /sql '{"format": "typed", "batch": [{"sql": "CREATE TABLE t(v)"},
		{"sql": "INSERT INTO t VALUES (?), (?) RETURNING v", "params": ["a", 2.5]},
		{"sql": "SELECT count(*) AS n, max(v) AS m FROM t"}]}'
	assert_status 200
	assert_json '[.results[] | [[.columns[].name], .rows]]' '[[[],[]],[["v"],[["a"],[2.5]]],[["n","m"],[[2,"a"]]]]'
	assert_json '.results[1] | [.rows_changed, .last_insert_rowid]' '[2,2]'
}

@test "mgd's own rows come in every format" {
	local id
	id=$(new_id)

	must "::kill $id" "$TYPED"
	assert_json '[[.columns[].name], .rows[0][0]]' "[[\"query_id\",\"cancel_outcome\"],\"$id\"]"
	for format in arrow arrow-stream; do
		must "::kill $id" "{\"format\": \"$format\"}"
		assert_arrow '[.names, .columns[0]]' "[[\"query_id\",\"cancel_outcome\"],[\"$id\"]]"
	done
}

@test "seeded tables of every mix of types read back the same in every format" {
	python3 "$BATS_TEST_DIRNAME/round_trip.py"
}

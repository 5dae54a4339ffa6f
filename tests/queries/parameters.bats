# shellcheck disable=SC2016 # $1 and $name are SQL parameters
load ../lib/fixture

@test "parameters bind by position and by name" {
	assert_equal "$(rows 'SELECT ? a, ? b, ?1 c' '{"params": [1, "x"]}')" '[{"a":1,"b":"x","c":1}]'
	assert_equal "$(rows 'SELECT $2 a, $1 b, $2 c' '{"params": [1, 2]}')" '[{"a":2,"b":1,"c":2}]'
	assert_equal "$(rows 'SELECT :x a, @y b, $z c' '{"params": {"z": 3, "y": null, "x": true}}')" \
		'[{"a":1,"b":null,"c":3}]'
}

@test "parameters keep their types, and are never read as SQL" {
	must "SELECT typeof(?) a, typeof(?) b, typeof(?) c, hex(?) d, ? e, ? f" \
		'{"params": [1, 1.0, {"real": "1"}, {"blob": "00ff"}, {"int": "-9223372036854775808"}, "1; --"]}'
	assert_body '[{"a":"integer","b":"real","c":"real","d":"00FF","e":-9223372036854775808,"f":"1; --"}]'
}

@test "a missing, unused or malformed parameter is an error, and nothing is written" {
	must "CREATE TABLE t(n)"
	for params in '[]' '[1, 2]' '{"n": 1}' '[[1]]' '[{"blob": "0"}]' '[9223372036854775808]'; do
		sql "INSERT INTO t VALUES (?)" "{\"params\": $params}"
		assert_status 400
	done
	for params in '{}' '{"n": 1, "m": 2}'; do
		sql "INSERT INTO t VALUES (:n)" "{\"params\": $params}"
		assert_error SQL_ERROR
	done
	assert_equal "$(file_sql 'SELECT count(*) FROM t')" 0
}

@test "a batch gives a result for each statement" {
	http POST /sql '{"format": "typed", "batch": [{"sql": "CREATE TABLE t(id INTEGER PRIMARY KEY, v)"},
		{"sql": "INSERT INTO t VALUES (7, ?)", "params": ["a"]},
		{"sql": "SELECT v FROM t WHERE id = :id", "params": {"id": 7}}]}'
	assert_json '[.results[] | [.rows, .rows_changed]]' '[[[],0],[[],1],[[["a"]],0]]'
	assert_json '[.results[1].last_insert_rowid, .outcome.committed_statements]' '[7,2]'
}

@test "a batch stops at its first failure; an atomic one then commits nothing" {
	must "CREATE TABLE t(n UNIQUE)"
	insert='{"sql": "INSERT INTO t VALUES (?)", "params": [1]}'
	http POST /sql "{\"atomic\": true, \"batch\": [$insert, $insert]}"
	assert_json '[.status, .statement_index]' '["failed_before_commit",1]'
	http POST /sql "{\"batch\": [$insert, $insert, $insert]}"
	assert_json '[.status, .statement_index]' '["partially_committed",1]'
	http POST /sql '{"batch": [{"sql": "DELETE FROM t; DELETE FROM t"}]}'
	assert_status 400
	http POST /sql '{"sql": "DELETE FROM t", "batch": [{"sql": "DELETE FROM t"}]}'
	assert_matches "$HTTP_STATUS" '400|422'
	assert_equal "$(file_sql 'SELECT count(*) FROM t')" 1
}

@test "read_only refuses every write, even an admin's" {
	must "CREATE TABLE t(n); INSERT INTO t VALUES (1)"
	for write in "DELETE FROM t" "DROP TABLE t" "SELECT 1; UPDATE t SET n = 2" "PRAGMA user_version = 7"; do
		sql "$write" '{"read_only": true}'
		assert_error NOT_AUTHORIZED
	done
	assert_equal "$(scalar 'SELECT n FROM t' '{"read_only": true}')" 1
	assert_equal "$(file_sql 'PRAGMA user_version')" 0
}

load ../lib/fixture
load session

setup() {
	start_session
}

# prepare NAME SQL [MEMBERS]
prepare() {
	http POST "/sessions/$SESSION/prepare" "{\"name\": \"$1\", \"sql\": \"$2\"${3:+, $3}}"
}

# execute NAME PARAMS [MEMBERS]
execute() {
	http POST "/sessions/$SESSION/execute" "{\"name\": \"$1\", \"params\": $2${3:+, $3}}"
}

@test "a statement is prepared without running, executed as a query, and deallocated" {
	prepare add "INSERT INTO t VALUES (?)"
	assert_json .prepared add
	assert_contents ""
	execute add '[1]'
	query_status "$QUERY_ID"
	assert_json .status committed
	execute add '["two"]' '"format": "typed"'
	assert_json '[.rows_changed, .last_insert_rowid]' '[1,2]'
	execute add '[1]'
	assert_error CONSTRAINT_FAILED
	SESSION=$(open_session) execute add '[3]'
	assert_status 404
	http DELETE "/sessions/$SESSION/statements/add"
	assert_json .deallocated add
	execute add '[3]'
	assert_status 404
	assert_contents 1,two
}

@test "a prepared statement joins the session's transaction, and obeys its deadline" {
	prepare add "INSERT INTO t VALUES (?)"
	prepare spin "$ENDLESS"
	own must BEGIN
	execute add '[1]'
	assert_transaction open
	execute spin '[]' '"timeout_ms": 100'
	assert_error DEADLINE_EXCEEDED
	execute add '[2]'
	assert_error TRANSACTION_ABORTED
	own must ROLLBACK
	execute add '[3]'
	assert_contents 3
}

@test "parameters must fit the statement and its declared types" {
	prepare pair "SELECT ? AS a, ? AS b" '"param_types": ["INT64", "TEXT"]'
	execute pair '[1, null]'
	assert_body '[{"a":1,"b":null}]'
	for params in '[1]' '[1, "a", 2]' '["1", "a"]' '[1, 2]'; do
		execute pair "$params"
		assert_error PREPARED_PARAMETER_MISMATCH
	done
	prepare one "SELECT ?"
	execute one '[]'
	assert_error PREPARED_PARAMETER_MISMATCH
}

@test "a bad name, type or statement is refused" {
	for name in "" 1st "a b"; do
		prepare "$name" "SELECT 1"
		assert_status 400
	done
	prepare p "SELECT ?" '"param_types": ["DECIMAL"]'
	assert_status 400
	for text in "SELECT * FROM missing" "SELECT 1; SELECT 2"; do
		prepare p "$text"
		assert_error SQL_ERROR
	done
	execute p '[]'
	assert_status 404
}

@test "after a schema change a statement is planned again, or dropped if it cannot be" {
	prepare all "SELECT * FROM t"
	must "ALTER TABLE t ADD m; INSERT INTO t VALUES (1, 2)"
	execute all '[]'
	assert_body '[{"n":1,"m":2}]'
	must "DROP TABLE t"
	execute all '[]'
	assert_error SCHEMA_VERSION_MISMATCH
	execute all '[]'
	assert_status 404
}

@test "a statement over 256KiB is not prepared" {
	prepare long "SELECT 1 AS n$(printf '%262131s' '')"
	execute long '[]'
	assert_body '[{"n":1}]'
	prepare longer "SELECT 1 AS n$(printf '%262132s' '')"
	assert_error SQL_ERROR 256KiB
}

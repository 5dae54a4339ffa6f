# bats file_tags=both
load ../lib/fixture
load results

FORMATS=(json typed arrow arrow-stream)

@test "the row limit lets that many rows through, and refuses one more" {
	for format in "${FORMATS[@]}"; do
		must "$(series 3) SELECT n FROM c" "{\"format\": \"$format\", \"max_output_rows\": 3}"
		sql "$(series 4) SELECT n FROM c" "{\"format\": \"$format\", \"max_output_rows\": 3}"
		assert_error RESULT_LIMIT_EXCEEDED "more than 3 rows"
		assert_error RESULT_LIMIT_EXCEEDED max_output_rows
	done
}

@test "the byte limit counts the whole body exactly" {
	local select size

	for format in "${FORMATS[@]}"; do
		select="$(series 3) SELECT n, 'é' || n FROM c"
		must "$select" "{\"format\": \"$format\"}"
		size=$(stat -c %s "$BODY_FILE")
		must "$select" "{\"format\": \"$format\", \"max_output_bytes\": $size}"
		sql "$select" "{\"format\": \"$format\", \"max_output_bytes\": $((size - 1))}"
		assert_error RESULT_LIMIT_EXCEEDED max_output_bytes
	done
}

@test "results on either side of the size at which they are spooled are whole" {
	for size in 65535 65536 65537 98305; do
		must "SELECT printf('%.*c', $size - 10, 'x') AS v" "{\"max_output_bytes\": $size}"
		assert_header Content-Length "$size"
		assert_json '.[0].v | length' $((size - 10))
	done
}

@test "the server's limits stop an endless result and a huge value, whatever the request asks" {
	restart_mgd --set max_output_rows=5000 --set max_output_size=200KiB
	for format in json typed arrow; do
		sql "$(series -1) SELECT n FROM c" "{\"format\": \"$format\", \"max_output_rows\": 999999}"
		assert_error RESULT_LIMIT_EXCEEDED "more than 5000 rows"
		sql 'SELECT zeroblob(20000000)' "{\"format\": \"$format\", \"max_output_bytes\": 99999999}"
		assert_error RESULT_LIMIT_EXCEEDED max_output_size
	done
}

@test "the limits of a typed batch cover all its results" {
	http POST /sql '{"format": "typed", "max_output_rows": 3,
		"batch": [{"sql": "VALUES (1), (2)"}, {"sql": "VALUES (3), (4)"}]}'
	assert_error RESULT_LIMIT_EXCEEDED max_output_rows
}

@test "a write that committed before its output failed says so" {
	must 'CREATE TABLE t(n)'
	sql 'INSERT INTO t VALUES (1), (2); SELECT * FROM t' '{"max_output_rows": 1}'
	assert_error RESULT_LIMIT_EXCEEDED
	assert_json '[.status, .committed, .committed_statements]' '["partially_committed",true,1]'
	sql "INSERT INTO t VALUES (3); SELECT CAST(x'ff' AS TEXT)" '{"format": "arrow"}'
	assert_error SERIALIZATION_FAILED_AFTER_COMMIT
	assert_equal "$(file_sql 'SELECT sum(n) FROM t')" 6
}

@test "a write whose own rows are over the limit commits nothing" {
	must 'CREATE TABLE t(n)'
	for format in "${FORMATS[@]}"; do
		sql 'INSERT INTO t VALUES (zeroblob(2000)) RETURNING n' \
			"{\"format\": \"$format\", \"max_output_bytes\": 1000}"
		assert_error RESULT_LIMIT_EXCEEDED
		assert_json .committed false
	done
	assert_equal "$(file_sql 'SELECT count(*) FROM t')" 0
}

@test "a spool counts against max_temp_size" {
	restart_mgd --set max_temp_size=1MiB
	sql "$(series 3000) SELECT printf('%.*c', 1000, 'x') FROM c"
	assert_error STORAGE_LIMIT_EXCEEDED max_temp_size
}

@test "a result may be far larger than the query's memory" {
	restart_mgd --set max_memory=8MiB
	http POST /sql "$(sql_body "$(series 400) SELECT zeroblob(100000) FROM c" '{"format": "arrow"}')"
	assert_status 200
	assert_matches "$(header Content-Length)" '^400[0-9]{5}$'
}

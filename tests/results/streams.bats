load ../lib/fixture
load results

STREAM='{"format": "arrow-stream"}'

scenario() {
	python3 "$BATS_TEST_DIRNAME/streams.py" "$1"
}

@test "a reader that pauses holds the query back, and then gets every row" {
	scenario back_pressure
}

@test "dropping a stream cancels its query" {
	scenario drop
}

@test "the deadline covers a reader that has stopped reading" {
	scenario slow_reader
}

@test "a slow query's first rows arrive while it runs" {
	scenario early_rows
}

@test "whatever makes a stream fail, its bytes alone show it" {
	scenario failures
}

@test "a reader that was behind when the query failed sees the failure too" {
	scenario stalled_reader
}

@test "a stream does not look whole when mgd is killed between two batches" {
	scenario server_killed
	await_mgd_exit 137
}

@test "a stream can be made to fail at any byte, and gives no row that was not sent" {
	scenario every_cut
}

@test "a stream whose last batch left early is whole, within a limit of exactly its size" {
	scenario ends_after_a_batch
}

@test "a later value that does not fit breaks the stream, and the status says why" {
	sql "$(series 100000) SELECT iif(n < 100000, n, 'text') AS v FROM c" "$STREAM"
	assert_status 200
	assert_equal "$CURL_STATUS" 18 "curl's status for a partial transfer"
	assert_lacks "$(tail -c 8 "$BODY_FILE" | od -An -tx1)" 'ff ff ff ff 00 00 00 00'
	wait_for_end "$QUERY_ID"
	assert_json .terminal_error.code SERIALIZATION_FAILED
}

@test "a limit that is passed in mid-stream breaks the stream" {
	sql "$(series -1) SELECT n FROM c" '{"format": "arrow-stream", "max_output_rows": 100000}'
	assert_equal "$CURL_STATUS" 18 "curl's status for a partial transfer"
	wait_for_end "$QUERY_ID"
	assert_json .terminal_error.code RESULT_LIMIT_EXCEEDED
}

@test "declared types decide what the first batch leaves open" {
	must "CREATE TABLE t(i INTEGER, s TEXT, price DECIMAL(9, 2), day DATE, anything, filler);
		INSERT INTO t VALUES (NULL, NULL, 3, '2020-01-01', NULL, zeroblob(600000)),
			(7, 'seven', 2.5, NULL, 1.5, NULL)"
	must 'SELECT * FROM t' "$STREAM"
	assert_arrow '[.batches, .types]' '[2,["Int64","Utf8","Float64","Utf8","Union","Binary"]]'
	assert_arrow '.columns[:5] | map(.[1])' '[{"int":"7"},"seven",{"real":"2.5"},null,{"real":"1.5"}]'
}

# What the worker's tests share, beside the fixture.

# refused CODE TEXT SQL...: each fails with that code, and with TEXT in its message.
refused() {
	local statement
	for statement in "${@:3}"; do
		sql "$statement"
		assert_matches "$BODY" "\"code\": ?\"$1\"" && assert_contains "$BODY" "$2" ||
			fail "for: $statement" || return
	done
}

# gives SQL BODY [OPTIONS]
gives() {
	must "$1" "${3-}" && assert_body "$2"
}

# assert_counts COMMITTED COMPLETED: the statement counts of the last query's receipt.
assert_counts() {
	query_status "$QUERY_ID" &&
		assert_json '[.committed_statements, .completed_statements]' "[$1,$2]"
}

# series N: a WITH clause for a table c(n) of the numbers 1 to N.
series() {
	echo "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < $1)"
}

# use_session: from here on, the test's calls belong to a new session, whose id is $SESSION.
use_session() {
	SESSION=$(open_session)
	# shellcheck disable=SC2034 # the fixture reads it
	CALL_HEADERS="X-Session-ID: $SESSION"$'\n'
}

# apart COMMAND...: outside that session.
apart() {
	CALL_HEADERS='' "$@"
}

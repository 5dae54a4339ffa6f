# The rules hold for a front end that knows none of them: admit.c calls admit() with no HTTP.
load ../lib/fixture

ENDLESS='WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n'
THREE='SELECT 1 AS n UNION ALL SELECT 2 UNION ALL SELECT 3'

# admit SETTINGS REQUEST...: the settings are members of a JSON object.
admit() {
	run "$BUILD/tests/admit" "$BATS_TEST_TMPDIR/admit" \
		"{\"min_free_space\": \"0\", \"default_timeout\": \"20s\", \"max_timeout\": \"40s\"${1:+, $1}}" "${@:2}"
	((status == 0)) || fail "$output"
}

ended() {
	assert_equal "$output" "$(printf '%s\n' "$@")"
}

@test "admission keeps a reader from writing, and a writer from migrating" {
	admit '' '{"sql": "CREATE TABLE t (n)"}' \
		'{"sql": "INSERT INTO t VALUES (1)", "reader": true}' \
		'{"sql": "SELECT count(*) AS n FROM t", "reader": true}' \
		'{"sql": "", "migrate": true}'
	ended 'OK 20000 []' 'NOT_AUTHORIZED 20000' 'OK 20000 [{"n":0}]' forbidden
}

@test "admission refuses a credential that is gone, another's tenant or session, and work in a drain" {
	admit '' '{"sql": "SELECT 1", "revoked": true}' '{"sql": "SELECT 1", "foreign": true}' \
		'{"sql": "SELECT 1", "borrow": true}' '{"sql": "SELECT 1", "drain": true}'
	ended unauthenticated not-found not-found draining
}

@test "admission applies the tenant's and the credential's limits on output" {
	admit '"max_output_rows": "2", "max_output_size": "1KiB"' "{\"sql\": \"$THREE\"}" \
		"{\"sql\": \"$THREE LIMIT 2\"}" "{\"sql\": \"$THREE LIMIT 2\", \"max_output_rows\": 1}" \
		'{"sql": "SELECT hex(zeroblob(1000))"}'
	ended 'RESULT_LIMIT_EXCEEDED 20000' 'OK 20000 [{"n":1},{"n":2}]' \
		'RESULT_LIMIT_EXCEEDED 20000' 'RESULT_LIMIT_EXCEEDED 20000'
}

@test "admission gives the shortest timeout that applies, and the query stops at it" {
	admit '' '{"sql": "SELECT 1 AS n", "timeout_ms": 90000}' \
		"{\"sql\": \"$ENDLESS\", \"timeout_ms\": 50}" \
		"{\"sql\": \"$ENDLESS\", \"timeout_ms\": 9000, \"max_timeout_ms\": 60}"
	ended 'OK 40000 [{"n":1}]' 'DEADLINE_EXCEEDED 50' 'DEADLINE_EXCEEDED 60'
}

# shellcheck disable=SC2154 # run sets stderr
@test "an administrative job needs no HTTP, and checks its caller itself" {
	run --separate-stderr "$BUILD/tests/admit" "$BATS_TEST_TMPDIR/admit" '{"min_free_space": "0"}' \
		'{"job": "suspend", "writer": true}' '{"job": "suspend", "own": true}' \
		'{"job": "suspend", "revoked": true}' '{"job": "check", "own": true}' \
		'{"job": "suspend"}' '{"sql": "SELECT 1", "timeout_ms": 9000}' '{"job": "resume"}'
	local only='only an admin of all tenants can do that, and this credential has the role'
	ended "$only write" "$only admin for one tenant" \
		'the credential is no longer valid' active suspended 'TENANT_SUSPENDED 9000' active
	[[ $stderr == *' tenant-suspended tenant=default '*' by=me'* ]] || fail "$stderr"
}

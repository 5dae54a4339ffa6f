# A store of the test's own, in memory, that can be made to fail: "load ../lib/store".
# shellcheck disable=SC2034 # the variables are for the tests

# Exports the AWS_ variables. The archive is then at $S3.
start_store() {
	local port=$BATS_TEST_TMPDIR/store.port
	/usr/bin/python3 -I "$ROOT/tools/bench/servers/s3.py" </dev/null >"$port" 3>&- 4>&- &
	STORE_PID=$!
	wait_until test -s "$port"
	unset AWS_SESSION_TOKEN
	export AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY=a-secret-of-tests
	AWS_ENDPOINT_URL=http://127.0.0.1:$(<"$port")
	export AWS_ENDPOINT_URL
	S3=s3://bucket/node
}

# weather NAME=VALUE[&NAME=VALUE]...: see s3.py. Prints the number of requests so far.
weather() {
	curl -fsS --noproxy '*' "$AWS_ENDPOINT_URL/?$1"
}

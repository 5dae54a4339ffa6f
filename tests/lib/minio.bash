# A real S3 server on loopback, for one file of tests: "load ../lib/minio".
# Each test has a place of its own in it, $S3.
# shellcheck disable=SC2034 # the variables are for the tests

S3=s3://archive/test-${BATS_TEST_NUMBER-}

setup_file() {
	start_minio
}

teardown_file() {
	stop_minio
}

# Exports the AWS_ variables, and makes the bucket "archive".
start_minio() {
	local port
	command -v minio || skip "no minio on PATH, and no micromamba to install it with"
	port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
	unset AWS_SESSION_TOKEN
	export AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY='a/secret+of:tests' AWS_REGION=eu-west-1
	export AWS_ENDPOINT_URL=http://127.0.0.1:$port
	MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY \
		MINIO_SITE_REGION=$AWS_REGION MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off \
		minio server --quiet --address "127.0.0.1:$port" "$BATS_FILE_TMPDIR/minio" \
		</dev/null >"$BATS_FILE_TMPDIR/minio.log" 2>&1 3>&- 4>&- &
	export MINIO_PID=$!
	WAIT_SECONDS=60 wait_until s3_request PUT archive
}

stop_minio() {
	[[ -n ${MINIO_PID-} ]] || return 0
	kill -KILL "$MINIO_PID"
	wait_until process_gone "$MINIO_PID"
	rm -rf "$BATS_FILE_TMPDIR/minio"
}

# s3_request METHOD PATH: one without a body.
s3_request() {
	curl -fsS -X "$1" "$AWS_ENDPOINT_URL/$2" --aws-sigv4 "aws:amz:$AWS_REGION:s3" \
		--user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" -H "x-amz-content-sha256: UNSIGNED-PAYLOAD"
}

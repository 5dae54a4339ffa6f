# What the S3 store does with replies that a healthy server never sends.
load ../lib/fixture

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	unset AWS_SESSION_TOKEN
	export AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=secret
}

# answers REPLY...: the names are in scripted.py.
answers() {
	rm -f requests
	python3 "$BATS_TEST_DIRNAME/scripted.py" "$@" >requests 3>&- &
	SERVER=$!
	wait_until grep -q . requests
	AWS_ENDPOINT_URL=http${CERTIFICATE:+s}://127.0.0.1:$(head -1 requests)
	export AWS_ENDPOINT_URL
}

requests() {
	tail -n +2 requests | paste -sd ,
}

objects() {
	"$BUILD/tests/objects" s3://b "$@"
}

@test "a failure that may pass is tried again on the same connection, and a refusal is not" {
	answers slow-down ok conflict ok denied
	AWS_SESSION_TOKEN=session run -1 objects put-new j k l </dev/null
	assert_equal "$output" "failed: could not write s3://b/l at $AWS_ENDPOINT_URL: HTTP 403 AccessDenied: Said & done."
	assert_equal "$(requests)" "$(printf '1 PUT /b/%s session,' j j k k)1 PUT /b/l session"
}

@test "a store's certificate must be trusted, which AWS_CA_BUNDLE can see to" {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=store \
		-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem 2>/dev/null
	cat key.pem ca.pem >both.pem
	CERTIFICATE=both.pem answers ok
	AWS_CA_BUNDLE='' run -1 objects get k
	assert_contains "$output" "(check the store's certificate, and AWS_CA_BUNDLE)"
	AWS_CA_BUNDLE=$PWD/none.pem run ! objects get k
	assert_contains "$output" "none.pem, which AWS_CA_BUNDLE names: No such file"
	assert_equal "$(AWS_CA_BUNDLE=$PWD/ca.pem objects get k)" abc
}

@test "a new object whose reply was lost is known by its bytes" {
	answers drop exists ok drop exists ok
	printf abc | objects put-new k
	run -1 objects put-new k < <(printf abd)
	assert_matches "$output" ^exists:
}

@test "an object that came in part is read again from its start" {
	answers cut ok cut ok
	assert_equal "$(objects get k)" abc
	objects get-file k >file
	assert_equal "$(<file)" abc
}

@test "a server that is no object store is not taken for an empty one" {
	answers no-such-page ok ok
	run -1 objects get k
	assert_matches "$output" '^failed: .*HTTP 404$'
	run -1 objects list ""
	assert_contains "$output" "the reply is not a listing"
	run -1 objects get k 1 5
	assert_contains "$output" "ignores the Range header"

	kill "$SERVER"
	wait "$SERVER" || true
	run -1 objects get k
	assert_matches "$output" "^failed: could not read s3://b/k at $AWS_ENDPOINT_URL: .*connect"
}

@test "a page's token goes back escaped, with the parameters in order" {
	answers first-page last-page
	assert_equal "$(objects list k k0 | xargs)" "k1 3 k2 3"
	assert_equal "$(tail -1 requests)" "1 GET /b/?continuation-token=a%2Bb%2Fc%3D%20%26&list-type=2&prefix=k&start-after=k0"
}

@test "an upload in parts sees an error behind status 200, and is aborted if it fails" {
	truncate -s 9M file
	answers begun ok ok late-error complete begun ok denied ok
	objects put-file k <file
	run -1 objects put-file k <file
	assert_contains "$output" AccessDenied
	parts='POST /b/k?uploads=,PUT /b/k?partNumber=1&uploadId=u%2F1,PUT /b/k?partNumber=2&uploadId=u%2F1'
	end='/b/k?uploadId=u%2F1'
	assert_equal "$(requests | sed -E 's/(^|,)[0-9]+ /\1/g')" "$parts,POST $end,POST $end,$parts,DELETE $end"
}

@test "a request that hangs ends when the store is interrupted" {
	answers hang
	"$BUILD/tests/objects" s3://b get k 2>said 3>&- &
	pid=$!
	wait_until grep -q GET requests
	kill "$pid"
	not wait "$pid"
	assert_contains "$(<said)" "the server is stopping"
	assert_equal "$(requests)" "1 GET /b/k"
}

@test "a deletion of many fails if one object stays" {
	answers kept
	run -1 objects delete k l
	assert_matches "$output" '^failed: could not delete .*: AccessDenied$'
}

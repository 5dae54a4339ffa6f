load ../lib/fixture
load ../lib/minio

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

objects() {
	"$BUILD/tests/objects" "$STORE" "$@"
}

# in_both FUNCTION: a folder and a bucket must behave alike.
in_both() {
	STORE=$BATS_TEST_TMPDIR/new/store "$1"
	STORE=$S3 "$1"
}

small_objects() {
	run -1 objects get a/b
	assert_matches "$output" '^missing: .*a/b'
	printf 'one\0two' | objects put a/b
	assert_equal "$(objects get a/b | tr '\0' 0)" one0two
	printf 0123456789 | objects put a/b
	assert_equal "$(objects get a/b 2 3),$(objects get a/b 8 5),$(objects get a/b 10 5)" 234,89,

	printf first | objects put-new log/1
	printf first | objects put-new log/1
	for other in firs first! other ""; do
		run -1 objects put-new log/1 < <(printf %s "$other")
		assert_equal "$output" 'exists: object "log/1" exists already'
	done
	assert_equal "$(objects get log/1)" first
	objects put-new empty empty </dev/null
	assert_equal "$(objects list "" | xargs)" "a/b 10 empty 0 log/1 5"

	objects put a/c/d </dev/null
	objects delete a/b a/none a/c/d
	objects delete a/b
	assert_equal "$(objects list a)" ""
	for key in "" /a a/ a//b ../a a/.b "a b" "a?b" "$(printf %0256d 0)"; do
		run -1 objects put "$key" </dev/null
		assert_matches "$output" '^invalid: '
	done
}

@test "objects are put, read, kept from being replaced, and deleted" {
	in_both small_objects
	assert_equal "$(cd new/store && find . -mindepth 1 | sort | xargs)" "./.drafts ./empty ./log ./log/1"
}

one_winner() {
	objects race k{1..10} | sort >winners
	assert_equal "$(cut -d' ' -f1 winners | xargs)" "k1 k10 k2 k3 k4 k5 k6 k7 k8 k9"
	while read -r key name; do
		assert_equal "$(objects get "$key")" "$name"
	done <winners
}

@test "of several writers of a new key exactly one succeeds" {
	in_both one_winner
}

listings() {
	printf x | objects put t/b t-1 t/a/z t0 t/a.1 t/a0 t.x T
	assert_equal "$(objects list "" | cut -d' ' -f1 | xargs)" "T t-1 t.x t/a.1 t/a/z t/a0 t/b t0"
	assert_equal "$(objects list t/a | xargs)" "t/a.1 1 t/a/z 1 t/a0 1"
	assert_equal "$(objects list t/ t/a/z | xargs)" "t/a0 1 t/b 1"
	assert_equal "$(objects list t t/a.1 2 | xargs)" "t/a/z 1 t/a0 1"
	assert_equal "$(objects list none/)" ""
}

@test "a listing is in the order of bytes, from a prefix and after a key" {
	in_both listings
}

# bats test_tags=plain
@test "a listing and a deletion go beyond the thousand keys of one request" {
	STORE=$S3
	seq -f k/%04g 1005 | xargs -n 260 -P 4 "$BUILD/tests/objects" "$STORE" put
	assert_equal "$(objects list k/ k/0002)" "$(seq -f 'k/%04g 0' 3 1005)"
	objects delete k/{0001..1004}
	assert_equal "$(objects list k/)" "k/1005 0"
}

files() {
	local size
	for size in 0 100 17000000; do
		head -c "$size" /dev/urandom >file
		objects put-file copy <file
		echo "what was there" >back
		objects get-file copy 1<>back
		cmp file back
	done
}

@test "a file goes there and back, a large one in parts" {
	in_both files
	assert_contains "$(s3_request GET "archive?list-type=2&prefix=${S3##*/}%2F")" '-3&#34;</ETag>'
}

@test "a refusal names the object, the cause and the variable to check" {
	STORE=$S3
	AWS_SECRET_ACCESS_KEY=wrong run -1 objects get k
	assert_matches "$output" "^failed: could not read $S3/k at $AWS_ENDPOINT_URL: HTTP 403 SignatureDoesNotMatch: .*check AWS_SECRET_ACCESS_KEY"
	AWS_ACCESS_KEY_ID=wrong run -1 objects list k
	assert_contains "$output" "check AWS_ACCESS_KEY_ID"
	AWS_REGION=us-west-2 run -1 objects put k </dev/null
	assert_contains "$output" "check AWS_REGION"
	STORE=s3://no-bucket run -1 objects get k
	assert_matches "$output" '^failed: .*NoSuchBucket'

	AWS_SECRET_ACCESS_KEY='' run -1 objects get k
	assert_equal "$output" "invalid: an archive in S3 needs AWS_SECRET_ACCESS_KEY in the environment"
	AWS_SESSION_TOKEN=$'a\r\nb' run -1 objects get k
	assert_equal "$output" "invalid: AWS_SESSION_TOKEN has white space in it"
	AWS_ENDPOINT_URL=${AWS_ENDPOINT_URL#http://} run -1 objects get k
	assert_contains "$output" "AWS_ENDPOINT_URL must be http://"
	for STORE in s3:// s3://archive//a "s3://archive/a b" gs://archive; do
		run -1 objects get k
		assert_matches "$output" '^invalid: .*s3://BUCKET/PREFIX'
	done

	touch file
	STORE=file/store run -1 objects put k </dev/null
	assert_equal "$output" 'failed: could not write "file/store/k": Not a directory'
}

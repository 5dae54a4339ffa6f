load ../lib/fixture

scenario() {
	python3 "$BATS_TEST_DIRNAME/scenarios.py" "$1"
}

@test "an unknown key is refused with the nearest known one, and nothing runs" {
	scenario unknown_keys
}

@test "every route takes the keys and arguments that openapi.yaml gives it, and refuses others" {
	scenario every_route
}

@test "unknown or repeated arguments, and unknown headers of ours, are refused" {
	scenario arguments_and_headers
}

@test "a body with very many keys is checked to its end" {
	scenario many_keys
}

@test "a page of another origin cannot use what a browser remembers" {
	scenario cross_site
}

@test "an ambiguous request is answered with 400, and its connection closed" {
	scenario ambiguous
}

@test "unusual requests that have one meaning are served" {
	scenario unambiguous
}

@test "an upload that is written only in part fails with the real cause" {
	head -c 300000 /dev/zero >"$BATS_TEST_TMPDIR/upload"
	http GET /admin/status
	prlimit --pid "$(json .pid)" --fsize=200000:
	http POST /admin/tenants/acme/import "@$BATS_TEST_TMPDIR/upload"
	assert_json .error "could not store the upload: File too large"
}

@test "a backup that was cut short is neither imported nor restored" {
	must "CREATE TABLE t AS SELECT zeroblob(50000) AS b"
	http GET /admin/tenants/default/backup
	local whole=$BODY_FILE size route
	size=$(stat -c %s "$whole")
	assert_header Content-Length "$size"
	for size in 50 4096 $((size - 4096)) $((size - 1)); do
		head -c "$size" "$whole" >"$BATS_TEST_TMPDIR/cut-$size"
		for route in acme/import default/restore; do
			http POST "/admin/tenants/$route" "@$BATS_TEST_TMPDIR/cut-$size"
			assert_status 400
		done
	done
	http POST /admin/tenants/default/restore
	assert_status 400
	assert_equal "$(scalar "SELECT length(b) FROM t")" 50000
}

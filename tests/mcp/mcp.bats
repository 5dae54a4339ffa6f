load ../lib/fixture

setup() {
	start_mgd
}

with_sdk() {
	create_tenant app
	http POST /admin/tokens '{"tenant": "app", "role": "write"}'
	TOKEN=$(json .token) node "$BATS_TEST_DIRNAME/sdk.mjs" "$1"
}

@test "the official SDK over HTTP, in both revisions" { with_sdk http; }
@test "the official SDK over standard input and output, in both revisions" { with_sdk stdio; }
@test "a message that breaks the protocol gets its error" { scenario tools.protocol; }
@test "describe is compact, searches, pages, and outlives a broken view" { scenario tools.describe; }
@test "query only reads, fits its budget, and can be continued" { scenario tools.query; }
@test "execute is atomic, and a reissued call does not run twice" { scenario tools.execute; }

@test "a call that is repeated after other changes neither runs nor succeeds" {
	scenario tools.repeats
	crash_mgd
	start_mgd
	scenario tools.repeats_after_restart
}

@test "rehearse reports rows and schema, and changes nothing" { scenario tools.rehearse; }
@test "no tool shows what a token may not read" { scenario tools.scoped; }
@test "a cancel stops only its own session's call" { scenario tools.cancel; }
@test "mgctl mcp answers bad lines, and obeys its token on a directory" { scenario tools.relay; }

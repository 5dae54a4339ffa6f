# Who blocks whom: sessions, open transactions and their waiters.
# shellcheck disable=SC2154 # bats' run sets stderr
load ../lib/fixture
load ../mgctl/helpers
load ../sessions/session

W=aaaa0000000000000000000000001111

setup() {
	start_session
}

teardown() {
	screen_teardown
}

block_a_writer() {
	own must "BEGIN; INSERT INTO t VALUES ('secret')"
	sql_start $W 'INSERT INTO t VALUES (2)'
	wait_until listed ".blocked_by == \"$SESSION\""
}

@test "an idle transaction shows with its waiters, and kill ends it" {
	block_a_writer
	for target in "$DATA" "$URL"; do
		MG_TOKEN=$ADMIN_TOKEN ctl 0 ps "$target" --json
		assert_jq 'map([.query_id, .state, .write_turn, .waiters, .blocked_by, .sql])' \
			"[[\"$SESSION\",\"idle_in_transaction\",\"held\",1,null,null],[\"$W\",\"queued\",\"awaited\",0,\"$SESSION\",null]]"
		MG_TOKEN=$ADMIN_TOKEN ctl 0 inspect "$target" "$SESSION" --json
		assert_jq .sql 'INSERT INTO t VALUES (?)'
	done
	assert_matches "$(mgctl ps "$DATA")" "held, 1 waiting.*awaits ${SESSION:24}"
	ctl 0 sessions "$DATA" --json
	assert_jq 'map([.session_id, .kind, .transaction, .waiters, .sql])' "[[\"$SESSION\",\"session\",\"open\",1,\"INSERT INTO t VALUES (?)\"]]"
	monitor=$(mgctl token create "$DATA" --all-tenants --role monitor)
	for command in sessions "inspect $W"; do
		# shellcheck disable=SC2086 # the command and its argument
		set -- $command
		MG_TOKEN=$monitor ctl 0 "$1" "$URL" "${@:2}" --json
		assert_lacks "$output" INTO
	done
	MG_TOKEN=$monitor ctl 1 kill "$URL" "$SESSION"

	prints "$SESSION accepted: its transaction was rolled back" mgctl kill "$DATA" "${SESSION:24}"
	finish $W
	assert_status 200
	own sql COMMIT
	assert_error TRANSACTION_ABORTED 'an admin ended the transaction'
	own must ROLLBACK
	assert_contents 2
	prints '[]' mgctl ps "$DATA" --json
}

@test "top shows the transaction, its waiters and its statement" {
	block_a_writer
	screen_start "mgctl top '$DATA'"
	await_screen "idle_in_transaction.*held, 1 waiting.*awaits ${SESSION:24}.*INSERT INTO t VALUES \(\?\)"
	screen send-keys k y
	finish $W
	assert_contents 2
}

@test "a writer's timeout says how long it waited for the turn" {
	own must 'BEGIN'
	sql 'INSERT INTO t VALUES (1)' '{"timeout_ms": 1000}'
	assert_error DEADLINE_EXCEEDED
	assert_matches "$BODY" "it waited [12]?[0-9]{2,3}ms for the write turn, which another session's transaction holds"
	sql "$ENDLESS" '{"timeout_ms": 50}'
	assert_lacks "$BODY" turn
	ctl 0 insights "$DATA" --json
	assert_jq '.[] | select(.sql | test("INSERT")) | .turn_wait_ms > .total_ms / 2' true
}

@test "insights count the wait of a writer that then commits, also of an atomic one" {
	local atomic
	for atomic in false true; do
		own must "BEGIN; DELETE FROM t"
		id=$(new_id)
		sql_start "$id" "INSERT INTO t SELECT 1 AS is_$atomic" "{\"atomic\": $atomic}"
		wait_until listed '.write_turn == "awaited" and .elapsed_ms > 1000'
		own must COMMIT
		finish "$id"
		ctl 0 insights "$DATA" --json
		assert_jq ".[] | select(.sql | test(\"is_$atomic\")) | .turn_wait_ms > 100 and .total_ms >= .turn_wait_ms" true
	done
}

@test "writers that follow each other to a kept worker wait for the turn too" {
	mgctl tenant set "$DATA" default queries_per_worker=100
	block_a_writer
	sql 'INSERT INTO t VALUES (3)' '{"timeout_ms": 200}'
	assert_error DEADLINE_EXCEEDED 'for the write turn'
	sql_start "$(new_id)" 'INSERT INTO t VALUES (4)'
	wait_until listed '.waiters == 2'
	ctl 0 sessions "$DATA" --json
	assert_jq 'map(.waiters)' '[2]'
}

@test "kill --tenant ends a Hrana stream's transaction, and a reader's" {
	own must 'BEGIN DEFERRED; SELECT * FROM t'
	http POST /v2/pipeline '{"requests": [{"type": "sequence", "sql": "BEGIN; INSERT INTO t VALUES (1)"}]}'
	baton=$(json .baton)
	ctl 0 sessions "$DATA" --json
	assert_jq 'map([.kind, .state, .write_turn])' '[["session","idle_in_transaction",null],["hrana","idle_in_transaction","held"]]'
	MG_TOKEN=$ADMIN_TOKEN ctl 0 kill "$URL" --tenant default --json
	assert_jq 'map([.status, .committed])' '[["rolled_back",false],["rolled_back",false]]'
	must 'INSERT INTO t VALUES (2)'
	http POST /v2/pipeline "{\"baton\": \"$baton\", \"requests\": [{\"type\": \"sequence\", \"sql\": \"COMMIT\"}]}"
	assert_contains "$BODY" error
	assert_contents 2
}

@test "kill ends a transaction while mgd is stopped" {
	block_a_writer
	kill -STOP "$MGD_PID"
	wait_until grep -q '^State:.T' "/proc/$MGD_PID/status"
	ctl 0 kill "$DATA" "$SESSION" --json
	assert_jq 'map([.mgd_answered, .worker_killed])' '[[false,true]]'
	kill -CONT "$MGD_PID"
	finish $W
	assert_contents 2
}

@test "a session is ended by an admin of its tenant, and by no other" {
	block_a_writer
	create_tenant other
	admin=$(mgctl token create "$DATA" --tenant other --role admin)
	MG_TOKEN=$admin prints '[]' mgctl sessions "$URL" --json
	as_token "$admin" http DELETE "/admin/sessions/$SESSION"
	assert_status 404
	prints "Ended session $SESSION of tenant default; its transaction was rolled back" \
		mgctl sessions "$DATA" --end "${SESSION:0:8}"
	finish $W
	assert_contents 2
	own sql 'SELECT 1'
	assert_status 404
	ctl 1 sessions "$DATA" --end "$SESSION"
	assert_contains "$stderr" 'no session'
}

#!/usr/bin/env bats
load ../lib/fixture
load helpers

history_since() {
	mgctl receipts "$DATA" --json --limit 1 | jq .history_since_ms
}

@test "a committed id answers the same from the registry, the journal and the history" {
	write 1
	query_status "$(id 1)"
	local outcome
	outcome=$(json .outcome)
	crash_mgd
	for _ in journal history; do
		restart_mgd
		query_status "$(id 1)"
		assert_json .outcome "$outcome"
		cancel_query "$(id 1)"
		assert_json '[.cancel_outcome, .committed]' '["already_finished",true]'
	done
	assert_equal "$(history_sql "SELECT count(*) FROM outcomes")" 2
}

@test "an id that has written is refused for another write, from either file" {
	write 1
	crash_mgd
	for _ in journal history; do
		restart_mgd
		try_write 1
		assert_error QUERY_ID_CONFLICT
		assert_committed 1
	done
	assert_equal "$(scalar "SELECT count(*) FROM t")" 1
	assert_equal "$(listed)" '[0,1]'
}

@test "status answers while a sync and a batch are both stuck" {
	restart_mgd
	arm_fault history-batch hold
	assert_equal "$(writes 1 70)" 70
	wait_for_fault history-batch hold
	arm_fault cover fail
	arm_fault intent-sync hold
	sql_start "$(id 71)" "INSERT INTO t VALUES (71)"
	wait_for_fault intent-sync hold
	assert_committed 0
	assert_forgotten 500
	http GET "/admin/receipts?id=$(id 71)"
	assert_json '[.receipts, [.unsettled[].query_id]]' "[[],[\"$(id 71)\"]]"
	release_fault intent-sync
	finish "$(id 71)"
	assert_status 200
}

@test "a covered write is stopped, and its outcome synced, while its id is still being checked" {
	assert_equal "$(writes 1 70)" 70
	restart_mgd
	assert_equal "$(writes 71 73)" 3
	arm_fault covered-check hold
	sql "INSERT INTO t VALUES (74)" "{\"query_id\": \"$(id 74)\", \"timeout_ms\": 50}"
	assert_error DEADLINE_EXCEEDED
	wait_for_fault covered-check hold
	arm_fault cover fail
	write 75
	release_fault covered-check
	query_status "$(id 74)"
	assert_json .status deadline_before_commit
	write 76
}

@test "while the history cannot be written the backlog is bounded, and writes resume afterwards" {
	chmod 500 "$DATA/receipts"
	assert_equal "$(writes 1 70)" 70
	wait_for_log history-failed
	assert_equal "$(writes 71 1000)" 185
	try_write 2000
	assert_error STORAGE_LIMIT_EXCEEDED history.sqlite
	assert_equal "$(scalar "SELECT count(*) FROM t")" 255
	chmod 700 "$DATA/receipts"
	wait_for_log history-resumed
	write 256000
	assert_equal "$(listed --limit 256 | jq -c '.[:-1]')" "$(numbers 1 255)"
}

@test "outcomes expire by age, but never within ten minutes" {
	write 1
	stop_mgd
	age $((6 * MINUTE))
	start_mgd --set receipt_retention=1s
	write 2
	stop_mgd
	assert_equal "$(listed)" '[0,1,2]'
	age $((6 * MINUTE))
	start_mgd --set receipt_retention=13m
	write 3
	stop_mgd
	assert_equal "$(listed)" '[0,1,2,3]'
	start_mgd --set receipt_retention=1s
	wait_until prints '[2,3]' listed
	assert_forgotten 1
	assert_committed 2
	[ "$(history_sql "SELECT since > 0 AND since <= min(stamp) FROM state, outcomes")" = 1 ]
}

@test "past its size the history loses its oldest outcomes, and shrinks" {
	restart_mgd --set queries_per_worker=1000 --set receipt_history_size=32KiB
	assert_equal "$(writes 1 500)" 500
	stop_mgd
	assert_equal "$(history_sql "SELECT count(*) FROM outcomes")" 501
	age $((11 * MINUTE))
	local size kept
	size=$(stat -c %s "$HISTORY")
	restart_mgd
	wait_until assert_forgotten 1
	assert_committed 500
	stop_mgd
	kept=$(listed)
	assert_equal "$kept" "$(numbers "$(jq '.[0]' <<<"$kept")" 500)"
	[ "$(stat -c %s "$HISTORY")" -lt "$size" ]
	mgctl receipts "$DATA" --verify
}

@test "a damaged outcome is an error, never 'not found', and a repair keeps the others" {
	writes 1 4
	stop_mgd
	history_sql "UPDATE outcomes SET receipt = randomblob(length(receipt))
		WHERE hex(substr(receipt, 1, 16)) = upper('$(id 2)')"
	start_mgd
	query_status "$(id 2)"
	[ "$HTTP_STATUS" -ge 500 ]
	cancel_query "$(id 2)"
	[ "$HTTP_STATUS" -ge 500 ]
	try_write 2
	assert_contains "$BODY" "history.sqlite is damaged"
	stop_mgd
	run -1 mgctl receipts "$DATA" --verify
	assert_contains "$output" "an outcome fails its checksum"
	run -0 mgctl receipts "$DATA" --repair
	assert_contains "$output" "with the 4 outcomes"
	assert_equal "$(listed)" '[0,1,3,4]'
	assert_equal "$(history_since)" "$(history_sql "SELECT stamp / 1000 FROM outcomes LIMIT 1 OFFSET 2")"
}

@test "a history with a damaged page is salvaged on both sides of it" {
	writes 1 120
	stop_mgd
	local page kept
	page=$(history_sql "SELECT pageno FROM dbstat WHERE name = 'outcomes' AND pagetype = 'leaf'
		ORDER BY path LIMIT 1 OFFSET 2")
	head -c 4096 /dev/zero | overwrite "$HISTORY" $(((page - 1) * 4096))
	run -1 mgctl receipts "$DATA" --verify
	mgctl receipts "$DATA" --repair
	mgctl receipts "$DATA" --verify
	kept=$(listed)
	assert_equal "$(jq -c '[.[0], .[-1], length > 60, length < 121]' <<<"$kept")" '[0,120,true,true]'
}

@test "a history that is missing, out of date or not a database stops start-up" {
	stop_mgd
	cp "$HISTORY" "$BATS_TEST_TMPDIR/old"
	start_mgd
	write 1
	stop_mgd
	cp "$BATS_TEST_TMPDIR/old" "$HISTORY"
	start_fails "history.sqlite is an old copy"
	rm "$HISTORY"
	start_fails "history.sqlite is missing"
	yes | head -c 8192 >"$HISTORY"
	start_fails "history.sqlite is damaged"
	mgctl receipts "$DATA" --repair
	start_mgd
	write 2
	assert_equal "$(listed)" '[2]'
}

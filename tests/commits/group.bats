# Group commit: one sync for many commits, and nothing leaves the server before it.
load ../lib/fixture

setup() {
	start_mgd
	must "CREATE TABLE t(n)"
	id=$(new_id)
}

metric() {
	http GET /metrics && sed -n "s/^mudguard_$1 //p" "$BODY_FILE"
}

file_has() {
	[[ $(file_sql "SELECT count(*) FROM t") == "$1" ]]
}

# hold_sync SQL [OPTIONS]: the query $id has committed, and its sync does not return.
hold_sync() {
	arm_fault wal-sync hold
	sql_start "$id" "$@"
	wait_for_fault wal-sync hold
}

# is_held ID: its worker is done, and its result waits.
is_held() {
	query_status "$1" && assert_json '[.state, .pid]' '["serializing",null]'
}

@test "commits go on during a sync, are commit_critical until theirs, and share it" {
	local others=() before
	before=$(metric wal_syncs_total)
	hold_sync "INSERT INTO t VALUES (0)"
	for n in {1..8}; do
		others+=("$(new_id)")
		sql_start "${others[-1]}" "INSERT INTO t VALUES ($n)"
	done
	wait_until file_has 9
	for write in "$id" "${others[@]}"; do
		query_status "$write"
		assert_json '[.state, .committed_statements]' '["commit_critical",0]'
	done
	cancel_query "$id"
	assert_json '[.cancel_outcome, .committed_statements]' '["too_late",0]'
	release_fault wal-sync
	for write in "$id" "${others[@]}"; do
		finish "$write"
		assert_status 200
	done
	(($(metric wal_syncs_total) - before <= 5))
}

@test "a read, an error and a replay wait for the sync of what they saw" {
	local read error replay
	read=$(new_id) error=$(new_id) replay=$(new_id)
	must "CREATE UNIQUE INDEX once ON t(n)"
	hold_sync "INSERT INTO t VALUES (1)" '{"idempotency_key": "k"}'
	sql_start "$read" "SELECT n FROM t"
	sql_start "$error" "INSERT INTO t VALUES (1)"
	sql_start "$replay" "INSERT INTO t VALUES (1)" '{"idempotency_key": "k"}'
	for query in "$read" "$error" "$replay"; do
		wait_until is_held "$query"
	done
	release_fault wal-sync
	finish "$read"
	assert_body '[{"n":1}]'
	finish "$error"
	assert_error CONSTRAINT_FAILED
	finish "$replay"
	assert_json '[.idempotency_replayed, .original_query_id]' "[true,\"$id\"]"
}

@test "a read that waits obeys its deadline and a cancel, and other tenants do not wait" {
	local read
	read=$(new_id)
	create_tenant other
	hold_sync "INSERT INTO t VALUES (1)"
	sql "SELECT n FROM t" '{"timeout_ms": 100}'
	assert_error DEADLINE_EXCEEDED
	sql_start "$read" "SELECT n FROM t"
	wait_until is_held "$read"
	cancel_query "$read"
	finish "$read"
	assert_error QUERY_CANCELLED
	in_tenant other must "CREATE TABLE u(n)"
	release_fault wal-sync
}

@test "results that wait count towards their tenant's queue and disk" {
	local reads=() empty
	account() {
		metric 'tenant_disk_account_bytes{tenant="default"}'
	}
	has_grown() {
		local grown=$(($(account) - empty))
		((grown > $1 && grown < $2))
	}
	mgctl tenant set "$DATA" default max_running=1 max_queued=1
	create_tenant other
	hold_sync "INSERT INTO t VALUES (1)"
	empty=$(account)
	for _ in 1 2; do
		reads+=("$(new_id)")
		sql_start "${reads[-1]}" "SELECT hex(zeroblob(2000000)) FROM t"
		wait_until is_held "${reads[-1]}"
	done
	sql "SELECT n FROM t" '{"timeout_ms": 2000}'
	assert_error QUERY_REGISTRY_FULL
	in_tenant other must "SELECT 1"
	wait_until has_grown 7500000 8500000
	cancel_query "${reads[0]}"
	wait_until has_grown 3500000 4500000
	release_fault wal-sync
	finish "${reads[1]}"
	assert_status 200
	wait_until has_grown -500000 500000
}

@test "no stream, page, dump, backup or Hrana result shows a commit before its sync" {
	local long="WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 50000) SELECT i, n FROM c, t"
	local statement="{\"sql\": \"$long\"}"
	hold_sync "INSERT INTO t VALUES (1)"
	for options in '"format": "arrow-stream"' '"pagination": {"page_size_rows": 1, "projection": ["n"]}'; do
		sql "$long" "{\"timeout_ms\": 200, $options}"
		assert_error DEADLINE_EXCEEDED
	done
	http_start cursor POST /v3/cursor "{\"batch\": {\"steps\": [{\"stmt\": $statement}]}}"
	http_start pipeline POST /v3/pipeline "{\"requests\": [{\"type\": \"execute\", \"stmt\": $statement}]}"
	http_start dump GET /dump
	http_start backup GET /admin/tenants/default/backup
	four_wait() {
		http GET /queries &&
			assert_json '[.[] | select(.state == "serializing" and .pid == null)] | length' 3 &&
			assert_json '[.[] | select(.state == "executing")] | length' 1
	}
	wait_until four_wait
	release_fault wal-sync
	for call in cursor pipeline dump backup; do
		finish "$call"
		assert_status 200
	done
}

@test "a script shows each commit only after its sync, and gives up the turn meanwhile" {
	local other
	other=$(new_id)
	hold_sync "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)"
	sql_start "$other" "INSERT INTO t VALUES (3)"
	wait_until file_has 2
	run -0 mgctl inspect "$DATA" "$id" --json
	assert_equal "$(jq -c '[.state, .committed_statements]' <<<"$output")" '["commit_critical",0]'
	cancel_query "$id"
	assert_json .cancel_outcome too_late
	release_fault wal-sync
	finish "$id"
	assert_error QUERY_CANCELLED_AFTER_COMMIT
	assert_json .committed_statements 1
}

@test "a script whose worker dies while it waits for a sync is reconciled" {
	hold_sync "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)"
	kill -KILL "$(worker_of "$id")"
	release_fault wal-sync
	finish "$id"
	assert_json '[.status, .committed_statements]' '["committed_with_error",1]'
}

@test "a failed sync puts its group in doubt, fails the reads that waited, and ends the sessions" {
	local other read session
	other=$(new_id) read=$(new_id) session=$(open_session)
	in_session "$session" must "SELECT * FROM t"
	hold_sync "INSERT INTO t VALUES (1)"
	sql_start "$other" "INSERT INTO t VALUES (2)"
	wait_until file_has 2
	sql_start "$read" "SELECT * FROM t"
	wait_until is_held "$read"
	arm_fault wal-sync-result fail
	release_fault wal-sync
	finish "$read"
	assert_error QUERY_FAILED "could not be synced"
	for write in "$id" "$other"; do
		finish "$write"
		assert_error COMMIT_OUTCOME
	done
	in_session "$session" sql "SELECT * FROM t"
	assert_error SESSION_LOST
	must "INSERT INTO t VALUES (3)"
	assert_equal "$(scalar "SELECT group_concat(n) FROM t")" 1,2,3
}

@test "a write whose sync outlasts fence_timeout is unknown, and then settles by itself" {
	restart_mgd --set fence_timeout=20ms
	hold_sync "INSERT INTO t VALUES (1)"
	cancel_query "$id"
	finish "$id"
	assert_error QUERY_OUTCOME_UNKNOWN fence_timeout
	release_fault wal-sync
	wait_until has_committed "$id"
}

@test "a write is unknown at once if its sync fails and the WAL's index cannot be written" {
	local index=$DATA/tenants/default/db.sqlite-shm
	hold_sync "INSERT INTO t VALUES (1)"
	rm "$index"
	mkdir "$index"
	arm_fault wal-sync-result fail
	release_fault wal-sync
	finish "$id"
	assert_error QUERY_OUTCOME_UNKNOWN "index"
	rmdir "$index"
	wait_until has_committed "$id"
}

has_committed() {
	query_status "$1" && assert_json .committed true
}

@test "a busy tenant's write waits for no sync of the receipt file, and a lost intent is rebuilt" {
	local receipt='.receipts[] | [.status != null, .committed, .last_commit_epoch, .owner, .fingerprint, .keyed]' before
	must "INSERT INTO t VALUES (0)" # a cover begins with the second write in a short time
	must "INSERT INTO t VALUES (1)"
	cp "$DATA/receipts/journal" "$BATS_TEST_TMPDIR/journal"
	arm_fault intent-sync hold
	must "INSERT INTO t VALUES (2)" "{\"query_id\": \"$id\", \"idempotency_key\": \"k\"}"
	before=$(mgctl receipts "$DATA" "$id" --json | jq -c "$receipt")
	crash_mgd
	rm "$MG_FAULTS/intent-sync.hold"
	cp "$BATS_TEST_TMPDIR/journal" "$DATA/receipts/journal"
	start_mgd
	has_committed "$id"
	assert_equal "$(mgctl receipts "$DATA" --key k --json | jq -c "$receipt")" "$before"
	assert_equal "$(mgctl receipts "$DATA" --json | jq '.receipts | length')" 4
}

@test "a look at the receipts waits for those that are being rebuilt" {
	must "INSERT INTO t VALUES (0)"
	must "INSERT INTO t VALUES (1)"
	cp "$DATA/receipts/journal" "$BATS_TEST_TMPDIR/journal"
	must "INSERT INTO t VALUES (2)" "{\"query_id\": \"$id\"}"
	crash_mgd
	cp "$BATS_TEST_TMPDIR/journal" "$DATA/receipts/journal"
	arm_fault reconcile-before-write hold
	start_mgd
	wait_for_fault reconcile-before-write hold
	http_start listing GET "/admin/receipts?id=$id"
	must "SELECT n FROM t"
	release_fault reconcile-before-write
	finish listing
	assert_json '[.receipts[].committed]' '[true]'
}

@test "a group may be larger than the first page of markers, and survives a kill" {
	hold_sync "INSERT INTO t VALUES (0)"
	scenario writers.commit_unanswered
	crash_mgd
	start_mgd
	assert_equal "$(mgctl receipts "$DATA" --json | jq '[.receipts[] | select(.committed)] | length')" 152
}

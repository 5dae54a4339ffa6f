#!/usr/bin/env bats
load ../lib/fixture
load helpers

# Leaves writes 0 to 3 in an unsealed journal, where nothing says that the last outcome was synced.
crash_after_three_writes() {
	write 1
	write 2
	arm_fault cover fail # so its intent is synced
	write 3
	crash_mgd
}

@test "a torn outcome is dropped, and rebuilt from the marker" {
	crash_after_three_writes
	local torn
	torn=$(slot_of outcome 3)
	head -c 100 /dev/zero | overwrite "$JOURNAL" $((torn + 156))
	run -0 mgctl receipts "$DATA" --verify
	assert_contains "$output" "torn tail at offset $torn"
	start_mgd
	wait_for_log "receipts-torn .* offset $torn"
	wait_for_end "$(id 3)"
	assert_json '[.committed, .committed_statements]' '[true,1]'
	assert_committed 2
}

@test "a file cut short in its tail, or followed by rubbish, opens" {
	crash_after_three_writes
	truncate -s $(($(slot_of outcome 3) + 17)) "$JOURNAL"
	assert_equal "$(listed)" '[0,1,2,3]'
	yes | head -c 5000 >>"$JOURNAL"
	start_mgd
	write 4
	assert_equal "$(listed)" '[0,1,2,3,4]'
}

@test "a stale copy of an intent does not reopen it" {
	crash_after_three_writes
	dd if="$JOURNAL" bs="$SLOT" skip=$(($(slot_of intent 1) / SLOT)) count=1 status=none |
		overwrite "$JOURNAL" $(($(slot_of outcome 3) + 2 * SLOT))
	run -0 mgctl receipts "$DATA" --verify --json
	assert_equal "$(jq -c '[.open_intents, .journal_outcomes]' <<<"$output")" '[0,4]'
}

@test "damage in the synced part stops start-up until it is repaired" {
	crash_after_three_writes
	local offset
	offset=$(slot_of intent 2)
	printf X | overwrite "$JOURNAL" $((offset + 240))
	cp "$JOURNAL" "$BATS_TEST_TMPDIR/before"
	start_fails "$JOURNAL is damaged at offset $offset"
	start_fails "mgctl receipts $DATA --repair"
	run -1 mgctl sql "$DATA" "SELECT 1"
	assert_contains "$output" "--repair"
	run -1 mgctl receipts "$DATA" --verify
	assert_contains "$output" "damaged at offset $offset"
	cmp "$JOURNAL" "$BATS_TEST_TMPDIR/before"

	run -0 mgctl receipts "$DATA" --repair
	assert_contains "$output" "dropped 1 damaged record "
	cmp "$JOURNAL.damaged" "$BATS_TEST_TMPDIR/before"
	mgctl receipts "$DATA" --verify
	assert_equal "$(listed)" '[0,1,2,3]'
}

@test "a write whose outcome was destroyed is never listed as not committed" {
	writes 1 40
	crash_mgd
	head -c "$SLOT" /dev/zero | overwrite "$JOURNAL" "$(slot_of outcome 1)"
	run -0 mgctl receipts "$DATA" --repair --json
	assert_equal "$(jq -c '[.ok, .repaired, .in_doubt]' <<<"$output")" "[true,true,[\"$(id 1)\"]]"
	run -0 mgctl receipts "$DATA" --json
	assert_equal "$(jq -c '[.unsettled, (.receipts | map(.committed) | unique)]' <<<"$output")" '[[],[true]]'
	assert_equal "$(file_sql "SELECT count(*) FROM t")" 40
}

@test "after a clean stop even the last record is known to be synced" {
	stop_mgd
	mgctl sql "$DATA" "INSERT INTO t VALUES (1)" --query-id "$(id 1)"
	wait_until prints '' shared_memory
	printf X | overwrite "$JOURNAL" $(($(slot_of outcome 1) + 240))
	start_fails "journal is damaged"
}

@test "a damaged header, an empty journal and a missing one are refused, and repaired" {
	crash_after_three_writes
	printf X | overwrite "$JOURNAL" 100
	start_fails "damaged at offset 0"
	mgctl receipts "$DATA" --repair
	start_mgd
	assert_committed 3
	stop_mgd
	: >"$JOURNAL"
	start_fails "damaged at offset 0"
	rm "$JOURNAL"
	start_fails "journal is missing"
	mgctl receipts "$DATA" --repair
	assert_equal "$(listed)" '[0,1,2,3]'
}

@test "a newer version of either file is refused, also by a repair" {
	stop_mgd
	history_sql "PRAGMA user_version = 3"
	start_fails "history.sqlite has format version 3"
	run -1 mgctl receipts "$DATA" --repair
	printf '\2' | overwrite "$JOURNAL" 8
	start_fails "journal has format version 2"
	run -1 mgctl receipts "$DATA" --repair
	assert_equal "$(cd "$DATA/receipts" && echo *)" "clock history.sqlite journal"
}

@test "beside a running mgd, verifying works and repairing is refused" {
	writes 1 150 3>&- &
	local writer=$!
	for _ in 1 2 3 4 5; do
		mgctl receipts "$DATA" --verify
	done
	wait "$writer"
	run -1 mgctl receipts "$DATA" --repair
}

@test "a failed sync fails its write, and the next write goes to a new file" {
	local old=$BATS_TEST_TMPDIR/old
	ln "$JOURNAL" "$old"
	arm_fault intent-sync fail
	try_write 1
	assert_error QUERY_FAILED "receipts/journal: Input/output error"
	assert_json .committed false
	write 2
	[ ! "$JOURNAL" -ef "$old" ]
	crash_mgd
	assert_equal "$(listed)" '[0,2]'
	assert_equal "$(file_sql "SELECT group_concat(n) FROM t")" 2
}

@test "while no file can be made, writes fail and reads go on; then it resumes by itself" {
	write 1
	chmod 500 "$DATA/receipts"
	arm_fault receipt-write fail
	try_write 2
	assert_error QUERY_FAILED "Permission denied"
	try_write 3
	assert_json .committed false
	assert_equal "$(scalar "SELECT count(*) FROM t")" 1
	chmod 700 "$DATA/receipts"
	wait_for_log receipts-resumed
	write 4
	crash_mgd
	assert_equal "$(listed)" '[0,1,4]'
}

@test "an outcome whose sync failed is carried to the new file" {
	arm_fault outcome-sync fail
	write 1
	wait_for_log receipts-resumed
	crash_mgd
	run -0 mgctl receipts "$DATA" --verify --json
	assert_equal "$(jq -c '[.open_intents, .journal_outcomes]' <<<"$output")" '[0,2]'
}

@test "the journal stays small while an intent stays open, and keeps that intent" {
	mgctl tenant create "$DATA" slow
	in_tenant slow sql_start "$(id 9999)" "CREATE TABLE s (n); $ENDLESS" '{"timeout_ms": 200000}'
	wait_until prints s file_sql "SELECT name FROM sqlite_master WHERE name = 's'" slow
	assert_equal "$(writes 1 400)" 400
	# All 800 records would take 200 KiB.
	wait_until journal_is_under $((100 * 1024))
	crash_mgd
	start_mgd
	wait_for_end "$(id 9999)"
	assert_json '[.committed, .terminal_error.code]' '[true,"SERVER_RESTARTED"]'
	assert_equal "$(listed --tenant default)" "$(numbers 0 400)"
}

journal_is_under() {
	[[ $(stat -c %s "$JOURNAL") -lt $1 ]]
}

@test "a crash at any step of moving outcomes or replacing the file loses and doubles nothing" {
	local point next=1
	for point in history-batch after-history-batch receipt-before-rename receipt-after-rename; do
		arm_fault "$point" kill
		writes "$next" $((next + 999))
		await_mgd_exit 137
		start_mgd --set queries_per_worker=1000
		next=$((next + 1000))
	done
	run -0 mgctl receipts "$DATA" --json --limit 5000
	assert_equal "$(jq -r '[.receipts[] | select(.committed).query_id[4:] | tonumber] | .[1:] | join(",")' <<<"$output")" \
		"$(file_sql "SELECT group_concat(n) FROM t")"
}

@test "reads write nothing, in a server or embedded" {
	restart_mgd
	local before
	before=$(fingerprint_files)
	assert_equal "$(scalar "SELECT count(*) FROM t")" 0
	assert_forgotten 1
	stop_mgd
	mgctl sql "$DATA" "SELECT * FROM t"
	mgctl receipts "$DATA"
	wait_until prints '' shared_memory
	mgctl receipts "$DATA" --verify
	assert_equal "$(fingerprint_files)" "$before"
}

#!/usr/bin/env bats
# A commit is never denied: nothing expires early, and what has expired is known to have.
load ../lib/fixture
load helpers

DAY=86400
INSERT="INSERT INTO t VALUES (1)"

assert_unknown() {
	query_status "$1" && assert_json '[.status, .committed]' '["outcome_unknown",null]' &&
		cancel_query "$1" && assert_json '[.cancel_outcome, .committed]' '["already_finished",null]'
}

assert_replayed() {
	must "$INSERT" "{\"idempotency_key\": \"$1\"}" && assert_json .idempotency_replayed "$2"
}

# forget_all [LEFT]: lets all that is in the history expire.
forget_all() {
	stop_mgd
	age $((11 * MINUTE))
	restart_mgd --set receipt_retention=1s
	wait_until prints "${1:-0}" history_sql "SELECT count(*) FROM outcomes"
}

@test "a clock that is ahead at one start, or jumps ahead later, expires no receipt and no key" {
	write 1
	assert_replayed a false
	stop_mgd
	for file in kept lost; do
		[[ $file == kept ]] || rm "$DATA/receipts/clock"
		set_clock $((8 * DAY))
		restart_mgd
		assert_replayed "$file" false
		assert_replayed a true
		set_clock $((800 * DAY))
		assert_replayed "$file" true
		stop_mgd
		set_clock 0
		restart_mgd
		assert_committed 1
		assert_replayed a true
		stop_mgd
	done
}

@test "what was written while the clock was behind outlives its correction" {
	set_clock $((-8 * DAY))
	write 1
	assert_replayed a false
	set_clock 0
	assert_replayed a true
	restart_mgd
	restart_mgd
	assert_committed 1
	assert_replayed a true
}

@test "keys still expire after a jump" {
	restart_mgd --set idempotency_retention=300ms
	assert_replayed a false
	set_clock $DAY
	wait_until assert_replayed a false
}

@test "a tenant that outgrows the history loses only its own commits" {
	create_tenant quiet
	in_tenant quiet write 1000 "CREATE TABLE t (n)"
	cancel_query "$(id 1001)"
	assert_equal "$(writes 1 100)" 100
	stop_mgd
	age $((11 * MINUTE))
	start_mgd --set receipt_history_size=8000
	wait_until assert_forgotten 50
	assert_committed 51
	in_tenant quiet assert_committed 1000
	has_state "$(id 1001)" pre_cancelled
	mgctl receipts "$DATA" --verify
}

@test "an id older than what its tenant remembers answers unknown, and cannot write" {
	create_tenant other
	committed=$(dated_id -7200) cancelled=$(dated_id -3600) unseen=$(dated_id -5000)
	with_id "$committed" "$INSERT"
	in_tenant default cancel_query "$cancelled"
	forget_all
	crash_mgd
	restart_mgd
	for old in "$committed" "$cancelled" "$unseen"; do
		assert_unknown "$old"
		with_id "$old" "$INSERT"
		assert_error QUERY_ID_CONFLICT "check the client's clock"
	done
	with_id "$committed" "not SQL"
	assert_unknown "$committed"
	assert_equal "$(scalar "SELECT count(*) FROM t")" 1

	in_tenant other with_id "$unseen" "CREATE TABLE t (n)"
	assert_status 200
	cancel_query "$(dated_id -3000)"
	assert_json .committed false
	# A random id can have an old date, and the version and variant of a UUIDv7.
	with_id "${unseen:0:12}7abc8def${unseen:20}" "$INSERT"
	assert_status 200
}

@test "no wrong clock, a client's or the server's, gets today's ids refused" {
	ahead=$(dated_id $((900 * DAY)))
	with_id "$ahead" "$INSERT"
	forget_all 1
	query_status "$ahead"
	assert_json .committed true
	restart_mgd --set receipt_history_size=1
	with_id "$(dated_id -400)" "$INSERT"
	assert_status 200
	set_clock $((-8 * DAY))
	with_id "$(dated_id $((-8 * DAY)))" "$INSERT"
	assert_status 200
}

is_refused_ahead() {
	cancel_query "$(dated_id 3600)" && assert_status 503
}

@test "an id that is dated ahead never goes for lack of room, and then no more such ids come" {
	create_tenant other
	ahead=$(dated_id 3600)
	in_tenant other with_id "$ahead" "CREATE TABLE t (n)"
	with_id "$(dated_id 3600)" "$INSERT"
	stop_mgd
	age $((11 * MINUTE))
	history_sql "DELETE FROM shelves WHERE kind = 0 AND count = 2" # leaves the default tenant room
	start_mgd --set receipt_history_size=1
	wait_until in_tenant other is_refused_ahead
	in_tenant other with_id "$(dated_id 3600)" "$INSERT"
	assert_error QUERY_ID_CONFLICT "ahead of the server's clock"
	in_tenant other with_id "$(dated_id 200)" "$INSERT"
	assert_status 200
	with_id "$(dated_id 3600)" "$INSERT"
	assert_status 200
	set_clock 3700
	in_tenant other cancel_query "$ahead"
	assert_json .committed true
	in_tenant other with_id "$ahead" "$INSERT"
	assert_error QUERY_ID_CONFLICT "receipt is still kept"
}

@test "what a neighbour has forgotten does not make a failure unknown" {
	create_tenant a
	create_tenant b
	in_tenant b with_id "$(dated_id -3600)" "CREATE TABLE t (n)"
	forget_all
	in_default=$(dated_id -7200) in_a=$(dated_id -7200)
	with_id "$in_default" "not SQL"
	in_tenant a with_id "$in_a" "not SQL"
	for _ in registry history; do
		for failed in "$in_default" "$in_a"; do
			query_status "$failed"
			assert_json '[.status, .committed]' '["failed_before_commit",false]'
		done
		restart_mgd
	done
	assert_unknown "$(dated_id -7200)"
}

@test "an id that a repair may have lost answers unknown" {
	for file in "$HISTORY" "$JOURNAL"; do
		lost=$(dated_id 0)
		with_id "$lost" "$INSERT"
		assert_status 200
		if [[ $file == "$HISTORY" ]]; then stop_mgd; else crash_mgd; fi
		yes | head -c 8192 >"$file"
		mgctl receipts "$DATA" --repair
		restart_mgd
		assert_unknown "$lost"
	done
}

@test "a history of version 1 is upgraded whole, even if the first attempt is killed" {
	writes 1 3
	stop_mgd
	history_sql "DROP TABLE shelves; DROP INDEX pre_cancels; PRAGMA user_version = 1"
	mgctl receipts "$DATA" --verify
	arm_fault history-upgrade kill
	launch_mgd
	await_mgd_exit 137
	assert_equal "$(history_sql "PRAGMA user_version")" 1
	start_mgd
	assert_equal "$(listed)" '[0,1,2,3]'
	assert_equal "$(history_sql "SELECT kind, count FROM shelves WHERE count > 0")" '0|4'
}

load ../lib/fixture

# metric NAME: its value in the current response.
metric() {
	awk -v name="mudguard_$1" '$1 == name { print $2 }' "$BODY_FILE"
}

@test "/metrics passes promtool, and counts what happened" {
	must "CREATE TABLE secret(n)"
	sql "SELECT * FROM missing"
	sql "$ENDLESS" '{"timeout_ms": 20}'
	id=$(new_id)
	sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	http GET /metrics
	assert_equal "$(metric sql_active_queries)" 1
	cancel_query "$id"
	finish "$id"
	cancel_query "$(new_id)"
	sql "SELECT 1" "{\"query_id\": \"$id\"}"

	http GET /metrics
	assert_header Content-Type "text/plain; version=0.0.4; charset=utf-8"
	promtool check metrics <"$BODY_FILE"
	while read -r name value; do
		assert_equal "$(metric "$name")" "$value" "$name"
	done <<-'END'
		sql_queries_total 4
		sql_errors_total 3
		sql_commits_total 1
		sql_deadline_exceeded_total 1
		sql_cancel_requests_total 2
		sql_cancelled_total{reason="client_request"} 1
		sql_registry_rejections_total{reason="id_conflict"} 1
		sql_active_queries 0
		sql_queued_queries 0
		sql_pre_cancel_entries 1
		sql_query_duration_seconds_count 4
		sql_query_duration_seconds_bucket{le="+Inf"} 4
	END
	for name in slow_queries_total sql_output_bytes sql_commit_cancel_races_total sql_registry_entries \
		sql_stuck_after_cancel_total sql_registry_bytes sql_pre_cancel_bytes sql_cancel_latency_seconds; do
		assert_contains "$BODY" "# TYPE mudguard_$name"
	done
	assert_lacks "$BODY" secret
	assert_lacks "$BODY" "$id"
}

@test "the slow-query log holds a fingerprint, and no log line holds SQL or a value" {
	restart_mgd --set slow_query_threshold=200ms
	id=$(new_id)
	sql_start "$id" "$ENDLESS WHERE 'hunter2' != ?" '{"params": ["swordfish"]}'
	wait_until is_slow "$id"
	fingerprint=$(header X-Mudguard-Fingerprint)
	cancel_query "$id"
	wait_for_log "slow.*$id.*$fingerprint"
	sql "SELECT hunter2 FROM swordfish"
	arm_fault after-commit kill
	sql "CREATE TABLE hunter2(swordfish)"
	stop_mgd
	not grep -iE "hunter2|swordfish|RECURSIVE|$ADMIN_TOKEN" "$LOG"
}

is_slow() {
	has_state "$1" executing && assert_json '.started_ms_ago > 200' true
}

@test "/admin/status describes the server" {
	http GET /admin/status
	assert_json '[.pid, .lifecycle]' "[$MGD_PID,\"open\"]"
}

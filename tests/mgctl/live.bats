# ps, inspect, kill, status, drain and reload.
# shellcheck disable=SC2154 # bats' run sets stderr
load ../lib/fixture
load helpers

A=aaaa1111000000000000000000000000
B=aaaa2222000000000000000000000000
C=cccc3333000000000000000000000000

stop_mgd_process() {
	kill -STOP "$MGD_PID"
	wait_until grep -q '^State:.T' "/proc/$MGD_PID/status"
}

@test "ps and inspect show running and queued queries, from shared memory or a URL" {
	restart_mgd --set max_running=1 --set cancel_grace=5s # for which kill waits
	start_query $A "$ENDLESS" '{"timeout_ms": 200000}'
	sql_start $B 'SELECT 1'
	wait_until listed '.state == "queued"'
	ctl 0 ps "$DATA" --json
	assert_jq 'map([.query_id, .tenant, .pid, .state, .operation])' \
		"[[\"$A\",\"default\",$(worker_of $A),\"executing\",\"WITH\"],[\"$B\",\"default\",null,\"queued\",null]]"
	assert_jq '.[0] | .elapsed_ms + .deadline_ms_remaining | . >= 199999 and . <= 200000' true
	assert_jq '.[0].fingerprint' "$(mgctl fingerprint "$ENDLESS")"
	MG_TOKEN=$ADMIN_TOKEN ctl 0 ps "$URL"
	assert_matches "$output" "^ID +TENANT.*$A +default +[0-9]+ +executing.*$B +default +- +queued"
	ctl 1 kill "$DATA" --tenant defualt
	assert_contains "$stderr" 'no tenant "defualt"'
	ctl 0 inspect "$DATA" AAAA1 --json
	assert_jq '[.phase, .poisoned, .timeout_ms, .receipt.committed, .block.version]' '["executing",false,200000,false,1]'
	ctl 0 kill "$DATA" --tenant default --json
	assert_jq 'map([.cancel_outcome, .status])' '[["accepted","cancelled_before_commit"],["accepted","cancelled_before_commit"]]'
	finish $B
	assert_error QUERY_CANCELLED
}

@test "kill takes a unique prefix, and says what had committed" {
	start_query $A "$STUCK"
	sql_start $B "CREATE TABLE t (n); $ENDLESS"
	wait_until listed '.committed_statements == 1 and .state == "executing"'
	ctl 1 kill "$DATA" aaaa
	assert_contains "$stderr" "fits the ids of 2 queries"
	prints "$A accepted: cancelled_before_commit; nothing was committed" mgctl kill "$DATA" aaaa1
	MG_TOKEN=$ADMIN_TOKEN ctl 0 kill "$URL" aaaa2
	assert_contains "$output" "$B accepted: cancelled_after_commit; 1 commit stands, made by statement 1"
	ctl 0 kill "$DATA" $B
	assert_contains "$output" "already_finished: cancelled_after_commit"
	ctl 0 inspect "$DATA" $B
	assert_matches "$output" 'status +cancelled_after_commit.*committed +yes'
}

@test "a query of another tenant is found by its id, and killed with that tenant alone" {
	restart_mgd --set cancel_grace=5s
	mgctl tenant create "$DATA" acme
	ctl 0 sql "$DATA" --tenant acme --query-id $C 'CREATE TABLE t (n)'
	ctl 0 inspect "$DATA" $C --json
	assert_jq .status committed
	in_tenant acme start_query $A "$ENDLESS"
	start_query $B "$ENDLESS"
	ctl 0 kill "$DATA" --tenant acme --json
	assert_jq 'map([.query_id, .status])' "[[\"$A\",\"cancelled_before_commit\"]]"
	has_state $B executing
}

@test "killing an id that nothing has is an error, and cancels nothing in advance" {
	ctl 1 kill "$DATA" aaaa
	ctl 1 kill "$DATA" $A
	MG_TOKEN=$ADMIN_TOKEN ctl 1 kill "$URL" $A
	ctl 1 status "$DATA" $A --json
	assert_jq .error.code QUERY_NOT_FOUND
	ctl 0 sql "$DATA" --query-id $A 'SELECT 1'
}

@test "ps, inspect and kill work while mgd is stopped" {
	local pid
	start_query $A "$STUCK"
	start_query $B "$ENDLESS"
	pid=$(worker_of $A)
	stop_mgd_process
	ctl 0 ps "$DATA" --json
	assert_jq 'map(.query_id)' "[\"$A\",\"$B\"]"
	ctl 0 kill "$DATA" $A
	assert_contains "$output" "nothing was committed; mgd did not answer, so worker $pid was killed"
	process_gone "$pid"
	ctl 0 inspect "$DATA" $A --json
	assert_jq '[.state, .cancellation_reason]' '["cancelling","client_request"]'
	kill -CONT "$MGD_PID"
	finish $A
	assert_error QUERY_CANCELLED
	has_state $B executing
}

@test "kill works when a stopped mgd's socket takes no more connections" {
	start_query $A "$STUCK"
	stop_mgd_process
	cd "$DATA"
	python3 - <<-'PYTHON'
		import errno, socket
		for _ in range(70000):
		    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as s:
		        if s.connect_ex("mgd.sock") == errno.EAGAIN:
		            break
		else:
		    raise SystemExit("the backlog never filled")
	PYTHON
	output=$(timeout 20 mgctl kill "$DATA" $A --json)
	assert_jq '.[0].worker_killed' true
}

@test "a worker inside the commit fence is not killed, and its commit stands" {
	local pid
	arm_fault in-fence hold
	sql_start $A 'CREATE TABLE t (n)'
	wait_for_fault in-fence hold
	pid=$(worker_of $A)
	stop_mgd_process
	ctl 0 kill "$DATA" $A --json
	assert_jq '.[0] | [.cancel_outcome, .committed, .mgd_answered, .worker_killed]' '["too_late",null,false,false]'
	not process_gone "$pid"
	kill -CONT "$MGD_PID"
	release_fault in-fence
	finish $A
	assert_status 200
	query_status $A
	ctl 0 status "$DATA" $A --json
	assert_jq 'del(.started_ms_ago, .deadline_ms_remaining)' "$(json 'del(.started_ms_ago, .deadline_ms_remaining)')"
	assert_jq .status committed
}

@test "the segments of a dead mgd hold no queries" {
	start_query $A "$ENDLESS"
	crash_mgd
	[ -n "$(shared_memory)" ]
	prints '[]' mgctl ps "$DATA" --json
}

@test "a damaged block is shown as unknown, and an index of another version is refused" {
	local block index
	arm_fault before-turn hold
	sql_start $A 'CREATE TABLE t (n)'
	wait_for_fault before-turn hold
	block=$(shared_memory | grep -e "-$(mgctl inspect "$DATA" $A --json | jq .block.segment)\$")
	head -c "$(stat -c %s "$block")" /dev/zero | tr '\0' '\033' | dd of="$block" conv=notrunc status=none
	ctl 0 inspect "$DATA" $A --json
	assert_jq '[.state, .operation, .receipt]' '["unknown",null,null]'
	index=$(shared_memory | grep -e -index)
	printf '\x7f' | dd of="$index" conv=notrunc status=none
	ctl 1 ps "$DATA"
	assert_contains "$stderr" "another version"
}

@test "drain, its undoing and reload act on the running server" {
	ctl 0 drain "$DATA" --json
	assert_jq .accepting_sql false
	ctl 1 sql "$DATA" 'SELECT 1'
	ctl 0 drain "$DATA" --undo
	echo 'max_output_rows = 1' >"$DATA/mgd.conf"
	ctl 0 reload "$DATA"
	ctl 1 sql "$DATA" 'VALUES (1), (2)'
	assert_contains "$stderr" RESULT_LIMIT_EXCEEDED
	ctl 0 status "$DATA" --json
	assert_jq .pid "$MGD_PID"
}

@test "whichever part of shared memory is deleted, ps, inspect and kill ask mgd, which goes on" {
	local part reader writer
	must 'CREATE TABLE t (n)'
	for part in '-[0-9]*$' -lobby -index .; do
		restart_mgd --set max_running=1
		reader=$(new_id) writer=$(new_id)
		start_query "$reader" "$ENDLESS"
		sql_start "$writer" 'INSERT INTO t VALUES (1)'
		wait_until listed '.state == "queued"'
		shared_memory | grep -e "$part" | xargs rm -f
		ctl 0 ps "$DATA" --json
		assert_jq 'map([.query_id, .state])' "[[\"$reader\",\"executing\"],[\"$writer\",\"queued\"]]"
		assert_contains "$stderr" "missing from /dev/shm"
		ctl 0 inspect "$DATA" "${reader: -12}" --json
		assert_jq .state executing
		ctl 0 kill "$DATA" "${reader:0:12}"
		assert_equal "$output" "$reader accepted: cancelled_before_commit; nothing was committed"
		finish "$writer"
		assert_status 200
	done
	prints 4 scalar 'SELECT count(*) FROM t'
}

@test "without its shared memory, a stopped mgd is an error and not an empty list" {
	start_query $A "$ENDLESS"
	shared_memory | xargs rm -f
	stop_mgd_process
	ctl_start ps "$DATA"
	ctl 1 kill "$DATA" --tenant default
	assert_contains "$stderr" "missing from /dev/shm, and asking mgd failed"
	ctl_finish 1
	assert_equal "$output" ""
}

@test "a URL that names a tenant is that tenant's, for kill and status too" {
	export MG_TOKEN=$ADMIN_TOKEN
	create_tenant acme
	in_tenant acme start_query $A "$ENDLESS"
	start_query $B "$ENDLESS"
	ctl 2 status "$URL/t/acme" $B --tenant default
	assert_contains "$stderr" "names another tenant"
	ctl 1 kill "$URL/t/acme" $B
	prints "$A accepted: cancelled_before_commit; nothing was committed" mgctl kill "$URL/t/acme" aaaa
	ctl 0 status "$URL/t/acme/" $A --tenant acme --json
	assert_jq .state cancelled
	has_state $B executing
}

@test "an id that two tenants have needs the tenant, while both run and once they have ended" {
	local command
	create_tenant acme
	in_tenant acme http_start acme POST /sql "$(sql_body "$ENDLESS" "{\"query_id\": \"$A\"}")"
	sql_start $A "CREATE TABLE t (n); $ENDLESS"
	wait_until listed '.tenant == "acme"'
	wait_until listed '.committed_statements == 1 and .state == "executing"'
	for ending in acme default ''; do
		for command in kill status; do
			ctl 1 $command "$DATA" $A
			assert_contains "$stderr" "$A of tenant acme"
			assert_contains "$stderr" "$A of tenant default"
		done
		[[ $ending == default ]] || ctl 1 inspect "$DATA" $A
		ctl 0 inspect "$DATA" $A --tenant acme --json
		assert_jq .committed_statements 0
		ctl 0 status "$DATA" $A --tenant default --json
		assert_jq '[.committed_statements, .state]' "[1,\"$([[ -n $ending ]] && echo executing || echo cancelled)\"]"
		[[ -z $ending ]] || ctl 0 kill "$DATA" $A --tenant $ending
	done
}

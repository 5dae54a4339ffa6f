#!/usr/bin/env bats
load ../lib/fixture
load helpers

keyed_write() {
	must "INSERT INTO t VALUES ($1)" "{\"query_id\": \"$(id "$1")\", \"idempotency_key\": \"$2\"}"
}

@test "a receipt shows what its write did, with or without a running mgd" {
	write 1
	local epoch
	epoch=$(header X-Mudguard-Epoch)
	try_write 2 "INSERT INTO t VALUES (2); SELECT nonsense"
	for _ in running stopped; do
		run -0 mgctl receipts "$DATA"
		assert_matches "${lines[2]}" "Z +$(id 1) +default +admin.token +committed +1 +1 +$epoch +-"
		assert_matches "${lines[3]}" "$(id 2) +default +admin.token +partially_committed +1 +1 +[0-9]+ +SQL_ERROR"
		assert_contains "${lines[4]}" "the history goes back to 2"
		[[ -z $MGD_PID ]] || stop_mgd
	done
	run -0 mgctl receipts "$DATA" "$(id 7)"
	assert_equal "${lines[0]}" "no receipts found"
}

@test "filters find the same in the journal and in the history" {
	mgctl tenant create "$DATA" acme
	keyed_write 1 'order 7&é+'
	in_tenant acme write 2 "CREATE TABLE t (n)"
	in_tenant acme keyed_write 3 'order 7&é+'
	in_tenant acme keyed_write 4 other
	for _ in journal history; do
		assert_equal "$(listed "$(id 3)")" '[3]'
		assert_equal "$(listed --tenant acme)" '[2,3,4]'
		assert_equal "$(listed --key 'order 7&é+')" '[1,3]'
		assert_equal "$(listed --key 'order 7&é+' --tenant default)" '[1]'
		assert_equal "$(listed --key order)" '[]'
		assert_equal "$(listed --since 1h --limit 2)" '[3,4]'
		restart_mgd
	done
}

@test "a retry with the same key is listed as a replay" {
	for n in 1 2; do
		must "INSERT INTO t VALUES (1)" "{\"query_id\": \"$(id $n)\", \"idempotency_key\": \"k\"}"
	done
	restart_mgd
	http GET '/admin/receipts?key=k'
	assert_json '[.receipts[].replayed]' '[true,false]'
	assert_json '[.receipts[].last_commit_epoch] | unique | length' 1
}

@test "--since takes dates, times and zones" {
	local format='+%FT%T%:z'
	assert_equal "$(listed --since 2001-02-03)" '[0]'
	assert_equal "$(listed --since '2999-01-01 10:00')" '[]'
	assert_equal "$(listed --since "$(TZ=UTC-5 date -d '-10 min' "$format")")" '[0]'
	assert_equal "$(listed --since "$(TZ=UTC+5 date -d '+10 min' "$format")")" '[]'
	assert_equal "$(TZ=UTC+5 listed --since "$(date -u -d '-10 min' '+%F %T.123')")" '[0]'
	for bad in yesterday 01/02/2027 27-01-02 2027-02-30 '2027-01-02 25:00' 15; do
		run -2 mgctl receipts "$DATA" --since "$bad"
		assert_contains "$output" "not \"$bad\""
	done
}

@test "pages cover the journal and the history once, while outcomes move between them" {
	writes 1 100
	local seen='' next='' round=0
	while [[ $next != null ]]; do
		http GET "/admin/receipts?limit=30${next:+&before=$next}"
		seen+=$(json '.receipts | map(.query_id[4:] | tonumber)')
		next=$(json .next)
		round=$((round + 1))
		writes "${round}000" "${round}019"
	done
	assert_equal "$(jq -sc 'add | reverse' <<<"$seen")" "$(numbers 0 100)"
}

@test "a tenant's admin sees only that tenant, and others see nothing" {
	mgctl tenant create "$DATA" acme
	in_tenant acme write 1 "CREATE TABLE t (n)"
	local admin writer path
	admin=$(mgctl token create "$DATA" --tenant acme --role admin)
	writer=$(mgctl token create "$DATA" --tenant acme)
	as_token "$admin" http GET /admin/receipts
	assert_json '[.receipts[].query_id]' "[\"$(id 1)\"]"
	for path in tenant=default "id=$(id 0)"; do
		as_token "$admin" http GET "/admin/receipts?$path"
		assert_json .receipts '[]'
	done
	as_token "$writer" http GET /admin/receipts
	assert_status 403
	in_tenant acme http GET /admin/receipts
	assert_json '[.receipts[].tenant]' '["acme"]'
}

@test "commits that a restore undid are marked, until another brings them back" {
	write 1
	mgctl tenant backup "$DATA" default "$BATS_TEST_TMPDIR/early.sqlite"
	write 2
	mgctl tenant backup "$DATA" default "$BATS_TEST_TMPDIR/late.sqlite"
	mgctl tenant restore "$DATA" default "$BATS_TEST_TMPDIR/early.sqlite" --yes
	write 3
	restart_mgd
	http GET /admin/receipts
	assert_json '[.receipts[] | select(.undone).query_id]' "[\"$(id 2)\"]"
	assert_committed 2
	run -0 mgctl receipts "$DATA" "$(id 2)"
	assert_contains "$output" "undone by a restore"
	mgctl tenant restore "$DATA" default "$BATS_TEST_TMPDIR/late.sqlite" --yes
	http GET /admin/receipts
	assert_json '[.receipts[] | select(.undone).query_id]' "[\"$(id 3)\"]"
}

@test "bad arguments are refused" {
	local query
	for query in id=xyz limit=0 limit=1001 since=today before=-1 tenant=No; do
		http GET "/admin/receipts?$query"
		assert_status 400
	done
	run -2 mgctl receipts "$DATA" abc
	run -2 mgctl receipts "$DATA" --verify --tenant default
	run -2 mgctl receipts "$URL" --repair
	run -1 mgctl receipts "$DATA/absent" --verify
	[ ! -e "$DATA/absent" ]
}

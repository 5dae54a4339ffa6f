# shellcheck disable=SC2153 # write sets EPOCH
load ../lib/fixture
load ../lib/runbook
load ../recovery/common
load helpers

# Of the inserts, oldest first.
undone() {
	mgctl receipts "$DATA" --tenant acme --json | jq -c '[.receipts[1:][].undone]'
}

@test "a restore goes back to an epoch, can be undone, and leaves receipts and keys exact" {
	write "INSERT INTO t VALUES (1)"
	first=$EPOCH
	write "INSERT INTO t VALUES (2)" '"idempotency_key": "two"'
	second=$ID

	run -2 tenant restore acme --at "$first"
	run -0 tenant restore acme --at "$first" --yes
	assert_contains "$output" "Its last commit has epoch $first"
	[[ $output =~ undo\ this,\ restore\ it\ with\ --at\ ([0-9]+) ]]
	undo=${BASH_REMATCH[1]}
	has 1
	assert_equal "$(undone)" '[false,true]'
	in_tenant acme query_status "$second"
	assert_json .committed true
	in_tenant acme sql "INSERT INTO t VALUES (2)" "{\"query_id\": \"$second\"}"
	assert_error QUERY_ID_CONFLICT
	write "INSERT INTO t VALUES (3)"

	redo=$(tenant restore acme --at "$undo" --yes --json | jq .undo_epoch)
	has 1,2
	in_tenant acme must "INSERT INTO t VALUES (2)" '{"idempotency_key": "two"}'
	assert_json .original_query_id "$second"
	assert_equal "$(undone | jq -c '.[:3]')" '[false,false,true]'

	restart_mgd
	tenant restore acme --at "$redo" --yes
	has 1,3
	assert_equal "$(undone | jq -c '.[:3]')" '[false,true,false]'
}

@test "a restore from a file is undone in the same way" {
	tenant backup acme empty.sqlite
	write "INSERT INTO t VALUES (1)"
	undo=$(tenant restore acme empty.sqlite --yes --json | jq .undo_epoch)
	has none
	tenant restore acme --at "$undo" --yes
	has 1
}

@test "--before goes to just before a query's first commit" {
	created=$(mgctl receipts "$DATA" --json | jq -r '.receipts[0].query_id')
	write "INSERT INTO t VALUES (1)"
	write "INSERT INTO t VALUES (2); INSERT INTO t VALUES (3); INSERT INTO t VALUES (4)"
	script=$ID
	write "INSERT INTO t VALUES (5)"
	restart_mgd
	tenant clone acme last --before "$ID"
	has 1,2,3,4 last
	tenant clone acme first --before "$created"
	assert_equal "$(in_tenant first scalar "SELECT count(*) FROM sqlite_schema WHERE name = 't'")" 0
	tenant restore acme --before "$script" --yes
	has 1
}

@test "--at takes an age, and a time to the microsecond in any zone" {
	write "INSERT INTO t VALUES (1)"
	for step in 0 1; do
		us=$((EPOCH - step))
		tenant clone acme "c$step" --at "$(TZ=Etc/GMT-2 date -d "@${us::-6}.${us: -6}" +%FT%T.%6N%z)"
	done
	has 1 c0
	has none c1
	tenant clone acme now --at 0s
	has 1 now
}

@test "a moment that cannot be reached is refused by name, and changes nothing" {
	write "INSERT INTO t VALUES (1)"
	failed=$(new_id) foreign=$(new_id)
	in_tenant acme sql "INSERT INTO t VALUES (json('{'))" "{\"query_id\": \"$failed\"}"
	must "CREATE TABLE other(n)" "{\"query_id\": \"$foreign\"}"
	refused() {
		run "-$1" tenant restore acme --yes "${@:3}"
		assert_contains "$output" "$2"
	}
	refused 1 "still to come" --at 2999-01-01
	refused 1 "history" --at 1h
	refused 1 "committed nothing" --before "$failed"
	refused 1 "no receipt" --before "$foreign"
	refused 2 "--at takes an age" --at yesterday
	refused 2 "--at takes an age" --at 99999999999999999999
	refused 2 "either --at or --before" --at 1s --before "$ID"
	refused 2 "only one of them" file --at 1s
	refused 2 "give FILE, --at or --before"
	for body in '{}' '{"at": -1}' '{"at": 1.5}' '{"at": "soon"}' '{"before": 5}'; do
		http POST /admin/tenants/acme/rewind "$body"
		assert_status 400
	done
	has 1
	wait_until prints "" ls "$DATA/staging"

	restart_mgd --set archive=off
	refused 1 "archive is off" --at "$EPOCH"
	tenant clone acme copy
	has 1 copy
	assert_equal "$(mgctl archive status "$DATA")" "The archive is off"
}

@test "a tenant whose database is damaged or gone goes back to its last commit" {
	write "INSERT INTO t VALUES (1)"
	local file=$DATA/tenants/acme/db.sqlite
	for harm in "truncate -s 5000 $file" "truncate -s 0 $file" "rm $file" "rm -r ${file%/*}"; do
		stop_mgd
		$harm
		start_mgd
		run -1 mgctl sql "$DATA" --tenant acme "CREATE TABLE anew(a)"
		tenant restore acme --at "$EPOCH" --yes
		has 1
	done
}

@test "the tenant runs during a rebuild, which shows, and stops when its client goes" {
	write "INSERT INTO t VALUES (1)"
	arm_fault rebuild-before-file hold
	http_start rewind POST /admin/tenants/acme/rewind "{\"at\": $((EPOCH - 1))}"
	wait_for_fault rebuild-before-file hold
	write "INSERT INTO t VALUES (2)"
	assert_equal "$(tenant show acme --json | jq -c '.rebuild | keys')" '["done_bytes","total_bytes"]'
	hang_up rewind
	has 1,2
	release_fault rebuild-before-file
	wait_until prints null eval 'tenant show acme --json | jq .rebuild'
	wait_until prints "" ls "$DATA/staging"
	has 1,2
}

@test "a migration's report gives the epoch that undoes it, also for a tenant that was just imported" {
	write "INSERT INTO t VALUES (1)"
	mkdir migrations
	echo "CREATE TABLE t(n);" >migrations/1_t.sql
	echo "DELETE FROM t;" >migrations/2_oops.sql
	mgctl migrate baseline "$DATA" migrations --tenant acme --to 1
	tenant backup acme acme.sqlite
	tenant import copy acme.sqlite
	tenant clone acme twin
	for name in acme copy twin; do
		epoch=$(mgctl migrate up "$DATA" migrations --tenant "$name" --json | jq '.tenants[0].epoch')
		has none "$name"
		tenant restore "$name" --at "$epoch" --yes
		has 1 "$name"
	done
}

@test "runbook: undelete some rows" {
	write "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer, note);
		INSERT INTO orders VALUES (1, 7, 'it''s'), (2, 7, NULL), (3, 8, ''), (4, 7, x'00ff')"
	write "DELETE FROM orders WHERE customer = 7"
	in_tenant acme must "INSERT INTO orders VALUES (5, 9, 0.1)"
	ID=$ID run -0 bash -euo pipefail <<<"$(runbook "Undelete some rows")"
	assert_matches "$output" "$ID +acme +admin.token +committed +1 +3 "
	assert_equal "$(in_tenant acme scalar "SELECT group_concat(quote(note) ORDER BY id) FROM orders")" \
		"'it''s',NULL,'',X'00FF',0.1"
}

@test "a stop or a crash in the middle of a restore leaves the old state or the new" {
	write "INSERT INTO t VALUES (1)"
	arm_fault rebuild-before-file hold
	http_start rewind POST /admin/tenants/acme/rewind "{\"before\": \"$ID\"}"
	wait_for_fault rebuild-before-file hold
	kill "$MGD_PID"
	wait_for_log stopping
	release_fault rebuild-before-file
	await_mgd_exit 0
	start_mgd
	has 1

	arm_fault restore-between-moves kill
	run -3 tenant restore acme --before "$ID" --yes
	await_mgd_exit 137
	start_mgd
	has none
	assert_equal "$(undone)" '[true]'
	tenant restore acme --at "$EPOCH" --yes
	has 1
}

@test "a history that starts anew does not reach back beyond the last restore" {
	write "INSERT INTO t VALUES (1)"
	kept=$EPOCH
	write "INSERT INTO t VALUES (2)"
	write "INSERT INTO t VALUES (3)"
	tenant restore acme --at "$kept" --yes
	stop_mgd
	rm -r "$DATA/archive"
	start_mgd
	run -1 tenant clone acme wrong --before "$ID"
	assert_contains "$output" "goes back only to"
	tenant clone acme now --at 0s
	has 1 now
}

@test "a remote archive soon gets the history from before it was set" {
	write "INSERT INTO t VALUES (1)"
	write "INSERT INTO t VALUES (2)"
	tenant restore acme --before "$ID" --yes
	ARCHIVE=$PWD/store
	restart_mgd --set "archive=$ARCHIVE"
	wait_for_log 'tenant-stored tenant=acme'
	files=("$DATA/archive/$(tenant show acme --json | jq -r .id)"/*)
	WAIT_SECONDS=8 wait_until grep -rqs "${files[0]##*/}" store/snapshots
	lose_and_recover
	tenant clone acme past --at "$EPOCH"
	has 1,2 past
}

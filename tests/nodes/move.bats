load ../lib/fixture
load nodes

setup() { start_nodes; }

@test "a tenant moves with its limits, credentials, keys, receipts and epochs" {
	echo "a long password" | mgctl user create "$DATA" ann --tenant acme --role read
	other=$(mgctl token create "$DATA" --tenant acme --max-output-rows 1 --max-output-size 2KiB --max-running 3 \
		--role data --allow t --deny '"a.b".c')
	acme query_status "$WRITTEN"
	epoch=$(json .last_commit_epoch_text)
	credentials=$(mgctl token list "$DATA" --tenant acme --json && mgctl user list "$DATA" --json)

	run -0 move a b
	assert_equal "$output" "Tenant acme has moved to ${NODE_URL[b]}; send its requests there"
	assert_equal "$(states)" "moved active"

	on b
	crash_mgd
	start_mgd
	assert_equal "$(mgctl token list "$DATA" --tenant acme --json && mgctl user list "$DATA" --json)" "$credentials"
	acme query_status "$WRITTEN"
	assert_json '[.committed, .last_commit_epoch_text]' "[true,\"$epoch\"]"
	as_token "$other" query_status "$WRITTEN"
	assert_status 404
	acme must "INSERT INTO t VALUES (1)" '{"idempotency_key": "first"}'
	assert_json '[.idempotency_replayed, .original_query_id]' "[true,\"$WRITTEN\"]"
	acme sql "INSERT INTO t VALUES (9)" "{\"query_id\": \"$WRITTEN\"}"
	assert_error QUERY_ID_CONFLICT
	acme must "INSERT INTO t VALUES (2)" '{"timeout_ms": 60000}'
	assert_header X-Mudguard-Timeout-Ms 7000
	(($(header X-Mudguard-Epoch) > epoch))
	assert_equal "$(as_user ann "a long password" scalar "SELECT sum(n) FROM t")" 3
}

@test "the old node says where a tenant went, and never that a write did not commit" {
	move a b
	refused=$(new_id)
	acme sql "INSERT INTO t VALUES (2)" "{\"query_id\": \"$refused\"}"
	assert_error TENANT_SUSPENDED "has moved to ${NODE_URL[b]}"
	on b
	acme must "INSERT INTO t VALUES (2)" "{\"query_id\": \"$refused\"}"
	acme must "INSERT INTO t VALUES (3)"
	unseen=$QUERY_ID

	on a
	for life in first second; do
		for id in "$refused" "$unseen"; do
			for ask in query_status cancel_query; do
				acme "$ask" "$id"
				assert_error TENANT_SUSPENDED "has moved to ${NODE_URL[b]}"
				assert_lacks "$BODY" committed
			done
		done
		in_tenant acme cancel_query "$unseen"
		assert_status 423
		acme query_status "$WRITTEN"
		assert_json .committed true
		acme http POST /sessions
		assert_status 423
		[[ $life == second ]] || restart_mgd
	done
	MG_TOKEN=$TOKEN run ! mgctl status "$URL" "$unseen"
	assert_contains "$output" "has moved to"
	not grep tenant-missing "$LOG"
	assert_equal "$(ls "$DATA/tenants")" default
	run -1 mgctl tenant resume "$DATA" acme
	assert_contains "$output" "has moved to"
	assert_matches "$(mgctl tenant list "$DATA")" "acme +moved"
	mgctl tenant backup "$DATA" --all "$BATS_TEST_TMPDIR/all"
	assert_equal "$(ls "$BATS_TEST_TMPDIR/all")" default.sqlite
	mgctl tenant drop "$DATA" acme --yes
	acme cancel_query "$unseen"
	assert_status 401
}

@test "a tenant moves back, with what happened meanwhile" {
	move a b
	id=$(new_id)
	acme sql "INSERT INTO t VALUES (2)" "{\"query_id\": \"$id\"}"
	acme query_status "$id"
	on b
	acme must "INSERT INTO t VALUES (2)" "{\"query_id\": \"$id\"}"
	rotated=$(mgctl token create "$DATA" --tenant acme --name web)
	mgctl token revoke "$DATA" "$TOKEN"
	mgctl tenant set "$DATA" acme max_timeout=3s
	mgctl tenant suspend "$DATA" acme

	stop_after load b a
	move b a --abort
	assert_equal "$(states)" "moved suspended"
	move b a
	assert_equal "$(states)" "suspended moved"
	on a
	mgctl tenant resume "$DATA" acme
	as_token "$rotated" query_status "$id"
	assert_json .committed true
	as_token "$rotated" must "SELECT sum(n) AS n FROM t"
	assert_body '[{"n":3}]'
	assert_header X-Mudguard-Timeout-Ms 3000
	acme sql "SELECT 1"
	assert_status 401
	http GET "/admin/receipts?tenant=acme"
	assert_json '[(.receipts | length), .receipts[0, 1].query_id]' "[3,\"$id\",\"$WRITTEN\"]"
}

@test "a commit under way, a cancel made in advance and a long history all go along" {
	scenario load.fill "$TOKEN" 130 >"$BATS_TEST_TMPDIR/ids"
	cancelled=$(new_id) late=$(new_id)
	acme cancel_query "$cancelled"
	arm_fault in-fence hold
	acme sql_start "$late" "INSERT INTO t VALUES (10)"
	wait_for_fault in-fence hold
	move a b 3>&- &
	mover=$!
	wait_until eval 'acme sql "SELECT 1"; assert_error TENANT_SUSPENDED'
	release_fault in-fence
	wait "$mover"

	on b
	acme sql "INSERT INTO t VALUES (100)" "{\"query_id\": \"$cancelled\"}"
	assert_error QUERY_CANCELLED
	acme query_status "$late"
	assert_json .committed true
	assert_equal "$(acme scalar "SELECT sum(n) FROM t")" 11
	http GET "/admin/receipts?key=fill&limit=1000"
	assert_equal "$(json '.receipts | reverse[].query_id')" "$(<"$BATS_TEST_TMPDIR/ids")"
	scenario load.all_committed "$TOKEN" "$BATS_TEST_TMPDIR/ids"
}

@test "an unfinished move changes nothing else, and can be called off until it is committed" {
	stop_after load
	for node in a b; do
		on "$node"
		run -1 mgctl token revoke "$DATA" "$TOKEN"
		assert_contains "$output" "is being moved"
		run -1 mgctl tenant set "$DATA" acme max_timeout=1s
		run -1 mgctl tenant drop "$DATA" acme --yes
		acme cancel_query "$(new_id)"
		assert_error TENANT_SUSPENDED "is being moved"
	done
	http GET /admin/tenants/acme/move
	stale=$(json '"move=\(.move)&ticket=\(.ticket)"')

	stop_mgd
	run -4 move a b --abort
	start_mgd
	on a
	acme must "INSERT INTO t VALUES (2)"
	http POST "/admin/tenants/acme/move/commit?$stale"
	assert_status 409
	run -0 move a b --abort --json
	assert_equal "$(jq .moved <<<"$output")" false
	assert_equal "$(states)" "active absent"

	stop_after commit
	run -1 move a b --abort
	assert_contains "$output" "has been handed over"
	move a b
	on b
	assert_equal "$(acme scalar "SELECT sum(n) FROM t")" 3
}

@test "a move that the new node refuses leaves the tenant in service" {
	run -2 mgctl tenant move "$DATA" acme "${NODE_URL[b]}"
	assert_contains "$output" MG_TO_TOKEN
	MG_TO_TOKEN=$ADMIN_TOKEN run -1 mgctl tenant move "$DATA" acme "${NODE_URL[b]}"
	assert_contains "$output" "could not ask the new node"
	run -1 move a a
	assert_contains "$output" "exists already"
	as_token "$(mgctl token create "$DATA" --tenant acme --role admin)" \
		http POST /admin/tenants/acme/move/leave '{"to": "nowhere"}'
	assert_status 403
	http POST /admin/receipts '{"receipts": ["00"]}'
	assert_status 400
	http POST "/admin/tenants/new/move/expect?move=$(new_id)" '{"from": "x", "manifest": {"id": 1}}'
	assert_status 400

	echo "a long password" | mgctl user create "$DATA" ann --tenant acme
	echo "a long password" | mgctl user create "$BATS_TEST_TMPDIR/b" ann --all-tenants
	run -1 move a b
	assert_contains "$output" 'has a user "ann" already'
	assert_contains "$output" "called off"
	assert_equal "$(states)" "active absent"
	acme must "INSERT INTO t VALUES (2)"
}

@test "a tenant moves between data directories that no server is running on" {
	stop_mgd
	mkdir "$BATS_TEST_TMPDIR/c"
	mgctl tenant move "$DATA" acme "$BATS_TEST_TMPDIR/c"
	run -0 mgctl sql "$BATS_TEST_TMPDIR/c" --tenant acme --format json "SELECT n FROM t"
	assert_equal "$(jq -c . <<<"$output")" '[{"n":1}]'
	run -1 mgctl sql "$DATA" --tenant acme "SELECT n FROM t"
	assert_contains "$output" "has moved to $BATS_TEST_TMPDIR/c"
}

load ../lib/fixture
load ../recovery/common
load helpers

admin_token() {
	mgctl token create "$DATA" --tenant acme --role admin "$@"
}

@test "a clone has the data and settings, no credentials, and a life of its own" {
	token=$(admin_token)
	write "INSERT INTO t VALUES (1)"
	write "INSERT INTO t VALUES (2)"
	assert_equal "$(tenant clone acme now --json | jq -c '[.overrides, .last_kept_epoch, .token]')" \
		"[{\"max_timeout\":\"7s\"},$EPOCH,null]"
	tenant clone acme past --at $((EPOCH - 1))
	in_tenant past must "INSERT INTO t VALUES (9)"
	has 1,2 now
	has 1,9 past
	has 1,2
	as_token "$token" in_tenant now sql "SELECT 1"
	assert_status 404
	run -1 tenant clone acme past
	assert_contains "$output" "exists already"
	run -2 tenant clone acme ../up
	http POST /admin/tenants/acme/clone '{"name": "../up"}'
	assert_status 400
	http POST /admin/tenants/acme/clone '{"name": "x", "expires_in_ms": 0}'
	assert_status 400
}

@test "a clone that expires is left out of --all, and goes by itself, also after a restart" {
	tenant clone acme brief --expires 1ms
	wait_for_log 'tenant-dropped tenant=brief kept=none .*by=mgd'
	tenant clone acme long --expires 1h
	assert_equal "$(tenants)" "acme default long"
	assert_equal "$(mgctl sql "$DATA" --all --json "SELECT 1" | jq -c 'map(.tenant)')" '["acme","default"]'
	tenant backup --all backups
	assert_equal "$(echo backups/*)" "backups/acme.sqlite backups/default.sqlite"
	http POST /admin/tenants/long/move/leave '{"to": "there"}'
	assert_status 409

	arm_fault catalog-before-commit kill
	run -3 tenant clone acme cut --expires 1ms
	await_mgd_exit 137
	sqlite3 "$DATA/catalog.sqlite" "UPDATE tenants SET expires_at_ms = expires_at_ms - 3600000 WHERE name = 'long'"
	start_mgd
	wait_for_log 'tenant-dropped tenant=long'
	wait_for_log 'tenant-dropped tenant=cut'
	wait_until prints "" ls "$DATA/trash"
	assert_equal "$(cd "$DATA/tenants" && echo *)" "acme default"
}

@test "a tenant's own admin clones and restores it, and no other credential does" {
	admin=$(admin_token --max-output-rows 5)
	write "INSERT INTO t VALUES (1)"
	for options in "--role write" "--role monitor" "--role read --deny t.n"; do
		# shellcheck disable=SC2086 # several words
		other=$(mgctl token create "$DATA" --tenant acme $options)
		for action in clone rewind verify; do
			as_token "$other" http POST "/admin/tenants/acme/$action"
			assert_status 403
		done
	done
	run -1 as "$admin" clone default acme-mine
	assert_contains "$output" "no such tenant"

	own=$(as "$admin" clone acme acme-mine --before "$ID" --json | jq -r .token)
	assert_equal "$(as_token "$own" scalar "SELECT count(*) FROM t")" 0
	assert_equal "$(mgctl token list "$DATA" --tenant acme-mine --json | jq -c 'map(.max_output_rows)')" '[5]'
	run -1 as "$own" show acme
	as "$own" clone acme-mine acme-second
	assert_equal "$(as "$admin" show acme --json | jq -c .clones)" '["acme-mine","acme-second"]'
	run -1 tenant create --names - <<<acme-mine
	for name in globex acmeish acme default; do
		run -1 as "$admin" clone acme "$name"
		assert_contains "$output" 'needs a name that starts with "acme-"'
	done
	MG_TOKEN=$(mgctl token create "$DATA" --all-tenants --role provision) \
		run -1 mgctl token create "$URL" --tenant acme-mine --role write
	assert_contains "$output" "is a clone that another tenant's admin has made"
	run -1 as "$own" drop acme-second --yes
	run -1 as "$admin" drop acme --yes
	as "$admin" drop acme-second --yes

	undo=$(as "$admin" restore acme --before "$ID" --yes --json | jq .undo_epoch)
	has none
	as "$admin" restore acme --at "$undo" --yes
	has 1
	wait_until prints "" ls "$DATA/trash"

	tenant suspend acme
	as_token "$own" sql "SELECT 1"
	assert_error TENANT_SUSPENDED
	run -1 as "$admin" restore acme --at "$undo" --yes
	assert_contains "$output" suspended
	tenant drop acme --yes
	wait_until prints default tenants
}

@test "clones and restores are no way round max_db_size" {
	admin=$(admin_token)
	tenant set acme max_db_size=1MiB
	write "INSERT INTO t VALUES (zeroblob(400000))"
	own=$(as "$admin" clone acme acme-one --json | jq -r .token)
	as_token "$own" must "INSERT INTO t VALUES (zeroblob(200000))"
	as_token "$own" sql "INSERT INTO t VALUES (zeroblob(200000))"
	assert_error STORAGE_LIMIT_EXCEEDED
	restart_mgd
	(($(tenant show acme --json | jq .budgets.disk_bytes) > 1000000))
	for maker in "$admin acme" "$own acme-one"; do
		run -1 as "${maker% *}" clone "${maker#* }" acme-two
		assert_contains "$output" "share its max_db_size of 1MiB"
	done
	as "$own" drop acme-one --yes
	as "$admin" clone acme acme-two

	tenant set acme max_db_size=100KiB
	run -1 as "$admin" restore acme --at "$EPOCH" --yes
	assert_contains "$output" "max_db_size is 100KiB"
}

@test "clones are no way round max_sessions, max_running and max_queued" {
	tenant set acme max_sessions=1 max_running=1 max_queued=1
	as "$(admin_token)" clone acme acme-mine
	http POST /t/acme/sessions '{}'
	assert_status 200
	http POST /t/acme-mine/sessions '{}'
	assert_contains "$BODY" "max_sessions is 1"

	ids=("$(new_id)" "$(new_id)")
	in_tenant acme-mine sql_start "${ids[0]}" "$ENDLESS"
	in_tenant acme-mine wait_for_state "${ids[0]}" executing
	in_tenant acme sql_start "${ids[1]}" "$ENDLESS"
	in_tenant acme wait_for_state "${ids[1]}" executing
	for name in acme acme-mine; do
		in_tenant "$name" sql "SELECT 1" '{"timeout_ms": 100}'
		assert_contains "$BODY" "queue is full"
	done
}

@test "a parent pays for its clone's time, and their queries never mix" {
	tenant set acme queries_per_worker=1000
	as "$(admin_token)" clone acme acme-mine
	for name in acme acme-mine acme acme-mine; do
		curl -q --silent --fail --noproxy '*' --parallel --unix-socket "$DATA/mgd.sock" \
			--json "{\"sql\": \"INSERT INTO t VALUES ('$name')\"}" "http://localhost/t/$name/sql"{,,,,}{,,,,} \
			>/dev/null 2>&1 3>&- &
		writers+=($!)
	done
	wait "${writers[@]}"
	for name in acme acme-mine; do
		assert_equal "$(in_tenant "$name" scalar "SELECT group_concat(DISTINCT n) || count(*) FROM t")" "${name}50"
	done

	before=$(tenant show acme --json | jq .usage.cpu_ms)
	in_tenant acme-mine must "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 1e6) SELECT max(i) FROM c"
	wait_until prints true eval "tenant show acme --json | jq '.usage.cpu_ms > $before + 20'"
	assert_equal "$(tenant show acme-mine --json | jq .usage.cpu_ms)" 0
}

@test "an admin has one rebuild at a time, 16 clones, and only the disk that its tenant may take" {
	admin=$(admin_token)
	write "INSERT INTO t VALUES (1)"
	arm_fault rebuild-before-file hold
	as_token "$admin" http_start first POST /admin/tenants/acme/clone "{\"name\": \"acme-c1\", \"at\": $EPOCH}"
	wait_for_fault rebuild-before-file hold
	as_token "$admin" http POST /admin/tenants/acme/clone '{"name": "acme-c2"}'
	assert_status 409
	release_fault rebuild-before-file
	finish first
	assert_status 201

	for number in {2..17}; do
		as_token "$admin" http POST /admin/tenants/acme/clone "{\"name\": \"acme-c$number\"}"
		assert_status $((number <= 16 ? 201 : 409))
	done
	tenant drop acme-c1 --yes
	http POST /admin/reload '{"min_free_space": "1000000GiB"}'
	for moment in "" ", \"at\": $EPOCH"; do
		as_token "$admin" http POST /admin/tenants/acme/clone "{\"name\": \"acme-c1\"$moment}"
		assert_status 507
	done
}

@test "a clone keeps its data, token, parent and expiry when the machine is lost" {
	ARCHIVE=$PWD/store
	restart_mgd --set "archive=$ARCHIVE"
	admin=$(admin_token)
	write "INSERT INTO t VALUES (1)"
	write "DELETE FROM t"
	made=$(as "$admin" clone acme acme-mine --before "$ID" --expires 1h --json)
	undo=$(as "$admin" restore acme --before "$ID" --yes --json | jq .undo_epoch)
	lose_and_recover
	assert_equal "$(as_token "$(jq -r .token <<<"$made")" scalar "SELECT n FROM t")" 1
	assert_equal "$(tenant show acme-mine --json | jq -c '[.parent, .expires_at_ms]')" \
		"$(jq -c '["acme", .expires_at_ms]' <<<"$made")"
	has 1
	as "$admin" restore acme --at "$undo" --yes
	has none
	as "$admin" drop acme-mine --yes
}

load ../lib/fixture
load helpers

@test "the status says how far each tenant reaches, to those who may know" {
	write "INSERT INTO t VALUES (1)"
	mgctl archive verify "$DATA"
	assert_matches "$(mgctl archive status "$DATA")" "TENANT +BACK TO +LAST CHANGE +SIZE.*acme .* $(date -u -d "@${EPOCH::-6}" '+%F %T')Z "
	http GET /admin/archive
	assert_json '[.location, (.tenants[0] | .name, .newest_epoch, .size_bytes > 0, .gaps, .problem)]' \
		"[\"archive\",\"acme\",$EPOCH,true,[],null]"
	tenant clone acme oldest --at "$(json '.tenants[0].oldest_epoch')"

	as_token "$(mgctl token create "$DATA" --tenant acme --role monitor)" http GET /admin/archive
	assert_json '[.location, .tenants[].name]' '[null,"acme"]'
	as_token "$(mgctl token create "$DATA" --tenant acme)" http GET /admin/archive
	assert_status 403
	run -1 mgctl archive status "$DATA" -t nobody
	assert_contains "$output" "no such tenant: nobody"
	assert_contains "$(mgctl receipts "$DATA" -t acme)" "$ID"
	MG_TOKEN=$(mgctl token create "$DATA" --tenant acme --role monitor) run ! mgctl archive verify "$URL"
	assert_matches "$output" 'admin.*stopped with 1 left'
	assert_lacks "$output" resume
}

@test "another program's write is a gap in the status and in the metrics" {
	write "INSERT INTO t VALUES (1)"
	before=$EPOCH
	stop_mgd
	sqlite3 "$DATA/tenants/acme/db.sqlite" "INSERT INTO t VALUES (2)"
	start_mgd
	write "INSERT INTO t VALUES (3)"
	mgctl archive verify "$DATA" --tenant acme
	assert_contains "$(mgctl archive status "$DATA")" "acme has a gap: nothing between epochs $before and "
	http GET /metrics
	assert_contains "$BODY" $'\nmudguard_archive_gaps_total 1\n'
}

@test "verify names a damaged file, and a restore refuses it" {
	write "INSERT INTO t VALUES (randomblob(50000))"
	damaged=$EPOCH
	write "INSERT INTO t VALUES (1)"
	assert_contains "$(mgctl archive verify "$DATA")" "Verified 2"
	file=$(find "$DATA/archive/$(tenant show acme --json | jq -r .id)" -type f -size +40k)
	printf damage | dd of="$file" bs=1 seek=20000 conv=notrunc status=none
	run -1 mgctl archive verify "$DATA"
	assert_contains "$output" "${file##*/}"
	run -1 tenant restore acme --at "$damaged" --yes
	assert_contains "$output" "${file##*/}"
	wait_until tenant clone acme copy --at "$EPOCH" # from the base that verify asked for
	assert_equal "$(in_tenant copy scalar "SELECT count(*) FROM t")" "$(in_tenant acme scalar "SELECT count(*) FROM t")"

	admin=$(mgctl token create "$DATA" --tenant acme --role admin)
	MG_TOKEN=$admin run -1 mgctl archive verify "$URL"
	assert_contains "$output" "the archive failed"
	assert_lacks "$output" "${file##*/}"
	chmod 0 "${file%/*}"
	http GET /admin/archive
	assert_contains "$(json '.tenants[0].problem')" "${file:${#DATA}+1:40}"
	as_token "$admin" http GET /admin/archive
	chmod 700 "${file%/*}"
	assert_json '.tenants[0].problem' 'the archive is failing'
}

@test "with a remote archive, verify reads the store, and the status and metrics show it failing" {
	restart_mgd --set "archive=$PWD/store"
	write "INSERT INTO t VALUES (randomblob(50000))"
	assert_contains "$(mgctl archive verify "$DATA")" "Verified 2"
	assert_contains "$(mgctl archive status "$DATA")" "The store works"

	chmod -R a-w store
	in_tenant acme sql "INSERT INTO t VALUES (2)"
	assert_error QUERY_OUTCOME_UNKNOWN
	assert_matches "$(mgctl archive status "$DATA")" "The store is failing, and lags by [1-9]"
	http GET /metrics
	assert_contains "$BODY" $'\nmudguard_archive_store_failing 1\n'
	assert_lacks "$BODY" $'\nmudguard_archive_lag_seconds 0.000\n'
	run -4 tenant suspend default
	chmod -R u+w store
	wait_for_log archive-resumed
	assert_equal "$(tenant show default --json | jq -r .state)" suspended

	file=$(find store -type f -size +40k)
	printf damage | dd of="$file" bs=1 seek=20000 conv=notrunc status=none
	run -1 mgctl archive verify "$DATA"
	assert_contains "$output" "${file#store/}"
}

@test "damage that verify has found does not reach later commits" {
	write "INSERT INTO t VALUES (1)"
	mgctl archive verify "$DATA"
	folder=$DATA/archive/$(tenant show acme --json | jq -r .id)
	printf junk | dd of="$(echo "$folder"/*.log)" bs=1 seek=140 conv=notrunc status=none
	run -1 mgctl archive verify "$DATA"
	wait_for_log 'archive-damaged tenant=acme'
	wait_until prints 2 eval "find '$folder' -name '*.base' | wc -l"
	write "INSERT INTO t VALUES (2)"
	write "INSERT INTO t VALUES (3)"
	tenant clone acme healed --before "$ID"
	has 1,2 healed
}

@test "verify tells of a history that was removed under the server" {
	mgctl archive verify "$DATA"
	rm -r "$DATA/archive/$(tenant show acme --json | jq -r .id)"
	run -1 mgctl archive verify "$DATA"
	assert_contains "$output" "removed or changed files of the history"
	mgctl archive verify "$DATA"
}

load ../lib/fixture

# Newer receipt files, catalogs, sqlite_mg_ tables and ledgers are tested with the rest of each, in
# tests/receipts, tests/tenants, tests/worker and tests/migrations.

setup() {
	WORK=$BATS_TEST_TMPDIR
}

id_of() {
	printf '%032d' "$1"
}

check_receipts() {
	local summary='[.status, .committed_statements, .terminal_error.code]'
	as_token "$(<"$WORK/token")" query_status "$(id_of 1)" # in the history
	assert_json "$summary" '["committed",1,null]'
	query_status "$(id_of 2)" # in the journal
	assert_json "$summary" '["partially_committed",1,"SQL_ERROR"]'
	query_status "$(id_of 3)" # unsettled, and never committed
	assert_json "$summary" '["failed_before_commit",0,"SERVER_RESTARTED"]'
	query_status "$(id_of 4)" # unsettled, and committed
	assert_json "$summary" '["committed_with_error",1,"SERVER_RESTARTED"]'
}

check_tenants() {
	assert_contains "$(mgd "$DATA" --check)" "max_queued = 77"
	http GET /admin/tenants
	assert_json 'map(.name + " " + .state) - ["full active", "quotes active"]' \
		'["acme active","default active","paused suspended"]'
	assert_equal "$(scalar "SELECT count(*) FROM t")" 0
	mgctl tenant resume "$DATA" paused
	assert_equal "$(in_tenant paused scalar "SELECT a FROM t")" asleep
	as_user reports "correct horse" must "SELECT group_concat(item) AS items FROM orders"
	assert_body '[{"items":"tea,jam,oil"}]'
	assert_header X-Mudguard-Timeout-Ms 7000
	as_user reports "correct horse" sql "DELETE FROM orders"
	assert_json .committed false
}

check_key() {
	as_token "$(<"$WORK/token")" must "INSERT INTO orders(item) VALUES ('tea')" \
		'{"idempotency_key": "order-1"}'
	assert_json '[.idempotency_replayed, .original_query_id]' "[true,\"$(id_of 1)\"]"
}

# The first file would fail if it ran again, and be refused if its checksum had changed.
check_ledger() {
	mkdir "$WORK/migrations"
	echo "CREATE TABLE orders(id INTEGER PRIMARY KEY, item TEXT);" >"$WORK/migrations/1_orders.sql"
	echo "ALTER TABLE orders ADD cents;" >"$WORK/migrations/2_cents.sql"
	mgctl migrate up "$DATA" "$WORK/migrations" --tenant acme
	assert_equal "$(file_sql "SELECT group_concat(version) FROM sqlite_mg_migrations" acme)" 1,2
}

@test "a data directory of each released version opens whole, and takes writes" {
	for archive in "$BATS_TEST_DIRNAME"/version-*.tar.xz; do
		rm -rf "$DATA" "$WORK/migrations"
		tar -C "$WORK" -xf "$archive"
		mgctl receipts "$DATA" --verify
		start_mgd
		check_receipts
		check_tenants
		check_key
		check_ledger
		restart_mgd
		check_receipts
		stop_mgd
	done
}

@test "mgctl refuses shared memory of a newer version, and leaves its queries alone" {
	start_mgd
	id=$(new_id)
	sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	printf '\2' | dd of="$(shared_memory | grep -- -index)" conv=notrunc status=none
	run -1 mgctl ps "$DATA"
	assert_contains "$output" "mgd is of another version than mgctl"
	run -1 mgctl kill "$DATA" "$id"
	assert_contains "$output" "mgd is of another version than mgctl"
	has_state "$id" executing
}

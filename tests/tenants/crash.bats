load ../lib/fixture
load common

# dies_at POINT COMMAND...: mgd is killed there, and started again.
dies_at() {
	arm_fault "$1" kill
	run -3 "${@:2}"
	await_mgd_exit 137
	start_mgd
	assert_equal "$(entries "$DATA/staging")" ""
	assert_equal "$(entries "$DATA/tenants")" "$(tenant_names)"
}

@test "a create that is cut short is undone, or finished with its settings" {
	dies_at create-before-label tenant create a max_queued=3
	assert_equal "$(tenant_names)" default
	stop_mgd
	mkdir "$DATA/tenants/a"
	touch "$DATA"/tenants/a/{tenant.json,db.sqlite} # as a power cut may leave them
	start_mgd
	assert_equal "$(tenant_names)" default
	dies_at catalog-before-commit tenant create b max_queued=3
	dies_at catalog-after-commit tenant create c max_queued=4
	assert_equal "$(shown b .settings.max_queued) $(shown c .settings.max_queued)" "3 4"
}

@test "an import that is cut short is undone, or finished with its settings" {
	sqlite3 "$WORK/a.db" "CREATE TABLE orders(cents); INSERT INTO orders VALUES (7)"
	dies_at import-before-move tenant import a "$WORK/a.db" foreign_keys=off
	assert_equal "$(tenant_names)" default
	dies_at catalog-before-commit tenant import a "$WORK/a.db" foreign_keys=off
	assert_equal "$(total a) $(shown a .settings.foreign_keys)" "7 off"
}

@test "a drop that is cut short leaves the tenant and its credentials, or neither" {
	shop acme
	secret=$(token acme)
	dies_at drop-before-move tenant drop acme --yes
	assert_equal "$(as_token "$secret" scalar "SELECT sum(cents) FROM orders")" 4250
	dies_at catalog-before-commit tenant drop acme --yes
	assert_equal "$(tenant_names) $(status_of as_token "$secret" sql "SELECT 1")" "default 401"
	assert_equal "$(sqlite3 "$DATA"/trash/*/db.sqlite "SELECT sum(cents) FROM orders")" 4250
}

@test "a restore that is cut short is undone, or finished with its note in the receipts" {
	shop acme
	tenant backup acme "$WORK/copy"
	in_tenant acme must "DELETE FROM orders WHERE cents > 1000"
	undone=$QUERY_ID
	dies_at catalog-before-commit tenant restore acme "$WORK/copy" --yes
	assert_equal "$(total acme) $(undone_queries acme)" "1000 "
	for point in catalog-after-commit restore-between-moves restore-after-moves restore-after-note; do
		dies_at "$point" tenant restore acme "$WORK/copy" --yes
		assert_equal "$(total acme)" 4250 "after $point"
		wait_until prints "$undone" undone_queries acme
		wait_until prints 0 sqlite3 "$DATA/catalog.sqlite" "SELECT count(*) FROM restores"
		in_tenant acme must "DELETE FROM orders WHERE cents > 1000"
		undone+=" $QUERY_ID"
	done
	for old in "$DATA"/trash/*/db.sqlite; do sqlite3 "$old" "SELECT sum(cents) FROM orders"; done >"$WORK/old"
	assert_equal "$(xargs <"$WORK/old")" "1000 1000 1000 1000"
}

@test "a restore that the next start finishes is undone by the epoch in the log" {
	shop acme
	tenant backup acme "$WORK/copy"
	in_tenant acme must "DELETE FROM orders WHERE cents > 1000"
	arm_fault catalog-after-commit hold
	http_start restore POST /admin/tenants/acme/restore "@$WORK/copy"
	wait_for_fault catalog-after-commit hold
	wait_for_log 'restore-begun tenant=acme'
	crash_mgd
	release_fault catalog-after-commit
	start_mgd
	assert_equal "$(total acme)" 4250
	tenant restore acme --yes --at "$(grep -aoP 'restore-begun tenant=acme undo_epoch=\K\d+' "$LOG")"
	assert_equal "$(total acme)" 1000
}

@test "a restore that fails half way keeps the tenant closed, and is finished unaided" {
	shop acme
	tenant backup acme "$WORK/copy"
	in_tenant acme must "DELETE FROM orders"
	arm_fault restore-between-moves fail
	arm_fault restore-after-moves hold
	run -1 tenant restore acme "$WORK/copy" --yes
	assert_contains "$output" "closed until mgd has finished the restore"
	wait_for_fault restore-after-moves hold
	in_tenant acme sql "SELECT 1"
	assert_error TENANT_SUSPENDED
	release_fault restore-after-moves
	wait_for_log "tenant-recovered tenant=acme"
	assert_equal "$(total acme)" 4250
}

@test "when the catalog cannot commit, no operation leaves a trace" {
	shop acme
	secret=$(token acme)
	tenant backup acme "$WORK/copy"
	in_tenant acme must "INSERT INTO orders VALUES (1)"
	for command in "create new" "import new $WORK/copy" "set acme max_queued=3" "suspend acme" \
		"drop acme --yes" "restore acme $WORK/copy --yes"; do
		arm_fault catalog-before-commit fail
		read -ra words <<<"$command"
		run -1 tenant "${words[@]}"
		assert_contains "$output" "disk I/O error"
	done
	for _ in now after_restart; do
		assert_equal "$(tenant_names) $(shown acme .overrides)" "acme default {}"
		assert_equal "$(as_token "$secret" scalar "SELECT sum(cents) FROM orders")" 4251
		restart_mgd
	done
}

@test "a change that is under way when mgd is told to stop is completed" {
	arm_fault catalog-before-commit hold
	http_start create POST /admin/tenants '{"name":"acme"}'
	wait_for_fault catalog-before-commit hold
	kill -TERM "$MGD_PID"
	wait_for_log stopping
	release_fault catalog-before-commit
	await_mgd_exit 0
	assert_equal "$(sqlite3 "$DATA/catalog.sqlite" "SELECT count(*) FROM tenants")" 2
}

@test "without its catalog, mgd finds every tenant again, with its id and settings" {
	shop acme
	tenant set acme foreign_keys=off
	tenant create idle
	tenant suspend idle
	tenant drop default --yes
	before=$(tenant list --json | jq -c 'map([.name, .id, .state])')
	crash_mgd
	rm "$DATA/catalog.sqlite"
	arm_fault catalog-before-publish kill
	launch_mgd
	await_mgd_exit 137
	start_mgd
	assert_equal "$(tenant list --json | jq -c 'map([.name, .id, .state])')" "$before"
	assert_equal "$(total acme) $(shown acme .settings.foreign_keys)" "4250 off"
	assert_equal "$(status_of http GET /admin/tenants)" 200
}

@test "a folder that was put there becomes a tenant; one that went missing is not made anew" {
	shop acme
	shop lost
	tenant backup lost "$WORK/copy"
	stop_mgd
	cp -r "$DATA"/tenants/{acme,twin}
	mkdir "$DATA/tenants/bare"
	cp "$WORK/copy" "$DATA/tenants/bare/db.sqlite"
	rm -r "$DATA/tenants/lost"
	start_mgd
	assert_equal "$(total twin) $(total bare)" "4250 4250"
	[ "$(shown twin .id)" != "$(shown acme .id)" ]
	wait_for_log "tenant-missing tenant=lost"
	run -1 mgctl sql "$DATA" --tenant lost "SELECT 1"
	tenant restore lost "$WORK/copy" --yes
	assert_equal "$(total lost)" 4250
}

@test "a drop that fails leaves a missing tenant missing, and can be repeated" {
	shop acme
	stop_mgd
	rm -r "$DATA/tenants/acme"
	start_mgd
	arm_fault catalog-before-commit fail
	run -1 tenant drop acme --yes
	assert_contains "$output" "drop it again"
	[ ! -e "$DATA/tenants/acme" ]
	tenant drop acme --yes
	assert_equal "$(tenant_names)" default
}

@test "a newer or a damaged catalog is refused, and left as it is" {
	stop_mgd
	sqlite3 "$DATA/catalog.sqlite" "PRAGMA user_version = 99"
	cp "$DATA/catalog.sqlite" "$WORK/before"
	run -1 timeout 30 mgd "$DATA" --listen 127.0.0.1:0
	assert_contains "$output" "catalog.sqlite has version 99, and this mgd reads up to "
	cmp "$DATA/catalog.sqlite" "$WORK/before"
	seq 1000 >"$DATA/catalog.sqlite"
	run -1 timeout 30 mgd "$DATA" --listen 127.0.0.1:0
	assert_contains "$output" "not a database; put back a copy of it, or move it away"
}

load ../lib/fixture
load common

@test "tenants are separate databases, and keep their id and settings across a restart" {
	shop acme max_timeout=5s
	shop zeta
	in_tenant zeta must "DELETE FROM orders WHERE cents > 1000"
	id=$(shown acme .id)
	restart_mgd
	assert_equal "$(tenant_names) $(total acme) $(total zeta)" "acme default zeta 4250 1000"
	assert_equal "$(shown acme '[.id, .settings.max_timeout, .overrides]')" \
		"[\"$id\",\"5s\",{\"max_timeout\":\"5s\"}]"
	assert_equal "$(shown zeta .settings.max_timeout)" 5m
}

@test "a bad name, a bad setting or a taken name creates nothing" {
	for name in Acme -a _a a.b ../a "" "$(printf 'a%.0s' {1..64})"; do
		http POST /admin/tenants "{\"name\":\"$name\"}"
		assert_status 400
	done
	run -2 tenant create Acme
	run -2 tenant create acme max_timeout
	run -1 tenant create acme max_timout=5s
	assert_contains "$output" "did you mean max_timeout"
	run -1 tenant create acme min_free_space=0
	assert_contains "$output" "a setting of the whole server"
	http POST /admin/tenants '{"name":"acme","setings":{}}'
	assert_status 400
	http POST /admin/tenants '{"name":"default"}'
	assert_status 409
	assert_equal "$(entries "$DATA/tenants")" default
}

@test "requests that overlap create a name once, and lose no setting" {
	scenario overlap.create_and_set
}

@test "set and unset take effect on the next query, and a refused one changes nothing" {
	shop acme
	tenant set acme max_output_rows=2 max_timeout=9s
	in_tenant acme sql "SELECT * FROM orders"
	assert_error RESULT_LIMIT_EXCEEDED max_output_rows
	run -1 tenant set acme max_output_rows=5 max_memory=lots
	run -1 tenant set acme --unset max_output_row
	assert_contains "$output" "did you mean max_output_rows"
	assert_equal "$(shown acme .settings.max_output_rows)" 2
	tenant set acme --unset max_output_rows
	in_tenant acme must "SELECT * FROM orders"
	assert_equal "$(shown acme .overrides)" '{"max_timeout":"9s"}'
}

@test "show gives usage and bytes on disk, and list sorts by size and by load" {
	shop small
	shop big
	in_tenant big must "INSERT INTO orders VALUES (zeroblob(300000))"
	in_tenant small must "SELECT * FROM orders"
	in_tenant small sql "SELECT nonsense"
	assert_equal "$(shown small '.usage | [.queries, .errors, .commits, .rows]')" "[3,1,2,3]"
	assert_equal "$(tenant_names --sort size)" "big small default"
	in_tenant small running "$(new_id)"
	assert_matches "$(tenant_names --sort load)" '^small '
	assert_equal "$(shown small .running)" 1
	stop_mgd
	assert_equal "$(shown big .size_bytes)" "$(cat "$DATA"/tenants/big/db.sqlite{,-wal} | wc -c)"
}

@test "suspending ends queries and sessions, outlasts a restart, and leaves upkeep working" {
	shop acme
	session=$(in_tenant acme open_session)
	in_tenant acme in_session "$session" must "BEGIN; DELETE FROM orders"
	id=$(new_id)
	in_tenant acme running "$id"
	tenant suspend acme
	finish "$id"
	assert_error TENANT_SUSPENDED
	must "SELECT 1"
	tenant resume acme
	in_tenant acme in_session "$session" sql COMMIT
	assert_status 404
	tenant suspend acme
	restart_mgd
	in_tenant acme sql "SELECT 1"
	assert_error TENANT_SUSPENDED "is suspended"
	in_tenant acme http POST /sessions
	assert_status 423
	tenant backup acme "$WORK/copy"
	tenant resume acme
	assert_equal "$(total acme)" 4250
}

@test "drop ends the tenant's work and credentials, and its old file can be imported again" {
	shop acme
	secret=$(token acme)
	run -2 tenant drop acme
	assert_contains "$output" --yes
	id=$(new_id)
	as_token "$secret" running "$id"
	kept=$(tenant drop acme --yes --json | jq -r .kept)
	finish "$id"
	assert_error TENANT_SUSPENDED dropped
	in_tenant acme sql "SELECT 1"
	assert_status 404
	tenant import acme "$DATA/$kept"
	assert_equal "$(total acme)" 4250
	as_token "$secret" sql "SELECT 1"
	assert_status 401
	restart_mgd
	as_token "$secret" sql "SELECT 1"
	assert_status 401
}

@test "a drop waits for a commit that is inside its fence, and keeps it" {
	shop acme
	arm_fault in-fence hold
	id=$(new_id)
	in_tenant acme sql_start "$id" "INSERT INTO orders VALUES (1)"
	wait_for_fault in-fence hold
	http_start drop DELETE /admin/tenants/acme
	wait_until prints 423 status_of in_tenant acme sql "SELECT 1"
	http DELETE /admin/tenants/acme
	assert_status 409
	release_fault in-fence
	finish "$id"
	assert_status 200
	finish drop
	assert_equal "$(sqlite3 "$DATA/$(json .kept)" "SELECT sum(cents) FROM orders")" 4251
}

@test "the trash is emptied after a day, also while mgd runs" {
	stop_mgd
	stamp() { date -u -d "@$((EPOCHSECONDS - 86400 + $1))" +%Y%m%dT%H%M%SZ; }
	young=$(stamp 600).dropped.c.0
	mkdir -p "$DATA"/trash/{"$(stamp -60).dropped.a.0","$(stamp 0).replaced.b.0","$young",mine}/x
	start_mgd
	wait_until prints "$young mine" entries "$DATA/trash"
}

@test "with no mgd running, only create and import make a data directory" {
	DATA=$WORK/embedded run -1 tenant list
	DATA=$WORK/embedded run -2 tenant create Bad
	DATA=$WORK/embedded run -1 tenant import acme "$WORK/missing"
	[ ! -e "$WORK/embedded" ]
	DATA=$WORK/embedded run -0 tenant create acme
	assert_contains "$output" "created the data directory"
	assert_equal "$(DATA=$WORK/embedded tenant_names)" "acme default"
	[ ! -e "$WORK/embedded/admin.token" ]
}

@test "create takes a list of names, skips those that exist, and can start them from migrations" {
	mkdir "$WORK/migrations"
	echo "CREATE TABLE orders(cents); INSERT INTO orders VALUES (7);" >"$WORK/migrations/1_a.sql"
	tenant create t2
	run -0 tenant create --names - --migrations "$WORK/migrations" max_queued=3 <<<$'t1\nt2\nt3'
	assert_equal "$output" "Created 2 tenants; 1 skipped, 0 failed"
	assert_equal "$(total t1) $(total t2) $(shown t3 .settings.max_queued)" "7 7 3"
	run -0 --separate-stderr tenant create --names <(seq -f t%g 600; echo t600)
	assert_equal "$output" "Created 597 tenants; 4 skipped, 0 failed"
	http POST /admin/tenants '{"names":["fine","Bad"]}'
	assert_status 400
	restart_mgd
	assert_equal "$(tenant_names | wc -w)" 601
}

@test "every action is logged with who did it" {
	secret=$(mgctl token create "$DATA" --all-tenants --role admin --name ops)
	remote() { MG_TOKEN=$secret mgctl tenant "$1" "$URL" "${@:2}"; }
	remote create acme
	remote set acme max_queued=3
	for verb in suspend resume vacuum check; do remote "$verb" acme; done
	remote backup acme "$WORK/copy"
	remote restore acme "$WORK/copy" --yes
	remote drop acme --yes
	remote import acme "$WORK/copy"
	wait_for_log tenant-imported
	assert_equal "$(awk "/tenant=acme .*credential=${secret:3:32} by=ops\$/ { print \$2 }" "$LOG" | xargs)" \
		"$(echo tenant-{created,set,suspended,resumed,vacuumed,checked,backed-up} restore-begun \
			tenant-{restored,dropped,imported})"
	grep -q 'token-created .* name=ops credential=none by=local$' "$LOG"
	not grep -q "${secret:36}" "$LOG"
}

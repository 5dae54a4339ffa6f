load ../lib/fixture
load common

setup() {
	start_mgd
	mkdir "$WORK/out"
	cd "$WORK/out" || return
	shop acme
}

# damage PAGE: of acme's file.
damage() {
	stop_mgd
	sqlite3 "$DATA/tenants/acme/db.sqlite" "PRAGMA wal_checkpoint(TRUNCATE)"
	seq 2000 | dd of="$DATA/tenants/acme/db.sqlite" bs=4096 seek=$(($1 - 1)) count=1 conv=notrunc \
		iflag=fullblock status=none
	start_mgd
}

@test "a backup is one private file that keeps rowids, idempotency keys and the migration ledger" {
	mkdir ../migrations
	echo "CREATE TABLE once(x);" >../migrations/1_once.sql
	tenant create shop --migrations ../migrations
	in_tenant shop must "INSERT INTO once(rowid) VALUES (5), (90)" '{"idempotency_key":"k"}'
	(umask 0 && tenant backup shop copy)
	assert_equal "$(sqlite3 -readonly copy "SELECT group_concat(rowid) FROM once")" 5,90
	assert_equal "$(stat -c %a copy) $(entries .)" "600 copy"
	tenant backup shop - | cmp - copy
	tenant import twin copy
	in_tenant twin must "INSERT INTO once(rowid) VALUES (5), (90)" '{"idempotency_key":"k"}'
	assert_json .idempotency_replayed true
	mgctl migrate up "$DATA" ../migrations --tenant twin
	assert_equal "$(value twin "SELECT group_concat(rowid) FROM once")" 5,90
}

@test "a backup replaces a file only when told to, and only with a whole one" {
	echo precious >copy
	run -1 tenant backup acme copy
	assert_contains "$output" --force
	arm_fault backup-in-copy kill
	run -1 tenant backup acme copy --force
	run -1 tenant backup nobody copy --force
	assert_equal "$(<copy) $(entries .)" "precious copy"
	assert_lacks "$(entries "$DATA/tenants/acme")" backup
	run -1 tenant backup acme "$DATA/tenants/acme/db.sqlite" --force
	assert_contains "$output" "may be in use"
	tenant backup acme copy --force
	assert_equal "$(sqlite3 copy "SELECT sum(cents) FROM orders")" 4250
}

@test "a backup is of one moment, and holds up no write" {
	arm_fault backup-in-copy hold
	http_start backup GET /admin/tenants/acme/backup
	wait_for_fault backup-in-copy hold
	assert_equal "$(mgctl ps "$DATA" --json | jq -r '.[0].operation')" BACKUP
	in_tenant acme must "DELETE FROM orders"
	release_fault backup-in-copy
	finish backup
	assert_equal "$(sqlite3 "$BODY_FILE" "SELECT sum(cents) FROM orders")" 4250
}

@test "backup, vacuum and check run beside a stream of writes, and lose none" {
	scenario overlap.upkeep_beside_writes .
}

@test "upkeep runs under max_migration_timeout, and not under the tenant's limits on queries" {
	in_tenant acme must "INSERT INTO orders VALUES (zeroblob(3000000))"
	tenant set acme max_timeout=1ms max_output_size=1KiB max_temp_size=1KiB max_db_size=8KiB
	tenant backup acme copy
	tenant vacuum acme
	http POST /admin/reload '{"max_migration_timeout":"50ms"}'
	arm_fault backup-in-copy hold
	run -124 tenant backup acme late
	assert_contains "$output" max_migration_timeout
}

@test "backup --all resumes a run that was cut short, and refreshes one that ended" {
	shop zeta
	arm_fault backup-before-rename hold
	mgctl tenant backup "$DATA" --all all --jobs 1 3>&- &
	pid=$!
	wait_for_fault backup-before-rename hold
	run -1 tenant backup --all all
	assert_contains "$output" "another backup"
	arm_fault backup-in-copy hold
	release_fault backup-before-rename
	wait_for_fault backup-in-copy hold
	kill -KILL "$pid"
	wait "$pid" || true
	assert_equal "$(echo all/*)" all/acme.sqlite
	run -0 tenant backup --all all
	assert_contains "$output" "Backed up 2 tenants; 1 skipped, 0 failed"
	assert_equal "$(entries all)" "acme.sqlite default.sqlite zeta.sqlite"
	in_tenant acme must "DELETE FROM orders WHERE cents > 1000"
	tenant backup --all all
	DATA=$WORK/new tenant import --dir all
	assert_equal "$(DATA=$WORK/new total acme) $(DATA=$WORK/new total zeta)" "1000 4250"
}

@test "restore ends the tenant's work, says what it kept, and marks the commits that it undid" {
	kept_epoch=$(header X-Mudguard-Epoch)
	secret=$(token acme)
	tenant backup acme copy
	in_tenant acme must "DELETE FROM orders WHERE cents > 1000"
	undone=$QUERY_ID undone_epoch=$(header X-Mudguard-Epoch)
	session=$(in_tenant acme open_session)
	in_tenant acme in_session "$session" must "BEGIN; DELETE FROM orders"
	id=$(new_id)
	in_tenant acme running "$id"
	run -2 tenant restore acme copy
	run -0 tenant restore acme copy --yes
	assert_contains "$output" "The last epoch kept is $kept_epoch;"
	assert_equal "$(sqlite3 "${output##* at }" "SELECT sum(cents) FROM orders")" 1000
	finish "$id"
	assert_error TENANT_SUSPENDED restored
	in_tenant acme in_session "$session" sql COMMIT
	assert_status 404
	as_token "$secret" must "INSERT INTO orders VALUES (1)"
	[ "$(header X-Mudguard-Epoch)" -gt "$undone_epoch" ]
	assert_equal "$(total acme)" 4251
	assert_equal "$(undone_queries acme)" "$undone"
	query_status "$undone"
	assert_json .committed true
}

@test "epochs keep growing after a restore, even if they were ahead of the clock" {
	tenant backup acme copy
	cp copy ahead
	sqlite3 ahead "UPDATE sqlite_mg_state SET state =
		CAST(substr(state, 1, 8) || x'0000000000001000' || substr(state, 17) AS BLOB)"
	tenant restore acme ahead --yes
	in_tenant acme must "DELETE FROM orders"
	assert_header X-Mudguard-Epoch $((2 ** 52 + 1))
	tenant restore acme copy --yes
	in_tenant acme must "INSERT INTO orders VALUES (1)"
	assert_header X-Mudguard-Epoch $((2 ** 52 + 3))
	mgctl archive verify "$DATA"
	assert_lacks "$(<"$LOG")" archive-gap
}

@test "a restore from a bad file changes nothing, and stops no query" {
	id=$(new_id)
	in_tenant acme running "$id"
	seq 1000 >text
	: >empty
	run -1 tenant restore acme text --yes
	assert_contains "$output" "not a database"
	run -1 tenant restore acme empty --yes
	assert_contains "$output" "the file is empty"
	has_state "$id" executing
	assert_equal "$(total acme)" 4250
}

@test "check finds damage, and restore mends it, however bad" {
	tenant backup acme copy
	run -0 tenant check acme
	assert_equal "$output" ok
	damage "$(value acme "SELECT rootpage FROM sqlite_schema WHERE name = 'orders'")"
	run -1 --separate-stderr tenant check acme --json
	assert_equal "$(jq -c '[.ok, (.problems[0] | test("Page"))]' <<<"$output")" "[false,true]"
	damage 1
	run -1 tenant check acme
	assert_contains "$output" "not a database"
	tenant restore acme copy --yes
	assert_equal "$(total acme)" 4250
}

@test "check counts rows without a parent, and fails on them only where keys are enforced" {
	tenant create loose foreign_keys=off
	in_tenant loose must "CREATE TABLE a(id INTEGER PRIMARY KEY); CREATE TABLE b(a REFERENCES a);
		INSERT INTO b VALUES (7)"
	assert_equal "$(tenant check loose --json | jq -c .)" '{"ok":true,"problems":[],"warnings":[],"foreign_key_violations":1}'
	tenant set loose foreign_keys=on
	run -1 tenant check loose
	assert_contains "$output" "row 1 of b has no parent in a"
}

@test "vacuum gives the space back" {
	in_tenant acme must "CREATE TABLE big AS SELECT zeroblob(2000000); DROP TABLE big"
	assert_equal "$(tenant vacuum acme --json | jq -c '[.before_bytes > 2000000, .after_bytes]')" "[true,12288]"
	wait_until prints 12288 shown acme .size_bytes
	assert_equal "$(total acme)" 4250
}

# mgd --recover, from an archive in a folder outside the data directory.
# shellcheck disable=SC2030,SC2031 # each test has its own DATA
load ../lib/fixture
load common

setup() {
	ARCHIVE=$BATS_TEST_TMPDIR/elsewhere
}

# newest log|snapshots|packs
newest() {
	local objects=("$ARCHIVE/$1"/*)
	echo "${objects[-1]##*/}"
}

oldest() {
	local objects=("$ARCHIVE/$1"/*)
	echo "${objects[0]##*/}"
}

# Test builds take a snapshot after 64 log objects, and each question about an id stores one.
trim_log() {
	wait_until ask_until_trimmed "$(newest snapshots)" "$(newest log)"
}

ask_until_trimmed() {
	curl -sS --unix-socket "$DATA/mgd.sock" "http://mgd/queries/$(new_id)#[1-20]" >/dev/null
	[[ ! -e $ARCHIVE/snapshots/$1 && ! -e $ARCHIVE/log/0000000000000001 && $(newest snapshots) > $2 ]]
}

# trimmed_to BYTES
trimmed_to() {
	must "UPDATE t SET a = a" && trim_log && (($(du -sb "$ARCHIVE" | cut -f1) < $1))
}

damage() {
	printf 'XXXX' | dd of="$1" bs=1 seek=$(($(stat -c %s "$1") - 20)) conv=notrunc status=none
}

@test "a recovered node has the tenants, settings, credentials, keys and receipts" {
	local wrote replayed failed cancelled token revoked epoch secret
	wrote=$(new_id) failed=$(new_id) cancelled=$(new_id)
	start_node
	http POST /admin/users '{"name": "ann", "password": "a-password-of-ann", "tenant": "default"}'
	assert_status 201
	create_tenant acme '{"max_output_rows": 7}'
	create_tenant empty
	create_tenant gone
	token=$(mgctl token create "$DATA" --tenant acme --role read)
	revoked=$(mgctl token create "$DATA" --tenant acme --name old)
	mgctl token revoke "$DATA" old
	http DELETE /admin/tenants/gone
	in_tenant acme must "CREATE TABLE t(a UNIQUE)"
	in_tenant acme must "INSERT INTO t VALUES (1)" "{\"query_id\": \"$wrote\", \"idempotency_key\": \"k\"}"
	epoch=$(header X-Mudguard-Epoch)
	in_tenant acme sql "INSERT INTO t VALUES (1)" "{\"query_id\": \"$failed\"}"
	in_tenant acme query_status "$failed"
	in_tenant acme cancel_query "$cancelled"
	in_tenant acme must "INSERT INTO t VALUES (2)"
	in_tenant acme must "INSERT INTO t VALUES (1)" '{"idempotency_key": "k"}'
	replayed=$QUERY_ID

	lose_and_recover
	for secret in "${ADMIN_TOKEN##*_}" "${token##*_}" a-password-of-ann; do
		run -1 grep -rlF "$secret" "$ARCHIVE"
	done
	as_user ann a-password-of-ann must "SELECT 1"
	http GET /admin/tenants/acme
	assert_json .settings.max_output_rows 7
	assert_equal "$(as_token "$token" scalar "SELECT sum(a) FROM t")" 3
	as_token "$revoked" sql "SELECT 1"
	assert_status 401
	assert_equal "$(in_tenant empty scalar "SELECT count(*) FROM sqlite_schema")" 0
	http GET /admin/tenants/gone
	assert_status 404
	in_tenant acme query_status "$wrote"
	assert_json '[.committed, .last_commit_epoch_text]' "[true,\"$epoch\"]"
	in_tenant acme query_status "$replayed"
	assert_json .committed true
	in_tenant acme query_status "$failed"
	assert_json '[.committed, .terminal_error.code]' '[false,"CONSTRAINT_FAILED"]'
	in_tenant acme sql "INSERT INTO t VALUES (3)" "{\"query_id\": \"$cancelled\"}"
	assert_error QUERY_CANCELLED
	in_tenant acme must "INSERT INTO t VALUES (1)" '{"idempotency_key": "k"}'
	assert_equal "$(in_tenant acme scalar "SELECT count(*) FROM t")" 2
}

@test "a recovered admin.token is a hash, which opens nothing, and lasts until the file is replaced" {
	local old word hash
	start_node
	old=$ADMIN_TOKEN
	lose_and_recover
	restart_mgd
	lose_and_recover
	as_token "$old" create_tenant acme
	read -r word hash <"$DATA/admin.token"
	for word in "$hash" "$word $hash"; do
		as_token "$word" http GET /admin/tenants
		assert_status 401
	done
	rm "$DATA/admin.token"
	mgctl reload "$DATA"
	ADMIN_TOKEN=$(<"$DATA/admin.token")
	lose_and_recover
	create_tenant other
	as_token "$old" http GET /admin/tenants
	assert_status 401
}

@test "a commit that was stored but never answered is committed, and one that was not stored is not" {
	local stored lost
	stored=$(new_id) lost=$(new_id)
	start_node
	must "CREATE TABLE t(a)"
	query_status "$lost"
	arm_fault after-log-put kill
	sql "INSERT INTO t VALUES (1)" "{\"query_id\": \"$stored\"}"
	await_mgd_exit 137
	lose_and_recover
	wait_for_end "$stored"
	assert_json .committed true
	query_status "$lost"
	arm_fault before-log-put kill
	sql "INSERT INTO t VALUES (2)" "{\"query_id\": \"$lost\"}"
	await_mgd_exit 137
	lose_and_recover
	query_status "$lost"
	if [[ $HTTP_STATUS != 404 ]]; then # on a slow disk, its intent is stored ahead of it
		wait_for_end "$lost"
		assert_json .committed false
	fi
	assert_equal "$(scalar "SELECT sum(a) FROM t")" 1
}

@test "what a killed mgd had not stored is stored by the next, before it is reported" {
	local id
	id=$(new_id)
	start_node
	must "CREATE TABLE t(a)"
	query_status "$id"
	arm_fault before-log-put kill
	sql "INSERT INTO t VALUES (1)" "{\"query_id\": \"$id\"}"
	await_mgd_exit 137
	start_node
	wait_for_end "$id"
	assert_json .committed true
	lose_and_recover
	wait_for_end "$id"
	assert_json .committed true
	assert_equal "$(scalar "SELECT sum(a) FROM t")" 1
}

@test "after the log is trimmed, the receipts and the history to go back to are still there" {
	local first epoch
	first=$(new_id)
	start_node
	must "CREATE TABLE t(a); INSERT INTO t VALUES (1000)" "{\"query_id\": \"$first\"}"
	epoch=$(header X-Mudguard-Epoch)
	curl -fsS --parallel --unix-socket "$DATA/mgd.sock" \
		--json '{"sql": "INSERT INTO t VALUES (1)"}' 'http://mgd/sql#[1-300]' >/dev/null
	trim_log
	lose_and_recover
	trim_log
	lose_and_recover
	assert_equal "$(scalar "SELECT sum(a) FROM t")" 1300
	query_status "$first"
	assert_json .committed true
	assert_equal "$(mgctl receipts "$DATA" --limit 1000 --json | jq '.receipts | length')" 301
	mgctl tenant clone "$DATA" default earlier --at "$epoch"
	assert_equal "$(in_tenant earlier scalar "SELECT sum(a) FROM t")" 1000
}

@test "imports, large commits, vacuums and restores survive" {
	sqlite3 "$BATS_TEST_TMPDIR/a.db" "CREATE TABLE t(a); INSERT INTO t VALUES (randomblob(9000000))"
	sqlite3 "$BATS_TEST_TMPDIR/b.db" "CREATE TABLE t(a); INSERT INTO t VALUES ('restored')"
	start_node
	mgctl tenant import "$DATA" big "$BATS_TEST_TMPDIR/a.db"
	mgctl tenant import "$DATA" small "$BATS_TEST_TMPDIR/b.db"
	lose_and_recover
	in_tenant big must "INSERT INTO t VALUES (randomblob(2000000))"
	in_tenant small must "DELETE FROM t"
	mgctl tenant vacuum "$DATA" big
	mgctl tenant restore "$DATA" small "$BATS_TEST_TMPDIR/b.db" --yes
	lose_and_recover
	assert_equal "$(in_tenant big scalar "SELECT sum(length(a)) FROM t")" 11000000
	assert_equal "$(in_tenant small scalar "SELECT a FROM t")" restored
}

@test "a restore to an earlier commit survives, with what it undid, and so does a clone" {
	local bad
	bad=$(new_id)
	start_node
	must "CREATE TABLE t(a); INSERT INTO t VALUES (5)"
	must "DELETE FROM t" "{\"query_id\": \"$bad\"}"
	mgctl tenant clone "$DATA" default copy
	lose_and_recover
	mgctl tenant restore "$DATA" default --before "$bad" --yes
	lose_and_recover
	assert_equal "$(scalar "SELECT sum(a) FROM t") $(in_tenant copy scalar "SELECT count(*) FROM t")" "5 0"
	http GET "/admin/receipts?id=$bad"
	assert_json '.receipts[0].undone' true
}

# restore_until POINT: mgd is killed there, as it undoes the deletion $bad.
restore_until() {
	arm_fault "$1" kill
	http POST /admin/tenants/default/rewind "{\"before\": \"$bad\"}"
	await_mgd_exit 137
}

# rows_and_undone EXPECTED
rows_and_undone() {
	http GET "/admin/receipts?id=$bad"
	assert_equal "$(scalar "SELECT count(*) FROM t") $(json '.receipts[0].undone')" "$1"
}

@test "a restore that is lost with the machine leaves receipts undone only if the data went back" {
	bad=$(new_id)
	start_node
	must "CREATE TABLE t(a); INSERT INTO t VALUES (5)"
	must "DELETE FROM t" "{\"query_id\": \"$bad\"}"
	restore_until restore-after-moves
	arm_fault before-ship hold
	start_node
	wait_for_fault before-ship hold
	query_status "$(new_id)"
	sql "SELECT 1"
	assert_error TENANT_SUSPENDED
	lose_machine
	release_fault before-ship
	start_node --recover
	rows_and_undone "0 false"

	restore_until restore-after-note
	lose_and_recover
	rows_and_undone "1 true"

	bad=$(new_id)
	must "DELETE FROM t" "{\"query_id\": \"$bad\"}"
	restore_until restore-after-moves
	echo "archive = $ARCHIVE" >"$DATA/mgd.conf"
	assert_equal "$(mgctl sql "$DATA" "SELECT count(*) AS n FROM t" --json | jq '.[0].n')" 1
	wait_until test ! -e "$DATA/mgd.sock"
	MGD_PID='' lose_and_recover
	rows_and_undone "1 true"
}

@test "an empty tenant whose restore was never stored is still empty" {
	sqlite3 "$BATS_TEST_TMPDIR/a.db" "CREATE TABLE t(a)"
	start_node
	arm_fault restore-after-moves kill
	http POST /admin/tenants/default/restore "@$BATS_TEST_TMPDIR/a.db"
	await_mgd_exit 137
	arm_fault before-ship kill
	launch_mgd --set "archive=$ARCHIVE"
	await_mgd_exit 137
	lose_and_recover
	assert_equal "$(scalar "SELECT count(*) FROM sqlite_schema")" 0
}

@test "a line that reached the store without its base does not hide the commits before it" {
	start_node
	must "CREATE TABLE t(a)"
	arm_fault before-ship hold
	http_start write POST /sql '{"sql": "INSERT INTO t VALUES (1)"}'
	wait_for_fault before-ship hold
	arm_fault archive-before-base hold
	sqlite3 "$DATA/tenants/default/db.sqlite" "INSERT INTO t VALUES (2)"
	http_start other POST /sql '{"sql": "INSERT INTO t VALUES (zeroblob(1100000))"}'
	wait_for_fault archive-before-base hold
	release_fault before-ship
	finish write
	assert_status 200
	lose_and_recover
	assert_equal "$(scalar "SELECT min(a) FROM t")" 1
}

@test "an import whose database was not stored is undone" {
	sqlite3 "$BATS_TEST_TMPDIR/a.db" "CREATE TABLE t(a)"
	start_node
	http DELETE /admin/tenants/default
	arm_fault before-ship hold
	http_start import POST /admin/tenants/acme/import "@$BATS_TEST_TMPDIR/a.db"
	wait_for_fault before-ship hold
	http GET /admin/tenants/acme
	assert_status 200
	query_status "$(new_id)"
	lose_machine
	finish import
	release_fault before-ship
	start_node --recover
	http GET /admin/tenants/acme
	assert_status 404
}

@test "an import that mgd was killed in is undone, even if a restart stored its row" {
	local point
	sqlite3 "$BATS_TEST_TMPDIR/a.db" "CREATE TABLE t(a)"
	start_node
	http DELETE /admin/tenants/default
	for point in catalog-after-commit before-log-put; do
		arm_fault "$point" kill
		http POST /admin/tenants/acme/import "@$BATS_TEST_TMPDIR/a.db"
		await_mgd_exit 137
		arm_fault before-ship kill
		launch_mgd --set "archive=$ARCHIVE"
		await_mgd_exit 137
		lose_and_recover
		http GET /admin/tenants/acme
		assert_status 404
	done
}

@test "a tenant that was moved here survives" {
	local source_pid source_data=$BATS_TEST_TMPDIR/source id
	id=$(new_id)
	DATA=$source_data start_mgd
	source_pid=$MGD_PID
	create_tenant acme
	in_tenant acme must "CREATE TABLE t(a); INSERT INTO t VALUES (5)" "{\"query_id\": \"$id\"}"
	start_node
	mgctl tenant move "$source_data" acme "$DATA"
	lose_and_recover
	assert_equal "$(in_tenant acme scalar "SELECT a FROM t")" 5
	in_tenant acme query_status "$id"
	assert_json .committed true
	kill "$source_pid"
}

@test "a node that stops in order first stores the history of a tenant that was moved here" {
	local source_data=$BATS_TEST_TMPDIR/source id
	id=$(new_id)
	DATA=$source_data start_mgd
	create_tenant acme
	in_tenant acme must "CREATE TABLE t(a); INSERT INTO t VALUES (5)"
	in_tenant acme must "DELETE FROM t" "{\"query_id\": \"$id\"}"
	DATA=$source_data stop_mgd
	start_node
	mgctl tenant move "$source_data" acme "$DATA"
	stop_mgd
	lose_and_recover
	mgctl tenant restore "$DATA" acme --before "$id" --yes
	assert_equal "$(in_tenant acme scalar "SELECT a FROM t")" 5
}

@test "a node goes on when its local archive is behind, or gone" {
	local segments
	start_node
	must "CREATE TABLE t(a)"
	must "INSERT INTO t VALUES (1)"
	crash_mgd
	segments=("$DATA"/archive/*/*.log)
	truncate -s -50 "${segments[-1]}"
	start_node
	must "INSERT INTO t VALUES (2)"
	lose_and_recover
	must "INSERT INTO t VALUES (4)"
	stop_mgd
	rm -r "$DATA/archive"
	start_node
	must "INSERT INTO t VALUES (8)"
	lose_and_recover
	assert_equal "$(scalar "SELECT sum(a) FROM t")" 15
}

@test "a database that the node has lost is fetched again, and not made anew" {
	start_node
	must "CREATE TABLE t(a); INSERT INTO t VALUES (7)"
	for other in nothing archive; do
		stop_mgd
		rm -rf "$DATA/tenants/default/db.sqlite" "${DATA:?}/$other"
		start_node
		wait_for_log "tenant-missing tenant=default kept=trash/.* db.sqlite is gone or empty"
		assert_equal "$(scalar "SELECT a FROM t")" 7
	done
}

@test "a write is not acknowledged while its database is gone, since it cannot be stored" {
	start_node
	must "CREATE TABLE t(a); INSERT INTO t VALUES (1)"
	id=$(new_id)
	arm_fault in-fence hold
	sql_start "$id" "INSERT INTO t VALUES (2)"
	wait_for_fault in-fence hold
	rm "$DATA/tenants/default/db.sqlite"
	release_fault in-fence
	finish "$id"
	assert_error QUERY_OUTCOME_UNKNOWN
	crash_mgd
	start_node
	assert_equal "$(scalar "SELECT sum(a) FROM t")" 1
	wait_for_end "$id"
	assert_json .committed false
}

@test "a restore or clone that meets a damaged local file reads the store's" {
	local epoch file
	start_node
	must "CREATE TABLE t(a); INSERT INTO t VALUES (1)"
	must "INSERT INTO t VALUES (2)"
	epoch=$(header X-Mudguard-Epoch)
	for file in "$DATA"/archive/*/*; do
		damage "$file"
	done
	mgctl tenant clone "$DATA" default earlier --at "$epoch"
	wait_for_log "archive-damaged tenant=default .*is damaged"
	assert_equal "$(in_tenant earlier scalar "SELECT sum(a) FROM t")" 3
	[ ! -e "$DATA/tenants/earlier/archive" ]
	mgctl tenant restore "$DATA" default --at "$((epoch - 1))" --yes
	lose_and_recover
	assert_equal "$(scalar "SELECT sum(a) FROM t")" 1
}

@test "damage at the end of a local file does not replace the store's good copy" {
	start_node
	must "CREATE TABLE t(a); INSERT INTO t VALUES (1)"
	damage "$DATA"/archive/*/*.log
	must "INSERT INTO t VALUES (2)"
	wait_for_log "archive-damaged tenant=default .*log is damaged"
	mgctl archive verify "$DATA"
	lose_and_recover
	assert_equal "$(scalar "SELECT sum(a) FROM t")" 3
}

@test "an earlier local file that is cut short does not replace the store's whole copy" {
	start_node
	must "CREATE TABLE t(a, b); INSERT INTO t VALUES (1, randomblob(5000000))"
	must "INSERT INTO t VALUES (2, NULL)"
	must "INSERT INTO t VALUES (4, NULL)"
	segments=("$DATA"/archive/*/*.log)
	truncate -s -50 "${segments[-2]}"
	must "INSERT INTO t VALUES (8, NULL)"
	lose_and_recover
	assert_equal "$(scalar "SELECT sum(a) FROM t")" 15
}

@test "history that has expired leaves the store too" {
	start_node --set archive_retention=1s
	must "CREATE TABLE t(a); INSERT INTO t VALUES (randomblob(3000000))"
	must "UPDATE t SET a = 5"
	mgctl tenant vacuum "$DATA" default
	wait_until trimmed_to 1000000
	lose_and_recover
	assert_equal "$(scalar "SELECT a FROM t")" 5
}

@test "a node that gets an archive stores its tenants in the background" {
	start_mgd --set archive=off
	must "CREATE TABLE t(a); INSERT INTO t VALUES (5)"
	stop_mgd
	start_node
	wait_for_log 'tenant-stored tenant=default'
	lose_and_recover
	assert_equal "$(scalar "SELECT a FROM t")" 5
}

@test "a tenant whose first copy was never stored is missing, not empty" {
	start_mgd --set archive=off
	must "CREATE TABLE t(a)"
	stop_mgd
	arm_fault before-log-put kill
	launch_mgd --set "archive=$ARCHIVE"
	await_mgd_exit 137
	lose_and_recover
	sql "SELECT 1"
	assert_error QUERY_FAILED "lost before the tenant's first copy was stored"
	http DELETE /admin/tenants/default
	assert_status 200
}

@test "it serves before the tenants are fetched, and fetches those that nobody asks for" {
	start_node
	create_tenant other
	in_tenant other must "CREATE TABLE t(a); INSERT INTO t VALUES (5)"
	http DELETE /admin/tenants/default
	lose_machine
	arm_fault fetch-before-move hold
	start_node --recover
	wait_for_fault fetch-before-move hold
	create_tenant new
	in_tenant new must "CREATE TABLE t(a)"
	in_tenant other sql "SELECT a FROM t" '{"timeout_ms": 50}'
	assert_error DEADLINE_EXCEEDED
	release_fault fetch-before-move
	wait_for_log 'fetched tenants=1'
	assert_equal "$(file_sql "SELECT a FROM t" other)" 5
}

@test "a recovery that is killed at any step can be run again" {
	local point
	start_node
	must "CREATE TABLE t(a); INSERT INTO t VALUES (5)"
	lose_machine
	for point in after-claim recover-before-catalog recover-after-catalog before-snapshot fetch-before-move; do
		arm_fault "$point" kill
		launch_mgd --set "archive=$ARCHIVE" --recover
		await_mgd_exit 137
		[[ $point != recover-before-catalog ]] || refused "add --recover"
	done
	start_node
	assert_equal "$(scalar "SELECT a FROM t")" 5
}

@test "a node does not start on an archive that is not its own" {
	refused "it holds no node to recover" --recover
	start_node
	must "CREATE TABLE t(a)"
	stop_mgd
	cp -a "$DATA" "$BATS_TEST_TMPDIR/copy"
	restart_mgd
	DATA=$BATS_TEST_TMPDIR/new refused "belongs to another node; add --recover"
	DATA=$BATS_TEST_TMPDIR/copy refused "must be an old copy"
	mkdir -p "$BATS_TEST_TMPDIR/used/tenants"
	DATA=$BATS_TEST_TMPDIR/used refused "--recover needs an empty data directory" --recover
	DATA=$BATS_TEST_TMPDIR/new ARCHIVE=archive refused "a folder outside the data directory" --recover
	must "INSERT INTO t VALUES (1)"
}

@test "a copy of a running node's directory is refused once one more write is stored" {
	local copy=$BATS_TEST_TMPDIR/copy
	start_node
	must "CREATE TABLE t(a)"
	query_status "$(new_id)"
	kill -STOP "$MGD_PID"
	cp -a "$DATA" "$copy"
	kill -CONT "$MGD_PID"
	must "INSERT INTO t VALUES (5)"
	crash_mgd
	DATA=$copy refused "must be an old copy"
	start_node
	lose_and_recover
	assert_equal "$(scalar "SELECT a FROM t")" 5
}

@test "a node does not start without its archive, or on a name that is none" {
	for name in S3://bucket/node gs://bucket backups tenants/archive; do
		ARCHIVE=$name refused "or a folder outside the data directory, not \"$name\""
	done
	start_node
	stop_mgd
	ARCHIVE=off refused "has a remote archive, which the settings do not name"
	run ! mgctl sql "$DATA" "CREATE TABLE t(a)"
	assert_contains "$output" "has a remote archive"
	rm "$DATA/archive.node"
	ARCHIVE=$DATA/archive start_node
}

@test "a folder that is not mounted is an outage, and is never filled in its place" {
	start_node
	must "CREATE TABLE t(a)"
	query_status "$(new_id)" # which leaves nothing to be stored
	mv "$ARCHIVE" "$ARCHIVE.disk"
	mkdir "$ARCHIVE"
	sql "INSERT INTO t VALUES (1)"
	assert_contains "$BODY" "No medium found"
	run ! mgctl token create "$DATA" --tenant default --role read
	assert_lacks "$(<"$LOG")" "token-created id="
	mv -T "$ARCHIVE.disk" "$ARCHIVE"
	wait_until must "INSERT INTO t VALUES (2)"
	stop_mgd
	mv "$ARCHIVE" "$ARCHIVE.disk"
	refused "it is empty, but this data directory has filled an archive before"
	mv -T "$ARCHIVE.disk" "$ARCHIVE"
	lose_and_recover
	assert_equal "$(scalar "SELECT max(a) FROM t")" 2
}

@test "an idle node stops once another has taken its place, and does not start again" {
	local old_pid old_data=$DATA
	start_node
	must "CREATE TABLE t(a)"
	old_pid=$MGD_PID
	DATA=$BATS_TEST_TMPDIR/new
	start_node --recover
	WAIT_SECONDS=5 wait_until process_gone "$old_pid"
	wait "$old_pid" && fail "it exited with 0"
	wait_for_log 'replaced another node has taken over'
	DATA=$old_data refused "may have taken this one's place"
	DATA=$old_data refused "may have taken this one's place" --recover
	must "INSERT INTO t VALUES (1)"
}

@test "a paused node acknowledges nothing, even once its successor has trimmed the log" {
	local old_pid id fence
	id=$(new_id)
	start_node
	must "CREATE TABLE t(a)"
	query_status "$id"
	old_pid=$MGD_PID
	arm_fault before-log-put hold
	sql_start "$id" "INSERT INTO t VALUES (1)"
	wait_for_fault before-log-put hold
	DATA=$BATS_TEST_TMPDIR/new
	kill -STOP "$old_pid"
	printf -v fence %016x $((0x$(newest log) + 1))
	start_node --recover
	trim_log
	wait_until prints "$fence" oldest log
	release_fault before-log-put
	kill -CONT "$old_pid"
	finish "$id"
	[[ $HTTP_STATUS == 000 ]] || assert_error QUERY_OUTCOME_UNKNOWN
	wait_until process_gone "$old_pid"
	assert_equal "$(scalar "SELECT count(*) FROM t")" 0
}

@test "a damaged or missing object of the log is named, and the old node is left alone" {
	local object
	start_node
	must "CREATE TABLE t(a)"
	must "INSERT INTO t VALUES (1)"
	DATA=$BATS_TEST_TMPDIR/new
	for object in log/0000000000000002 snapshots/0000000000000002; do
		mv "$ARCHIVE/$object" "$BATS_TEST_TMPDIR/whole"
		refused "object $object is missing" --recover
		cp "$BATS_TEST_TMPDIR/whole" "$ARCHIVE/$object"
		damage "$ARCHIVE/$object"
		refused "object $object is damaged" --recover
		mv "$BATS_TEST_TMPDIR/whole" "$ARCHIVE/$object"
	done
	DATA=$BATS_TEST_TMPDIR/data
	must "INSERT INTO t VALUES (2)"
}

@test "a damaged or missing pack is named, and costs only its tenant" {
	local pack admin
	start_node
	create_tenant other
	admin=$(mgctl token create "$DATA" --tenant other --role admin)
	must "CREATE TABLE t(a)"
	in_tenant other must "CREATE TABLE t(a); INSERT INTO t VALUES (randomblob(2000000))"
	pack=packs/$(newest packs)
	mv "$ARCHIVE/$pack" "$BATS_TEST_TMPDIR/whole"
	lose_and_recover
	in_tenant other sql "SELECT 1"
	assert_error QUERY_FAILED "object $pack is missing"
	as_token "$admin" discreet sql "SELECT 1"
	as_token "$admin" discreet http POST /admin/tenants/other/verify '{}'
	as_token "$admin" discreet http POST /admin/tenants/other/clone '{"name": "other-now"}'
	as_token "$admin" discreet http POST /admin/tenants/other/rewind '{"at": "1s"}'
	wait_for_log "fetch-failed tenant=other: .*$pack"
	# mgd keeps fetching by itself, so it must never see the whole pack too early.
	cp "$BATS_TEST_TMPDIR"/{whole,damaged}
	damage "$BATS_TEST_TMPDIR/damaged"
	mv "$BATS_TEST_TMPDIR/damaged" "$ARCHIVE/$pack"
	names_damage() {
		in_tenant other sql "SELECT 1"
		[[ $BODY == *"object $pack is damaged"* ]]
	}
	wait_until names_damage
	assert_error QUERY_FAILED
	must "INSERT INTO t VALUES (1)"
	mv "$BATS_TEST_TMPDIR/whole" "$ARCHIVE/$pack"
	wait_until prints 2000000 in_tenant other scalar "SELECT length(a) FROM t"
}

@test "a pack that the store has lost is uploaded again, and what the node forgets is deleted" {
	start_node
	create_tenant other
	must "CREATE TABLE t(a); INSERT INTO t VALUES (randomblob(2000000))"
	rm "$ARCHIVE"/packs/*
	in_tenant other must "CREATE TABLE t(a); INSERT INTO t VALUES (randomblob(3000000))"
	trim_log
	http DELETE /admin/tenants/other
	lose_and_recover
	assert_equal "$(scalar "SELECT length(a) FROM t")" 2000000
	wait_until trimmed_to 2500000
}

# mended rm|damage OBJECT
mended() {
	local before
	before=$(newest snapshots)
	"$1" "$ARCHIVE/$2"
	run -1 mgctl archive verify "$DATA"
	assert_contains "$output" "object $2 is"
	wait_for_log "archive-damaged .*$2"
	wait_until has_snapshot_after "$before"
	wait_until mgctl archive verify "$DATA"
}

has_snapshot_after() {
	[[ $(newest snapshots) > $1 ]]
}

has_batch() {
	trim_log && batch=$(cd "$ARCHIVE" && grep -ls MGREMOT packs/*)
}

@test "verify names whatever would stop a recovery, and the node stores it again" {
	local batch
	start_node
	must "CREATE TABLE t(a); INSERT INTO t VALUES (randomblob(1100000))"
	mended damage "packs/$(newest packs)"
	mended rm "snapshots/$(newest snapshots)"
	mended damage "snapshots/$(newest snapshots)"
	create_tenant other
	mended damage "log/$(newest log)"
	curl -fsS --parallel --unix-socket "$DATA/mgd.sock" \
		--json '{"sql": "INSERT INTO t VALUES (1)"}' 'http://mgd/sql#[1-150]' >/dev/null
	wait_until has_batch
	mended damage "$batch"
	lose_and_recover
	assert_equal "$(scalar "SELECT sum(length(a)) FROM t")" 1100150
	assert_equal "$(mgctl receipts "$DATA" --json | jq '.receipts | length')" 151
	in_tenant other must "SELECT 1"
}

@test "what is damaged both here and in the store is replaced by a new base" {
	start_node
	must "CREATE TABLE t(a); INSERT INTO t VALUES (randomblob(1100000))"
	must "INSERT INTO t VALUES (1)"
	printf XXXX | dd of="$(echo "$DATA"/archive/*/*.log)" bs=1 seek=300000 conv=notrunc status=none
	damage "$ARCHIVE/packs/$(newest packs)"
	run -1 mgctl archive verify "$DATA"
	must "INSERT INTO t VALUES (2)"
	has_new_base() { [[ $(echo "$DATA"/archive/*/*.base) == *.base*.base ]]; }
	wait_until has_new_base
	must "UPDATE t SET a = 3 WHERE a = 2"
	trim_log
	lose_and_recover
	assert_equal "$(scalar "SELECT sum(length(a)) FROM t")" 1100002
}

@test "verify names damage though a snapshot is stored during each of its attempts" {
	local pack verify
	start_node
	must "CREATE TABLE t(a); INSERT INTO t VALUES (randomblob(1100000))"
	trim_log
	pack=packs/$(newest packs)
	damage "$ARCHIVE/$pack"
	arm_fault download-before-pieces hold
	mgctl archive verify "$DATA" --tenant default 3>&- &
	verify=$!
	for _ in 1 2; do
		wait_for_fault download-before-pieces hold
		trim_log
		arm_fault download-before-pieces hold
		release_fault download-before-pieces
	done
	wait_for_log "archive-damaged tenant=default .*$pack is damaged"
	wait "$verify" || (($? == 1))
}

@test "verify does not miss the objects that a snapshot replaces meanwhile" {
	local verify
	start_node
	must "CREATE TABLE t(a); INSERT INTO t VALUES (1)"
	arm_fault download-before-pieces hold
	mgctl archive verify "$DATA" --tenant default 3>&- &
	verify=$!
	wait_for_fault download-before-pieces hold
	trim_log
	wait_until test ! -e "$ARCHIVE/log/0000000000000002"
	release_fault download-before-pieces
	wait "$verify"
}

@test "short-lived embedded servers use the archive too, and keep it short" {
	local i
	mkdir "$DATA"
	echo "archive = $ARCHIVE" >"$DATA/mgd.conf"
	mgctl sql "$DATA" "CREATE TABLE t(a)"
	for i in {1..17}; do
		wait_until test ! -e "$DATA/mgd.sock"
		mgctl sql "$DATA" "INSERT INTO t VALUES ($i)"
	done
	wait_until test ! -e "$DATA/mgd.sock"
	(($(find "$ARCHIVE/snapshots" -type f | wc -l) < 5))
	DATA=$BATS_TEST_TMPDIR/new
	start_node --recover
	assert_equal "$(scalar "SELECT sum(a) FROM t")" 153
}

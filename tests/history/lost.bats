# A tenant's db.sqlite that someone has deleted, moved or emptied.
load ../lib/fixture

DB=$DATA/tenants/default/db.sqlite
AWAY=$BATS_TEST_TMPDIR/db.sqlite

is_lost() {
	sql "$1"
	assert_error QUERY_FAILED 'db.sqlite is gone or emptied'
}

is_denied() {
	query_status "$1" && assert_json .committed false
}

@test "a database that is taken from an idle tenant is not made anew, and can be put back" {
	must 'CREATE TABLE t(a); INSERT INTO t VALUES (7)'
	restart_mgd # so that no process has it open
	mv "$DB" "$AWAY"
	is_lost 'SELECT 1'
	: >"$DB"
	is_lost 'CREATE TABLE u(a)'
	mv "$AWAY" "$DB"
	assert_equal "$(scalar 'SELECT a FROM t')" 7
}

# commits_nothing_after COMMAND...: which is given the file.
commits_nothing_after() {
	mgctl tenant set "$DATA" default queries_per_worker=100
	must 'CREATE TABLE t(a); INSERT INTO t VALUES (1)'
	session=$(open_session)
	in_session "$session" must 'INSERT INTO t VALUES (2)'
	must 'INSERT INTO t VALUES (4)'
	cp "$DB" "$AWAY"
	"$@" "$DB"
	in_session "$session" is_lost 'INSERT INTO t VALUES (8)'
	is_lost 'INSERT INTO t VALUES (8)'
	mv "$AWAY" "$DB"
	wait_until must 'INSERT INTO t VALUES (16)'
	assert_equal "$(scalar 'SELECT sum(a) FROM t')" 23
}

@test "a worker that has the file open commits nothing once it is deleted" {
	commits_nothing_after rm
}

@test "a worker that has the file open commits nothing once it is emptied" {
	commits_nothing_after truncate -s 0
}

@test "a restore of an emptied database keeps its WAL in the trash" {
	must 'CREATE TABLE t(a)'
	mgctl tenant backup "$DATA" default "$AWAY"
	must 'INSERT INTO t VALUES (7)'
	cp "$DB-wal" "$BATS_TEST_TMPDIR/wal"
	: >"$DB"
	mgctl tenant restore "$DATA" default "$AWAY" --yes
	cmp "$BATS_TEST_TMPDIR/wal" "$DATA"/trash/*/db.sqlite-wal
}

@test "a restore of a lost database goes no further than the history, and says where that ends" {
	must 'CREATE TABLE t(a); INSERT INTO t VALUES (7)'
	epoch=$(header X-Mudguard-Epoch)
	restart_mgd
	rm "$DB"
	run -1 mgctl tenant restore "$DATA" default --at 0s --yes
	assert_matches "$output" "the archive ends at epoch $epoch, .*db.sqlite is gone"
	mgctl tenant restore "$DATA" default --at "$epoch" --yes
	assert_equal "$(scalar 'SELECT a FROM t')" 7
}

@test "a commit that was lost with the database in a crash is settled by a copy" {
	must 'CREATE TABLE t(a); INSERT INTO t VALUES (7)'
	epoch=$(header X-Mudguard-Epoch) id=$(new_id)
	mgctl archive verify "$DATA"
	arm_fault before-fence hold
	sql_start "$id" 'INSERT INTO t VALUES (8)'
	wait_for_fault before-fence hold
	crash_mgd
	rm "$DB"
	start_mgd
	wait_for_log outcome-unknown
	run -1 mgctl tenant restore "$DATA" default --at "$epoch" --yes
	assert_contains "$output" "put the latest copy at tenants/default/db.sqlite"
	mgctl tenant clone "$DATA" default copy --at "$epoch"
	mgctl tenant backup "$DATA" copy "$AWAY"
	mkdir "${DB%/*}"
	mv "$AWAY" "$DB"
	wait_until is_denied "$id"
	mgctl tenant restore "$DATA" default --at "$epoch" --yes
	assert_equal "$(scalar 'SELECT sum(a) FROM t')" 7
}

@test "a WAL whose database is gone at a start is kept, even with no archive" {
	stop_mgd
	rm -rf "$DATA"
	start_mgd --set archive=off
	must 'CREATE TABLE t(a); INSERT INTO t VALUES (7)'
	crash_mgd
	mv "$DB" "$AWAY"
	restart_mgd
	wait_for_log 'tenant-missing tenant=default kept=trash/'
	is_lost 'SELECT 1'
	mv "$AWAY" "$DATA"/trash/*/
	assert_equal "$(sqlite3 "$DATA"/trash/*/db.sqlite 'SELECT a FROM t')" 7
	stop_mgd
	mkdir "$DATA/tenants/rowless"
	seq 2000 >"$DATA/tenants/rowless/db.sqlite-wal"
	restart_mgd
	seq 2000 | cmp - "$DATA"/trash/*rowless*/db.sqlite-wal
}

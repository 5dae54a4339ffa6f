#!/usr/bin/env bats
# What stops a worker that no longer obeys. mg_probe() exists only in the test builds.
# bats file_tags=both
load ../lib/fixture
load helpers

# probe EXPECTED ARGUMENTS
probe() {
	gives "SELECT mg_probe($2) AS result" "[{\"result\":\"$1\"}]"
}

@test "a worker reaches no file outside its tenant's directory" {
	mgctl tenant create "$DATA" other
	in_tenant other must 'CREATE TABLE secret(a)'
	probe allowed "'create', 'own'"
	probe allowed "'unlink', 'own'"
	probe EACCES "'open', '../other/db.sqlite'"
	probe EACCES "'unlink', '$DATA/tenants/other/db.sqlite'"
	probe EACCES "'create', '../other/new'"
	probe EACCES "'open', '$DATA/admin.token'"
	probe EACCES "'open', '$(shared_memory | head -n 1)'"
	in_tenant other must 'SELECT * FROM secret'
}

@test "a worker cannot make a socket, exec, fork, touch another process or outlive mgd" {
	local bystander what
	sleep 100 3>&- &
	bystander=$!
	for what in signal setown prlimit renice; do
		probe EPERM "'$what', $bystander"
	done
	for what in "'socket'" "'exec', '/bin/true'" "'fork'" "'setsid'" "'outlive'" "'unlock'" \
		"'close-lock', 0" "'close-lock', 1"; do
		probe EPERM "$what"
	done
	probe EAGAIN "'fork-sibling'"
	not process_gone "$bystander"
}

@test "a worker that scribbles over its block harms only its own query" {
	local id byte
	id=$(new_id)
	must 'CREATE TABLE t(a)'
	sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	for byte in 0 1 255; do
		sql "INSERT INTO t VALUES (mg_probe('scribble', $byte))"
		assert_json .committed false
	done
	gives 'INSERT INTO t VALUES (1); SELECT a FROM t' '[{"a":1}]'
	cancel_query "$id"
	assert_json .cancel_outcome accepted
	finish "$id"
}

@test "a worker that cannot enter its sandbox runs no SQL" {
	local tries=0
	must 'CREATE TABLE t(a)'
	fails_in_sandbox() {
		arm_fault sandbox fail
		sql "CREATE TABLE t$((++tries))(a)"
		assert_error QUERY_FAILED 'could not enter its sandbox'
	}
	wait_until fails_in_sandbox
	assert_equal "$(file_sql "SELECT count(*) FROM sqlite_schema WHERE name = 't$tries'")" 0
}

@test "the fork server holds no database; each worker has its own locks, seed and no privileges" {
	local server worker first
	must 'CREATE TABLE t(a)'
	first=$(scalar 'SELECT hex(randomblob(16))')
	use_session
	assert_lacks "$(scalar 'SELECT hex(randomblob(16))')" "$first"
	worker=$(scalar "SELECT mg_probe('pid')")
	server=$(pgrep -P "$MGD_PID" -x mg-forkserver)
	assert_equal "$(ps -o ppid=,args= -p "$worker" | xargs)" "$MGD_PID mg-worker tenants/default"
	assert_lacks "$(readlink "/proc/$server/fd/"*)" db.sqlite
	grep -qE "POSIX +ADVISORY +READ +$worker .*:$(stat -c %i "$DATA/tenants/default/db.sqlite") " /proc/locks
	assert_equal "$(grep -E '^(CapEff|NoNewPrivs|Seccomp):' "/proc/$worker/status" | xargs)" \
		'CapEff: 0000000000000000 NoNewPrivs: 1 Seccomp: 2'
}

@test "local time works inside the sandbox" {
	TZ=Asia/Tokyo restart_mgd
	gives "SELECT time('2020-01-01 00:00', 'localtime') AS t" '[{"t":"09:00:00"}]'
}

#!/usr/bin/env bats
# A tenant's template, and the connection that its workers inherit (worker/db/inherit.h).
# bats file_tags=both
load ../lib/fixture
load helpers

# template_of [TENANT]
template_of() {
	pgrep -P "$MGD_PID" -f "^mg-template tenants/${1:-default} *\$" || true
}

templates_count() {
	pgrep -P "$MGD_PID" -x mg-template | wc -l
}

metric() {
	http GET /metrics && awk -v name="mudguard_$1" '$1 == name { print $2 }' <<<"$BODY"
}

# Queries until a template has outlasted a query, and sets TEMPLATE.
settle_template() {
	same_after_a_query() {
		TEMPLATE=$(template_of)
		must 'SELECT 1' && [[ -n $TEMPLATE && $(template_of) == "$TEMPLATE" ]]
	}
	wait_until same_after_a_query
}

# The kind, file and range of each POSIX lock of a process.
locks_of() {
	awk -v pid="$1" '$2 == "POSIX" && $5 == pid { print $4, $6, $7, $8 }' /proc/locks | sort
}

group_of() {
	ps -o pgid= -p "$1" | xargs
}

# Sets WORKER to that of a new session, which the template has forked.
use_templates_session() {
	forked_by_template() {
		use_session
		WORKER=$(scalar "SELECT mg_probe('pid')")
		[[ $(group_of "$WORKER") == "$(template_of)" ]]
	}
	wait_until forked_by_template
}

@test "one sandboxed template forks a fresh worker for each query, and sees no block" {
	local pids forks
	must 'CREATE TABLE t(a); INSERT INTO t VALUES (7)'
	settle_template
	forks=$(metric template_forks_total)
	pids=$(for _ in {1..10}; do scalar "SELECT mg_probe('pid') FROM t"; done | sort -u)
	assert_equal "$(wc -l <<<"$pids") $(metric template_forks_total)" "10 $forks"
	assert_equal "$(template_of) $(metric templates)" "$TEMPLATE 1"
	assert_equal "$(readlink "/proc/$TEMPLATE/cwd")" "$(realpath "$DATA/tenants/default")"
	assert_equal "$(grep -E '^(CapEff|NoNewPrivs|Seccomp):' "/proc/$TEMPLATE/status" | xargs)" \
		'CapEff: 0000000000000000 NoNewPrivs: 1 Seccomp: 2'
	assert_lacks "$(<"/proc/$TEMPLATE/maps")" /dev/shm
}

@test "a template's worker holds the very locks of a connection that it opened itself" {
	local inherited own
	must 'CREATE TABLE t(a)'
	use_templates_session
	inherited=$(locks_of "$WORKER")
	assert_equal "$(wc -l <<<"$inherited")" 2
	# The descriptors are still the template's, so it has not opened the database again.
	assert_equal "$(find "/proc/$WORKER/fd" -lname '*db.sqlite*' -printf '%f %l\n')" \
		"$(find "/proc/$(template_of)/fd" -lname '*db.sqlite*' -printf '%f %l\n')"
	unset CALL_HEADERS
	arm_fault template fail
	restart_mgd
	use_session
	own=$(scalar "SELECT mg_probe('pid')")
	assert_equal "$(group_of "$own")" "$(pgrep -P "$MGD_PID" -x mg-forkserver)"
	assert_equal "$(locks_of "$own")" "$inherited"
}

@test "a worker outlives its template, and another program still leaves the WAL alone" {
	must 'CREATE TABLE t(a); INSERT INTO t VALUES (1)'
	use_templates_session
	kill -KILL "$(template_of)"
	wait_until prints 0 templates_count
	sqlite3 "$DATA/tenants/default/db.sqlite" 'INSERT INTO t VALUES (2)'
	must 'INSERT INTO t VALUES (4)'
	assert_equal "$(scalar 'SELECT sum(a) FROM t') $(file_sql 'SELECT sum(a) FROM t')" '7 7'
}

@test "a worker whose template died before it had its locks opens the database anew" {
	local id
	id=$(new_id)
	must 'CREATE TABLE t(a); INSERT INTO t VALUES (1)'
	restart_mgd
	arm_fault before-inherit hold
	sql_start "$id" 'INSERT INTO t VALUES (4)'
	wait_for_fault before-inherit hold
	wait_until prints 1 metric worker_forks_total
	kill -KILL "$(template_of)"
	wait_until prints 0 templates_count
	# As the last connection, this deletes the WAL and the index that the worker has open.
	sqlite3 "$DATA/tenants/default/db.sqlite" 'INSERT INTO t VALUES (2)'
	release_fault before-inherit
	finish "$id"
	assert_equal "$(file_sql 'SELECT sum(a) FROM t')" 7
}

@test "the workers of one template share no random numbers" {
	# Putting a new database in WAL mode seeds the template's own generator.
	assert_equal "$(for _ in {1..8}; do scalar 'SELECT hex(randomblob(8))'; done | sort -u | wc -l)" 8
	assert_equal "$(metric template_forks_total)" 1
}

@test "a template is replaced after a change of schema or statistics, whoever made it" {
	must 'CREATE TABLE t(a); CREATE INDEX i ON t(a); INSERT INTO t VALUES (1); ANALYZE'
	replaced() {
		must 'SELECT 1' && [[ $(template_of) != "$TEMPLATE" ]]
	}
	for change in 'ALTER TABLE t ADD b DEFAULT 2' 'ANALYZE'; do
		settle_template
		must "$change"
		wait_until replaced
	done
	settle_template
	sqlite3 "$DATA/tenants/default/db.sqlite" 'ALTER TABLE t ADD c DEFAULT 3'
	gives 'SELECT * FROM t' '[{"a":1,"b":2,"c":3}]'
	wait_until replaced
}

@test "a template stays after statements that change neither schema nor statistics" {
	must 'CREATE TABLE t(a); CREATE INDEX i ON t(a); INSERT INTO t SELECT value FROM generate_series(1, 100)'
	settle_template
	must 'SELECT * FROM t WHERE a = 1; PRAGMA optimize'
	wait_until process_gone "$TEMPLATE"
	settle_template
	must 'CREATE TABLE IF NOT EXISTS t(a); DROP TABLE IF EXISTS u; PRAGMA optimize; PRAGMA user_version = 3'
	for _ in {1..4}; do
		must 'SELECT 1'
	done
	assert_equal "$(template_of)" "$TEMPLATE"
}

@test "spares take only a part of mgd's descriptors" {
	stop_mgd
	# shellcheck disable=SC2317 # start_mgd calls it
	mgd() { exec prlimit --nofile=256 mgd "$@"; }
	start_mgd --set queries_per_worker=1000 --set idle_worker_timeout=1h
	for n in {1..12}; do
		create_tenant "t$n"
		in_tenant "t$n" must 'CREATE TABLE t(a)'
	done
	few_stay() {
		(($(pgrep -c -P "$MGD_PID" -x mg-worker) <= 8))
	}
	wait_until few_stay
}

@test "a template that is killed or stopped costs no query" {
	must 'CREATE TABLE t(a)'
	for signal in KILL STOP; do
		settle_template
		kill "-$signal" "$TEMPLATE"
		for n in {1..4}; do
			must "INSERT INTO t VALUES ($n)"
		done
	done
	assert_equal "$(scalar 'SELECT sum(a) FROM t')" 20
}

@test "a template that reports a process that it has not forked is killed" {
	settle_template
	arm_fault report-parent fail
	lost() {
		must 'SELECT 1' && process_gone "$TEMPLATE"
	}
	wait_until lost
	assert_equal "$(scalar 'SELECT 7')" 7
}

@test "a process that a template forks unasked is killed, and the tenant's workers are spared" {
	use_templates_session
	must 'CREATE TEMP TABLE mine AS SELECT 5 AS n'
	arm_fault unasked hold
	arm_fault fork-unasked fail
	apart must 'SELECT 1'
	wait_for_fault unasked hold
	wait_until prints "$WORKER" pgrep -g "$(group_of "$WORKER")"
	assert_equal "$(scalar 'SELECT n FROM mine')" 5
}

@test "no block that a template has passed on goes to another tenant" {
	local tenant session pid
	create_tenant other
	for tenant in default other default other; do
		session=$(in_tenant "$tenant" open_session)
		pid=$(in_tenant "$tenant" in_session "$session" scalar "SELECT mg_probe('pid')")
		echo "$(grep -o '/dev/shm/.*' "/proc/$pid/maps") $tenant" >>"$BATS_TEST_TMPDIR/blocks"
		kill -KILL "$pid"
		wait_until test ! -e "/proc/$pid"
	done
	assert_equal "$(sort -u "$BATS_TEST_TMPDIR/blocks" | cut -d ' ' -f 1 | uniq -d)" ''
}

@test "a template outlasts its tenant's spares, but not idle_template_timeout" {
	restart_mgd --set idle_worker_timeout=1ms
	must 'CREATE TABLE t(a)'
	must 'INSERT INTO t VALUES (1)'
	wait_until test ! -s "$DATA/tenants/default/db.sqlite-wal"
	wait_until prints 0 metric workers
	assert_equal "$(templates_count)" 1
	restart_mgd --set idle_worker_timeout=1ms --set idle_template_timeout=50ms
	must 'SELECT * FROM t'
	wait_until prints 0 templates_count
}

@test "templates give way by memory, the least recently used first" {
	restart_mgd --set max_total_memory=32MiB --set idle_worker_timeout=1ms
	seq -f 't%g' 30 | mgctl tenant create "$DATA" --names -
	for n in {1..30}; do
		in_tenant "t$n" must 'SELECT 1'
		must 'SELECT 1'
	done
	assert_equal "$(template_of t1)" ''
	[[ -n $(template_of t30) && -n $(template_of) && $(templates_count) -lt 20 ]]
	assert_equal "$(metric template_forks_total)" 31
}

# bats test_tags=plain
@test "the code lies in a sealed memory file also where memory may never become executable" {
	local shim=$BATS_TEST_TMPDIR/shim
	pinned() {
		settle_template
		grep -qE ' r-xp .*/memfd:mg-worker' "/proc/$TEMPLATE/maps"
	}
	pinned || skip 'the kernel has no huge page to give'
	stop_mgd
	mkdir "$shim"
	# PR_SET_MDWE, which is how systemd applies MemoryDenyWriteExecute.
	cat >"$shim/mgd" <<-EOF
		#!/usr/bin/python3
		import ctypes, os, sys
		assert ctypes.CDLL(None).prctl(65, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
		os.execv("$BUILD/bin/mgd", sys.argv)
	EOF
	chmod +x "$shim/mgd"
	"$shim/mgd" --version || skip 'the kernel lacks PR_SET_MDWE'
	PATH=$shim:$PATH start_mgd
	pinned
}

@test "a database that could not be written for a moment leaves no read-only template" {
	must 'CREATE TABLE brief(n)'
	stop_mgd
	chmod a-w "$DATA/tenants/default/db.sqlite"
	start_mgd --set archive=off
	must 'SELECT * FROM brief'
	chmod u+w "$DATA/tenants/default/db.sqlite"
	chmod -f u+w "$DATA"/tenants/default/db.sqlite-* || true
	must 'INSERT INTO brief VALUES (1)'
}

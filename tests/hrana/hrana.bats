load ../lib/fixture

setup() { :; }

served() {
	start_mgd "${@:2}"
	scenario "protocol.$1"
}

with_client() {
	start_mgd
	create_tenant app
	http POST /admin/tokens '{"tenant": "app", "role": "write"}'
	TOKEN=$(json .token) node "$BATS_TEST_DIRNAME/clients.mjs" "$1"
}

@test "values, arguments, descriptions and stored SQL" { served requests; }
@test "a batch follows its conditions, and nothing runs on after a rollback" { served conditions; }
@test "a worker that is kept carries nothing over" { served conditions --set queries_per_worker=99; }
@test "a limit or a role fails one statement, which leaves nothing" { served limits; }
@test "a transaction that SQLite rolls back in planning cannot be committed" { served rollback_in_planning; }
@test "ids, timeouts, cancels and hang-ups work, and no error hides a commit" { served outcomes; }
@test "the id of a failed statement cannot write after a restart" { scenario protocol.late_copy; }
@test "a keyed pipeline commits once, and is answered the same again" { served keys; }
@test "a stream holds a worker only while it has state" { served state; }
@test "BEGIN is deferred, and an idle BEGIN IMMEDIATE loses the turn" { served transactions; }
@test "a baton outlives a restart unless it had state, and is only its owner's" { scenario protocol.batons; }
@test "a cursor streams, and says how it ended" { served cursors; }
@test "what is not Hrana 2 or 3 in JSON is told what to send" { served refusals; }
@test "a large pipeline is parsed off the loop, within its deadline" { served large_body; }
@test "a dump loads into SQLite and into Mudguard with every value" { served dump; }
@test "a dump loads after the last AUTOINCREMENT table was dropped" { served dump_without_autoincrement; }
@test "@libsql/client" { with_client client; }
@test "@tursodatabase/serverless" { with_client serverless; }
@test "the native libsql, across a restart" { scenario protocol.native; }

@test "a READONLY transaction refuses writes and holds up no writer, over /sql too" {
	start_mgd
	must 'CREATE TABLE t(n)'
	local begin session
	session=$(open_session)
	for begin in 'BEGIN READONLY' 'begin transaction readonly;' 'BEGIN IMMEDIATE /**/ READONLY'; do
		in_session "$session" must "$begin"
		in_session "$session" sql 'INSERT INTO t VALUES (0)'
		assert_error NOT_AUTHORIZED 'the transaction is read-only'
		must 'INSERT INTO t VALUES (1)'
		in_session "$session" must 'COMMIT; INSERT INTO t VALUES (2)'
	done
	assert_equal "$(scalar 'BEGIN READONLY; SELECT 1; COMMIT; SELECT sum(n) FROM t')" 9
	sql 'ALTER TABLE main."t" ALTER COLUMN n TO n TEXT'
	assert_error SQL_ERROR 'rebuild the table'
}

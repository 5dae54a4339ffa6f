# The shell and top, in a real terminal.
load ../lib/fixture
load helpers

teardown() { screen_teardown; }

# enter LINE REGEX: types the line, and waits until the screen ends with this.
enter() {
	screen send-keys -l -- "$1 "
	screen send-keys Enter
	await_screen "$2 *\$"
}

@test "the shell runs statements over lines, shows the transaction, and keeps a private history" {
	screen_start "mgctl sql '$DATA'"
	await_screen 'default>'
	enter 'CREATE TABLE t (n,' '\.\.\.>'
	enter "s DEFAULT ';'); BEGIN;" 'default\*>'
	enter "INSERT INTO t (n) VALUES ('é東');" '1 row changed.default\*>'
	enter 'SELECT nme FROM t;' '\^.default\*>'
	enter 'COMMIT; SELECT * FROM t;' 'é東 \| ;.\(1 row\).default>'
	enter .tables 't +\| table.\(1 row\).default>'
	enter '.schema t' "CREATE TABLE t \\(n, ?.s DEFAULT ';'\\);.default>"
	enter .tabels 'try \.tables.default>'
	enter 'BEGIN; DELETE FROM t;' 'default\*>'
	screen send-keys C-d
	await_screen 'rolled back.exit=0'
	prints 1 scalar 'SELECT count(*) FROM t'
	assert_equal "$(stat -c %a "$BATS_TEST_TMPDIR/.mgctl_history")" 600
	grep -q nme "$BATS_TEST_TMPDIR/.mgctl_history"
}

@test "in the shell Ctrl-C cancels, and a lost transaction lets nothing commit by itself" {
	local pid
	must 'CREATE TABLE t (n)'
	screen_start "trap : INT; mgctl sql '$DATA'"
	await_screen 'default>'
	enter 'DROP TABLE' '\.\.\.>'
	screen send-keys C-c
	await_screen 'default> *$'
	enter "BEGIN; $ENDLESS;" OK
	wait_until listed '.operation == "WITH"'
	pid=$(mgctl ps "$DATA" --json | jq '.[0].pid')
	screen send-keys C-c
	await_screen 'QUERY_CANCELLED.*default!> *$'
	enter 'ROLLBACK; BEGIN;' 'default\*>'
	kill -KILL "$pid"
	enter 'INSERT INTO t VALUES (1);' 'session is gone.*default!>'
	enter 'INSERT INTO t VALUES (2);' 'lost with its session.*default!>'
	enter 'ROLLBACK; INSERT INTO t VALUES (3);' '1 row changed.default>'
	prints 3 scalar 'SELECT group_concat(n) FROM t'
}

@test "the shell ends a statement only outside quotes and triggers, and survives one too large" {
	stop_mgd
	start_mgd --set max_request_size=64KiB
	must 'CREATE TABLE "a b" (n)'
	screen_start "mgctl sql '$DATA'"
	await_screen 'default>'
	enter '.tables "a b";' 'a b +\| table.\(1 row\).default>'
	enter 'BEGIN; CREATE TRIGGER r AFTER INSERT ON "a b" BEGIN SELECT 1;' '\.\.\.>'
	enter "SELECT ';" "'; .    \.\.\.>"
	enter "'; END; /* ;" '\* ; .    \.\.\.>'
	enter '*/' 'OK.default\*>'
	{ echo 'SELECT 1 IN (' && yes "'$(printf %070d 0)'," | head -n 1000 && echo '0);'; } | screen load-buffer -
	screen paste-buffer
	await_screen 'REQUEST_BODY_TOO_LARGE.*default\*> *$'
	enter 'COMMIT;' 'OK.default>'
	prints r scalar "SELECT name FROM sqlite_schema WHERE type = 'trigger'"
}

@test "on a terminal CSV is escaped and Arrow is refused" {
	screen_start "mgctl sql '$DATA' --format csv 'SELECT char(27, 99) AS v'; mgctl sql '$DATA' --format arrow 'SELECT 1'"
	await_screen '\\x1bc.*Arrow is binary.*exit=2'
}

@test "a long script shows a progress bar, and takes it away" {
	seq -f 'SELECT %.0f;' 1500 >"$BATS_TEST_TMPDIR/a.sql"
	echo 'CREATE TABLE t (n);' >>"$BATS_TEST_TMPDIR/a.sql"
	arm_fault before-fence hold
	screen_start "mgctl sql '$DATA' -f '$BATS_TEST_TMPDIR/a.sql'"
	await_screen '^Running \[#+-+\] 6[0-9]% .*KiB/.*KiB, .*/s, .* left'
	wait_for_fault before-fence hold
	release_fault before-fence
	await_screen '^OK *.exit=0'
}

@test "top sorts, filters and kills while mgd is stopped, survives a resize, and restores the terminal" {
	local writer=000000000000000000000000aaaa1111 waiter=000000000000000000000000bbbb2222
	must 'CREATE TABLE t (n)'
	start_query $writer "INSERT INTO t $ENDLESS"
	wait_until listed '.write_turn == "held"'
	sql_start $waiter 'INSERT INTO t VALUES (1)'
	wait_until listed '.write_turn == "awaited"'
	kill -STOP "$MGD_PID"
	screen_start "before=\$(stty -g); echo earlier; mgctl top '$DATA' && [ \$before = \$(stty -g) ]"
	await_screen '2 live.*aaaa1111 +default.* held, 1 waiting .*bbbb2222 +default.* awaits aaaa1111 '
	screen send-keys r
	await_screen 'reversed.*bbbb2222.*aaaa1111'
	screen resize-window -x 12 -y 2
	screen resize-window -x 120 -y 10
	screen send-keys / a a a a 1 Enter
	await_screen '1 live.*filter: aaaa1'
	screen send-keys k
	await_screen 'Kill aaaa1111 of tenant default\?'
	screen send-keys y
	await_screen 'aaaa1111 accepted.*mgd did not answer'
	screen send-keys q
	await_screen 'earlier *.exit=0'
	kill -CONT "$MGD_PID"
	finish $writer
	assert_error QUERY_CANCELLED
	finish $waiter
	assert_status 200
}

@test "the shell shows a tenant's names, values and errors as text" {
	must $'CREATE TABLE "a\nforged\e[2J" (n DEFAULT \'\nforged\', /*\nforged */\n  m)'
	must $'CREATE TABLE t (n); CREATE TRIGGER r BEFORE INSERT ON t BEGIN SELECT raise(ABORT, \'\nforged\'); END'
	screen_start "mgctl sql '$DATA'"
	await_screen 'default>'
	enter .tables 'a\\nforged\\x1b\[2J \| table.*default>'
	enter .schema $'/\\*\\\\nforged \\*/\n  m\\);.*default>'
	enter 'INSERT INTO t VALUES (1);' 'mgctl: .*\\nforged.*default>'
	enter '.format csv' 'csv ?.default>'
	enter "SELECT '=1' AS v;" "\"'=1\".*before 1 value .*default>"
	assert_lacks "$(screen_text)" $'\nforged'
}

@test "top says when shared memory is missing, and still shows and kills" {
	local id=000000000000000000000000aaaa1111
	start_query $id "$ENDLESS"
	screen_start "mgctl top '$DATA' --interval 50ms"
	await_screen '1 live.*held back'
	shared_memory | xargs rm
	await_screen '1 live.*shared memory is missing.*aaaa1111 +default +executing'
	screen send-keys k y
	finish $id
	assert_error QUERY_CANCELLED
}

@test "the shell reads a pasted list, string, comment or trigger only a few times" {
	local paste=$BATS_TEST_TMPDIR/paste
	must 'CREATE TABLE t (n)'
	{
		echo 'SELECT 1 IN (' && seq -f '%g,' 300 && echo '0);'
		echo "SELECT length('" && seq -f "it''s %g;" 300 && echo "');"
		echo '/*' && seq -f '%g;' 300 && echo '*/'
		echo 'CREATE TRIGGER r AFTER INSERT ON t BEGIN'
		seq -f 'SELECT CASE %g WHEN 1 THEN 2 END;' 300
		printf '%s\n' END ';' "SELECT count(*) + 41 AS n FROM sqlite_schema WHERE name = 'r';"
	} >"$paste"
	screen_start "'$BUILD/tests/mgctl-counted' sql '$DATA'"
	await_screen 'default>'
	screen load-buffer "$paste"
	screen paste-buffer
	await_screen '42.\(1 row\).default> *$'
	screen send-keys C-d
	await_screen 'exit=0'
	[[ $(screen_text) =~ lexed=([0-9]+) ]]
	((BASH_REMATCH[1] > $(stat -c %s "$paste") && BASH_REMATCH[1] < 8 * $(stat -c %s "$paste")))
}

@test "top keeps to the chosen tenant's query when two have one id" {
	local id=000000000000000000000000aaaa1111
	create_tenant acme
	in_tenant acme http_start acme POST /sql "$(sql_body "$ENDLESS" "{\"query_id\": \"$id\"}")"
	wait_until listed '.tenant == "acme"'
	sql_start $id "$ENDLESS"
	screen_start "mgctl top '$DATA'"
	await_screen '2 live'
	screen send-keys k
	await_screen 'Kill aaaa1111 of tenant acme\?'
	screen send-keys y
	finish acme
	assert_error QUERY_CANCELLED
	in_tenant default wait_for_state $id executing
}

@test "top shows what the busiest tenants use of their budgets, idle sessions included" {
	create_tenant acme '{"weight": 3}'
	in_tenant acme start_query "$(new_id)" "$ENDLESS"
	in_session "$(open_session)" must 'CREATE TEMP TABLE s AS SELECT zeroblob(30 << 20)'
	screen_start "mgctl top '$DATA'"
	await_screen 'CPU% +MEMORY +DISK +WEIGHT.*acme +[1-9][0-9]* +[^ ]+ +[^ ]+ +3 +1 +0 +0 *.default +[0-9]+ +[^ ]+ +(2[89]|30)[.0-9]*MiB +1 +0 +0 +1'
	screen send-keys q
}

# What the tests of mgctl share.
# shellcheck disable=SC2034,SC2154 # bats' run sets status, output and stderr; the tests read them

# ctl EXIT_CODE ARGUMENT...: runs mgctl, leaving $output and $stderr.
ctl() {
	run --separate-stderr mgctl "${@:2}"
	assert_equal "$status" "$1" "the exit code of mgctl ${*:2}, which said: $stderr"
}

# assert_jq FILTER EXPECTED: of the last output.
assert_jq() {
	assert_equal "$(jq -rc "$1" <<<"$output")" "$2" "$1 of: $output"
}

# ctl_start ARGUMENT...: mgctl in the background, as $CTL_PID.
ctl_start() {
	mgctl "$@" <"${CTL_INPUT:-/dev/null}" >"$BATS_TEST_TMPDIR/out" 2>"$BATS_TEST_TMPDIR/err" 3>&- &
	CTL_PID=$!
}

# ctl_finish EXIT_CODE: waits for it, leaving $output and $stderr.
ctl_finish() {
	status=0
	wait "$CTL_PID" || status=$?
	output=$(<"$BATS_TEST_TMPDIR/out") stderr=$(<"$BATS_TEST_TMPDIR/err")
	assert_equal "$status" "$1" "the exit code of mgctl, which said: $stderr"
}

# listed JQ_CONDITION: some live query meets it.
listed() {
	[[ $(mgctl ps "$DATA" --json | jq "any($1)") == true ]]
}

# start_query ID SQL [OPTIONS]: over HTTP; returns once it is executing.
start_query() {
	sql_start "$@"
	wait_until listed ".query_id == \"$1\" and .state == \"executing\""
}

# screen_start COMMAND: runs it in a terminal of 100 by 20, followed by "exit=CODE".
screen_start() {
	HOME=$BATS_TEST_TMPDIR SHELL=/bin/bash screen new-session -d -x 100 -y 20 \
		"$1; echo \"exit=\$?\"; read -rt 60" 3>&- 4>&-
}

screen() {
	tmux -u -f /dev/null -S "$BATS_TEST_TMPDIR/tmux" "$@"
}

screen_text() {
	screen capture-pane -pJ -S -200
}

screen_has() {
	assert_matches "$(screen_text)" "$1"
}

# await_screen REGEX
await_screen() {
	wait_until screen_has "$1"
}

screen_teardown() {
	screen kill-server 2>/dev/null || true
	fixture_teardown
}

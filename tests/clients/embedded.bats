load ../lib/fixture

API=$BUILD/tests/clients/api

setup() { :; }

# The pids of the private daemons of $DATA.
daemons() {
	pgrep -f "mgd $DATA --embedded" || true
}

assert_nothing_left() {
	assert_equal "$(daemons)$(shared_memory)" "" "a process or a segment was left behind"
}

@test "a missing directory is created only if asked, and nothing is left running" {
	run -1 "$API" open "$DATA"
	assert_contains "$output" "No such file or directory"
	[ ! -e "$DATA" ]
	CREATE=1 run -0 "$API" open "$DATA"
	assert_equal "$output" "created=1 answer=42"
	assert_equal "$(stat -c %a "$DATA")" 700
	assert_nothing_left
	CREATE=1 run -0 "$API" open "$DATA"
	assert_equal "$output" "created=0 answer=42"
}

@test "ten clients at once share one directory and leave nothing behind" {
	local i pids=()
	for i in {1..10}; do
		CREATE=1 "$API" open "$DATA" >"$BATS_TEST_TMPDIR/out$i" 3>&- &
		pids+=("$!")
	done
	for i in "${pids[@]}"; do wait "$i"; done
	assert_nothing_left
	assert_equal "$(sort "$BATS_TEST_TMPDIR"/out* | uniq -c | xargs)" \
		"9 created=0 answer=42 1 created=1 answer=42"
}

@test "a directory that holds something else is left alone" {
	mkdir "$DATA"
	touch "$DATA/thesis.tex"
	CREATE=1 run -1 "$API" open "$DATA"
	assert_contains "$output" NOT_A_DATA_DIRECTORY
	assert_equal "$(ls -A "$DATA")" thesis.tex
}

@test "no daemon is started in another user's directory" {
	local shim=$BATS_TEST_TMPDIR/euid.so
	mkdir "$DATA"
	# A test cannot give a directory away, so the client is told that it is root.
	cc -shared -o "$shim" -x c - <<<'unsigned geteuid(void) { return 0; }'
	ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=$shim run -1 "$API" open "$DATA"
	assert_contains "$output" FOREIGN_DIRECTORY
	assert_equal "$(ls -A "$DATA")" ""
}

@test "a daemon that cannot start says why" {
	mkdir "$DATA"
	NO_START=1 run -1 "$API" open "$DATA"
	assert_contains "$output" NOT_RUNNING
	MG_MGD=$BATS_TEST_TMPDIR/missing run -1 "$API" open "$DATA"
	assert_matches "$output" '^START_FAILED: could not run .*/missing'
	echo 'max_runing = 1' >"$DATA/mgd.conf"
	run -1 "$API" open "$DATA"
	assert_matches "$output" '^START_FAILED: .*max_runing'
}

@test "a long path, a proxy in the environment and a host that ignores SIGCHLD do no harm" {
	local deep
	deep=$BATS_TEST_TMPDIR/$(printf 'd%.0s' {1..200})
	CREATE=1 http_proxy=socks5h://localhost$BATS_TEST_TMPDIR/no-proxy.sock \
		run -0 env --ignore-signal=CHLD "$API" open "$deep"
	assert_equal "$output" "created=1 answer=42"
}

@test "a handle outlives its daemon's death, a real mgd's arrival, and its leaving" {
	local out=$BATS_TEST_TMPDIR/out fifo=$BATS_TEST_TMPDIR/in client input daemon
	mkdir "$DATA"
	mkfifo "$fifo"
	"$API" survive "$DATA" <"$fifo" >"$out" 3>&- &
	client=$!
	exec {input}>"$fifo"
	wait_until prints 1 tail -1 "$out"

	daemon=$(daemons)
	kill -KILL "$daemon"
	wait_until process_gone "$daemon"
	echo >&"$input"
	wait_until prints 2 tail -1 "$out"

	start_mgd
	echo >&"$input"
	wait_until prints 3 tail -1 "$out"
	assert_equal "$(daemons)" ""

	stop_mgd
	echo >&"$input"
	wait_until prints 4 tail -1 "$out"
	exec {input}>&-
	wait "$client"
	assert_nothing_left
}

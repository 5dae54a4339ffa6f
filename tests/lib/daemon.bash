# The life of a test's mgd, its fault points, and its files.
# shellcheck disable=SC2034 # the variables are for the tests

# start_mgd [OPTION]...: on $DATA, on a free port; returns once it is ready.
start_mgd() {
	local - && set +T
	launch_mgd "$@"
	await_mgd
}

# The two halves of start_mgd, for a test that acts while mgd is starting.
launch_mgd() {
	MGD_OPTIONS=("$@")
	: >>"$LOG"
	LOG_START=$(stat -c %s "$LOG")
	ASAN_OPTIONS=${ASAN_OPTIONS-}:log_path=stderr UBSAN_OPTIONS=${UBSAN_OPTIONS-}:log_path=stderr \
		mgd "$DATA" --listen 127.0.0.1:0 "$@" </dev/null >>"$LOG" 2>&1 3>&- 4>&- &
	MGD_PID=$!
}

await_mgd() {
	wait_until mgd_ready_or_gone || return
	[[ -n $URL ]] || fail "mgd exited before it was ready" || return
	# A recovered node has only the hash of the token that was in use before.
	[[ $(<"$DATA/admin.token") == hash\ * ]] || ADMIN_TOKEN=$(<"$DATA/admin.token")
}

mgd_ready_or_gone() {
	URL=
	if [[ $(tail -c "+$((LOG_START + 1))" "$LOG") =~ ready\ url=(https?://[0-9.:]+) ]]; then
		URL=${BASH_REMATCH[1]}
	else
		process_gone "$MGD_PID"
	fi
}

# stop_mgd: SIGTERM. It must exit with 0 and leave no shared memory.
stop_mgd() {
	local - && set +T
	# In this order: a later SIGCONT could discard the SIGSTOP that the leak check waits for.
	kill -CONT "$MGD_PID" 2>/dev/null || true
	kill -TERM "$MGD_PID" 2>/dev/null || true
	await_mgd_exit 0 && assert_equal "$(shared_memory)" "" "mgd left shared memory behind"
}

# crash_mgd: SIGKILL, for mgd and, through it, all its workers.
crash_mgd() {
	local child children
	children=$(mgd_children)
	kill -KILL "$MGD_PID"
	await_mgd_exit 137
	for child in $children; do
		wait_until process_gone "$child"
	done
}

# await_mgd_exit STATUS: 137 after a fault point has killed it.
await_mgd_exit() {
	local pid=$MGD_PID code=0
	MGD_PID=
	wait_until process_gone "$pid" || kill -KILL "$pid"
	wait "$pid" 2>/dev/null || code=$?
	assert_equal "$code" "$1" "mgd's exit status"
}

# restart_mgd [OPTION]...: stops mgd if it runs, and starts it, by default with the same options.
restart_mgd() {
	[[ -z ${MGD_PID-} ]] || stop_mgd
	[[ $# -gt 0 ]] || set -- "${MGD_OPTIONS[@]}"
	start_mgd "$@"
}

# create_tenant NAME [SETTINGS]: SETTINGS is a JSON object.
create_tenant() {
	http POST /admin/tenants "{\"name\": \"$1\"${2:+, \"settings\": $2}}" && assert_status 201
}

# The pids of the fork server and the workers.
mgd_children() {
	pgrep -P "$MGD_PID" || true
}

# wait_for_log REGEX
wait_for_log() {
	wait_until grep -qaE -- "$1" "$LOG"
}

# shared_memory [DIRECTORY]: the objects that belong to a data directory.
shared_memory() {
	local device inode object
	read -r device inode < <(stat -c '%d %i' "${1:-$DATA}" 2>/dev/null) || return 0
	# Another user's may be left from a directory that had the same inode.
	for object in "$(printf '/dev/shm/mudguard-%x-%x-' "$device" "$inode")"*; do
		[[ ! -O $object ]] || echo "$object"
	done
}

# file_sql SQL [TENANT]: what plain SQLite finds in the file. Read-only, so it never checkpoints.
file_sql() {
	sqlite3 -readonly -cmd '.timeout 10000' "$DATA/tenants/${2:-default}/db.sqlite" "$1"
}

# arm_fault POINT kill|hold|fail: the first process to get there acts on it (protocol/system/fault.h).
arm_fault() {
	: >"$MG_FAULTS/$1.$2"
}

# wait_for_fault POINT kill|hold|fail: until a process has got there.
wait_for_fault() {
	wait_until test ! -e "$MG_FAULTS/$1.$2"
}

# release_fault POINT: lets the process held there go on.
release_fault() {
	rm "$MG_FAULTS/$1.held"
}

kill_tree() {
	local child children
	children=$(pgrep -P "$1") || true
	kill -KILL "$1" 2>/dev/null || true
	for child in $children; do
		kill_tree "$child"
	done
}

# Everything that the test put in the background, but mgd and the timer of bats.
kill_background_jobs() {
	local pid
	for pid in $(jobs -p); do
		if [[ $pid != "${MGD_PID-}" && $pid != "${killer_pid-}" ]]; then
			kill_tree "$pid"
			wait "$pid" 2>/dev/null || true
		fi
	done
}

# An embedded mgd is nobody's child. Its index names its pid, and only it has that index mapped.
clean_data_directories() {
	local directory object pid
	while IFS= read -rd '' directory; do
		for object in $(shared_memory "$directory"); do
			if [[ $object == *-index ]] && read -r pid < <(od -An -j4 -N4 -td4 "$object") &&
				grep -qsF "$object" "/proc/$pid/maps"; then
				wait_until_gone_or_kill "$pid"
			fi
		done
		shared_memory "$directory" | xargs -r rm -f
	done < <(find "$BATS_TEST_TMPDIR" -name mgd.lock -printf '%h\0' 2>/dev/null)
}

wait_until_gone_or_kill() {
	WAIT_SECONDS=3 wait_until process_gone "$1" 2>/dev/null || kill -KILL "$1" || true
}

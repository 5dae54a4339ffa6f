# Assertions and bounded waits. Those about a response are in http.bash.

# fail MESSAGE...
fail() {
	printf '%s\n' "$@" >&2
	return 1
}

# assert_equal ACTUAL EXPECTED [WHAT]
assert_equal() {
	[[ $1 == "$2" ]] || fail "${3:-values differ}" "expected: $2" "     got: $1"
}

# assert_contains TEXT PART
assert_contains() {
	[[ $1 == *"$2"* ]] || fail "expected to find: $2" "              in: $1"
}

# assert_lacks TEXT PART
assert_lacks() {
	[[ $1 != *"$2"* ]] || fail "expected not to find: $2" "                  in: $1"
}

# assert_matches TEXT REGEX
assert_matches() {
	[[ $1 =~ $2 ]] || fail "expected a match for: $2" "                  in: $1"
}

# not COMMAND...: unlike "!", this fails a test, and can be given to wait_until.
not() {
	! "$@"
}

# prints EXPECTED COMMAND...: for wait_until, as in: wait_until prints 3 scalar "SELECT ..."
prints() {
	assert_equal "$("${@:2}")" "$1" "the output of: ${*:2}"
}

# wait_until COMMAND...: repeats it until it succeeds, for at most $WAIT_SECONDS (30).
wait_until() {
	local - && set +T
	local wait_end=$((SECONDS + ${WAIT_SECONDS:-30})) wait_ms=5
	until "$@" 2>/dev/null; do
		if ((SECONDS >= wait_end)); then
			"$@" || fail "gave up waiting until: $*"
			return
		fi
		sleep "${wait_ms}e-3"
		wait_ms=$((wait_ms < 80 ? wait_ms * 2 : wait_ms))
	done
}

# process_gone PID: it has exited, whether or not it has been reaped. It shows as a zombie once its
# first thread has, while the others may still hold its descriptors.
process_gone() {
	local stat fields
	read -r stat 2>/dev/null <"/proc/$1/stat" || return 0
	read -ra fields <<<"${stat##*) }"
	[[ ${fields[0]} == Z && ${fields[17]} -le 1 ]] # the state, and the number of threads
}

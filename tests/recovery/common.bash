# Losing a machine, and taking its place. $ARCHIVE is the setting "archive".
# shellcheck disable=SC2034 # the variables are for the tests

# start_node [OPTION]...
start_node() {
	start_mgd --set "archive=$ARCHIVE" "$@"
}

lose_machine() {
	[[ -z ${MGD_PID-} ]] || crash_mgd
	shared_memory | xargs -r rm -f
	rm -rf "$DATA"
}

# lose_and_recover [OPTION]...
lose_and_recover() {
	lose_machine
	start_node --recover "$@"
}

# refused PART [OPTION]...: mgd does not start, and says that.
refused() {
	run -1 mgd "$DATA" --listen 127.0.0.1:0 --set "archive=$ARCHIVE" "${@:2}"
	# shellcheck disable=SC2154 # run sets it
	assert_contains "$output" "$1"
}

# discreet CALL...: its answer blames the archive, and does not say where that lies.
discreet() {
	"$@"
	assert_contains "$BODY" "the archive"
	[[ ! $BODY =~ bucket|127\.0\.0\.1|elsewhere|(archive|log|packs)/ ]] || fail "it tells too much: $BODY"
}

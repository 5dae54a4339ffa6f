load ../lib/fixture

setup() {
	PYTHONPATH+=:$ROOT/tools
}

serve() {
	start_mgd "$@"
	create_tenant quiet
}

# mgd then has room for 288 connections.
serve_with_few_descriptors() {
	# shellcheck disable=SC2317 # start_mgd calls it
	mgd() { exec prlimit --nofile=512 mgd "$@"; }
	serve "$@"
}

@test "status and cancel answer beside 10,000 idle and slow connections, which leave nothing" {
	serve
	scenario floods.stalled
}

@test "when connections run out, the longest stalled make way for new ones" {
	serve_with_few_descriptors
	scenario floods.more_than_fit
}

@test "requests that come a byte at a time are served" {
	serve
	scenario floods.slow_but_whole
}

@test "half-closed connections are closed, and their queries cancelled" {
	serve
	scenario floods.half_closed
}

@test "of ten times the queue's capacity, exactly what fits is taken and the rest refused" {
	serve --set max_running=2 --set max_queued=200
	scenario floods.overload 1000 101
}

@test "queued queries cannot take every connection, however large max_queued is" {
	serve_with_few_descriptors --set max_running=2 --set max_queued=4000
	scenario floods.queue_larger_than_connections
}

@test "a hang-up that arrives together with half a request closes the connection" {
	serve
	scenario floods.half_closed_unseen
}

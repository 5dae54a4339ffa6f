# What mgd tells a service manager, which is played by a socket of the test's own.
load ../lib/fixture

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# listen NAME: each datagram becomes a line of the file "heard".
listen() {
	scenario manager.listen "$1" heard 3>&- &
	wait_until test -e heard
}

@test "mgd says when it is ready, reloading and stopping" {
	listen "$PWD/notify"
	NOTIFY_SOCKET=$PWD/notify launch_mgd
	wait_until prints READY=1 cat heard
	curl -sf --unix-socket "$DATA/mgd.sock" http://localhost/health
	echo "no such setting" >"$DATA/mgd.conf"
	kill -HUP "$MGD_PID"
	wait_until prints 2 grep -c READY=1 heard
	stop_mgd
	wait_until grep -q STOPPING heard
	assert_matches "$(paste -sd , heard)" '^READY=1,RELOADING=1 MONOTONIC_USEC=[0-9]+,READY=1,STOPPING=1$'
}

@test "an embedded mgd does not speak for the service that started it" {
	NOTIFY_SOCKET=@mudguard-test-$(new_id)
	export NOTIFY_SOCKET
	listen "$NOTIFY_SOCKET"
	mgctl sql "$DATA" "SELECT 1"
	start_mgd
	stop_mgd
	wait_until grep -q STOPPING heard
	assert_equal "$(paste -sd , heard)" READY=1,STOPPING=1
}

@test "mgd serves although the manager's socket is missing" {
	NOTIFY_SOCKET=$PWD/absent start_mgd
	wait_for_log 'notify-failed .*No such file'
	assert_equal "$(scalar 'SELECT 7')" 7
}

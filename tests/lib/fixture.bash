# "load ../lib/fixture" gives each test a private mgd, and the helpers of the files sourced below.
#
# The default setup() starts mgd. Define your own to pass settings or to start none:
#	setup() { start_mgd --set max_running=2; }
# A teardown() of your own must end with fixture_teardown.
#
#	ROOT    the checkout                    BUILD      the build under test; its bin/ is on PATH
#	DATA    the data directory              MG_VARIANT test or asan
#	URL     http://127.0.0.1:PORT           MGD_PID    set while mgd runs
#	LOG     mgd's standard error            ADMIN_TOKEN
#
# Python programs are run as "python3 FILE", and can import client and conformance from here.
# Start a background process with "3>&-", and wait for it by its pid: a bare "wait" also waits for
# the timer of bats. Teardown kills whatever the test left running.
# shellcheck disable=SC2034 # the variables are for the tests

bats_require_minimum_version 1.8.0

LIB=${BASH_SOURCE[0]%/*}
ROOT=$(realpath "$LIB/../..")
BUILD=$ROOT/build/${MG_VARIANT:=test}
DATA=${BATS_TEST_TMPDIR-}/data
LOG=${BATS_TEST_TMPDIR-}/mgd.log
MG_FAULTS=${BATS_TEST_TMPDIR-}/faults
RESPONSES=${BATS_TEST_TMPDIR-}/responses
export ROOT BUILD DATA LOG MG_VARIANT MG_FAULTS URL ADMIN_TOKEN MGD_PID
export PATH=$BUILD/bin:$PATH PYTHONPATH=$ROOT/tests/lib
[[ -z ${BATS_TEST_TMPDIR-} ]] || mkdir -p "$MG_FAULTS" "$RESPONSES"

# bats notes the stack before each command, which costs more than most commands do. The busiest
# helpers turn that off for what they call, with "local - && set +T".
# shellcheck source=assert.bash
source "$LIB/assert.bash"
# shellcheck source=http.bash
source "$LIB/http.bash"
# shellcheck source=daemon.bash
source "$LIB/daemon.bash"
# shellcheck source=sanitizer.bash
source "$LIB/sanitizer.bash"

setup() {
	start_mgd
}

teardown() {
	fixture_teardown
}

# Fails the test if a response broke the protocol, if mgd died or did not stop cleanly, or if a
# sanitizer spoke.
fixture_teardown() {
	local - && set +T
	local failed=0
	rm -f "$MG_FAULTS"/*
	kill_background_jobs
	[[ -z ${MGD_PID-} ]] || stop_mgd || failed=1
	clean_data_directories
	check_evidence || failed=1
	if [[ $failed == 1 || -z ${BATS_TEST_COMPLETED-} ]]; then
		find "$BATS_TEST_TMPDIR" -name 'mgd*.log' -type f -exec tail -v -n 40 {} +
	fi
	chmod -R u+rwX "$BATS_TEST_TMPDIR"
	find "$BATS_TEST_TMPDIR" -mindepth 1 -delete
	return "$failed"
}

check_evidence() {
	not sanitizer_reports "$BATS_TEST_TMPDIR" && check_responses
}

# scenario MODULE.FUNCTION [ARGUMENT]...: calls a function of a Python file beside the bats file.
scenario() {
	PYTHONPATH=$BATS_TEST_DIRNAME:$PYTHONPATH /usr/bin/python3 -c \
		"import sys, ${1%.*}; $1(*sys.argv[1:])" "${@:2}"
}

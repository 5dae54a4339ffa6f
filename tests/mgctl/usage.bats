# The command line, with no server.
# shellcheck disable=SC2154 # bats' run sets stderr
load ../lib/fixture
load helpers

setup() { :; }

@test "every command has help with an example, and the overview lists it" {
	local command overview
	overview=$(mgctl --help)
	while read -ra command; do
		assert_contains "$overview" "  ${command[*]} "
		assert_matches "$(mgctl "${command[@]}" --help)" "^Usage: mgctl ${command[*]}.*Examples:.*mgctl"
	done < <(mgctl commands --json | jq -r '.[].command')
	assert_matches "$(mgctl --version)" '^mgctl [0-9]+\.[0-9]+\.[0-9]+$'
}

@test "wrong usage exits with 2, names the cause, and creates nothing" {
	misuse() {
		ctl 2 "${@:2}"
		assert_contains "$stderr" "$1"
		assert_equal "$output" ""
	}
	misuse 'Usage: mgctl COMMAND'
	misuse 'did you mean "status"?' stauts "$DATA"
	misuse 'did you mean --timeout-ms?' sql "$DATA" --timeot-ms=5 'SELECT 1'
	misuse 'unknown option --version' sql "$DATA" --version 12
	misuse 'TARGET is missing' sql
	misuse 'unexpected argument "1"' sql "$DATA" SELECT 1
	misuse '--format takes table|json|csv|arrow, not "xml"' sql "$DATA" --format xml 'SELECT 1'
	misuse 'a whole number above 0' sql "$DATA" --timeout-ms 0 'SELECT 1'
	misuse '--tenant needs a value' sql "$DATA" 'SELECT 1' --tenant
	misuse '--file is given twice' sql "$DATA" -fa --file b 'SELECT 1'
	misuse '--atomic takes no value' sql "$DATA" --atomic=no 'SELECT 1'
	misuse '32 hex digits' sql "$DATA" --query-id 12 'SELECT 1'
	misuse 'not both' sql "$DATA" -f x.sql 'SELECT 1'
	misuse 'NAME=VALUE' sql "$DATA" 'SELECT :a' --param 1
	misuse 'does not fit in 64 bits' sql "$DATA" 'SELECT ?' --param 9223372036854775808
	misuse 'give a query id, or --tenant' kill "$DATA"
	misuse 'hex digits' kill "$DATA" ''
	misuse 'unknown command "\x1b[2J"' $'\e[2J'
	[ ! -e "$DATA" ]
}

@test "options stand anywhere, and SQL may start with a comment" {
	local expected
	expected=$(mgctl fingerprint 'SELECT 1')
	assert_matches "$expected" '^[0-9a-f]{16}$'
	prints "$expected" mgctl fingerprint $'-- a note\nselect 2'
	prints "$expected" mgctl fingerprint $'--x=1\nselect 2'
	prints "$expected" mgctl fingerprint -- $'--json=1\nselect 2'
	ctl 0 --json fingerprint 'SELECT 3'
	assert_jq .fingerprint "$expected"
}

@test "only sql creates a directory, and not for input that it cannot read" {
	local command
	for command in ps status drain reload; do
		ctl 1 "$command" "$DATA"
		assert_contains "$stderr" "$DATA"
	done
	ctl 1 sql "$DATA" -f "$BATS_TEST_TMPDIR/absent.sql"
	assert_contains "$stderr" "absent.sql: No such file"
	ctl 1 sql "$DATA" -f /dev/zero
	assert_contains "$stderr" "/dev/zero:1: a NUL byte"
	ctl 1 sql "$DATA" < <(printf -- '-- a note\rSELECT 1;\r')
	assert_contains "$stderr" "CR alone"
	sqlite3 "$BATS_TEST_TMPDIR/old.db" 'CREATE TABLE t (x)'
	ctl 1 sql "$DATA" -f "$BATS_TEST_TMPDIR/old.db"
	assert_contains "$stderr" "mgctl tenant import"
	[ ! -e "$DATA" ]
}

@test "output that cannot be written is a failure" {
	run bash -c 'mgctl fingerprint "SELECT 1" >/dev/full'
	assert_equal "$status $output" "1 mgctl: could not write to standard output: No space left on device"
}

@test "bash completes commands, options and choices" {
	offers() {
		COMP_WORDS=(mgctl "${@:2}") COMP_CWORD=$(($# - 1))
		_mgctl mgctl "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || true
		assert_equal "${COMPREPLY[*]}" "$1"
	}
	eval "$(mgctl completion bash)"
	offers 'inspect insights' ins
	offers --read-only sql data --re
	offers 'table json csv arrow' sql data --format ''
	offers '' sql ''
}

#!/usr/bin/env bats
load ../lib/fixture

setup() {
	mkdir -m 700 "$DATA"
}

# conf FORMAT [ARGUMENT]...: writes mgd.conf as printf would.
conf() {
	# shellcheck disable=SC2059 # the format is the file
	printf "$@" >"$DATA/mgd.conf"
}

# refused LINE MESSAGE: as the third line of the file.
refused() {
	conf '# limits\nmax_timeout = 1m\n%s\nmax_queued = 5\n' "$1"
	run -1 mgd "$DATA" --check
	assert_contains "$output" "mgd.conf:3: $2"
}

reload() {
	http POST /admin/reload "$@"
}

assert_timeout() {
	must "SELECT 1" && assert_header X-Mudguard-Timeout-Ms "$1"
}

@test "a bad line is refused with its file, its number and its setting" {
	refused 'max_memroy = 1GiB' 'unknown setting "max_memroy"; did you mean max_memory?'
	refused 'max-running = 4' 'unknown setting "max-running"; did you mean max_running?'
	refused 'colour = blue' 'unknown setting "colour"'
	assert_lacks "$output" 'did you mean'
	refused 'default_timeout = 30' 'default_timeout must be a duration with its unit'
	refused 'default_timeout = -1s' 'default_timeout must be a duration'
	refused 'default_timeout =' 'default_timeout must be a duration'
	refused 'max_output_rows = 1,000' 'max_output_rows must be a whole number'
	refused 'max_memory = 64M' 'max_memory must be a size'
	refused 'max_memory = auto' 'max_memory must be a size'
	refused 'foreign_keys = maybe' 'foreign_keys must be on or off, not "maybe"'
	refused 'max_running' 'expected "name = value"'
	refused 'tls_key = "/a' 'the quotes around the value of tls_key do not match'
	refused "tls_key = /$(printf %09000d 0)" 'the line is longer than'
}

@test "zero and values out of range are refused" {
	refused 'max_running = 0' 'max_running must be at least 1, not 0'
	refused 'max_timeout = 0' 'max_timeout must be at least 1ms, not 0'
	refused 'max_db_size = 0' 'max_db_size must be at least 1B, or none for no limit'
	refused 'max_memory = 256' 'max_memory must be at least 4MiB, not 256'
	refused 'max_queued = 65536' 'max_queued must be at most 32768'
	refused 'max_queued = 99999999999999999999' 'max_queued must be a whole number'
	conf 'min_free_space = 0\nforeign_keys = 0\nmax_db_size = none\nmax_running = auto\n'
	mgd "$DATA" --check
}

@test "a file that is not settings for this server is refused" {
	conf '[acme]\nmax_running = 1\n'
	run -1 mgd "$DATA" --check
	assert_contains "$output" 'mgd.conf:2: max_running is in section [acme]'
	printf 'max_running = 1\n' | iconv -t UTF-16 >"$DATA/mgd.conf"
	run -1 mgd "$DATA" --check
	assert_contains "$output" 'save it as UTF-8'
	conf 'tls_cert = server.crt\n'
	run -1 mgd "$DATA" --check
	assert_contains "$output" 'tls_key must be set too'
	run ! mgd "$DATA" --check --config "$DATA/absent.conf"
	assert_contains "$output" 'No such file'
}

@test "mgd does not start on a bad file, and --check creates nothing" {
	conf 'max_runing = 1\n'
	run -1 timeout 20 mgd "$DATA" --listen 127.0.0.1:0
	assert_contains "$output" 'mgd.conf:1: unknown setting "max_runing"'
	mgd "$DATA/new" --check
	[ ! -e "$DATA/new" ]
}

@test "a file reads the same however it was saved" {
	start_mgd
	local text long
	long=$(printf %020000d 0)
	for text in \
		'default_timeout=1500ms\nmax_memory=64MiB' \
		'\xef\xbb\xbf[mgd]\r\ndefault_timeout = 1.5s\r\nmax_memory = 64MiB\r\n' \
		'DEFAULT_TIMEOUT =\xc2\xa01.5s\nMax_Memory\xc2\xa0= 64MiB\n' \
		'default_timeout: 1.5 s\rmax_memory: 64 mib\r' \
		'\tdefault_timeout\t= "1500ms" # quoted\n    max_memory = \x2765536KiB\x27  \n' \
		"; $long = 1\\n\\ndefault_timeout = 1.5s ; why\\n#max_memory = 0\\nmax_memory = 64MiB # why\\n" \
		'default_timeout = 1s\nmax_memory = 64MiB\ndefault_timeout = 1500ms\n'; do
		conf "$text"
		reload
		assert_json '.applied | [.default_timeout, .max_memory]' '["1500ms","64MiB"]'
	done
}

@test "a reload's body beats --set, which beats the file" {
	conf 'default_timeout = 1m\nmax_queued = 7\nmax_sessions = 7\n'
	start_mgd --set default_timeout=2m --set max_queued=8
	assert_timeout 120000
	reload '{"max_queued": 9, "foreign_keys": false}'
	assert_json '.applied | [.default_timeout, .max_queued, .max_sessions, .foreign_keys]' \
		'["2m","9","7","off"]'
	reload '{"max_queued": 0}'
	assert_status 400
	assert_json .error 'max_queued must be at least 1, not 0'
	reload '{"max_queued": [1]}'
	assert_status 400
}

@test "SIGHUP applies a good file, and keeps the old settings if it is bad" {
	start_mgd
	assert_timeout 30000
	conf 'default_timeout = 40s\n'
	kill -HUP "$MGD_PID"
	wait_until assert_timeout 40000
	conf 'default_timeout = 50s\nmax_running = none\n'
	kill -HUP "$MGD_PID"
	wait_for_log 'mgd.conf:2: max_running must be'
	assert_timeout 40000
}

@test "the values in effect read back unchanged, and are the documented defaults" {
	start_mgd
	reload
	local applied cores documented
	applied=$(json .applied)
	json '.applied | to_entries[] | "\(.key) = \(.value)"' >"$DATA/mgd.conf"
	reload
	assert_json .applied "$applied"
	cores=$(json .applied.cores)
	((cores >= 1 && cores <= $(nproc)))
	assert_json .applied.max_running "$((cores > 2 ? cores * 8 : 16))"
	# shellcheck disable=SC2016 # Markdown
	documented=$(sed -nE 's/^\| `([a-z_]+)` \| `([^`]+)` \| (yes|no) .*/\1 \2/p' "$ROOT/docs/settings.md")
	assert_equal "$(sort <<<"$documented")" "$(json '.applied + {max_running: "auto",
		cores: "auto", max_total_memory: "auto",
		min_free_space: "auto", max_migration_timeout: "24h", idempotency_retention: "24h"}
		| to_entries[] | "\(.key) \(.value)"' | sort)"
	assert_json '.applied | [.max_migration_timeout, .idempotency_retention]' '["1d","1d"]'
}

@test "a tenant gets half the server's places, and never a longer max_timeout" {
	start_mgd --set max_running=1 --set max_queued=10 --set max_timeout=1m
	mgctl tenant set "$DATA" default max_timeout=1h default_timeout=1h
	assert_timeout 60000
	run -0 mgctl tenant show "$DATA" default --json
	assert_equal "$(jq -c '.settings | [.max_running, .max_queued]' <<<"$output")" '["1","5"]'
	run ! mgctl tenant set "$DATA" default fence_timeout=1s
	assert_contains "$output" 'fence_timeout is a setting of the whole server'
}

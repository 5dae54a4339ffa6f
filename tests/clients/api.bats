load ../lib/fixture

# api TEST: over TCP, against the fixture's mgd.
api() {
	start_mgd
	MG_TOKEN=$ADMIN_TOKEN "$BUILD/tests/clients/api" "$1" "$URL"
}

setup() { :; }

@test "control bodies must agree with themselves, and may have more keys and newer codes" {
	"$BUILD/tests/clients/parsing" control
}

@test "typed rows are read exactly, and damaged ones refused" {
	"$BUILD/tests/clients/parsing" rows
}

@test "threads share a handle" { api threads; }
@test "closing stops running queries, ends sessions, and leaves results readable" { api close_while_running; }
@test "closing among writers reports exactly the commits that stand" { api close_race; }
@test "a query can be polled, waited for, cancelled and abandoned" { api waiting; }
@test "an event loop finishes a quick query itself, and hands any other on" { api event_loop; }
@test "a write that an event loop could not send can still be kept from the server" { api loop_unsent; }
@test "an event loop that loses its connection learns of the commit" { api loop_lost; }
@test "an event loop waits for no private mgd to start or to leave" { CREATE=1 "$BUILD/tests/clients/api" loop_daemon "$DATA"; }
@test "a run on another thread does not hang beside an event loop's send" { api loop_race; }
@test "a transaction's steps obey their names and interrupts, and a result can be given up" { api transactions; }
@test "a result that is given up keeps its receipt" { api wanted; }
@test "a signal handler can cancel" { api signal; }
@test "a forked child cannot disturb its parent's handle" { api fork; }
@test "a cancel and the deadline also stop the conversion of rows" { api conversion; }
@test "a stream ends with its reader, its deadline or its limit" { api streams; }
@test "a batch has a table for each statement" { api batch; }
@test "sessions prepare statements and know their transaction" { api prepared; }
@test "the helpers for views and virtual tables quote names and run one statement" { api schema; }
@test "raw JSON comes whole, in pages, keyed and from other routes" { api formats; }
@test "bad requests are refused and commit nothing" { api bad_requests; }
@test "files go down and up, with progress and without SIGPIPE" { api transfers; }
@test "a tenant's handle is bound by its parent's default timeout" { api handles; }

@test "query ids show the server's time, however wrong the client's clock is" {
	local behind id shim=$BATS_TEST_TMPDIR/clock.so
	start_mgd
	for behind in 0 $((30 * 86400)) $((-30 * 86400)); do
		cc -shared -fPIC -o "$shim" -x c - <<-EOF
			#include <sys/syscall.h>
			#include <time.h>
			#include <unistd.h>
			int clock_gettime(clockid_t clock, struct timespec *now) {
				int result = syscall(SYS_clock_gettime, clock, now);
				now->tv_sec -= clock == CLOCK_REALTIME ? $behind : 0;
				return result;
			}
		EOF
		ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=$shim MG_TOKEN=$ADMIN_TOKEN \
			run -0 "$BUILD/tests/clients/api" ids "$URL"
		assert_equal "${#lines[@]}" 2
		for id in "${lines[@]}"; do
			assert_matches "$id" '^[0-9a-f]{12}7[0-9a-f]{19}$'
			assert_equal $(((EPOCHSECONDS - 16#${id:0:12} / 1000) / 60)) 0
		done
	done
}

# bats test_tags=plain
@test "a migration run that trails another keeps none of the ledgers that it meets" {
	start_mgd
	python3 "$BATS_TEST_DIRNAME/trailing.py" "$BATS_TEST_TMPDIR/migrations"
}

@test "TLS trusts the CA file, and not without it, and serves an event loop" {
	local name cert=$BATS_TEST_TMPDIR/cert.pem key=$BATS_TEST_TMPDIR/key.pem
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
		-addext subjectAltName=IP:127.0.0.1 -keyout "$key" -out "$cert" 2>/dev/null
	start_mgd --set "tls_cert=$cert" --set "tls_key=$key"
	MG_TOKEN=$ADMIN_TOKEN run -1 "$BUILD/tests/clients/api" open "$URL"
	assert_matches "$output" '^CONNECTION_FAILED: .*certificate'
	MG_TOKEN=$ADMIN_TOKEN CA_FILE=$cert run -0 "$BUILD/tests/clients/api" open "$URL"
	assert_equal "$output" "created=0 answer=42"
	for name in event_loop loop_unsent loop_lost; do
		mgctl sql "$DATA" 'DROP TABLE IF EXISTS t'
		MG_TOKEN=$ADMIN_TOKEN CA_FILE=$cert "$BUILD/tests/clients/api" "$name" "$URL"
	done
}

@test "the libraries export what the header declares, and nothing else" {
	local declared
	declared=$(cpp -P "$ROOT/tools/libmg/mg.h" | grep -oE '\bmgc_[a-z_]+\(' | tr -d '(' | sort)
	assert_equal "$(nm -Dj --defined-only "$BUILD/lib/libmg.so" | grep -v '^_' | sort)" "$declared"
	assert_equal "$(nm -gj --defined-only "$BUILD/lib/libmg.a" | grep '^[a-z]' | grep -v : | sort)" "$declared"
	assert_contains "$(readelf -d "$BUILD/lib/libmg.so")" "soname: [libmg.so.0]"
}

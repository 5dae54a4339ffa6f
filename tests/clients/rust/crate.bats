# bats file_tags=plain
load ../../lib/fixture

@test "Rust: its structs and constants equal those of mg.h" {
	"$BUILD/rust/layout"
}

@test "Rust: threads, values, transactions, streams, other routes and migrations" {
	"$BUILD/rust/api"
}

@test "Rust: every example of its page prints what the page says" {
	MG_URL=$URL MG_TOKEN=$ADMIN_TOKEN python3 "$ROOT/tests/clients/examples.py" \
		"$ROOT/docs/clients/rust.md" rust example.rs \
		sh -c 'rustc --edition 2021 -D warnings -C prefer-dynamic "$@" example.rs && ./example' - \
		--extern "mudguard=$BUILD/rust/libmudguard.rlib"
}

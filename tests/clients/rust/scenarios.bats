# bats file_tags=plain
load ../../lib/fixture
load ../scenarios

setup() { :; }

@test "Rust passes the scenarios, embedded" {
	run_scenarios embedded "$BUILD/rust/driver"
}

@test "Rust passes the scenarios, remote" {
	run_scenarios remote "$BUILD/rust/driver"
}

@test "Rust passes the scenarios, through a proxy that drops, delays and corrupts" {
	run_scenarios proxy "$BUILD/rust/driver"
}

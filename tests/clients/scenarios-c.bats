load ../lib/fixture
load scenarios

setup() { :; }

@test "C passes the scenarios, embedded" {
	run_scenarios embedded "$BUILD/tests/clients/driver"
}

@test "C passes the scenarios, remote" {
	run_scenarios remote "$BUILD/tests/clients/driver"
}

@test "C passes the scenarios, through a proxy that drops, delays and corrupts" {
	run_scenarios proxy "$BUILD/tests/clients/driver"
}

load ../lib/fixture
load scenarios

setup() { :; }

@test "mgctl passes the scenarios, embedded" {
	run_scenarios embedded python3 "$BATS_TEST_DIRNAME/drivers/mgctl.py"
}

@test "mgctl passes the scenarios, remote" {
	run_scenarios remote python3 "$BATS_TEST_DIRNAME/drivers/mgctl.py"
}

@test "mgctl passes the scenarios, through a proxy that drops, delays and corrupts" {
	run_scenarios proxy python3 "$BATS_TEST_DIRNAME/drivers/mgctl.py"
}

# bats file_tags=plain
load python
load ../scenarios

setup() { :; }

@test "Python passes the scenarios, embedded" {
	run_scenarios embedded python3 "$ROOT/tests/clients/drivers/python.py"
}

@test "Python passes the scenarios, remote" {
	run_scenarios remote python3 "$ROOT/tests/clients/drivers/python.py"
}

@test "Python passes the scenarios, through a proxy that drops, delays and corrupts" {
	run_scenarios proxy python3 "$ROOT/tests/clients/drivers/python.py"
}

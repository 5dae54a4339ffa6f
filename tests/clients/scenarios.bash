# run_scenarios embedded|remote|proxy DRIVER [ARGUMENT]...: for a test whose setup() starts no mgd.
run_scenarios() {
	[[ $1 == embedded ]] || start_mgd
	python3 "$ROOT/tests/clients/runner.py" "$@" 3>&-
	[[ $1 != embedded ]] || assert_equal "$(shared_memory)" "" "a private mgd outlived its clients"
}

load ../../lib/fixture

setup_file() {
	[[ $MG_VARIANT == test ]] || skip "the Rust crate is built for the test variant only"
}

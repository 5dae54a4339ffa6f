load ../../lib/fixture

PYTHONPATH=$BUILD/python:$PYTHONPATH

setup_file() {
	[[ $MG_VARIANT == test ]] || skip "the Python package is built for the test variant only"
}

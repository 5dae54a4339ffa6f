# bats file_tags=once
load orms

setup_file() {
	install_wheel
}

@test "SQLAlchemy: URLs, types, transactions, reflection and pandas" {
	cd "$BATS_TEST_TMPDIR"
	orm_python -W error -m engines
}

@test "Alembic: autogenerate and batch mode keep every child row, and a second run finds nothing" {
	cd "$BATS_TEST_TMPDIR"
	orm_python -m revisions
}

@test "the Python example of docs/connecting.md prints what the page says" {
	cd "$BATS_TEST_TMPDIR"
	eval "$(block sh DATABASE_URL)"
	# shellcheck disable=SC2016 # for the inner shell
	examples python sh -c 'sed "s/127.0.0.1:8453/${URL#*//}/" example | PYTHONPATH=$0 "$ROOT/build/orms/bin/python"' \
		"$BATS_FILE_TMPDIR/site"
}

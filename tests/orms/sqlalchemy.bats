# bats file_tags=plain
load orms

setup_file() {
	install_wheel
}

setup() {
	[[ -x $ROOT/build/orms/bin/python ]] || skip "SQLAlchemy 2 is installed with micromamba, which is missing"
	start_mgd
	cd "$BATS_TEST_TMPDIR" || return
}

@test "SQLAlchemy: URLs, types, transactions, reflection and pandas" {
	orm_python -W error -m engines
}

@test "Alembic: autogenerate and batch mode keep every child row, and a second run finds nothing" {
	orm_python -m revisions
}

@test "the Python example of docs/connecting.md prints what the page says" {
	eval "$(block sh DATABASE_URL)"
	# shellcheck disable=SC2016 # for the inner shell
	examples python sh -c 'sed "s/127.0.0.1:8453/${URL#*//}/" example | PYTHONPATH=$0 "$ROOT/build/orms/bin/python"' \
		"$BATS_FILE_TMPDIR/site"
}

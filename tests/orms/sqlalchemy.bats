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

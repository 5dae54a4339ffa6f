# Random scripts through Mudguard and through plain SQLite. MG_SEEDS="1 2 3" picks other seeds.
# bats file_tags=both
load ../lib/fixture

setup() { :; }

# for_each_seed SCENARIO
for_each_seed() {
	for seed in ${MG_SEEDS:-1 2 3}; do
		echo "seed $seed"
		DATA=$BATS_TEST_TMPDIR/data-$seed scenario "$1" "$seed"
	done
}

@test "random scripts give the rows, errors and contents that plain SQLite gives" {
	for_each_seed compare.scripts
}

@test "so do random statements in a session" {
	for_each_seed compare.session
}

@test "a script stopped at a random moment leaves exactly what its receipt reports" {
	for_each_seed compare.interrupted
}

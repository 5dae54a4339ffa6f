# MG_SEEDS="1 2 3" picks other seeds.
load ../lib/fixture

setup() { :; }

@test "after a random script, backup, import, restore and move succeed with equal contents" {
	for seed in ${MG_SEEDS:-1}; do
		echo "seed $seed"
		DATA=$BATS_TEST_TMPDIR/data-$seed scenario backups.round_trips "$seed"
	done
}

# MG_SEEDS="1 2 3" picks other seeds.
load ../lib/fixture

setup() { :; }

@test "after random writes, vacuums, restores and kills, each epoch is cloned and rebuilt as it was" {
	for seed in ${MG_SEEDS:-1 2}; do
		echo "seed $seed"
		DATA=$BATS_TEST_TMPDIR/data-$seed scenario property.every_epoch "$seed"
	done
}

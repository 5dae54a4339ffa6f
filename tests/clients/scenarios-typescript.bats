# bats file_tags=plain
load ../lib/fixture
load scenarios
load node/package

@test "TypeScript passes the scenarios, embedded" {
	run_scenarios embedded node "$(staged "$BATS_TEST_DIRNAME/drivers/node.mjs")"
}

@test "TypeScript passes the scenarios, remote" {
	run_scenarios remote node "$(staged "$BATS_TEST_DIRNAME/drivers/node.mjs")"
}

@test "TypeScript passes the scenarios, through a proxy that drops, delays and corrupts" {
	run_scenarios proxy node "$(staged "$BATS_TEST_DIRNAME/drivers/node.mjs")"
}

# bats file_tags=both
load ../lib/fixture

setup() { :; }

serve() {
	start_mgd "$@"
	create_tenant greedy
	create_tenant quiet
}

# A sanitizer's own memory would swamp what is measured.
measures_processes() {
	[[ $MG_VARIANT != asan ]] || skip "it measures the memory of processes"
}

@test "under a low max_total_memory, the sum holds and only the greedy tenant gets errors" {
	serve --set max_total_memory=128MiB
	scenario memory.sum_holds
}

@test "the tenant furthest over its share by weight shrinks for one that is under it" {
	serve --set max_total_memory=128MiB
	scenario memory.by_weight
}

@test "within a tenant, the greedy owner shrinks for the others" {
	serve --set max_total_memory=128MiB
	scenario memory.by_owner
}

@test "templates leave a burst of queries on many tenants the memory that it needs" {
	start_mgd --set max_total_memory=128MiB
	scenario memory.fleet
}

@test "nobody shrinks in place of a greedier tenant that is committing" {
	serve --set max_total_memory=128MiB --set fence_timeout=1m
	scenario memory.waits_for_commit
}

@test "bodies that never finish, cursors and prepared statements make way for a neighbour" {
	serve --set max_total_memory=32MiB
	scenario memory.kept_in_mgd
}

@test "an idle session gives its cache back, and goes on working" {
	measures_processes
	serve --set max_total_memory=128MiB
	scenario memory.idle_cache
}

@test "the memory of a large body's parse goes back to the system" {
	measures_processes
	serve
	scenario memory.parse_gives_back
}

@test "a body whose tree does not fit in the budget is refused before it is parsed" {
	serve --set max_total_memory=32MiB
	scenario memory.tree_too_large
}

@test "the kernel would rather kill a worker than mgd" {
	serve
	id=$(new_id)
	sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	assert_equal "$(<"/proc/$(worker_of "$id")/oom_score_adj")" 1000
	assert_equal "$(<"/proc/$MGD_PID/oom_score_adj")" "$(</proc/self/oom_score_adj)"
}

@test "no tenant and no owner can take every session" {
	serve --set max_sessions=128
	scenario memory.sessions
}

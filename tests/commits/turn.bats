load ../lib/fixture

@test "twenty sessions that read and then update get no busy error, and an exact total" {
	scenario writers.count_together
}

@test "the write turn is granted in order of arrival, and readers never wait for it" {
	scenario writers.arrive_in_order
}

@test "the WAL stays bounded under constant writes and overlapping readers, then shrinks" {
	restart_mgd --set idle_worker_timeout=200ms
	scenario writers.bounded_wal
}

@test "no write waits for a checkpoint that an idle or lasting snapshot rules out" {
	scenario writers.pass_a_snapshot
}

@test "a transaction that keeps a writer waiting ends at its owner's max_timeout, idle or busy" {
	scenario writers.overstay "$(mgctl token create "$DATA" --tenant default --max-timeout 1500ms)"
}

@test "a transaction that is already committing is not stopped for a waiting writer" {
	scenario writers.overstay_in_commit "$(mgctl token create "$DATA" --tenant default --max-timeout 2s)"
}

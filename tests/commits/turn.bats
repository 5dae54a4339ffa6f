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

load ../lib/fixture

setup() { :; }

@test "replies may gain keys" {
	start_mgd
	scenario scenes.replies_with_more_keys
}

@test "Ctrl-C while a batch of migrations lists the tenants again does not blame the server" {
	start_mgd
	scenario scenes.interrupt_last_listing
}

@test "ps shows no query held back for a tenant that only has an idle session" {
	(($(nproc) > 1)) || skip "one core cannot be shared out"
	start_mgd --set max_running=1000 --set idle_worker_timeout=1ms
	create_tenant busy
	in_session "$(open_session)" must 'SELECT 1'
	scenario scenes.idle_session_takes_no_share
}

@test "an mgd that has no memory to start with says so, and does not crash" {
	scenario scenes.start_without_memory
}

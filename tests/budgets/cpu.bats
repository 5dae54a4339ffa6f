load ../lib/fixture

setup() { :; }

# One core is shared out, whatever the machine has, so that the shares and not the kernel decide.
start_with_tenants() {
	start_mgd --set cores=1 "$@"
	create_tenant busy
	create_tenant quiet
}

@test "a freed slot goes to the tenant that has used the least" {
	start_with_tenants --set max_running=3
	mgctl tenant set "$DATA" busy max_running=3
	mgctl tenant set "$DATA" quiet max_running=3
	scenario cpu.least_served_first
}

@test "long queries beyond a share are paused, take turns, and can be cancelled" {
	start_with_tenants
	scenario cpu.held_back
}

@test "tenants get CPU time by weight, however many queries each has" {
	start_with_tenants
	mgctl tenant set "$DATA" quiet weight=4
	scenario cpu.by_weight
}

@test "short queries wait once their tenant is over its share" {
	start_with_tenants
	mgctl tenant set "$DATA" quiet weight=1000
	scenario cpu.short_queries_wait
}

@test "a worker that outlives its query is charged and paused" {
	start_with_tenants --set session_cancel_grace=1m
	scenario cpu.stopping_workers
}

@test "writers that have waited for the turn keep within max_running" {
	start_with_tenants --set max_running=6
	scenario cpu.writers_need_slots
}

@test "an owner that fills the slots and the queue shuts no other out" {
	start_with_tenants --set max_running=4 --set max_queued=4
	scenario cpu.owners_share_slots
}

@test "many owners together shut no other out" {
	start_with_tenants --set max_running=4
	scenario cpu.many_owners_share_slots
}

@test "two tenants that fill the server's slots and queue leave a third its part" {
	start_with_tenants --set max_running=6 --set max_queued=12
	scenario cpu.tenants_share_slots
}

@test "the write turn goes to the owner that has had it least" {
	start_with_tenants
	scenario cpu.owners_share_turn
}

@test "a credential's max_running queues its further queries" {
	start_with_tenants
	scenario cpu.credential_max_running
}

@test "a credential's budgets last, and its admin hands out no more" {
	start_mgd
	bounded=$(mgctl token create "$DATA" --tenant default --role admin --max-running 2 --max-output-size 1KiB)
	restart_mgd
	as_token "$bounded" must "SELECT printf('%.*c', 900, 'x')"
	as_token "$bounded" sql "SELECT printf('%.*c', 1100, 'x')" '{"max_output_bytes": 9999}'
	assert_error RESULT_LIMIT_EXCEEDED max_output_size
	as_token "$bounded" http POST /admin/tokens '{"max_running": 1}'
	assert_json '[.max_running, .max_output_bytes]' '[1,1024]'
	as_token "$bounded" http POST /admin/tokens '{"max_output_bytes": 5}'
	assert_json '[.max_running, .max_output_bytes]' '[2,5]'
	for terms in '{"max_running": 3}' '{"max_output_bytes": 1025}'; do
		as_token "$bounded" http POST /admin/tokens "$terms"
		assert_status 403
	done
}

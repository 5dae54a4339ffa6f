load ../lib/fixture
load ../nodes/nodes

setup() { start_nodes; }

# insert N: prints the epoch.
insert() {
	acme must "INSERT INTO t VALUES ($1)" && header X-Mudguard-Epoch
}

# sum_at WHEN...: on the current node.
sum_at() {
	local name
	name=c$(new_id)
	mgctl tenant clone "$DATA" acme "$name" "$@" >/dev/null && file_sql "SELECT sum(n) FROM t" "$name"
}

@test "a tenant's history goes with it, there and back, with no gap" {
	first=$(insert 10)
	undone=$(insert 100)
	mgctl tenant restore "$DATA" acme --at "$first" --yes
	restored=$(date +%s%6N)
	move a b
	on b
	second=$(insert 1000)
	assert_equal "$(sum_at --at "$undone") $(sum_at --at "$restored") $(sum_at --at "$second")" "111 11 1011"
	move b a
	on a
	insert 10000
	assert_equal "$(sum_at --at "$first") $(sum_at --at "$undone") $(sum_at --at "$second")" "11 111 1011"
	assert_equal "$(sum_at --before "$WRITTEN")" ""
	mgctl archive verify "$DATA" --tenant acme
	http GET "/admin/archive?tenant=acme"
	assert_json '.tenants[0].gaps' '[]'
	not grep archive-gap "$BATS_TEST_TMPDIR"/mgd-?.log
	assert_equal "$(find "$BATS_TEST_TMPDIR"/?/staging -name '*.log')" ""
}

@test "a move to a node whose archive is off says that the history stays behind" {
	on b
	restart_mgd --set archive=off
	run -0 move a b
	[[ $output == *"history stays behind"*"archive is off"*"has moved to"* ]]
}

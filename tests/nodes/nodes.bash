# Two nodes, a and b. The fixture's helpers act on the one that "on" last chose.
# shellcheck disable=SC2034 # the variables are for the fixture and the tests

declare -gA NODE_URL NODE_PID NODE_TOKEN

on() {
	if [[ -n ${NODE-} ]]; then
		NODE_URL[$NODE]=${URL-} NODE_PID[$NODE]=${MGD_PID-} NODE_TOKEN[$NODE]=${ADMIN_TOKEN-}
	fi
	NODE=$1 DATA=$BATS_TEST_TMPDIR/$1 LOG=$BATS_TEST_TMPDIR/mgd-$1.log
	URL=${NODE_URL[$1]-} MGD_PID=${NODE_PID[$1]-} ADMIN_TOKEN=${NODE_TOKEN[$1]-}
}

# Node a has the tenant acme, with the token TOKEN, and one write whose query id is WRITTEN.
start_nodes() {
	on b && start_mgd
	on a && start_mgd
	create_tenant acme '{"max_timeout": "7s"}'
	TOKEN=$(mgctl token create "$DATA" --tenant acme --name web) WRITTEN=$(new_id)
	acme must "CREATE TABLE t(n)"
	acme must "INSERT INTO t VALUES (1)" "{\"query_id\": \"$WRITTEN\", \"idempotency_key\": \"first\"}"
}

teardown() {
	local failed=0
	rm -f "$MG_FAULTS"/*
	on b
	[[ -z $MGD_PID ]] || stop_mgd || failed=1
	on a
	fixture_teardown && return "$failed"
}

acme() { as_token "$TOKEN" "$@"; }

# move FROM TO [OPTION]...: acme, over TCP.
move() {
	on "$NODE"
	MG_TOKEN=${NODE_TOKEN[$1]} MG_TO_TOKEN=${NODE_TOKEN[$2]} \
		mgctl tenant move "${NODE_URL[$1]}" acme "${NODE_URL[$2]}" "${@:3}"
}

# Of acme on both nodes, as in "leaving expected"; "absent" where there is none.
states() {
	local node
	for node in a b; do
		on "$node"
		http GET /admin/tenants/acme/move
		[[ $BODY =~ \"state\":\"([a-z]+)\" ]] && echo "${BASH_REMATCH[1]}" || echo absent
	done | xargs
}

# stop_after STEP [FROM TO]: a move whose mgctl is killed there.
stop_after() {
	arm_fault "mgctl-after-$1" kill
	run -137 move "${2:-a}" "${3:-b}"
}

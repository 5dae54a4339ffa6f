# Each test moves one tenant back and forth, and interrupts every move at another step.
load ../lib/fixture
load nodes

setup() {
	start_nodes
	from=a to=b rows=1
}

# Offers a write to both nodes; no more than this many take it.
assert_writers() {
	local node taken=0
	for node in a b; do
		on "$node"
		acme sql "INSERT INTO t VALUES (1)"
		if [[ $HTTP_STATUS == 200 ]]; then
			taken=$((taken + 1)) rows=$((rows + 1)) WRITTEN=$QUERY_ID
		fi
	done
	assert_equal "$taken" "$1" "nodes that took a write after $2"
}

finish_and_turn() {
	move "$from" "$to"
	on "$to"
	assert_equal "$(acme scalar "SELECT count(*) FROM t")" "$rows"
	acme query_status "$WRITTEN"
	assert_contains "$BODY" '"committed":true'
	on "$from"
	acme sql "SELECT 1"
	assert_error TENANT_SUSPENDED
	[[ ! -e $DATA/tenants/acme ]]
	read -r from to <<<"$to $from"
}

node_of() {
	case $1 in
	leave | commit | finish) echo "$from" ;;
	*) echo "$to" ;;
	esac
}

# kill_node STEP before|after EXIT WRITERS: in that step, before or after the catalog's commit.
kill_node() {
	local code=0 mover
	on "$(node_of "$1")"
	arm_fault "move-$1" hold
	move "$from" "$to" 3>&- &
	mover=$!
	wait_for_fault "move-$1" hold
	if [[ $2 == after ]]; then
		arm_fault catalog-after-commit kill
		release_fault "move-$1"
		await_mgd_exit 137
	else
		crash_mgd
		release_fault "move-$1"
	fi
	wait "$mover" || code=$?
	assert_equal "$code" "$3" "mgctl's exit status after $1"
	start_mgd
	assert_writers "$4" "$1"
	finish_and_turn
}

@test "a move is finished after mgctl is killed at any step" {
	for point in leave:0 expect:0 load:0 commit:0 start:1 finish:1; do
		stop_after "${point%:*}" "$from" "$to"
		assert_writers "${point#*:}" "$point"
		finish_and_turn
	done
}

@test "a move is finished after a node is killed before any step is recorded" {
	kill_node load before 1 1
	kill_node leave before 4 1
	kill_node expect before 1 1
	kill_node commit before 4 0
	kill_node start before 4 0
	kill_node finish before 4 1
}

@test "a move is finished after a node is killed once any step is recorded" {
	kill_node expect after 1 1
	kill_node leave after 4 0
	kill_node load after 1 1
	kill_node commit after 4 0
	kill_node start after 4 1
	kill_node finish after 4 1
}

@test "a commit that cannot be recorded calls the move off" {
	arm_fault move-commit fail
	run -1 move a b
	assert_equal "$(states)" "active absent"
	assert_writers 1 commit
}

@test "neither node takes writes if both lose their catalogs during a move" {
	stop_after load
	for node in a b; do
		on "$node"
		stop_mgd
		rm "$DATA"/catalog.sqlite*
		start_mgd
		in_tenant acme sql "INSERT INTO t VALUES (1)"
		assert_error TENANT_SUSPENDED
	done
}

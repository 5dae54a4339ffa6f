# Usage goes with a tenant that moves.
load ../lib/fixture
load ../nodes/nodes

setup() {
	start_nodes
}

# Of acme, on nodes a and b.
rows_written() {
	for node in a b; do
		on $node
		mgctl usage "$DATA" --tenant acme --json | jq 'map(.rows_written) | add // 0'
	done | xargs
}

@test "usage is on exactly one node after a move, one that was interrupted, and one back" {
	stop_after load
	move a b --abort
	prints '1 0' rows_written
	stop_after start
	on b && acme must 'INSERT INTO t VALUES (2), (3)'
	move a b
	prints '0 3' rows_written
	move b a
	on a && acme must 'DELETE FROM t'
	prints '6 0' rows_written
}

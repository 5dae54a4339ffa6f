#!/usr/bin/env bats
load ../lib/fixture
load ../receipts/helpers
load nodes

setup() {
	start_nodes
}

@test "cancels for all tenants, failures and what is forgotten go along with a tenant" {
	old=$(dated_id -3600) cancelled=$(new_id) failed=$(new_id)
	acme with_id "$old" "INSERT INTO t VALUES (2)"
	stop_mgd
	HISTORY=$DATA/receipts/history.sqlite age $((11 * MINUTE))
	start_mgd --set receipt_retention=1s
	wait_until acme has_state "$old" failed
	cancel_query "$cancelled"
	acme with_id "$failed" "INSERT INTO later VALUES (1)"
	move a b
	on b
	crash_mgd
	start_mgd
	acme query_status "$old"
	assert_json .status outcome_unknown
	for late in "$old" "$cancelled" "$failed"; do
		acme with_id "$late" "INSERT INTO t VALUES (3)"
		assert_error QUERY_ID_CONFLICT
	done
	assert_equal "$(acme scalar "SELECT sum(n) FROM t")" 3
}

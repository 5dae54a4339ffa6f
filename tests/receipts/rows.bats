load ../lib/fixture

listed() {
	mgctl receipts "$DATA" --json | jq -c "[.receipts[] | $1]"
}

@test "a receipt says whose the write was and how many rows it changed, also from the history" {
	mgctl sql "$DATA" "CREATE TABLE t(n PRIMARY KEY)"
	must "CREATE TABLE child(n REFERENCES t ON DELETE CASCADE)"
	token=$(mgctl token create "$DATA" --tenant default --name web)
	as_token "$token" must "INSERT INTO t VALUES (1), (2), (3); INSERT INTO child VALUES (1), (1)"
	as_token "$token" must "DELETE FROM t WHERE n = 1" '{"idempotency_key": "k"}'
	as_token "$token" must "DELETE FROM t WHERE n = 1" '{"idempotency_key": "k"}'
	as_token "$token" must "BEGIN; DELETE FROM t; ROLLBACK; BEGIN; UPDATE t SET n = 9 WHERE n = 2; COMMIT"
	as_token "$token" sql "INSERT INTO t VALUES (4), (9)"
	arm_fault after-commit kill
	as_token "$token" sql "DELETE FROM t"

	for _ in journal history; do
		assert_equal "$(listed .rows_changed)" '[0,0,5,3,0,1,0,2]'
		assert_equal "$(listed .owner | jq -c '.[:3]')" '["local","admin.token","web"]'
		restart_mgd
	done
	assert_matches "$(mgctl receipts "$DATA")" 'OWNER +STATUS +COMMITS +ROWS.* web +committed +2 +5 '
	mgctl token revoke "$DATA" web
	assert_matches "$(listed .owner | jq -r '.[2]')" '^[0-9a-f]{32}$'
}

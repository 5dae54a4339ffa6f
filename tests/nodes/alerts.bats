load ../lib/fixture

RULES=$ROOT/tools/packaging/prometheus/alerts.yml

scrape_with_wal() {
	must "INSERT INTO t VALUES (1)" && http GET /metrics && assert_contains "$BODY" "wal_bytes{"
}

@test "the alert rules are valid, fire when they should, and name only real series" {
	promtool check rules "$RULES"
	promtool test rules "$BATS_TEST_DIRNAME/alerts.yml"

	must "CREATE TABLE t(n)"
	wait_until scrape_with_wal
	mapfile -t selectors < <(grep -oE 'mudguard_\w+(\{[^}]*\})?' "$RULES")
	assert_equal "${#selectors[@]}" 12
	for selector in "${selectors[@]}"; do
		assert_contains "$BODY" $'\n'"$selector"
	done
}

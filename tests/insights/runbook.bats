# The runbook of docs/insights.md, as it is written.
load ../lib/fixture
load ../mgctl/helpers

@test "the runbook frees a blocked writer, and leads to the missing index" {
	create_tenant acme '{"idle_transaction_timeout": "1m"}'
	slow='SELECT * FROM orders WHERE customer = 7'
	in_tenant acme must 'CREATE TABLE orders AS SELECT value AS customer FROM generate_series(1, 50000)'
	in_tenant acme must "$slow"
	session=$(in_tenant acme open_session) writer=$(new_id)
	in_session "$session" must 'BEGIN; INSERT INTO orders VALUES (-1)'
	in_tenant acme sql_start "$writer" 'INSERT INTO orders VALUES (0)'
	wait_until listed '.waiters == 1'

	# shellcheck disable=SC2016 # the backticks are Markdown's
	run -0 bash -euo pipefail -c "$(sed -n '/^```sh$/,/^```$/{/^```/!p}' "$ROOT/docs/insights.md")"
	assert_matches "$output" "$session +acme +[0-9]+ +idle_in_transaction.*held, 1 waiting"
	assert_contains "$output" $'plan   SCAN orders\n  advice CREATE INDEX orders_customer_idx ON orders(customer);'
	finish "$writer"
	assert_status 200

	in_tenant acme must "$slow"
	ctl 0 insights "$DATA" --tenant acme --json
	assert_jq 'map([.calls, .rows_read, .plan, .suggested_indexes])' \
		'[[1,2,"SEARCH orders USING COVERING INDEX orders_customer_idx (customer=?)",[]]]'
}

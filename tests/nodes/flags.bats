load ../lib/fixture
load nodes

setup() { start_nodes; }

@test "packed and elsewhere act only when they are true, and refuse other words" {
	http GET "/t/acme/admin/receipts?packed=true"
	assert_json '.receipts[0] | type' string
	http GET "/t/acme/admin/receipts?packed=false"
	assert_json '.receipts[0].query_id' "$WRITTEN"
	http GET "/t/acme/admin/receipts?packed=no"
	assert_status 400

	move a b
	http GET "/admin/tenants?elsewhere=true"
	assert_json 'map(.name)' '["acme","default"]'
	http GET "/admin/tenants?elsewhere=false"
	assert_json 'map(.name)' '["default"]'
	http GET "/admin/tenants?elsewhere=no"
	assert_status 400
}

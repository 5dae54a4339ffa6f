# Statements by cost: their text, figures, plans and advice.
load ../lib/fixture
load ../mgctl/helpers

@test "a statement's text holds no value, from any protocol, and nothing else holds SQL" {
	scenario statements.no_values
}

@test "lists of any length are one statement" {
	scenario statements.lists
}

@test "statements that run, time out or are killed are counted, with their plans" {
	scenario statements.stopped
}

@test "each advised index can be made, and ends the scan" {
	scenario statements.advice
}

@test "the plan and the advice leave out an index that the caller's rules keep from it" {
	scenario statements.scoped
}

@test "making a plan leaves no trace in a session" {
	scenario statements.no_trace
}

@test "a flood of new statements stays within bounds, and pushes out no costly one" {
	scenario statements.flood
}

# bats test_tags=plain
@test "when all tenants together have too much text, the least recently used lose theirs" {
	scenario statements.many_tenants
}

@test "no call is lost or counted twice, with new or with kept workers" {
	scenario statements.exact
}

@test "only a tenant's admins see its statements, and with insights=off nobody does" {
	create_tenant acme
	create_tenant other
	in_tenant acme must 'SELECT 1 AS of_acme'
	in_tenant other must 'SELECT 1 AS of_other'
	for role in read write monitor; do
		as_token "$(mgctl token create "$DATA" --tenant acme --role $role)" http GET /admin/insights
		assert_status 403
	done
	admin=$(mgctl token create "$DATA" --tenant acme --role admin)
	MG_TOKEN=$admin ctl 0 insights "$URL" --json
	assert_jq 'map(.sql)' '["SELECT ? AS of_acme"]'
	MG_TOKEN=$admin ctl 1 insights "$URL" --tenant other
	as_token "$admin" in_tenant other http GET /admin/insights
	assert_lacks "$BODY" of_other
	MG_TOKEN=$admin ctl 0 insights "$URL" --reset
	ctl 0 insights "$DATA" --json
	assert_jq 'map([.tenant, .sql])' '[["other","SELECT ? AS of_other"]]'

	mgctl tenant set "$DATA" other insights=off
	in_tenant other must 'CREATE TABLE t AS VALUES (1), (2)'
	prints '[]' mgctl insights "$DATA" --json
	ctl 0 usage "$DATA" --tenant other --json
	assert_jq 'map(.rows_written) | add' 2
}

@test "names in statements, plans and advice cannot act on a terminal" {
	name=$'"a\e[2J\u202eb"'
	must "CREATE TABLE $name (x)"
	must "SELECT * FROM $name WHERE x = 1"
	ctl 0 insights "$DATA"
	assert_contains "$output" 'SELECT * FROM "a\x1b[2J\u202eb" WHERE x = ?'
	assert_contains "$output" 'ON "a\x1b[2J\u202eb"(x);'
	assert_lacks "$output$(mgctl insights "$DATA" --json)" $'\e'
}

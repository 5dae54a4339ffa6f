# The tenant acme has the table t. Each helper acts on it, unless it is given another.

setup() {
	start_mgd
	cd "$BATS_TEST_TMPDIR" || return
	create_tenant acme '{"max_timeout": "7s"}'
	in_tenant acme must "CREATE TABLE t(n)"
}

# write SQL [MEMBERS]: leaves its query id in ID, and its epoch in EPOCH.
# shellcheck disable=SC2034 # for the tests
write() {
	ID=$(new_id)
	in_tenant acme must "$1" "{\"query_id\": \"$ID\"${2:+, $2}}"
	EPOCH=$(mgctl receipts "$DATA" "$ID" --json | jq -r '.receipts[0].last_commit_epoch_text')
}

# has ROWS [TENANT]
has() {
	assert_equal "$(in_tenant "${2:-acme}" scalar "SELECT ifnull(group_concat(n), 'none') FROM t")" "$1"
}

tenant() {
	mgctl tenant "$1" "$DATA" "${@:2}"
}

# as TOKEN VERB ARGUMENT...: the same, over TCP.
as() {
	MG_TOKEN=$1 mgctl tenant "$2" "$URL" "${@:3}"
}

tenants() {
	tenant list --json | jq -r '[.[].name] | join(" ")'
}

# Shared by the tests of tenants and of credentials.

export WORK=${BATS_TEST_TMPDIR-}

# tenant VERB [ARGUMENT]...: mgctl tenant, on the test's data directory.
tenant() {
	mgctl tenant "$1" "$DATA" "${@:2}"
}

# token TENANT [OPTION]...: prints a new token.
token() {
	mgctl token create "$DATA" --tenant "$@"
}

# value TENANT SQL: the first value of the first row, also with no mgd running.
value() {
	mgctl sql "$DATA" --tenant "$1" --format json "$2" | jq -r 'first(.[0][])'
}

# shop NAME [KEY=VALUE]...: a tenant whose orders hold 1000, 1250 and 2000 cents.
shop() {
	tenant create "$@" >/dev/null
	in_tenant "$1" must "CREATE TABLE orders(cents); INSERT INTO orders VALUES (1000), (1250), (2000)"
}

total() {
	value "$1" "SELECT sum(cents) FROM orders"
}

tenant_names() {
	tenant list --json "$@" | jq -r 'map(.name) | join(" ")'
}

# shown TENANT FILTER
shown() {
	tenant show "$1" --json | jq -rc "$2"
}

entries() {
	find "$1" -mindepth 1 -maxdepth 1 -printf '%f\n' 2>/dev/null | sort | xargs
}

# running ID [SQL]: starts a query that never ends, and waits until it runs.
running() {
	sql_start "$1" "${2:-$ENDLESS}"
	wait_for_state "$1" executing
}

# status_of COMMAND...: the HTTP status that it got.
status_of() {
	"$@" && echo "$HTTP_STATUS"
}

# undone_queries TENANT: the commits that mgctl receipts marks as undone by a restore.
undone_queries() {
	mgctl receipts "$DATA" --tenant "$1" --json | jq -r '[.. | select(.undone? == true).query_id] | join(" ")'
}

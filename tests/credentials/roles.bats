# The roles data, monitor and provision, and storing a credential's rules.
# shellcheck disable=SC2153 # the fixture sets DATA
load ../lib/fixture
load ../tenants/common

setup() {
	start_mgd
	shop acme
}

for_all() { mgctl token create "$DATA" --all-tenants "$@"; }

# as TOKEN ARGUMENT...: mgctl
as() { MG_TOKEN=$1 mgctl "${@:2}"; }

# open_routes TOKEN: those of all routes that do not answer it with 401 or 403.
open_routes() {
	local method path access
	"$BUILD/tests/list-routes" | while read -r method path access; do
		[[ $access == private ]] || continue
		[[ $(curl -qs -o /dev/null -w '%{http_code}' -X "$method" -H "Authorization: Bearer $1" \
			--json '{}' "$URL${path//[\{\}]/}") == 40[13] ]] || echo "$method $path"
	done | sort
}

@test "the role data changes rows and temporary tables, and nothing else" {
	data=$(token acme --role data)
	as_token "$data" must "BEGIN IMMEDIATE; UPDATE orders SET cents = cents + 1;
		CREATE TEMP TABLE t AS SELECT 7 AS n; INSERT INTO orders SELECT n FROM t; COMMIT"
	in_tenant acme must ANALYZE
	for sql in "DELETE FROM sqlite_stat1" "DROP TABLE orders" "CREATE TABLE t(x)" "ALTER TABLE orders ADD x" VACUUM ANALYZE \
		"CREATE INDEX i ON orders(cents)" "CREATE VIEW v AS SELECT 1" "DROP TABLE IF EXISTS absent" \
		"CREATE TRIGGER r AFTER INSERT ON orders BEGIN SELECT 1; END" "PRAGMA user_version = 1" \
		"PRAGMA ignore_check_constraints = ON; DELETE FROM orders"; do
		as_token "$data" sql "$sql"
		assert_json .error.code NOT_AUTHORIZED
	done
	assert_equal "$(total acme)" 4260
}

@test "a monitor sees figures and lists, and can neither read data nor change anything" {
	monitor=$(for_all --role monitor)
	id=$(new_id)
	in_tenant acme running "$id"
	assert_equal "$(as "$monitor" ps "$URL" --json | jq -r '.[].query_id')" "$id"
	assert_equal "$(as "$monitor" tenant list "$URL" --json | jq -r 'map(.name) | join(" ")')" "acme default"
	assert_equal "$(as "$monitor" receipts "$URL" --json | grep -c '"acme"')" 1
	http GET /admin/queries
	assert_contains "$BODY" RECURSIVE
	as_token "$monitor" http GET /admin/queries
	assert_equal "$(grep -c "$id" <<<"$BODY") $(grep -c RECURSIVE <<<"$BODY")" "1 0"
	as_token "$monitor" http GET /metrics
	assert_contains "$BODY" 'tenant="acme"'
	run -1 as "$monitor" sql "$URL" --tenant acme "SELECT * FROM orders"
	assert_contains "$output" "this credential has the role monitor"
	run open_routes "$monitor"
	assert_equal "$(xargs -d '\n' printf '%s, ' <<<"$output")" \
		"GET /admin/archive, GET /admin/drain, GET /admin/queries, GET /admin/receipts, GET /admin/sessions, \
GET /admin/status, GET /admin/tenants, GET /admin/tenants/{name}, GET /admin/usage, GET /capabilities, \
GET /metrics, GET /queries, "
	in_tenant acme has_state "$id" executing

	own=$(token default --role monitor)
	assert_equal "$(as "$own" ps "$URL" --json | jq length)" 0
	assert_equal "$(as "$own" tenant list "$URL" --json | jq -r '.[].name')" default
	assert_equal "$(status_of as_token "$own" http GET /metrics)" 403
}

@test "provision makes and migrates tenants and makes their tokens, and no more" {
	signup=$(for_all --role provision --max-timeout 20s)
	mkdir "$WORK/m" && echo "CREATE TABLE t(x);" >"$WORK/m/1_t.sql"
	as "$signup" tenant create "$URL" new max_db_size=1MiB --migrations "$WORK/m"
	echo "INSERT INTO t VALUES (5);" >"$WORK/m/2_row.sql"
	as "$signup" migrate up "$URL" "$WORK/m" --tenant new --dry-run
	as "$signup" migrate up "$URL" "$WORK/m" --tenant new
	made=$(as "$signup" token create "$URL" --tenant new --role data --name web)
	assert_equal "$(as_token "$made" scalar "SELECT x FROM t")" 5

	for terms in "--tenant new --role admin" "--tenant new --role provision" \
		"--tenant new --role monitor" "--all-tenants --role read"; do
		read -ra words <<<"$terms"
		run -1 as "$signup" token create "$URL" "${words[@]}"
		assert_contains "$output" "only tokens for one tenant"
	done
	admin=$(token new --role admin)
	assert_equal "$(as "$signup" token list "$URL" --json | jq -c 'map([.name, .max_timeout_ms])')" '[["web",20000]]'
	run -1 as "$signup" token revoke "$URL" "$admin"
	run -1 as "$signup" token revoke "$URL" "$ADMIN_TOKEN"
	as "$signup" token revoke "$URL" web
	assert_equal "$(open_routes "$signup" | grep -v /admin/migrations/ | xargs -d '\n' printf '%s, ')" \
		"DELETE /admin/tokens/{id}, DELETE /sessions/{id}, GET /admin/tenants, GET /admin/tenants/{name}, \
GET /admin/tokens, GET /capabilities, GET /queries, GET /queries/{id}, POST /admin/tenants, \
POST /admin/tokens, POST /queries/{id}/cancel, POST /sessions, "
	# A dry run needs a session, in which nothing but migrations runs.
	as_token "$signup" http POST /t/new/sessions
	assert_contains "$(curl -qs -H "Authorization: Bearer $signup" -H "X-Session-ID: $(json .session_id)" \
		--json '{"sql": "SELECT 1"}' "$URL/t/new/sql")" "this credential has the role provision"

	own=$(token acme --role provision)
	run -1 as "$own" tenant create "$URL" other
	run -1 as "$own" token create "$URL" --tenant new
	assert_contains "$output" "no such tenant"
}

@test "migrating with a credential that may not says which role it takes" {
	mkdir "$WORK/m" && echo "CREATE TABLE t(x);" >"$WORK/m/1_t.sql"
	run -1 as "$(token acme)" migrate up "$URL" "$WORK/m" --tenant acme
	assert_contains "$output" "this credential has the role write"
	assert_contains "$output" "migrating needs a credential with the role provision or admin"
}

@test "rules are listed, outlast a restart and a new password, and are checked when they are made" {
	echo "first secret" | mgctl user create "$DATA" ann --tenant acme --allow orders --deny orders.cents
	echo "second secret" | mgctl user passwd "$DATA" ann
	crash_mgd
	start_mgd
	assert_equal "$(mgctl user list "$DATA" --json | jq -c 'map([.allow, .deny])')" '[[["orders"],["orders.cents"]]]'
	assert_contains "$(curl -qs -u "ann:second secret" --json '{"sql": "SELECT cents FROM orders"}' "$URL/sql")" \
		"may not use the column orders.cents"
	for rule in "" a. .a a.b.c a,b 'a.*' '"a' " a" $'a\n+b' "$(printf 'x%.0s' {1..256})"; do
		run -1 token acme --deny "$rule"
		assert_contains "$output" "give one TABLE or TABLE.COLUMN"
	done
	for role in admin monitor provision; do
		run -1 token acme --role "$role" --deny orders
		assert_contains "$output" "need the role read, data or write"
	done
	for terms in '"allow": []' '"deny": "orders"' '"deny": [1]' "\"deny\": $(jq -nc '[range(2000) | "t\(.)"]')"; do
		assert_equal "$(status_of http POST /admin/tokens "{\"tenant\": \"acme\", $terms}")" 400
	done
}

@test "a rule that names nothing is pointed out when its credential is made" {
	run -0 --separate-stderr token acme --deny ORDERS.Cents --deny order --deny orders.cent --allow orders --allow x.y
	assert_equal "${output:0:3}" mg_
	# shellcheck disable=SC2154 # run sets it
	assert_equal "$stderr" "\
mgctl: warning: --deny order: tenant acme has no such table; until it has, the credential can run no query
mgctl: warning: --deny orders.cent: tenant acme has no such column; until it has, the credential may not use that table
mgctl: warning: --allow x.y: tenant acme has no such table; until it has, the rule allows nothing"
	run -0 mgctl user create "$DATA" ann --tenant acme --deny order <<<"a secret"
	assert_contains "$output" "warning: --deny order:"
}

@test "a catalog of version 2 is brought up to date, with its credentials" {
	old=$(token acme --max-running 2)
	crash_mgd
	sqlite3 "$DATA/catalog.sqlite" "ALTER TABLE credentials DROP rules; PRAGMA user_version = 2;
		ALTER TABLE tenants DROP expires_at_ms; ALTER TABLE tenants DROP parent; ALTER TABLE restores DROP position"
	start_mgd
	assert_equal "$(as_token "$old" scalar "SELECT sum(cents) FROM orders")" 4250
	as_token "$(token acme --deny orders)" sql "SELECT 1 FROM orders"
	assert_json .error.code NOT_AUTHORIZED
}

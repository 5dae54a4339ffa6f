load ../lib/fixture
load ../tenants/common

setup() {
	start_mgd
	shop acme
}

@test "a token acts on its tenant, within its role, and only its hash is stored" {
	writer=$(token acme)
	reader=$(token acme --role read)
	assert_matches "$writer" '^mg_[0-9a-f]{32}_[0-9a-f]{32}$'
	restart_mgd
	as_token "$writer" must "INSERT INTO orders VALUES (1)"
	assert_equal "$(as_token "$reader" scalar "SELECT sum(cents) FROM orders")" 4251
	as_token "$reader" sql "DELETE FROM orders"
	assert_error NOT_AUTHORIZED
	for path in /admin/{tenants,tokens,users,tenants/acme/backup} /metrics; do
		assert_equal "$(status_of as_token "$writer" http GET "$path")" 403 "$path"
	done
	not grep -rqaF "${writer:36}" "$DATA" "$LOG" <(mgctl token list "$DATA" --json)
}

@test "a token for all tenants picks one by its path, and is no admin" {
	all=$(mgctl token create "$DATA" --all-tenants)
	assert_equal "$(as_token "$all" in_tenant acme scalar "SELECT sum(cents) FROM orders")" 4250
	assert_equal "$(as_token "$all" scalar "SELECT count(*) FROM sqlite_schema")" 0
	assert_equal "$(status_of as_token "$all" http GET /admin/tenants)" 403
}

@test "anything but a whole, right credential is a bare 401, on the socket too" {
	secret=$(token acme)
	echo pw | mgctl user create "$DATA" bob --tenant acme
	for auth in "Bearer ${secret%?}" "Bearer ${secret}0" "Bearer ${secret:0:36}$(new_id)" Bearer \
		"$secret" "Basic $secret" "Bearer bob" "Basic Ym9i" "Basic" "Digest $secret"; do
		with_header "Authorization: $auth" anonymously http GET /queries
		assert_equal "$HTTP_STATUS:$BODY" 401: "$auth"
	done
	with_header "Authorization: bEaReR  $secret" anonymously must "SELECT 1"
	assert_equal "$(status_of anonymously http GET /queries)" 401
	assert_equal "$(status_of via_socket http GET /admin/tenants)" 200
	assert_equal "$(status_of as_token wrong via_socket http GET /admin/tenants)" 401
	assert_equal "$(status_of as_token "$secret" via_socket http GET /admin/tenants)" 403
}

@test "terms that are missing, misspelt or out of range make no token" {
	run -2 mgctl token create "$DATA"
	run -2 token acme --all-tenants
	run -1 token nobody
	for terms in '"max_timeout":5' '"role":"root"' '"max_timeout_ms":0' '"expires_in_ms":1e400' \
		'"max_output_rows":"5"' '"all_tenants":true' '"name":"a\nb"' '"name":"x by=ops"' '"name":""'; do
		http POST /admin/tokens "{\"tenant\":\"acme\",$terms}"
		assert_status 400
	done
	assert_equal "$(status_of http POST /admin/tokens '{}')" 400
	assert_equal "$(mgctl token list "$DATA" --json | jq -c 'map(.name)')" '["admin.token"]'
}

@test "a token's budgets hold whatever its requests ask" {
	secret=$(token acme --max-timeout 40ms)
	as_token "$secret" sql "$ENDLESS" '{"timeout_ms": 100000}'
	assert_error DEADLINE_EXCEEDED
	assert_header X-Mudguard-Timeout-Ms 40
	as_token "$(token acme --max-output-rows 2)" sql "SELECT * FROM orders" '{"max_output_rows": 9}'
	assert_error RESULT_LIMIT_EXCEEDED
}

@test "a migration lifts no token's timeout, in its session or outside" {
	admin=$(token acme --name app --role admin --max-timeout 20s)
	as_token "$admin" http POST /admin/migrations/read '{}'
	assert_header X-Mudguard-Timeout-Ms 20000
	session=$(as_token "$admin" open_session)
	as_token "$admin" in_session "$session" http POST /admin/migrations/read '{}'
	assert_status 200
	as_token "$admin" in_session "$session" must "SELECT 1"
	assert_header X-Mudguard-Timeout-Ms 20000
	as_token "$(token acme --name app)" in_session "$session" must "SELECT 1"
	assert_header X-Mudguard-Timeout-Ms 30000
}

@test "revoking ends a token's queries and sessions at once, and nobody else's" {
	secret=$(token acme)
	session=$(as_token "$secret" open_session)
	as_token "$secret" in_session "$session" must "BEGIN; DELETE FROM orders"
	mine=$(new_id)
	as_token "$secret" running "$mine"
	other=$(new_id)
	in_tenant acme running "$other"
	mgctl token revoke "$DATA" "$secret"
	has_state "$mine" cancelled
	has_state "$other" executing
	assert_equal "$(status_of as_token "$secret" sql "SELECT 1")" 401
	in_tenant acme must "INSERT INTO orders VALUES (1)"
	assert_equal "$(total acme) $(shown acme .sessions)" "4251 0"
	crash_mgd
	start_mgd
	assert_equal "$(status_of as_token "$secret" sql "SELECT 1")" 401
}

@test "expiry ends a token's query, and a long expired token leaves the list" {
	secret=$(token acme --expires 1s)
	as_token "$secret" sql "$ENDLESS"
	[[ $HTTP_STATUS == 401 ]] || assert_error QUERY_CANCELLED # 401 if the machine was that slow
	assert_equal "$(status_of as_token "$secret" sql "SELECT 1")" 401
	assert_equal "$(mgctl token list "$DATA" --tenant acme --json | jq -c 'map(.expired)')" "[true]"
	stop_mgd
	sqlite3 "$DATA/catalog.sqlite" "UPDATE credentials SET expires_at_ms = 1"
	start_mgd
	wait_until prints 0 sqlite3 "$DATA/catalog.sqlite" "SELECT count(*) FROM credentials"
	assert_equal "$(mgctl token list "$DATA" --tenant acme --json)" "[]"
}

@test "tokens of one name and scope are one owner, so they can be rotated" {
	old=$(token acme --name web)
	as_token "$old" must "INSERT INTO orders VALUES (1)"
	id=$QUERY_ID
	new=$(token acme --name web)
	run -1 mgctl token revoke "$DATA" web
	assert_contains "$output" "fits 2 tokens"
	mgctl token revoke "$DATA" "${old:3:8}"
	restart_mgd
	assert_equal "$(status_of as_token "$new" query_status "$id")" 200
	for stranger in "$(token acme --name cron)" "$(token acme)" \
		"$(mgctl token create "$DATA" --all-tenants --name web)"; do
		assert_equal "$(status_of as_token "$stranger" query_status "$id")" 404
	done
}

@test "admin.token is private and lasting; removing or revoking it makes a new one at the next start" {
	first=$ADMIN_TOKEN
	assert_equal "$(stat -c %a "$DATA/admin.token")" 600
	restart_mgd
	assert_equal "$ADMIN_TOKEN" "$first"
	rm "$DATA/admin.token"
	restart_mgd
	assert_equal "$(status_of as_token "$first" http GET /queries) $(status_of http GET /queries)" "401 200"
	second=$ADMIN_TOKEN
	mgctl token revoke "$DATA" "$second"
	assert_equal "$(status_of http GET /queries)" 401
	restart_mgd
	assert_equal "$(status_of as_token "$second" http GET /queries) $(status_of http GET /queries)" "401 200"
	stop_mgd
	echo short >"$DATA/admin.token"
	run -1 timeout 30 mgd "$DATA" --listen 127.0.0.1:0
	assert_contains "$output" "admin.token must hold one token"
}

@test "a reload takes the token that admin.token holds now, and ends the one before" {
	local own=an-operators-own-token-of-over-32-characters
	mgctl reload "$DATA"
	must "SELECT 1"
	echo short >"$DATA/admin.token"
	run -1 mgctl reload "$DATA"
	assert_contains "$output" "admin.token must hold"
	must "SELECT 1"
	echo "$own" >"$DATA/admin.token"
	mgctl reload "$DATA"
	assert_equal "$(status_of sql "SELECT 1")" 401
	as_token "$own" must "SELECT 1"
	rm "$DATA/admin.token"
	mgctl reload "$DATA"
	assert_equal "$(status_of as_token "$own" sql "SELECT 1")" 401
	as_token "$(<"$DATA/admin.token")" must "SELECT 1"
}

load ../lib/fixture
load ../tenants/common

setup() {
	start_mgd
	shop acme
	shop rival
	ADMIN=$(token acme --role admin)
}

@test "another's tenant answers exactly like one that does not exist" {
	for call in "POST /t/@/sql" "POST /t/@/sessions" "GET /t/@/capabilities" "GET /admin/tenants/@" \
		"PATCH /admin/tenants/@" "DELETE /admin/tenants/@" "POST /admin/tenants/@/suspend" \
		"GET /admin/tenants/@/backup" "POST /admin/tenants/@/vacuum" "POST /admin/tenants/@/check" \
		"POST /admin/tenants/@/clone" "POST /admin/tenants/@/rewind" "POST /admin/tenants/@/verify" \
		"GET /admin/archive?tenant=@" "GET /admin/tokens?tenant=@"; do
		read -r method path <<<"$call"
		as_token "$ADMIN" http "$method" "${path/@/ghost}"
		absent=$BODY
		as_token "$ADMIN" http "$method" "${path/@/rival}"
		assert_equal "$HTTP_STATUS ${BODY//rival/ghost}" "404 $absent" "$call"
	done
	assert_equal "$(status_of as_token "$ADMIN" http POST /admin/tokens '{"tenant":"rival"}')" 404
	as_token "$ADMIN" http GET /admin/tenants
	assert_json 'map(.name)' '["acme"]'
}

@test "others' queries, sessions and cursors answer 404" {
	owner=$(token acme) neighbour=$(token acme) foreign=$(token rival --role admin)
	session=$(as_token "$owner" open_session)
	as_token "$owner" must "SELECT cents FROM orders" \
		'{"pagination": {"projection": ["cents"], "page_size_rows": 1}}'
	cursor="{\"cursor\":\"$(json .next_cursor)\"}"
	id=$(new_id)
	as_token "$owner" running "$id"
	for other in "$neighbour" "$foreign"; do
		assert_equal "$(status_of as_token "$other" query_status "$id")" 404
		# In another tenant it is an id that has not arrived.
		[[ $other == "$foreign" ]] && expected=202 || expected=404
		assert_equal "$(status_of as_token "$other" cancel_query "$id")" "$expected"
		as_token "$other" http GET /queries
		assert_body "[]"
	done
	for other in "$neighbour" "$foreign" "$ADMIN" "$ADMIN_TOKEN"; do
		assert_equal "$(status_of as_token "$other" in_session "$session" sql "SELECT 1")" 404
		assert_equal "$(status_of as_token "$other" http DELETE "/sessions/$session")" 404
		assert_equal "$(status_of as_token "$other" http POST /sql/continue "$cursor")" 404
	done
	as_token "$owner" in_session "$session" must "SELECT 1"
	assert_equal "$(status_of as_token "$owner" http POST /sql/continue "$cursor")" 200
	as_token "$ADMIN" has_state "$id" executing
	assert_equal "$(status_of as_token "$ADMIN" cancel_query "$id")" 202
}

@test "a tenant's admin looks after its tenant, but cannot change its limits or its state" {
	own() { MG_TOKEN=$ADMIN mgctl tenant "$1" "$URL" "${@:2}"; }
	own show acme
	own vacuum acme
	own check acme
	own backup acme "$WORK/copy"
	for command in "set acme max_memory=1GiB" "suspend acme" "resume acme" "drop acme --yes" \
		"restore acme $WORK/copy --yes" "create new" "import new $WORK/copy"; do
		read -ra words <<<"$command"
		run -1 own "${words[@]}"
		assert_matches "$output" "only an admin of all tenants|403"
	done
	assert_equal "$(status_of as_token "$ADMIN" http GET /metrics)" 403
	tenant suspend acme
	run -1 own vacuum acme
	assert_contains "$output" suspended
	assert_equal "$(tenant_names) $(shown acme .overrides)" "acme default rival {}"
}

@test "a tenant's admin manages its own credentials, and sees no others" {
	foreign=$(token rival)
	echo pw | mgctl user create "$DATA" eve --tenant rival
	as_token "$ADMIN" http POST /admin/tokens '{"role":"read"}'
	assert_json '[.tenant, .role]' '["acme","read"]'
	made=$(json .id)
	as_token "$ADMIN" http GET /admin/tokens
	assert_json 'map(.tenant)' '["acme","acme"]'
	as_token "$ADMIN" http GET /admin/users
	assert_body "[]"
	for call in "DELETE /admin/tokens/${foreign:3:32}" "DELETE /admin/tokens/${ADMIN_TOKEN:3:32}" \
		"DELETE /admin/users/eve" "POST /admin/users/eve/password"; do
		assert_equal "$(status_of as_token "$ADMIN" http "${call% *}" "${call#* }" '{"password":null}')" 404
	done
	assert_equal "$(status_of as_token "$ADMIN" http POST /admin/tokens '{"all_tenants":true}')" 403
	assert_equal "$(status_of as_token "$ADMIN" http DELETE "/admin/tokens/$made")" 200
}

@test "an admin with a budget cannot hand out, or take over, more than it has" {
	http POST /admin/tokens '{"tenant":"acme","role":"admin","max_timeout_ms":5000,
		"max_output_rows":10,"expires_in_ms":3600000}'
	bounded=$(json .token) expiry=$(json .expires_at_ms)
	as_token "$bounded" http POST /admin/tokens '{"max_output_rows":3}'
	assert_json '[.max_timeout_ms, .max_output_rows, .expires_at_ms]' "[5000,3,$expiry]"
	for terms in '"max_timeout_ms":5001' '"max_output_rows":11' '"expires_in_ms":7200000'; do
		assert_equal "$(status_of as_token "$bounded" http POST /admin/tokens "{$terms}")" 403
	done
	echo pw | mgctl user create "$DATA" unbounded --tenant acme
	as_token "$bounded" http POST /admin/users/unbounded/password '{"password":"mine"}'
	assert_status 403
}

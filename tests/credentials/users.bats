load ../lib/fixture
load ../tenants/common

setup() {
	start_mgd
	shop acme
	echo "first secret" | mgctl user create "$DATA" bob --tenant acme
}

login() {
	status_of as_user "$1" "$2" http GET /queries
}

@test "a user logs in with Basic, and only an Argon2id hash is stored" {
	printf 'pä:ss\r\n' | mgctl user create "$DATA" "zoë b" --tenant acme --role read
	restart_mgd
	assert_equal "$(MG_USER="zoë b" MG_PASSWORD=pä:ss mgctl sql "$URL" --format json \
		"SELECT sum(cents) n FROM orders" | jq '.[0].n')" 4250
	as_user "zoë b" pä:ss sql "DELETE FROM orders"
	assert_error NOT_AUTHORIZED
	assert_equal "$(login "zoë b" pä) $(login bob pä:ss) $(login nobody pä:ss)" "401 401 401"
	assert_equal "$(sqlite3 "$DATA/catalog.sqlite" "SELECT DISTINCT substr(hash, 1, 10) FROM credentials")" \
		"\$argon2id\$"
	not grep -rqaF "first secret" "$DATA" "$LOG"
	assert_lacks "$(mgctl user list "$DATA" --json)" argon
	mgctl user drop "$DATA" "zoë b"
	assert_equal "$(mgctl user list "$DATA" --json | jq -c 'map([.name, .tenant, .role])')" '[["bob","acme","write"]]'
}

@test "a user needs a free, plain name and a password that is not an argument" {
	run -1 mgctl user create "$DATA" bob --tenant default <<<other
	assert_contains "$output" "is taken"
	run -1 mgctl user create "$DATA" a:b --tenant acme <<<pw
	run -1 mgctl user create "$DATA" eve --tenant acme </dev/null
	run -1 mgctl user create "$DATA" eve --tenant acme <<<"$(printf 'x%.0s' {1..2000})"
	assert_contains "$output" "1 to 1024 bytes"
	run -2 mgctl user create "$DATA" eve pw --tenant acme
	run -1 mgctl user passwd "$DATA" eve <<<pw
	assert_equal "$(login bob "first secret")" 200
}

@test "a new password ends the old one's queries and its place in the cache, and keeps the owner" {
	id=$(new_id)
	as_user bob "first secret" running "$id"
	echo second | mgctl user passwd "$DATA" bob
	assert_equal "$(login bob "first secret")" 401
	as_user bob second query_status "$id"
	assert_json .state cancelled
}

@test "dropping a user ends its queries, and one made again is a new owner" {
	id=$(new_id)
	as_user bob "first secret" running "$id"
	mgctl user drop "$DATA" bob
	has_state "$id" cancelled
	assert_equal "$(login bob "first secret")" 401
	echo "first secret" | mgctl user create "$DATA" bob --tenant acme
	assert_equal "$(status_of as_user bob "first secret" query_status "$id")" 404
}

@test "while wrong passwords fill the queue, tokens and known passwords are answered" {
	echo other | mgctl user create "$DATA" carol --tenant acme
	scenario passwords.flood
}

@test "a prompt asks twice and shows no password, and drop asks first" {
	scenario passwords.terminal
	assert_equal "$(login bob typed) $(tenant_names)" "200 acme"
}

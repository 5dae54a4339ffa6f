load ../lib/fixture
load ../tenants/common

certificate() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj "/CN=$1" \
		-addext subjectAltName=IP:127.0.0.1 -keyout "$WORK/$1.key" -out "$WORK/$1.pem" 2>/dev/null
}

setup() {
	certificate server
}

@test "with tls_cert and tls_key, the port speaks only TLS, and mgctl checks the certificate" {
	start_mgd --set "tls_cert=$WORK/server.pem" --set "tls_key=$WORK/server.key"
	assert_matches "$URL" ^https://
	export MG_TOKEN=$ADMIN_TOKEN MG_CA_FILE=$WORK/server.pem
	mgctl sql "$URL" "CREATE TABLE orders AS SELECT 7 AS cents, zeroblob(300000)"
	mgctl tenant backup "$URL" default "$WORK/copy"
	mgctl tenant import "$URL" twin "$WORK/copy"
	assert_equal "$(total twin)" 7
	certificate stranger
	MG_CA_FILE=$WORK/stranger.pem run -1 mgctl tenant create "$URL" acme
	assert_contains "$output" certificate
	assert_equal "$(URL=${URL/https/http} status_of http GET /health)" 000
}

@test "a key that is missing, or is not the certificate's, stops mgd from starting" {
	certificate stranger
	for key in missing stranger; do
		run -1 timeout 30 mgd "$DATA" --listen 127.0.0.1:0 \
			--set "tls_cert=$WORK/server.pem" --set "tls_key=$WORK/$key.key"
		assert_contains "$output" tls_key
	done
}

# trusts NAME: whether a new connection is served that certificate.
trusts() {
	curl -q --silent --fail --noproxy '*' --cacert "$WORK/$1.pem" "$URL/health" >/dev/null
}

@test "a reload takes renewed files, and connections that are open go on" {
	start_mgd --set "tls_cert=$WORK/server.pem" --set "tls_key=$WORK/server.key"
	cp "$WORK/server.pem" "$WORK/old.pem"
	id=$(new_id)
	http_start open POST /sql "$(sql_body "$ENDLESS" "{\"query_id\": \"$id\"}")" --cacert "$WORK/old.pem"
	via_socket wait_for_state "$id" executing
	certificate server
	mgctl reload "$DATA"
	trusts server
	run ! trusts old
	via_socket cancel_query "$id"
	finish open
	assert_error QUERY_CANCELLED
}

@test "a reload that cannot use the files says why, and changes nothing" {
	start_mgd --set "tls_cert=$WORK/server.pem" --set "tls_key=$WORK/server.key"
	certificate stranger
	: >"$WORK/empty"
	refused() {
		via_socket http POST /admin/reload "{\"max_queued\": 5, $1}"
		assert_status 400
		assert_contains "$BODY" "$2"
	}
	refused "\"tls_key\": \"$WORK/stranger.key\"" "not a PEM pair"
	refused "\"tls_cert\": \"$WORK/empty\"" "not a PEM pair"
	refused "\"tls_cert\": \"$WORK/missing\"" "could not read tls_cert"
	refused '"tls_cert": "none", "tls_key": "none"' "turning TLS off"
	trusts server
	via_socket http GET /admin/status
	assert_json '[.settings.max_queued, .settings.tls_cert]' "[\"1024\",\"$WORK/server.pem\"]"
}

@test "a reload does not claim to have turned TLS on" {
	start_mgd
	http POST /admin/reload "{\"tls_cert\": \"$WORK/server.pem\", \"tls_key\": \"$WORK/server.key\"}"
	assert_status 400
	assert_contains "$BODY" "needs a restart"
}

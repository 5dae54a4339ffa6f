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

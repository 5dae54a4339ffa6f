# Calls to mgd. Every exchange is recorded, and teardown holds them all against conformance.py,
# including those made in a subshell or in the background. A call sets:
#	HTTP_STATUS  000 if no answer came      BODY      as text; empty if it holds a NUL
#	QUERY_ID     from the response header   BODY_FILE the exact bytes
#	CURL_STATUS  0 unless the transfer broke
# shellcheck disable=SC2034 # the variables are for the tests

# Never ends, gives no row, and reaches the worker's periodic check.
ENDLESS='WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c'
# Spends minutes inside one function call, where only killing the worker stops it.
STUCK="SELECT printf('%.*c', 4000000, 'a') LIKE '%' || printf('%.*c', 40000, 'a') || 'b'"

# These change who calls, and how. They nest: as_token "$token" in_tenant acme sql "SELECT 1"
# Without them a call goes over TCP with the admin token.
as_token() { CALL_AUTH="Bearer $1" "${@:2}"; }
as_user() { CALL_AUTH="Basic $(printf %s "$1:$2" | base64 -w0)" "${@:3}"; }
anonymously() { CALL_AUTH='' "$@"; }
via_socket() { CALL_SOCKET=1 CALL_AUTH=${CALL_AUTH-} "$@"; }
in_tenant() { CALL_PREFIX=/t/$1 "${@:2}"; }
in_session() { with_header "X-Session-ID: $1" "${@:2}"; }
with_header() { CALL_HEADERS=${CALL_HEADERS-}$1$'\n' "${@:2}"; }

new_id() {
	printf '%08x' "$SRANDOM" "$SRANDOM" "$SRANDOM" "$SRANDOM"
}

# http METHOD PATH [BODY|@FILE [CURL OPTION]...]: succeeds whatever the answer is.
http() {
	local - && set +T
	local record=$RESPONSES/${EPOCHREALTIME/./}-$BASHPID
	send_request "$record" "$@"
	read_response "$record"
}

# sql SQL|@FILE [OPTIONS]: OPTIONS is a JSON object of further keys, as in '{"timeout_ms": 50}'.
sql() {
	local - && set +T
	http POST /sql "$(sql_body "$@")"
}

# must SQL [OPTIONS]: the same, and it must succeed.
must() {
	local - && set +T
	sql "$@" && assert_status 200
}

# rows SQL [OPTIONS]: prints the body of a query that must succeed.
rows() {
	must "$@" && printf '%s\n' "$BODY"
}

# scalar SQL [OPTIONS]: prints the first value of the first row.
scalar() {
	must "$@" || return
	if [[ $BODY =~ ^\[\{\"[^\"\\]*\":(-?[0-9]+)[,}] ]]; then
		echo "${BASH_REMATCH[1]}" # jq would round it
	else
		jq -r 'first(.[0][])' "$BODY_FILE"
	fi
}

query_status() { http GET "/queries/$1"; }
cancel_query() { http POST "/queries/$1/cancel"; }

# open_session: prints its id.
open_session() {
	http POST /sessions && assert_status 200 && json .session_id
}

# http_start NAME METHOD PATH [BODY...]: a call in the background. NAME is any word.
http_start() {
	send_request "$RESPONSES/$1" "${@:2}" 3>&- 4>&- &
	echo "$!" >"$RESPONSES/$1.pid"
}

# sql_start ID SQL [OPTIONS]: a query with that id in the background; ID is also its NAME.
sql_start() {
	local body
	body=$(sql_body "${@:2}")
	http_start "$1" POST /sql "{\"query_id\":\"$1\",${body#\{}"
}

# finish NAME: waits for a background call, and makes its response the current one.
finish() {
	wait "$(<"$RESPONSES/$1.pid")" || true
	read_response "$RESPONSES/$1"
}

# hang_up NAME: closes the connection of a background call.
hang_up() {
	local pid
	pid=$(<"$RESPONSES/$1.pid")
	kill_tree "$pid"
	wait "$pid" 2>/dev/null || true
}

# wait_for_state ID STATE: afterwards the status is the current response. STATE may be a|b.
wait_for_state() {
	wait_until has_state "$@"
}

wait_for_end() {
	wait_for_state "$1" 'completed|failed|cancelled'
}

has_state() {
	query_status "$1" && assert_matches "$BODY" "\"state\": ?\"($2)\""
}

# worker_of ID: prints the pid of a live query's worker.
worker_of() {
	http GET /queries && jq -e --arg id "$1" '.[] | select(.query_id == $id) | .pid' "$BODY_FILE"
}

# json FILTER: applies jq to the current body. Strings come raw, all else compact.
json() {
	jq -rc "$1" "$BODY_FILE"
}

# header NAME: of the current response; nothing if it is absent.
header() {
	local name value
	while IFS=$': \r' read -r name value; do
		[[ ${name,,} != "${1,,}" ]] || printf '%s\n' "${value%$'\r'}"
	done <"${BODY_FILE%.body}.head"
}

# The current body, shortened to its error if it has one.
summary() {
	if [[ ${BODY:0:4000} =~ \"error\":.* ]]; then echo "${BASH_REMATCH[0]}"; else echo "${BODY:0:2000}"; fi
}

assert_status() {
	[[ $HTTP_STATUS == "$1" ]] || assert_equal "$HTTP_STATUS" "$1" "HTTP status, with: $(summary)"
}

assert_body() {
	assert_equal "$BODY" "$1" "the body, with HTTP status $HTTP_STATUS"
}

# assert_json FILTER EXPECTED
assert_json() {
	local - && set +T
	assert_equal "$(json "$1")" "$2" "$1 of: ${BODY:0:2000}"
}

# assert_header NAME EXPECTED
assert_header() {
	assert_equal "$(header "$1")" "$2" "header $1"
}

# assert_error CODE [PART OF THE MESSAGE]: the checker knows the HTTP status that goes with it.
assert_error() {
	[[ $BODY == *"\"error\":{\"code\":\"$1\""* ]] ||
		fail "expected the error $1" "got HTTP $HTTP_STATUS: $(summary)" || return
	[[ $# -eq 1 ]] || assert_contains "$(json .error.message)" "$2"
}

# json_string TEXT: as a JSON string. Bytes that are not UTF-8 pass through.
json_string() {
	local LC_ALL=C text=$1
	if [[ ${#text} -gt 4096 || $text == *[$'\x01'-$'\x08\x0b'-$'\x1f']* ]]; then
		printf %s "$text" | jq -Rs .
		return
	fi
	text=${text//\\/\\\\}
	text=${text//\"/\\\"}
	text=${text//$'\n'/\\n}
	printf '"%s"' "${text//$'\t'/\\t}"
}

sql_body() {
	local options=${2-}
	printf '{"sql":'
	if [[ $1 == @* ]]; then jq -Rs . "${1#@}"; else json_string "$1"; fi
	if [[ $options == *:* ]]; then printf ',%s' "${options#*\{}"; else printf '}'; fi
}

# send_request RECORD METHOD PATH [BODY [CURL OPTION]...]
send_request() {
	local record=$1 method=$2 path=${CALL_PREFIX-}$3 body=${4-} base=${URL-} code=0
	local auth=${CALL_AUTH-Bearer ${ADMIN_TOKEN-}} headers=${CALL_HEADERS-} options=("${@:5}")

	[[ -z $auth ]] || headers+="Authorization: $auth"$'\n'
	if [[ -n ${CALL_SOCKET-} ]]; then
		options+=(--unix-socket "$DATA/mgd.sock")
		base=http://localhost
	fi
	if [[ -n $body ]]; then
		[[ ${headers,,} == *content-type:* ]] || headers+=$'Content-Type: application/json\n'
		if [[ $body == @* ]]; then
			ln -s "$(realpath "${body#@}")" "$record.sent"
		else
			printf %s "$body" >"$record.sent"
		fi
		options+=(--data-binary "@$record.sent")
	fi
	printf '%sExpect:\n' "$headers" >"$record.headers"
	: >"$record.head"
	: >"$record.body"
	curl -q --silent --globoff --path-as-is --noproxy '*' --max-time 100 --request "$method" \
		--header "@$record.headers" --dump-header "$record.head" --output "$record.body" \
		"${options[@]}" "$base$path" || code=$?
	echo "$code $method $path" >"$record.done"
}

read_response() {
	local head
	BODY_FILE=$1.body HTTP_STATUS=000 QUERY_ID='' BODY=''
	read -r CURL_STATUS _ <"$1.done"
	IFS= read -rd '' head <"$1.head" || true
	if IFS= read -rd '' BODY <"$BODY_FILE"; then BODY=''; fi
	[[ $BODY != *$'\n' ]] || BODY=${BODY:0:-1}
	[[ ! $head =~ .*HTTP/1\.[01]\ ([0-9]{3}) ]] || HTTP_STATUS=${BASH_REMATCH[1]}
	[[ ! ${head,,} =~ x-mongreldb-query-id:\ ([0-9a-f]+) ]] || QUERY_ID=${BASH_REMATCH[1]}
}

check_responses() {
	! compgen -G "$RESPONSES/*.done" >/dev/null ||
		/usr/bin/python3 -S -c 'import conformance; conformance.main()' "$RESPONSES"
}

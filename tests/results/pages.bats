load ../lib/fixture
load results

# first_page SQL PAGINATION [FURTHER MEMBERS]
first_page() {
	sql "$1" "{\"pagination\": {$2}${3:+, $3}}"
}

page_at() {
	http POST /sql/continue "{\"cursor\": \"$1\"}"
}

# Sets CURSOR to the second page of five numbers, two to a page.
open_cursor() {
	first_page "$(series 5) SELECT n FROM c" '"projection": ["n"], "page_size_rows": 2'
	assert_status 200
	CURSOR=$(json .next_cursor)
}

@test "pages hold the projected columns, and follow one another" {
	first_page "$(series 5) SELECT n AS id, 'x' AS other, NULL AS gap FROM c" \
		'"projection": ["gap", "id"], "page_size_rows": 3'
	assert_json .rows '[{"gap":null,"id":1},{"gap":null,"id":2},{"gap":null,"id":3}]'
	assert_json '.page | [.offset, .total_rows, .byte_count, .estimated_tokens]' '[0,5,61,16]'
	assert_json '.page.limits | [.rows, .bytes, .tokens]' '[3,1048576,262144]'
	page_at "$(json .next_cursor)"
	assert_json '[.rows[].id, .page.offset, .next_cursor]' '[4,5,3,null]'
}

@test "an empty result is one page" {
	first_page 'SELECT 1 AS n WHERE 0' '"projection": ["n"], "page_size_rows": 1'
	assert_json '[.rows, .next_cursor, .page.byte_count, .page.total_rows]' '[[],null,2,0]'
}

@test "a page takes rows while its byte and token limits hold" {
	local select options='"projection": ["n"], "page_size_rows": 9'
	select="$(series 5) SELECT n FROM c"

	first_page "$select" "$options"', "max_page_bytes": 25'
	assert_json '.page | [.row_count, .byte_count]' '[3,25]'
	first_page "$select" "$options"', "max_page_bytes": 24'
	assert_json '.page | [.row_count, .byte_count]' '[2,17]'
	first_page "$select" "$options"', "max_page_tokens": 5'
	assert_json '.page | [.row_count, .estimated_tokens]' '[2,5]'
	first_page "$select" "$options"', "max_page_bytes": 9'
	assert_json .page.row_count 1
	first_page "$select" "$options"', "max_page_bytes": 8'
	assert_error RESULT_LIMIT_EXCEEDED max_page_bytes
	first_page "$select" "$options"', "max_page_tokens": 2'
	assert_error RESULT_LIMIT_EXCEEDED max_page_tokens
}

@test "the output limits apply to the whole result" {
	local select options='"projection": ["n"], "page_size_rows": 1'
	select="$(series 5) SELECT n, zeroblob(1000) FROM c"

	first_page "$select" "$options" '"max_output_rows": 4'
	assert_error RESULT_LIMIT_EXCEEDED max_output_rows
	first_page "$select" "$options" '"max_output_bytes": 40'
	assert_error RESULT_LIMIT_EXCEEDED max_output_bytes
	first_page "$select" "$options" '"max_output_bytes": 41'
	assert_json '.page | [.total_rows, .limits.bytes, .limits.tokens]' '[5,41,11]'
}

@test "reals in a page have the forms on which all clients agree" {
	first_page 'SELECT column1 AS v FROM (VALUES (3.0), (-0.0), (0.1), (0.0001), (0.00001),
		(9007199254740992.0), (9007199254740994.0), (1e21), (1e999))' \
		'"projection": ["v"], "page_size_rows": 9'
	assert_contains "$BODY" '[{"v":3},{"v":0},{"v":0.1},{"v":0.0001},{"v":"1e-5"},{"v":9007199254740992},{"v":"9007199254740994.0"},{"v":"1e+21"},{"v":"Infinity"}]'
}

@test "seeded pages are full, and Python and JavaScript count their bytes alike" {
	python3 "$BATS_TEST_DIRNAME/pages.py"
}

@test "typed pages are lossless, and need no projection" {
	first_page "VALUES (1.0, x'00'), (9007199254740993, CAST(x'ff' AS TEXT))" \
		'"page_size_rows": 1' '"format": "typed"'
	assert_contains "$BODY" '[[1.0,{"blob":"00"}]]'
	assert_json '[.page.projection, .page.byte_count]' '[null,21]'
	page_at "$(json .next_cursor)"
	assert_json '[[.columns[].name], .rows]' '[["column1","column2"],[[{"int":"9007199254740993"},{"text":"ff"}]]]'
}

@test "a bad projection is refused" {
	local select='SELECT 1 AS a, 2 AS twice, 3 AS twice'

	for projection in '[]' '["*"]' '[" "]' '["a", "a"]' '["A"]' '["twice"]' null; do
		first_page "$select" "\"projection\": $projection, \"page_size_rows\": 1"
		assert_error INVALID_SQL_PROJECTION
	done
	first_page "$select" '"projection": ["a", "missing"], "page_size_rows": 1'
	assert_error INVALID_SQL_PROJECTION '"missing"'
}

@test "pagination takes one read, positive limits and a JSON format" {
	local options='"projection": ["n"], "page_size_rows": 1'

	must 'CREATE TABLE t(n)'
	for statement in 'INSERT INTO t VALUES (1) RETURNING n' 'SELECT 1 AS n; SELECT 2 AS n' BEGIN; do
		first_page "$statement" "$options"
		assert_error PAGINATION_REQUIRES_SINGLE_READ_QUERY
	done
	assert_equal "$(file_sql 'SELECT count(*) FROM t')" 0
	for limits in '"page_size_rows": 0' '"page_size_rows": 1, "max_page_bytes": 0' \
		'"page_size_rows": 1, "max_page_tokens": 0'; do
		first_page 'SELECT 1 AS n' "\"projection\": [\"n\"], $limits"
		assert_error INVALID_PAGINATION_OPTIONS
	done
	first_page 'SELECT 1 AS n' "$options" '"format": "arrow"'
	assert_error PAGINATION_REQUIRES_JSON
	first_page 'SELECT 1 AS n' "$options" '"idempotency_key": "k"'
	assert_error INCOMPATIBLE_SQL_CONTROLS
}

@test "a cursor gives the same page each time, whatever is written meanwhile" {
	local cursor page

	must 'CREATE TABLE t(n); INSERT INTO t VALUES (1), (2), (3)'
	first_page 'SELECT n FROM t' '"projection": ["n"], "page_size_rows": 1'
	cursor=$(json .next_cursor)
	must 'UPDATE t SET n = 0'
	page_at "$cursor"
	assert_json .rows '[{"n":2}]'
	page=$BODY
	page_at "$(json .next_cursor)"
	assert_json .rows '[{"n":3}]'
	page_at "$cursor"
	assert_body "$page"
}

@test "an altered cursor is refused" {
	local digit

	open_cursor
	for at in 0 $((${#CURSOR} / 3)) $((${#CURSOR} / 2)) $((${#CURSOR} - 2)); do
		[[ ${CURSOR:at:1} == 0 ]] && digit=1 || digit=0
		page_at "${CURSOR:0:at}$digit${CURSOR:at+1}"
		assert_error INVALID_SQL_CURSOR
	done
	for cursor in "${CURSOR%?}" "${CURSOR}0" ''; do
		page_at "$cursor"
		assert_error INVALID_SQL_CURSOR
	done
	page_at "$CURSOR"
	assert_json '[.rows[].n]' '[3,4]'
}

@test "another owner's cursor is not found, even by an admin" {
	local owner other
	owner=$(mgctl token create "$DATA" --tenant default)
	other=$(mgctl token create "$DATA" --tenant default)

	as_token "$owner" open_cursor
	as_token "$other" page_at "$CURSOR"
	assert_error SQL_CURSOR_NOT_FOUND
	page_at "$CURSOR"
	assert_error SQL_CURSOR_NOT_FOUND
	as_token "$owner" page_at "$CURSOR"
	assert_json '[.rows[].n]' '[3,4]'
}

has_expired() {
	page_at "$CURSOR"
	assert_error SQL_CURSOR_EXPIRED
}

@test "a cursor expires, and does not outlive mgd" {
	open_cursor
	restart_mgd --set cursor_ttl=100ms
	page_at "$CURSOR"
	assert_error INVALID_SQL_CURSOR
	open_cursor
	wait_until has_expired
}

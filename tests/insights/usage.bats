# Usage by tenant and hour: what counts, and what it survives.
load ../lib/fixture
load ../mgctl/helpers

# used KEYS [OPTION]...: the sums of those figures over all hours.
used() {
	mgctl usage "$DATA" --json "${@:2}" | jq -c "[map([$1]) | transpose[] | add]"
}

saved_rows_written() {
	sqlite3 -readonly -cmd '.timeout 10000' "$DATA/usage.sqlite" 'SELECT sum(rows_written) FROM usage'
}

@test "rows read and written are as docs/usage.md says" {
	scenario rows.examples
}

@test "usage survives a restart, a drop and a crash" {
	create_tenant acme
	in_tenant acme must 'CREATE TABLE t AS SELECT value FROM generate_series(1, 100)'
	in_tenant acme must 'SELECT max(value) FROM t'
	restart_mgd
	ctl 0 usage "$DATA" --tenant acme --since 2h --json
	assert_jq '.[-1] | [.tenant, (.hour | test("^20..-..-..T..:00:00Z$")), .size_bytes > 0]' '["acme",true,true]'
	assert_jq 'map(.cpu_ms) | add > 0' true
	in_tenant acme must 'DELETE FROM t'
	mgctl tenant drop "$DATA" acme --yes
	prints '[3,100,200]' used .queries,.rows_read,.rows_written --tenant acme
	prints '[]' mgctl usage "$DATA" --until 2h --json

	create_tenant acme
	MG_TOKEN=$(mgctl token create "$DATA" --tenant acme --role monitor) ctl 0 usage "$URL" --json
	assert_jq 'map(.rows_written) | add // 0' 0
	MG_TOKEN=$(mgctl token create "$DATA" --tenant acme --role write) ctl 1 usage "$URL"
	crash_mgd
	start_mgd
	prints '[200]' used .rows_written --tenant acme
}

# bats test_tags=plain
@test "usage is saved without being asked for" {
	must 'CREATE TABLE t AS VALUES (1), (2), (3)'
	wait_until prints 3 saved_rows_written
}

@test "old hours expire, and many hours come in pages" {
	must 'SELECT 1'
	prints '[1]' used .queries
	stop_mgd
	sqlite3 "$DATA/usage.sqlite" "
		INSERT INTO usage SELECT hour_ms - value % 3 * 3600000, randomblob(16), node, 't' || value, 1, 0, 0, 0, 0
		FROM generate_series(1, 10500), (SELECT * FROM usage LIMIT 1);
		INSERT INTO usage SELECT hour_ms - 101 * 86400000, tenant, node, 'old', 1000000, 0, 0, 0, 0 FROM usage LIMIT 1"
	start_mgd
	must 'SELECT 1'
	prints '[10502]' used .queries
}

@test "a damaged usage file stops no query, and what was counted meanwhile is kept" {
	stop_mgd
	head -c 8192 /dev/urandom >"$DATA/usage.sqlite"
	start_mgd
	must 'CREATE TABLE t AS VALUES (1), (2)'
	ctl 1 usage "$DATA"
	# shellcheck disable=SC2154 # bats' run sets it
	assert_contains "$stderr" 'usage.sqlite: file is not a database'
	wait_for_log usage-failed
	rm "$DATA/usage.sqlite"
	prints '[2]' used .rows_written
}

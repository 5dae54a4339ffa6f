# Tenants of format 1, whose tables were named _mg_*, and whose SQL could use double-quoted strings.
load ../lib/fixture
load ../tenants/common

OWN_NAMES="SELECT group_concat(name, ' ') FROM (SELECT name FROM sqlite_schema WHERE name GLOB '*_mg_*' ORDER BY 1)"
CONVERTED="sqlite_autoindex_sqlite_mg_keys_1 sqlite_mg_keys sqlite_mg_migrations sqlite_mg_state"
WORDS="SELECT group_concat(word) FROM words"
KEPT="double_quoted_strings is now on for this tenant"

setup() {
	cd "$WORK" || return
	tar -xf "$BATS_TEST_DIRNAME/version-1-killed.tar.xz"
}

# bookkeeping FILE PREFIX SIZE RECEIPT FINAL: the epoch, the counts and the markers, which have that
# size and those offsets; then the keys and the ledger.
bookkeeping() {
	sqlite3 -readonly -quote "$1" "SELECT substr(state, 9, 24) FROM ${2}_mg_state;
		SELECT substr(state, value, 16) AS intent, substr(state, value + $4, 28), substr(state, value + $5, 4)
		FROM ${2}_mg_state, generate_series(65, 2944, $3) WHERE intent != zeroblob(16);
		SELECT * FROM ${2}_mg_keys; SELECT * FROM ${2}_mg_migrations; PRAGMA integrity_check"
}

# The tenant "old" is acme as it was backed up: it has no open intent, so only a query converts it.
adopt_old() {
	mkdir "$DATA/tenants/old"
	cp acme.sqlite "$DATA/tenants/old/db.sqlite"
}

assert_whole() {
	assert_equal "$(bookkeeping "$DATA/tenants/$1/db.sqlite" sqlite 112 64 104)" \
		"$(bookkeeping acme.sqlite '' 48 16 44)"
}

strings_of() {
	shown "$1" .overrides.double_quoted_strings
}

@test "a reader's first query sees the new names, and no marker, key or ledger row is lost" {
	adopt_old
	start_mgd
	assert_equal "$(as_token "$(token old --role read)" scalar "$OWN_NAMES")" "$CONVERTED"
	assert_whole old
	assert_equal "$(in_tenant old rows "SELECT changes() c, total_changes() t, last_insert_rowid() r")" \
		'[{"c":0,"t":0,"r":0}]'
	assert_equal "$(undone_queries old)$(mgctl receipts "$DATA" --tenant old --json | jq -c '[.. | .query_id? // empty]')" '[]'
	# The released mgd refuses a catalog of any version but 1.
	assert_equal "$(sqlite3 -readonly "$DATA/catalog.sqlite" "PRAGMA user_version")" 3
}

@test "the conversion survives a kill of mgd on either side of its commit" {
	adopt_old
	for point in upgrade-before-commit upgrade-after-commit; do
		start_mgd
		arm_fault "$point" hold
		in_tenant old sql_start "$(new_id)" "SELECT 1"
		wait_for_fault "$point" hold
		crash_mgd
		release_fault "$point"
		[[ $point == *after* ]] ||
			assert_equal "$(bookkeeping "$DATA/tenants/old/db.sqlite" '')" "$(bookkeeping acme.sqlite '')"
	done
	start_mgd
	assert_equal "$(in_tenant old scalar "$OWN_NAMES")" "$CONVERTED"
	assert_whole old
}

@test "open intents are settled exactly, even if the worker that converts for them is killed" {
	arm_fault reconcile-before-write kill
	arm_fault reconcile-after-write kill
	start_mgd
	wait_for_state "$(printf %032d 3)" failed
	assert_json .committed false
	wait_for_state "$(printf %032d 4)" failed
	assert_json '[.committed, .committed_statements]' '[true,1]'
	assert_equal "$(entries "$MG_FAULTS")" ""
	assert_equal "$(value acme "SELECT group_concat(item) FROM orders") $(value default "SELECT count(*) FROM t")" \
		"tea,jam,oil 0"
}

@test "a tenant at max_db_size is converted on a low disk, and quoted names alone keep no setting" {
	start_mgd --set min_free_space=1000000GiB
	assert_equal "$(in_tenant full scalar "$OWN_NAMES")" "${CONVERTED/ sqlite_mg_migrations/}"
	restart_mgd --set min_free_space=1MiB
	in_tenant full sql "INSERT INTO t VALUES (zeroblob(7000))"
	assert_error STORAGE_LIMIT_EXCEEDED max_db_size
	in_tenant full sql 'SELECT "b" FROM v'
	assert_error SQL_ERROR double_quoted_strings
	tenant backup full full.sqlite
	tenant import again full.sqlite max_db_size=32KiB
	assert_equal "$(strings_of full) $(strings_of again)" "null null"
}

@test "a tenant whose views and triggers need double-quoted strings keeps them from its first query" {
	start_mgd
	assert_contains "$(tenant check quotes 2>&1)" \
		'reading view words needs double_quoted_strings=on: no such column: "paid"'
	arm_fault catalog-before-commit hold
	for i in 1 2 3 4; do in_tenant quotes http_start "q$i" POST /sql "{\"sql\": \"$WORDS\"}"; done
	for i in 1 2 3 4; do
		finish "q$i"
		assert_json '.[0][]' open,paid
	done
	wait_for_fault catalog-before-commit hold
	in_tenant quotes must "UPDATE bills SET state = 1"
	crash_mgd
	release_fault catalog-before-commit
	start_mgd
	assert_equal "$(strings_of quotes)" null
	assert_equal "$(in_tenant quotes scalar "SELECT group_concat(note) FROM bills, words")" seen,seen,seen,seen
	wait_for_log "tenant-warning tenant=quotes $KEPT"
	crash_mgd
	start_mgd
	assert_equal "$(strings_of quotes) $(in_tenant quotes scalar "$WORDS")" "on paid,paid"
	assert_equal "$(grep -c "$KEPT" "$LOG")" 1
}

@test "the operator's own value stands, and the setting can be unset once nothing needs it" {
	start_mgd
	tenant set quotes double_quoted_strings=off
	in_tenant quotes sql "$WORDS"
	assert_error SQL_ERROR double_quoted_strings
	in_tenant quotes must "DROP VIEW words; DROP TRIGGER noted"
	tenant set quotes --unset double_quoted_strings
	in_tenant quotes must 'CREATE VIEW typo AS SELECT "staet" FROM bills'
	tenant backup quotes new.sqlite
	tenant restore quotes new.sqlite --yes
	in_tenant quotes sql "SELECT * FROM typo"
	assert_error SQL_ERROR double_quoted_strings
	assert_equal "$(strings_of quotes)" null
}

@test "an old backup is converted by a restore and by an import, and so is a tenant that moves" {
	start_mgd
	tenant restore paused acme.sqlite --yes
	tenant import copy acme.sqlite
	for name in paused copy; do
		assert_equal "$(file_sql "$OWN_NAMES" "$name") $(strings_of "$name")" "$CONVERTED null"
	done
	assert_whole copy
	in_tenant copy must "INSERT INTO orders(item) VALUES ('tea')" '{"idempotency_key": "order-1"}'
	assert_json .idempotency_replayed true

	run -0 tenant restore copy quotes.sqlite --yes
	assert_contains "$output" "$KEPT"
	assert_equal "$(strings_of copy) $(value copy "$WORDS")" "on open,paid"

	mgctl sql other "SELECT 1"
	tenant move quotes other
	assert_equal "$(DATA=other value quotes "$WORDS")" open,paid
	DATA=other wait_until prints on strings_of quotes
}

@test "a file that an older Mudguard wrote to after a newer one is refused, and left alone" {
	start_mgd
	tenant backup acme both.sqlite
	sqlite3 both.sqlite "CREATE TABLE _mg_migrations(id)"
	run -1 tenant import both both.sqlite
	assert_contains "$output" "has both sqlite_mg_ and _mg_ tables"
	stop_mgd
	sqlite3 "$DATA/tenants/acme/db.sqlite" "CREATE TABLE _mg_migrations(id)"
	start_mgd
	in_tenant acme sql "SELECT 1"
	assert_error QUERY_FAILED "drop the _mg_ tables"
	stop_mgd
	sqlite3 "$DATA/tenants/acme/db.sqlite" "DROP TABLE _mg_migrations"
	assert_equal "$(value acme "$OWN_NAMES")" "$CONVERTED"
}

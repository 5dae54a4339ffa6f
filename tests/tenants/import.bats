load ../lib/fixture
load common

ORDERS="CREATE TABLE orders(cents); INSERT INTO orders VALUES (1000), (1250), (2000);"
KEYED="CREATE TABLE a(id INTEGER PRIMARY KEY); CREATE TABLE b(a REFERENCES a ON DELETE CASCADE);
	INSERT INTO a VALUES (1); INSERT INTO b VALUES (1);"

setup() {
	start_mgd
	mkdir "$WORK/in"
	cd "$WORK/in" || return
}

evidence() {
	stat -c '%n %y' . ./*
	cksum ./*
}

# imports NAME FILE [KEY=VALUE]...: and leaves every name, byte and time of the folder as it was.
imports() {
	local before
	before=$(evidence)
	tenant import "$@"
	assert_equal "$(evidence)" "$before" "the source"
	assert_equal "$(file_sql "PRAGMA journal_mode" "$1")" wal
}

# refuses FILE PART OF THE MESSAGE [KEY=VALUE]...
refuses() {
	run -1 tenant import refused "$1" "${@:3}"
	assert_contains "$output" "$2"
	assert_equal "$(entries "$DATA/tenants")" default
	wait_until prints "" entries "$DATA/staging"
}

# crashed FILE SQL: runs it in a sqlite3 that is then killed.
crashed() {
	# shellcheck disable=SC2016 # for the shell that sqlite3 starts
	run -137 sqlite3 "$1" "$2" '.system kill -KILL $PPID'
}

@test "import takes any page size and encoding, and the tenant can write" {
	for form in "512 UTF-8 delete" "65536 UTF-16le wal" "4096 UTF-16be persist"; do
		read -r size encoding mode <<<"$form"
		sqlite3 "$size.db" "PRAGMA page_size=$size; PRAGMA encoding='$encoding';
			PRAGMA journal_mode=$mode; PRAGMA user_version=7; $ORDERS CREATE TABLE é AS SELECT '😀' x"
		imports "t$size" "$size.db"
		in_tenant "t$size" must "INSERT INTO orders VALUES (1)" '{"idempotency_key":"k"}'
		assert_equal "$(in_tenant "t$size" rows "SELECT (SELECT sum(cents) FROM orders) n, *
			FROM é, pragma_page_size, pragma_encoding, pragma_user_version")" \
			"[{\"n\":4251,\"x\":\"😀\",\"page_size\":$size,\"encoding\":\"$encoding\",\"user_version\":7}]"
	done
	: >empty.db
	imports empty empty.db
}

@test "import takes the commits in a WAL that was left behind, with or without its -shm" {
	crashed a.db "PRAGMA journal_mode=WAL; $ORDERS BEGIN; PRAGMA cache_size=1;
		INSERT INTO orders VALUES (1), (zeroblob(100000))"
	[ -s a.db-wal ]
	ln -s "$PWD/a.db" "$WORK/link"
	imports with "$WORK/link"
	rm a.db-shm
	imports without a.db
	assert_equal "$(total with) $(total without)" "4250 4250"
}

@test "import rolls back a hot journal, in its copy" {
	crashed a.db "$ORDERS PRAGMA cache_size=1; BEGIN; UPDATE orders SET cents = 0;
		CREATE TABLE spill AS SELECT zeroblob(100000) FROM orders"
	[ "$(stat -c %s a.db)" -gt 100000 ]
	imports acme a.db
	assert_equal "$(total acme) $(stat -c %s "$DATA/tenants/acme/db.sqlite")" "4250 12288"
	printf '\xd9\xd5\x05\xf9\x20\xa1\x63\xd7' >>a.db-journal
	run -1 tenant import other a.db
	assert_contains "$output" "transaction over several databases"
}

@test "import leaves the files of an open WAL database alone" {
	coproc sqlite3 a.db 3>&-
	echo "PRAGMA journal_mode=WAL; $ORDERS BEGIN; DELETE FROM orders; SELECT 'ready';" >&"${COPROC[1]}"
	grep -qm1 ready <&"${COPROC[0]}"
	imports acme a.db
	assert_equal "$(total acme)" 4250
}

@test "import gets whole transactions from a database that is being written" {
	scenario overlap.import_beside_writer . wal
	scenario overlap.import_beside_writer . delete
}

@test "a file with foreign keys needs to be told whether they were enforced" {
	sqlite3 a.db "$KEYED CREATE TABLE pragma_foreign_key_list(x)"
	refuses a.db "table b has foreign keys: give foreign_keys=on"
	tenant import dormant a.db foreign_keys=off
	http POST "/admin/tenants/awake/import?foreign_keys=on" @a.db
	assert_status 201
	for name in dormant awake; do in_tenant "$name" must "DELETE FROM a"; done
	assert_equal "$(value dormant "SELECT count(*) FROM b") $(value awake "SELECT count(*) FROM b")" "1 0"
}

@test "import never overwrites, even a tenant that appears while it works" {
	sqlite3 a.db "$ORDERS"
	run -1 tenant import default a.db
	assert_contains "$output" "exists already"
	arm_fault admit-before-check hold
	http_start import POST /admin/tenants/acme/import @a.db
	wait_for_fault admit-before-check hold
	http GET /queries
	assert_json '.[0] | [.tenant, .operation]' '["acme","IMPORT"]'
	tenant create acme
	release_fault admit-before-check
	finish import
	assert_status 409
	assert_equal "$(value acme "SELECT count(*) FROM sqlite_schema")" 0
	wait_until prints "" entries "$DATA/staging"
}

@test "a file that is no whole, sound database is refused, and leaves nothing" {
	sqlite3 a.db "$ORDERS CREATE INDEX i ON orders(cents); CREATE TABLE t AS SELECT randomblob(9000)"
	seq 1000 >text.db
	refuses text.db "not a database"
	head -c -100 a.db >short.db
	refuses short.db "cut short"
	head -c 8192 a.db >shorter.db
	refuses shorter.db malformed
	cp a.db index.db
	printf '\7' | dd of=index.db bs=1 seek=$((2 * 4096 - 1)) conv=notrunc status=none
	refuses index.db "the file is damaged: row 1 missing from index i"
	refuses a.db "max_db_size is 8KiB" max_db_size=8KiB
	refuses . "not a regular file"
	for arguments in wal_size=999999 wal_size=-1 "wal_size=1&journal_size=1" settings=5; do
		http POST "/admin/tenants/refused/import?$arguments" @a.db
		assert_status 400
	done
}

@test "a file cannot bring its own hooks into the bookkeeping" {
	must "CREATE TABLE t(x)"
	tenant backup default own.db
	for sql in "CREATE TABLE _mg_keys(x); CREATE TRIGGER t1 UPDATE ON _mg_keys BEGIN DELETE FROM t; END" \
		"CREATE TABLE _mg_keys(x); CREATE INDEX i ON _mg_keys(x)" "CREATE VIEW _MG_keys AS SELECT 1" \
		"CREATE VIEW SQLITE_MG_keys AS SELECT 1" "CREATE TABLE c(x REFERENCES 'sqlite_mg_state')" \
		"CREATE VIRTUAL TABLE sqlite_mg_keys USING fts5(x)"; do
		cp own.db a.db
		sqlite3 a.db "PRAGMA writable_schema = ON; $sql"
		refuses a.db "starts with _mg_" foreign_keys=on
	done
	sqlite3 own.db "UPDATE sqlite_mg_state SET state = x'00'"
	refuses own.db sqlite_mg_state
}

@test "an import can be killed, and ends with its client" {
	sqlite3 a.db "$ORDERS"
	for ending in kill hang_up; do
		arm_fault admit-before-check hold
		http_start "$ending" POST /admin/tenants/acme/import @a.db
		wait_for_fault admit-before-check hold
		http GET /queries
		id=$(json '.[0].query_id')
		if [[ $ending == kill ]]; then
			mgctl kill "$DATA" "$id"
			finish kill
			assert_status 499
		else
			hang_up hang_up
		fi
		wait_for_state "$id" cancelled
		wait_until prints "" entries "$DATA/staging"
		release_fault admit-before-check
	done
	assert_equal "$(tenant_names)" default
}

@test "import --dir names tenants after files, reports those that fail, and resumes" {
	mkdir c
	for file in a.db B.sqlite3 c/db.sqlite d taken.db; do sqlite3 "$file" "$ORDERS"; done
	sqlite3 keyed.db "$KEYED"
	echo notes >README.txt
	tenant create taken
	run -1 --separate-stderr tenant import --dir . --json
	assert_equal "$(jq -c '[.done, .skipped, (.failed | map(.name))]' <<<"$output")" '[4,0,["keyed","taken"]]'
	rm taken.db
	in_tenant a must "DELETE FROM orders WHERE cents > 1000"
	run -0 tenant import --dir "$PWD" foreign_keys=off
	assert_equal "$output" "Imported 1 tenant; 4 skipped, 0 failed"
	assert_equal "$(total a) $(total b) $(total c) $(total d)" "1000 4250 4250 4250"
	touch new.db new.sqlite "no good.db"
	run -1 tenant import --dir .
	assert_contains "$output" "would both be tenant new"
	assert_contains "$output" "no good.db\" does not give a tenant's name"
	assert_equal "$(tenant_names)" "a b c d default keyed taken"
}

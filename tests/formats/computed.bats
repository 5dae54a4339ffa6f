# Indexes and virtual columns whose values were computed by SQLite 3.40, which Debian 12's sqlite3 is.
load ../lib/fixture
load ../tenants/common

setup() {
	[[ $(sqlite3 --version) == 3.40.* ]] || skip "needs the sqlite3 of version 3.40"
	cd "$WORK" || return
}

STALE="CREATE TABLE t(a REAL, j AS (json_array(a)));
	INSERT INTO t SELECT value + 1 / 3.0 FROM generate_series(1, 300);
	CREATE INDEX text ON t(a || ''); CREATE INDEX quoted ON t(quote(a)); CREATE INDEX virtual ON t(j);
	CREATE TABLE gains(a REAL); CREATE TABLE loses(a REAL);
	INSERT INTO gains SELECT a FROM t; INSERT INTO loses SELECT a FROM t;
	CREATE INDEX g ON gains(a) WHERE length(json_array(a)) > 18;
	CREATE INDEX l ON loses(a) WHERE length(json_array(a)) <= 18;
	CREATE TABLE prices(a); CREATE UNIQUE INDEX cents ON prices(round(a, 2));
	INSERT INTO prices VALUES (2.675);"

# adopt NAME SQL: a tenant of format 1 that also has this, in place and as NAME.db.
adopt() {
	tar -xOf "$BATS_TEST_DIRNAME/version-1-killed.tar.xz" --wildcards '*acme.sqlite' >"$1.db"
	sqlite3 "$1.db" "$2"
	start_mgd
	tenant create "$1"
	stop_mgd
	rm -f "$DATA/tenants/$1"/db.sqlite*
	cp "$1.db" "$DATA/tenants/$1/db.sqlite"
}

assert_mended() {
	prints "300 300 300 300 0" in_tenant "$1" scalar "SELECT concat_ws(' ',
		(SELECT count(*) FROM t AS x CROSS JOIN t INDEXED BY text ON t.a || '' = x.a || ''),
		(SELECT count(*) FROM t AS x CROSS JOIN t INDEXED BY quoted ON quote(t.a) = quote(x.a)),
		(SELECT count(*) FROM t AS x CROSS JOIN t INDEXED BY virtual ON t.j = json_array(x.a)),
		(SELECT count(*) FROM gains INDEXED BY g WHERE length(json_array(a)) > 18),
		(SELECT count(*) FROM loses INDEXED BY l WHERE length(json_array(a)) <= 18))"
	in_tenant "$1" sql "INSERT INTO prices VALUES (2.675)"
	assert_error CONSTRAINT_FAILED UNIQUE
	tenant check "$1"
	in_tenant "$1" must "DELETE FROM t WHERE a > 0"
}

answers_in_time() {
	sql "SELECT 1" '{"timeout_ms": 100}'
	[[ $HTTP_STATUS == 200 ]]
}

answers_in_a_session() {
	local session code=0
	session=$(open_session)
	in_session "$session" answers_in_time || code=$?
	http DELETE "/sessions/$session"
	return $code
}

@test "old indexes find every row: in place on a low disk, imported, restored, and never written" {
	adopt old "$STALE"
	sqlite3 plain.db "$STALE"
	rm -f "$DATA"/tenants/default/db.sqlite*
	cp plain.db "$DATA/tenants/default/db.sqlite"
	start_mgd --set min_free_space=1000000GiB
	prints 300 as_token "$(token old --role read)" scalar "SELECT count(*) FROM t"
	restart_mgd --set min_free_space=1MiB
	assert_mended old
	assert_mended default
	run -0 tenant import copy plain.db
	assert_lacks "$output" warning
	assert_mended copy
	tenant restore copy old.db --yes
	assert_mended copy
}

@test "text made from a real stays as it was, in columns, constraints and full-text indexes" {
	adopt old "CREATE TABLE t(a REAL CHECK (length(a) < 6), s TEXT AS (a) STORED, copy TEXT);
		INSERT INTO t VALUES (0.1 + 0.2, 0.1 + 0.2);
		CREATE VIRTUAL TABLE f USING fts5(a, content=t); INSERT INTO f(f) VALUES ('rebuild')"
	start_mgd
	in_tenant old must "UPDATE t SET a = a; INSERT INTO f(f, rank) VALUES ('integrity-check', 1)"
	prints 0.3 in_tenant old scalar "SELECT s FROM t WHERE copy = 0.1 + 0.2 AND a != 0.3"
}

@test "a rebuild survives a kill, and is finished for callers that cannot wait for it" {
	adopt old "$STALE"
	local slow="CREATE TABLE t(a); INSERT INTO t SELECT value / 3.0 FROM generate_series(1, 100);
		CREATE INDEX i ON t(json_array(a, length(hex(zeroblob(1000000 + a)))))"
	adopt slow "$slow"
	adopt held "$slow"
	start_mgd
	arm_fault upgrade-before-commit kill
	in_tenant old sql "SELECT 1"
	wait_for_fault upgrade-before-commit kill
	assert_mended old

	in_tenant slow sql "SELECT 1" '{"timeout_ms": 100}'
	assert_error DEADLINE_EXCEEDED
	in_tenant slow wait_until answers_in_time
	in_tenant held wait_until answers_in_a_session
	tenant check slow
}

@test "a table with damaged pages is left alone, and does not lock the tenant out" {
	local page
	adopt old "$STALE CREATE TABLE bad(a); CREATE INDEX b ON bad(-a) WHERE a; INSERT INTO bad VALUES (1)"
	page=$(sqlite3 old.db "SELECT rootpage FROM sqlite_schema WHERE name = 'b'")
	printf '\7' | dd of="$DATA/tenants/old/db.sqlite" bs=1 seek=$(((page - 1) * 4096)) conv=notrunc status=none
	start_mgd
	prints 1 in_tenant old scalar "SELECT a FROM bad"
	in_tenant old must "DELETE FROM t WHERE a > 0"
}

@test "rows that now share a unique key are all kept and can be deleted, and no more get in" {
	# The first row was [0.3] as JSON, and is now as long as the second.
	local key="length(json_array(a))" name
	adopt old "CREATE TABLE t(a); CREATE UNIQUE INDEX i ON t($key);
		CREATE TABLE u(a PRIMARY KEY, k AS ($key) UNIQUE) WITHOUT ROWID;
		INSERT INTO t VALUES (0.1 + 0.2), ('123456789012345.6');
		INSERT INTO u SELECT a FROM t"
	start_mgd
	run -0 tenant import copy old.db
	assert_contains "$output" "unique index i has rows with the same key"
	tenant vacuum copy
	tenant backup copy again.db
	tenant restore copy again.db --yes
	for name in old copy; do
		prints "2 2" in_tenant $name scalar "SELECT (SELECT count(*) FROM t) || ' ' || count(*) FROM u"
		run -1 tenant check $name
		assert_contains "$output" "unique index sqlite_autoindex_u_2 has rows with the same key"
		assert_lacks "$output" "does not match"
		for table in t u; do
			in_tenant $name sql "INSERT INTO $table VALUES ('abcdefghijklmnopq')"
			assert_error CONSTRAINT_FAILED UNIQUE
			in_tenant $name must "DELETE FROM $table WHERE a < 1"
		done
		tenant check $name
	done
}

@test "a STRICT table whose virtual column has another type reads as it did, and keeps its rules" {
	local read="SELECT group_concat(quote(a) || quote(b) || quote(c) || quote(\"d,\") || (b = '1'), ' ') FROM s" name
	adopt old "CREATE TABLE s( -- (a,
			a INT PRIMARY KEY CHECK (a IN (1, 2, 3, 5, 'x')), b INT AS (a / 2.0), c BLOB AS (a), \"d,\"[ANY],
			e REAL DEFAULT 1, UNIQUE (a, e)) STRICT, WITHOUT ROWID;
		CREATE INDEX i ON s(b); INSERT INTO s(a, \"d,\") VALUES (1, '01'), (2, 2.0);
		CREATE TABLE r(id INTEGER PRIMARY KEY, b TEXT AS (x'00')) STRICT; INSERT INTO r DEFAULT VALUES;
		CREATE TABLE fine(a INT, b INT AS (a / 2.0)) STRICT; INSERT INTO fine VALUES (2)"
	start_mgd
	run -0 tenant import copy old.db
	assert_contains "$output" "table s now has CHECK constraints in place of STRICT"
	assert_lacks "$output" "cannot"
	for name in old copy; do
		prints "$(sqlite3 old.db "$read")" in_tenant $name scalar "$read"
		prints fine in_tenant $name scalar "SELECT group_concat(name) FROM pragma_table_list WHERE strict AND name NOT GLOB 'sqlite_*'"
		in_tenant $name must "INSERT INTO s(a, \"d,\") VALUES ('3', '03'); DELETE FROM s WHERE b = 0.5;
			INSERT INTO r DEFAULT VALUES"
		prints 03 in_tenant $name scalar 'SELECT "d," FROM s WHERE b = 1.5'
		for row in "'x', 1" "5, 'x'"; do
			in_tenant $name sql "INSERT INTO s(a, e) VALUES ($row)"
			assert_error CONSTRAINT_FAILED typeof
		done
		tenant check $name
	done
}

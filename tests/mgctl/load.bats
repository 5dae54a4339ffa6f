# Scripts larger than one request, and dumps.
# shellcheck disable=SC2154 # bats' run sets stderr
load ../lib/fixture
load helpers

setup() {
	start_mgd --set max_request_size=64KiB
	cd "$BATS_TEST_TMPDIR" || return
}

# inserts COUNT: lines of about 50 bytes.
inserts() {
	seq -f "INSERT INTO t VALUES (%.0f, 'a; -- not a comment');" "$1"
}

make_database() {
	sqlite3 old.db <<-'SQL'
		CREATE TABLE child (parent REFERENCES notes, v);
		CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT, b BLOB, r REAL);
		CREATE TABLE log (n);
		CREATE TABLE "plain_data"(id INTEGER PRIMARY KEY, block BLOB);
		CREATE VIRTUAL TABLE "own text" USING fts5(title, body);
		CREATE VIRTUAL TABLE outside USING fts5(body, content=notes, content_rowid=id);
		CREATE VIRTUAL TABLE old_text USING fts4(body);
		CREATE VIRTUAL TABLE boxes USING rtree(id, low, high, +label);
		CREATE TRIGGER noted AFTER INSERT ON notes BEGIN
			INSERT INTO log VALUES (CASE WHEN new.id > 0 THEN 1 END);
			INSERT INTO outside (rowid, body) VALUES (new.id, new.body);
		END;
		CREATE INDEX by_r ON notes (r);
		CREATE VIEW long_notes AS SELECT id FROM notes WHERE length(body) > 20;
		INSERT INTO notes (body, b, r)
		SELECT 'word' || value || ';' || char(13, 10) || '''end', randomblob(400), value / 7.0
		FROM generate_series(1, 3000);
		INSERT INTO child VALUES (1, CAST(x'27ff' AS TEXT));
		INSERT INTO plain_data VALUES (1, x'01');
		INSERT INTO "own text" (rowid, title, body) SELECT id * 2, 'it''s', body FROM notes LIMIT 50;
		INSERT INTO "own text" ("own text", rank) VALUES ('rank', 'bm25(9.0, 1.0)');
		INSERT INTO old_text (docid, body) SELECT id + 5, body FROM notes LIMIT 50;
		INSERT INTO boxes SELECT id, r, r + 0.1, 'box' || id FROM notes LIMIT 200;
		DELETE FROM notes WHERE id = 3000;
		INSERT INTO outside (outside) VALUES ('rebuild');
		ANALYZE notes;
	SQL
}

assert_same_database() {
	local sql
	for sql in 'SELECT id, hex(body), hex(b), quote(r) FROM notes' 'SELECT count(*) FROM log' \
		'SELECT parent, typeof(v), hex(v) FROM child' 'SELECT id, hex(block) FROM plain_data' \
		"SELECT rowid, title, rank FROM \"own text\" ('word7 OR it')" "SELECT rowid FROM outside ('word2999')" \
		"SELECT docid FROM old_text WHERE body MATCH 'word9'" 'SELECT * FROM boxes WHERE low > 20 ORDER BY id' \
		'SELECT * FROM sqlite_sequence' 'SELECT * FROM sqlite_stat1' \
		"SELECT type, name FROM sqlite_schema WHERE tbl_name NOT GLOB 'sqlite_mg_*' ORDER BY name"; do
		sqlite3 old.db "$sql" >expected
		[[ -s expected ]] && file_sql "$sql" | cmp - expected || fail "differs: $sql" || return
	done
}

@test "a dump far larger than a request loads, with its triggers, blobs and virtual tables" {
	make_database
	sqlite3 old.db .dump >dump.sql
	(($(stat -c %s dump.sql) > 40 * 65536))
	ctl 0 sql "$DATA" -f dump.sql
	assert_same_database
}

@test "a vacuumed database's dump loads from a pipe, atomically" {
	make_database
	sqlite3 old.db VACUUM .dump | mgctl sql "$DATA" --atomic
	assert_same_database
}

@test "a newer shell's dump loads: escaped text, infinities, samples and an unused counter table" {
	cat >dump.sql <<-'SQL'
		PRAGMA foreign_keys=OFF;
		BEGIN TRANSACTION;
		CREATE TABLE Inf(unistr);
		INSERT INTO Inf(unistr) VALUES(unistr('a\u000d\u000a\u001b''é\\u0041'));
		INSERT INTO Inf VALUES('unistr(''\u000a'') Inf');
		INSERT INTO Inf VALUES(-Inf);
		ANALYZE sqlite_schema;
		INSERT INTO sqlite_stat4 VALUES('Inf','i','1 1','0 0','0 0',x'030909');
		CREATE TABLE IF NOT EXISTS sqlite_sequence(name,seq);
		DELETE FROM sqlite_sequence;
	SQL
	printf '%b\n' "INSERT INTO Inf VALUES(unistr('\\\\u0009\\xff'));" >>dump.sql
	sqlite3 :memory: "CREATE VIRTUAL TABLE f USING fts4(rowid); INSERT INTO f (docid, rowid) VALUES (7, 'x y');
		CREATE VIRTUAL TABLE r USING rtree(id, a, b, +c); INSERT INTO r VALUES (1, 2, 3, 1e999)" .dump |
		sed "1,2d; s/'x y'/unistr('x\\\\u000ay')/" >>dump.sql
	ctl 0 sql "$DATA" -f dump.sql
	prints 610D0A1B27C3A95C7530303431,09FF scalar 'SELECT group_concat(hex(unistr)) FROM Inf WHERE rowid IN (1, 4)'
	prints "unistr('\\u000a') Inf" scalar 'SELECT unistr FROM Inf WHERE rowid = 2'
	prints 1 scalar 'SELECT count(*) FROM Inf, r WHERE unistr = -1e999 AND c = 1e999'
	prints 7:780A79 scalar "SELECT docid || ':' || hex(rowid) FROM f WHERE f MATCH 'y'"
}

@test "Python's iterdump loads, and so does a dump with an older R*Tree" {
	make_database
	sqlite3 old.db 'UPDATE child SET v = 1'
	python3 -c 'import sqlite3; print(*sqlite3.connect("old.db").iterdump(), sep="\n")' >dump.sql
	ctl 0 sql "$DATA" -f dump.sql
	assert_same_database
	sqlite3 :memory: 'CREATE VIRTUAL TABLE r USING rtree(id, a, b); INSERT INTO r VALUES (1, 2, 3)' VACUUM .dump |
		sed 's/PRIMARY KEY,data)/PRIMARY KEY, data BLOB)/' | mgctl sql "$DATA"
	prints 1 scalar 'SELECT id FROM r WHERE a = 2'
}

@test "a table that is only named like a shadow table is never dropped" {
	sqlite3 :memory: "CREATE TABLE \"docs_content\"(body); INSERT INTO docs_content VALUES ('a word');
		CREATE VIRTUAL TABLE docs USING fts5(body, content=docs_content);
		INSERT INTO docs(docs) VALUES ('rebuild')" .dump >dump.sql
	ctl 1 sql "$DATA" -f dump.sql
	assert_contains "$stderr" 'rename one of them'
}

@test "the output of .schema loads, also after a VACUUM" {
	local objects="SELECT count(*) FROM sqlite_schema WHERE tbl_name NOT GLOB 'sqlite_mg_*'"
	make_database
	sqlite3 old.db .schema | mgctl sql "$DATA"
	prints "$(sqlite3 old.db "$objects")" scalar "$objects"
	sqlite3 old.db VACUUM .schema | mgctl sql other
	prints "[{\"count(*)\":$(sqlite3 old.db "$objects")}]" mgctl sql other --json "$objects"
}

@test "exports of D1 and DB Browser load with children first, and whole or not at all" {
	local body='CREATE TABLE c(p REFERENCES p ON DELETE CASCADE); INSERT INTO "c" VALUES(1);
		CREATE TABLE p(id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO "p" VALUES(1);'
	local rows='SELECT count(*) AS n FROM c JOIN p ON p = id'
	ctl 1 sql "$DATA" <<<"PRAGMA defer_foreign_keys=TRUE; $body INSERT INTO c VALUES(2);"
	assert_contains "$stderr" 'a row of c has no parent'
	assert_contains "$stderr" 'nothing was committed'
	ctl 1 sql "$DATA" --atomic <<<"BEGIN TRANSACTION; $body INSERT INTO c VALUES(2); COMMIT;"
	assert_contains "$stderr" 'a row of c has no parent'
	ctl 0 sql "$DATA" <<<"PRAGMA defer_foreign_keys=TRUE; $body
		DELETE FROM sqlite_sequence; INSERT INTO \"sqlite_sequence\" VALUES('p',7);"
	prints 1 scalar "$rows"
	prints 7 scalar 'SELECT seq FROM sqlite_sequence'
	ctl 0 sql browser --format csv <<<"BEGIN TRANSACTION; $body COMMIT;"
	prints '[{"n":1}]' mgctl sql browser --json "$rows"
	ctl 0 tenant create "$DATA" lax
	ctl 0 tenant set "$DATA" lax foreign_keys=off
	ctl 0 sql "$DATA" --tenant lax --json <<<"BEGIN TRANSACTION; $body INSERT INTO c VALUES(2); COMMIT;"
	# A script that does more than fill tables is no export, and its foreign keys act.
	ctl 0 sql "$DATA" <<<'BEGIN TRANSACTION; CREATE TABLE d(p REFERENCES p); DELETE FROM p; COMMIT;'
	prints 0 scalar 'SELECT count(*) FROM c'
}

@test "a tenant's own dump loads into another, without Mudguard's tables" {
	must 'CREATE TABLE t (n); INSERT INTO t VALUES (5)'
	file_sql .dump >dump.sql
	not grep _mg_ dump.sql
	# A dump of a database of format 1 has them.
	sed -i "\$i CREATE TABLE _mg_state(id, state); INSERT INTO _mg_state VALUES(1,X'00');" dump.sql
	ctl 0 sql other -f dump.sql
	prints '[{"n":5}]' mgctl sql other --json 'SELECT n FROM t'
}

@test "a dump that is cut short, failed, or cannot be rebuilt loads nothing" {
	sqlite3 :memory: 'CREATE TABLE t (n); INSERT INTO t VALUES (1)' .dump | head -n -1 >dump.sql
	ctl 1 sql "$DATA" -f dump.sql
	assert_contains "$stderr" "was it cut short?"
	ctl 1 sql "$DATA" --atomic -f dump.sql
	echo 'ROLLBACK; -- due to errors' >>dump.sql
	ctl 1 sql "$DATA" -f dump.sql
	assert_contains "$stderr" "dump.sql:5: sqlite3 met errors"
	ctl 1 sql "$DATA" < <(sqlite3 :memory: "CREATE VIRTUAL TABLE t USING fts5(a, content='')" .dump)
	assert_contains "$stderr" "contentless"
	ctl 1 sql "$DATA" < <(sqlite3 :memory: "CREATE VIRTUAL TABLE t USING fts4(a, content=)" .dump)
	assert_contains "$stderr" "contentless"
	prints 0 scalar "SELECT count(*) FROM sqlite_schema WHERE name = 't'"
}

@test "a long script prints only its last result, and an error has the file's line" {
	{ echo 'CREATE TABLE t (n UNIQUE, s); BEGIN;' && inserts 5000 && echo 'COMMIT;'; } >a.sql
	printf 'SELECT count(*) AS n FROM t; -- no newline' >>a.sql
	prints '[{"n":5000}]' mgctl sql "$DATA" --json -f a.sql
	{ echo 'DELETE FROM t; BEGIN;' && inserts 5000 && echo 'COMMIT; SELECT 1, nme FROM t;'; } >b.sql
	ctl 4 sql "$DATA" -f b.sql
	assert_contains "$stderr" "b.sql:5002:19: no such column: nme"
	assert_contains "$stderr" "2 commits stand, the last made on line 5002"
}

@test "an atomic script is all or nothing across requests" {
	must 'CREATE TABLE t (n UNIQUE, s)'
	ctl 1 sql "$DATA" --atomic < <(inserts 5000 && inserts 1)
	assert_contains "$stderr" "<stdin>:5001:1: UNIQUE constraint failed"
	ctl 1 sql "$DATA" --atomic < <(inserts 5000 && echo 'COMMIT;')
	prints 0 scalar 'SELECT count(*) FROM t'
	prints '[{"n":5000}]' mgctl sql "$DATA" --atomic --json < <(inserts 5000 && echo 'SELECT count(*) AS n FROM t')
	prints 5000 scalar 'SELECT count(*) FROM t'
}

@test "a transaction left open fails, and a statement over the limit is refused by line" {
	must 'CREATE TABLE t (n, s)'
	ctl 1 sql "$DATA" < <(echo 'BEGIN;' && inserts 5000)
	assert_contains "$stderr" "ends with a transaction open"
	prints 0 scalar 'SELECT count(*) FROM t'
	ctl 4 sql "$DATA" < <(inserts 1 && printf "SELECT '%070000d';" 0)
	assert_matches "$stderr" '<stdin>:2:1: .*REQUEST_BODY_TOO_LARGE'
	prints 1 scalar 'SELECT count(*) FROM t'
}

@test "a timeout covers the whole script, from the option or from its first or last line" {
	{ yes 'SELECT 1;' | head -n 2000 && echo "$ENDLESS;"; } >body.sql
	ctl 124 sql "$DATA" --timeout-ms 50 -f body.sql
	ctl 124 sql "$DATA" < <(echo ':timeout 0.05' && cat body.sql)
	{ cat body.sql && yes 'SELECT 1;' | head -n 200000 && echo ':timeout 0.05'; } >last.sql
	ctl 124 sql "$DATA" -f last.sql
	assert_lacks "$stderr" 30s
}

@test "Ctrl-C while waiting for more input rolls an atomic script back" {
	must 'CREATE TABLE t (n, s)'
	mkfifo pipe
	CTL_INPUT=pipe ctl_start sql "$DATA" --atomic
	exec 7>pipe
	inserts 45000 >&7
	kill -INT "$CTL_PID"
	ctl_finish 130
	exec 7>&-
	prints 0 scalar 'SELECT count(*) FROM t'
}

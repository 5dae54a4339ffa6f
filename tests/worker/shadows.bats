#!/usr/bin/env bats
# Databases in which an older SQLite stored triggers on shadow tables.
load ../lib/fixture
load helpers

@test "stored triggers on shadow tables still fire, in a tenant, an import and a backup, but write no shadow table" {
	local file=$BATS_TEST_TMPDIR/old.db tenant write='BEGIN INSERT INTO g_config VALUES (random(), 1); END'
	sqlite3 "$file" "CREATE VIRTUAL TABLE f USING fts5(a); CREATE VIRTUAL TABLE late USING fts5(a);
		CREATE VIRTUAL TABLE fair USING fts5(a); CREATE TABLE log(a);
		CREATE TRIGGER logged AFTER INSERT ON fair_content BEGIN INSERT INTO log VALUES (new.c0); END;
		CREATE TRIGGER at_once AFTER INSERT ON f_content $write;
		CREATE TRIGGER at_commit AFTER INSERT ON late_idx $write; CREATE VIRTUAL TABLE g USING fts5(a)"
	stop_mgd
	rm -f "$DATA"/tenants/default/db.sqlite*
	cp "$file" "$DATA/tenants/default/db.sqlite"
	start_mgd
	mgctl tenant backup "$DATA" default "$file.copy"
	mgctl tenant import "$DATA" imported "$file"
	mgctl tenant import "$DATA" copied "$file.copy"
	for tenant in default imported copied; do
		in_tenant $tenant refused NOT_AUTHORIZED 'may not write to g_config' \
			"INSERT INTO f VALUES ('a')" "INSERT INTO late VALUES ('a')"
		in_tenant $tenant gives "VACUUM; INSERT INTO fair VALUES ('x'); SELECT * FROM log, g_config" \
			'[{"a":"x","k":"version","v":4}]'
	done
}

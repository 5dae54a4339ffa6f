#!/usr/bin/env bats
# Many tenants at once: isolation, stopping, crashes, and what the operator is told.
# shellcheck disable=SC2030,SC2031 # each test sets RUN_PID for itself
load ../lib/fixture
load migrations

# Tenants at version 1, with a version 2 that fails on duplicates and spins on a row in "slow".
fleet() {
	create_tenants "$@"
	put 1_base.sql 'CREATE TABLE users(email); CREATE TABLE slow(x); CREATE TABLE log(n);'
	migrate 0 up --all
	put 2_next.sql 'INSERT INTO log VALUES (2);' 'CREATE UNIQUE INDEX by_email ON users(email);' "$SPIN"
}

duplicate() { in_tenant "$1" must "INSERT INTO users VALUES ('a'), ('a')"; }
slow() { in_tenant "$1" must 'INSERT INTO slow VALUES (1)'; }
mend() { in_tenant "$1" must 'DELETE FROM users; DELETE FROM slow'; }
waiting() { mgctl ps "$DATA" --tenant "$1" --json | jq -er '.[] | select(.operation == "MIGRATE") | .query_id'; }

@test "of 200 tenants, a violation, an endless file and a killed worker stop only their own" {
	fleet t{001..199}
	put 2_next.sql 'INSERT INTO log VALUES (2);' 'CREATE UNIQUE INDEX by_email ON users(email);' "$SPIN" \
		'-- mg:timeout 2s' "${SPIN/FROM slow/FROM users}"
	duplicate t050 && slow t001
	in_tenant t100 must "INSERT INTO users VALUES ('a')"
	migrate_start
	wait_until running t001 pid
	kill -KILL "$(running t001 pid)"
	migrate_finish 1
	assert_counts '{"migrated":197,"failed":3}'
	assert_report '[.failures[] | [.tenants[], .code, .file, .line]]' \
		'[["t001","WORKER_CRASHED","2_next.sql",3],["t050","CONSTRAINT_FAILED","2_next.sql",2],["t100","DEADLINE_EXCEEDED","2_next.sql",5]]'
	for tenant in t001 t050 t100; do
		assert_db 'SELECT count(*) FROM log' 0 "$tenant"
		mend "$tenant"
	done
	migrate 0 status --all
	assert_report '[.versions[] | [.version, (.tenants | length)]]' '[["2",197],["1",3]]'
	migrate 0 up --all
	assert_counts '{"migrated":3,"current":197}'
	assert_db 'SELECT n FROM log' 2 t001
}

@test "three runs at once, local and remote, apply nothing twice" {
	local pids=() target n=0
	create_tenants t{01..15}
	put 1_log.sql 'CREATE TABLE log(n); INSERT INTO log VALUES (1);'
	put 2_each.sql '-- mg:no-transaction' 'INSERT INTO log VALUES (2);' 'INSERT INTO log VALUES (3);' 'INSERT INTO log VALUES (4);'
	put 3_last.sql 'INSERT INTO log VALUES (5);'
	for target in "$DATA" "$DATA" "$URL"; do
		n=$((n + 1))
		MG_TOKEN=$ADMIN_TOKEN mgctl migrate up "$target" "$DIR" --all --json >"$REPORT.$n" 3>&- &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
	http GET /admin/drain
	assert_json .live_sessions 0
	assert_equal "$(jq -s '[.[].tenants[].applied] | add' "$REPORT".?)" 48
	for tenant in default t{01..15}; do assert_db 'SELECT n FROM log' '1 2 3 4 5' "$tenant"; done
}

@test "a run that trails another through many files applies none twice" {
	put 1_log.sql 'CREATE TABLE log(n);'
	for n in {2..60}; do put "${n}_row.sql" "INSERT INTO log VALUES ($n);"; done
	mgctl migrate up "$DATA" "$DIR" --all --json >"$REPORT.other" 3>&- &
	other=$!
	migrate 0 up
	wait "$other"
	assert_equal "$(jq -sc '[.[].tenants[]] | [(map(.applied) | add), map(.version)]' "$REPORT" "$REPORT.other")" '[60,["60","60"]]'
	assert_db 'SELECT count(*), count(DISTINCT n) FROM log' '59|59'
}

@test "a tenant is not failed by, or blamed for, a file that only the one before it needed" {
	create_tenants t{01..20}
	put 1_big.sql "CREATE TABLE a(x DEFAULT '$(printf %010000d 0)');"
	# Of 21 tenants, t03 and t07 are not among those whose ledgers are read beforehand.
	migrate 0 up --tenant t03 t07
	put 2_b.sql 'CREATE TABLE b(x);'
	mgctl tenant set "$DATA" t03 max_request_size=8KiB
	session=$(in_tenant t07 open_session)
	in_tenant t07 in_session "$session" must 'BEGIN IMMEDIATE'
	migrate_start --jobs 1
	wait_until waiting t07
	mgctl tenant set "$DATA" t08 max_request_size=8KiB # too late to refuse the run
	mgctl kill "$DATA" "$(waiting t07)"
	migrate_finish 1
	assert_report '.tenants[3] | [.tenant, .result, .from, .version]' '["t03","migrated","1","2"]'
	assert_report '[.failures[] | [.file, .tenants]]' '[["2_b.sql",["t07"]],["1_big.sql",["t08"]]]'
	assert_contains "$(<"$REPORT")" 'split the file, or raise that setting'
}

@test "a run that waited for the turn finds the file applied" {
	put 1_log.sql 'CREATE TABLE log(n); INSERT INTO log VALUES (1);'
	arm_fault before-turn hold
	migrate_start
	wait_for_fault before-turn hold
	mgctl migrate up "$DATA" "$DIR" --all
	release_fault before-turn
	migrate_finish 0
	assert_counts '{"current":1}'
	assert_db 'SELECT n FROM log' 1
}

three_files() {
	put 1_log.sql 'CREATE TABLE log(n); INSERT INTO log VALUES (1);'
	put 2_each.sql '-- mg:no-transaction' 'INSERT INTO log VALUES (2);' 'INSERT INTO log VALUES (3);'
	put 3_last.sql 'INSERT INTO log VALUES (4);'
}

@test "a worker killed at any point of the commit path needs only a rerun" {
	local points=(after-turn before-fence in-fence after-commit after-publish)
	create_tenants "${points[@]}"
	three_files
	for point in "${points[@]}"; do
		for to in 1 3; do
			arm_fault "$point" kill
			mgctl migrate up "$DATA" "$DIR" --tenant "$point" --to "$to" || true
			wait_for_fault "$point" kill
			migrate 0 up --tenant "$point" --to "$to"
		done
		assert_db 'SELECT n FROM log' '1 2 3 4' "$point"
	done
}

@test "killing mgctl or mgd in a batch needs only a rerun" {
	create_tenants a b c
	three_files
	arm_fault after-commit hold
	migrate_start --jobs 1
	wait_for_fault after-commit hold
	kill -KILL "$RUN_PID"
	release_fault after-commit
	wait_until prints '[]' mgctl ps "$DATA" --json

	arm_fault after-commit hold
	migrate_start --jobs 1
	wait_for_fault after-commit hold
	crash_mgd
	rm "$MG_FAULTS"/*
	start_mgd
	wait "$RUN_PID" || true
	migrate 0 up --all
	for tenant in a b c default; do assert_db 'SELECT n FROM log' '1 2 3 4' "$tenant"; done
}

@test "a server that goes away stops the run, and leaves the outcome unknown" {
	create_tenants a b
	three_files
	arm_fault after-commit hold
	MG_TOKEN=$ADMIN_TOKEN TARGET=$URL migrate_start --jobs 1
	wait_for_fault after-commit hold
	crash_mgd
	migrate_finish 1
	assert_report '[.stopped, .tenants[0].error.committed, .counts.not_started]' '["unavailable",null,2]'
}

@test "Ctrl-C stops the running file and says where things stand" {
	fleet a b c
	slow b
	env --default-signal=INT mgctl migrate up "$DATA" "$DIR" --all --jobs 1 >"$REPORT" 3>&- &
	RUN_PID=$!
	wait_until running b pid
	kill -INT "$RUN_PID"
	migrate_finish 130
	assert_matches "$(<"$REPORT")" 'a: 1 -> 2.*b, at version 1, during 2_next.sql.*1 migrated, 1 cancelled, 2 not started.*Run it again'
	assert_ledger 1 b
	wait_until prints '[]' mgctl ps "$DATA" --json
}

@test "tenants that are created, dropped or suspended during a batch" {
	fleet a b c
	slow a
	migrate_start --jobs 1
	wait_until running a pid
	create_tenants added
	mgctl tenant suspend "$DATA" c
	mgctl tenant drop "$DATA" b --yes
	mgctl tenant drop "$DATA" a --yes
	migrate_finish 0
	assert_report '[.tenants[] | .tenant + " " + .result]' \
		'["a left_out","b left_out","c left_out","default migrated","added migrated"]'
	assert_ledger '1 2' added
	migrate 1 up --tenant b c
	assert_report '[.failures[].code]' '["TENANT_NOT_FOUND","TENANT_SUSPENDED"]'
}

@test "canaries go first and must have work; max-failures stops the rest" {
	fleet a b c d e f
	duplicate c && duplicate d && duplicate e
	migrate 0 up --tenant a
	migrate 1 up --all --canary 2
	assert_report '[.stopped, .tenants[].result]' \
		'["canary","current","migrated","failed","not_started","not_started","not_started","not_started"]'
	migrate 1 up --tenant '[a-e]' f --max-failures 2 --jobs 1
	assert_report '[.stopped, .failures[].tenants, .counts.not_started]' '["max_failures",["c","d"],2]'
	migrate 1 up --tenant f default c d e --canary 2
	assert_report '[.stopped, .counts.migrated, .counts.failed]' '[null,2,3]'
}

@test "a dry run really runs the files, on a copy that does not outlive it" {
	fleet a b
	duplicate b
	put 3_more.sql '-- mg:no-transaction' 'INSERT INTO log SELECT count(*) FROM users INDEXED BY by_email WHERE email = 1;' 'VACUUM;'
	migrate 1 up --all --dry-run
	assert_report '[.dry_run, (.files[] | .file, .applied), (.failures[] | .tenants, .line)]' \
		'[true,"2_next.sql",2,"3_more.sql",2,["b"],2]'
	assert_ledger 1 a
	assert_db 'SELECT count(*) FROM log' 0 a
	wait_until prints '' ls -A "$DATA/staging"

	slow a
	migrate_start --dry-run --jobs 1
	wait_until running a pid
	in_tenant a must 'INSERT INTO log VALUES (0)'
	kill -KILL "$RUN_PID"
	wait_until prints '' ls -A "$DATA/staging"
}

@test "status names drifted tenants and what differs; plain output groups failures" {
	fleet a b c d
	in_tenant b must 'CREATE INDEX mine ON log(n); DROP TABLE slow; ALTER TABLE users ADD COLUMN age'
	in_tenant c must 'DROP TABLE log; create table "LOG" ( n /* the same */ )'
	run -0 mgctl migrate status "$DATA" "$DIR" --all
	assert_matches "$output" '1 +5 +1 +a, b, c, d and 1 more.*1 tenant: b
    extra: index mine
    missing: table slow
    different: table users$'
	duplicate c && duplicate d
	run -1 mgctl migrate up "$DATA" "$DIR" --tenant a c d
	assert_contains "$output" '
  2_next.sql:2: UNIQUE constraint failed: users.email (CONSTRAINT_FAILED)
    2 tenants: c, d'
	assert_matches "$output" '3 tenants in .*: 1 migrated, 2 failed\.$'
}

@test "embedded, remote, and a tenant that starts at the latest version" {
	three_files
	mgctl tenant create "$DATA" fresh --migrations "$DIR"
	assert_ledger '1 2 3' fresh
	mgctl tenant backup "$DATA" fresh "$BATS_TEST_TMPDIR/fresh.db"
	mgctl tenant import "$DATA" twin "$BATS_TEST_TMPDIR/fresh.db"
	run -1 mgctl tenant create "$DATA" never --migrations "$DIR/missing"
	[[ ! -e $DATA/tenants/never ]]
	MG_TOKEN=$ADMIN_TOKEN TARGET=$URL migrate 0 up --all
	assert_counts '{"migrated":1,"current":2}'
	MG_TOKEN=wrong run -1 mgctl migrate up "$URL" "$DIR" --all
	run -1 mgctl migrate up "$DATA" "$DIR" --tenant 'x*'
	assert_contains "$output" 'no tenant matches "x*"'
	run -2 mgctl migrate up "$DATA" "$DIR"

	TARGET=$BATS_TEST_TMPDIR/embedded migrate 0 up --all
	DATA=$BATS_TEST_TMPDIR/embedded assert_db 'SELECT n FROM log' '1 2 3 4'
}

@test "a batch has 4 tenants at work" {
	fleet t{01..30}
	for tenant in t{11..30}; do slow "$tenant"; done
	env --default-signal=INT mgctl migrate up "$DATA" "$DIR" --tenant 't*' --json >"$REPORT" 3>&- &
	RUN_PID=$!
	wait_until running t14 pid
	kill -INT "$RUN_PID"
	migrate_finish 130
	assert_report '.counts | [.migrated, .cancelled, .not_started]' '[10,4,16]'
}

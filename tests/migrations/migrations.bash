# Shared by the migration tests. $DIR is the directory of migrations, and $TARGET the server.
# shellcheck disable=SC2034,SC2154 # variables are shared with the tests, and set by bats

DIR=$BATS_TEST_TMPDIR/migrations
TARGET=$DATA
REPORT=$BATS_TEST_TMPDIR/report.json

# put NAME LINE...
put() {
	[[ $1 == */* ]] && mkdir -p "$DIR/${1%/*}" || [[ -d $DIR ]] || mkdir "$DIR"
	printf '%s\n' "${@:2}" >"$DIR/$1"
}

# create_tenants NAME...: over one connection.
create_tenants() {
	local name options=()
	for name; do
		options+=(--next -sSf -o /dev/null --unix-socket "$DATA/mgd.sock"
			-H 'Content-Type: application/json' -d "{\"name\":\"$name\"}" http://localhost/admin/tenants)
	done
	curl -q "${options[@]:1}"
}

report_head() {
	head -c 20000 "$REPORT" | tr -s ' \n' ' ' | head -c 1500
}

# migrate STATUS ACTION [OPTION]...: it must exit with STATUS. Without a choice, on "default".
migrate() {
	local code=0 choice=(--tenant default)
	[[ " $* " != *" --all "* && " $* " != *" --tenant "* ]] || choice=()
	mgctl migrate "$2" "$TARGET" "$DIR" "${choice[@]}" --json "${@:3}" >"$REPORT" || code=$?
	[[ $code == "$1" ]] || assert_equal "$code" "$1" "the exit status, with the report: $(report_head)"
}

# migrate_start [OPTION]...: "up --all" in the background.
migrate_start() {
	mgctl migrate up "$TARGET" "$DIR" --all --json "$@" >"$REPORT" 3>&- &
	RUN_PID=$!
}

# migrate_finish STATUS
migrate_finish() {
	local code=0
	wait "$RUN_PID" || code=$?
	[[ $code == "$1" ]] || assert_equal "$code" "$1" "the exit status, with the report: $(report_head)"
}

# assert_report FILTER EXPECTED
assert_report() {
	local found
	found=$(jq -rc "$1" "$REPORT")
	[[ $found == "$2" ]] || assert_equal "$found" "$2" "$1 of: $(report_head)"
}

assert_counts() {
	assert_report '.counts | with_entries(select(.value > 0))' "$1"
}

# assert_db SQL EXPECTED [TENANT]: rows are joined by spaces.
assert_db() {
	local found
	found=$(file_sql "$1" "${3:-default}")
	assert_equal "${found//$'\n'/ }" "$2" "$1 in ${3:-default}"
}

# assert_ledger VERSIONS [TENANT]
assert_ledger() {
	assert_db "SELECT coalesce(version, name) || iif(kind = 'applied', '', ':' || kind)
		FROM sqlite_mg_migrations" "$@"
}

# assert_tables NAMES [TENANT]
assert_tables() {
	assert_db "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_mg_*'
		AND name NOT GLOB 'sqlite_*' ORDER BY name" "$@"
}

# refused PART [OPTION]...: "up" refuses the directory with that text, and makes no data directory.
refused() {
	local said code=0
	said=$(mgctl migrate up "$BATS_TEST_TMPDIR/untouched" "$DIR" --all "${@:2}" 2>&1) || code=$?
	assert_contains "$said" "$1" && assert_equal "$code" 1 && [[ ! -e $BATS_TEST_TMPDIR/untouched ]]
}

# running TENANT FIELD: of the migration that has started its statements there.
running() {
	mgctl ps "$DATA" --json | jq -er --arg tenant "$1" \
		".[] | select(.tenant == \$tenant and .operation == \"MIGRATE\" and .steps > 100000) | .$2"
}

# Never ends on a tenant that has a row in "slow".
SPIN="SELECT count(*) FROM (WITH RECURSIVE c(n) AS (SELECT 1 FROM slow UNION ALL SELECT n + 1 FROM c) SELECT n FROM c);"

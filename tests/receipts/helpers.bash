# In the test builds, outcomes move to the history 64 at a time, and the journal is replaced as often.
# shellcheck disable=SC2034 # the variables are for the tests

JOURNAL=$DATA/receipts/journal
HISTORY=$DATA/receipts/history.sqlite
SLOT=256

setup() {
	start_mgd --set queries_per_worker=1000
	write 0 "CREATE TABLE t (n)"
}

# id N: the query id of the N-th write.
id() {
	printf 'abcd%028d' "$1"
}

# try_write N [SQL], write N [SQL]: by default, inserts N.
try_write() {
	sql "${2:-INSERT INTO t VALUES ($1)}" "{\"query_id\": \"$(id "$1")\"}"
}

write() {
	try_write "$@" && assert_status 200
}

# writes FIRST LAST: on one connection. Prints how many committed before the first that failed.
writes() {
	python3 "$BATS_TEST_DIRNAME/writes.py" "$1" "$2"
}

assert_committed() {
	query_status "$(id "$1")" && assert_json '[.status, .committed_statements]' '["committed",1]'
}

assert_forgotten() {
	query_status "$(id "$1")" && assert_status 404
}

# listed [ARGUMENT]...: the numbers of the writes that mgctl lists, as a JSON array.
listed() {
	mgctl receipts "$DATA" --json "$@" | jq -c '[.receipts[].query_id[4:] | tonumber]'
}

# numbers FIRST LAST: as a JSON array.
numbers() {
	echo "[$(seq -s, "$1" "$2")]"
}

history_sql() {
	sqlite3 -cmd '.timeout 10000' "$HISTORY" "$1"
}

# overwrite FILE OFFSET: with standard input.
overwrite() {
	dd of="$1" bs=4096 seek="$2" oflag=seek_bytes conv=notrunc status=none
}

# slot_of intent|outcome N: its offset in the journal.
slot_of() {
	local kind=01 line
	[[ $1 == intent ]] || kind=02
	line=$(od -An -v -tx1 -w$SLOT "$JOURNAL" | tr -d ' ' | grep -nE "^$kind.{110}$(id "$2")")
	echo $(((${line%%:*} - 1) * SLOT))
}

# start_fails MESSAGE
start_fails() {
	local said
	! said=$(timeout 20 mgd "$DATA" --listen 127.0.0.1:0 2>&1) && assert_contains "$said" "$1"
}

fingerprint_files() {
	(cd "$DATA/receipts" && stat -c '%n %i %y' journal history.sqlite && cksum journal history.sqlite)
}

MINUTE=60000000

# age MICROSECONDS: as if all that is in the stopped server's history had been written earlier.
age() {
	history_sql "UPDATE outcomes SET stamp = stamp - $1;
		UPDATE new_ids SET stamp = stamp - $1; UPDATE old_ids SET stamp = stamp - $1"
}

# set_clock SECONDS: how far mgd's clock is from the machine's.
set_clock() {
	echo "$1" >"$MG_FAULTS/clock.new"
	mv "$MG_FAULTS/clock.new" "$MG_FAULTS/clock"
}

# dated_id SECONDS: a new id, dated so far from now.
dated_id() {
	printf '%012x7d678d67%08x%04x' $(((EPOCHSECONDS + $1) * 1000)) "$SRANDOM" "$RANDOM"
}

# with_id ID SQL
with_id() {
	sql "$2" "{\"query_id\": \"$1\"}"
}

#!/usr/bin/env bats
# On a small file system of its own, with no limit set, a large tenant takes all the disk that
# it can get while a small one keeps writing.
load ../lib/fixture

setup() {
	mkdir "$DATA"
}

# on_small_disk FUNCTION: of disk.py.
on_small_disk() {
	# shellcheck disable=SC2016 # the inner shell expands it
	PYTHONPATH=$BATS_TEST_DIRNAME:$PYTHONPATH unshare --user --map-root-user --mount sh -c \
		'mount -t tmpfs -o size=128m,mode=700 tmpfs "$DATA" && exec "$@"' - \
		/usr/bin/python3 -c "import disk; disk.run(disk.$1)"
}

@test "a database stops growing short of the others' room, and can still be read, emptied and dropped" {
	on_small_disk database
}

@test "one commit gets no more than it and its checkpoint can have, even out of a large cache" {
	on_small_disk large_commits
}

@test "a WAL behind an idle snapshot stays within the account, and is given back when that ends" {
	on_small_disk wal_behind_a_reader
}

@test "a rewrite in an open transaction, and its statement journal, stay within the account" {
	on_small_disk open_transaction
}

@test "temporary tables and sorts that race each other stay within the account" {
	on_small_disk temporary_files
}

@test "cursors stay within the account, and leave their own tenant room for data" {
	on_small_disk cursors
}

@test "unread backups, dry runs' copies and uploads stay within the account" {
	on_small_disk copies
}

@test "the tenant that holds most for its weight is refused first" {
	on_small_disk weights
}

@test "receipts count, and a tenant cannot fill the disk with them" {
	on_small_disk receipts
}

@test "the list and the metrics show all that a tenant holds on the disk, until it is given back" {
	local session
	start_mgd
	create_tenant large
	in_tenant large must 'CREATE TABLE t AS SELECT zeroblob(1 << 20)'
	session=$(open_session)
	in_session "$session" must 'CREATE TEMP TABLE s AS SELECT zeroblob(8 << 20)'
	http GET '/admin/tenants?sort=disk&limit=1'
	assert_json 'map([.name, .size_bytes < 1e5, (.budgets.disk_bytes / 1048576 | floor)])' '[["default",true,8]]'
	http GET /metrics
	assert_matches "$BODY" 'mudguard_tenant_disk_account_bytes\{tenant="default"\} 8[0-9]{6}'
	assert_matches "$(mgctl tenant list "$DATA" --sort size)" 'CPU% +MEMORY +DISK +EXPIRES.large .*default .* 8\.[01]MiB'
	http DELETE "/sessions/$session"
	wait_until prints large first_by_disk
}

first_by_disk() {
	mgctl tenant list "$DATA" --sort disk --json | jq -r '.[0].name'
}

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

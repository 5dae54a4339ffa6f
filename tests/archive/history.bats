# Each tenant's history in DATA/archive, read by a program of its own: see kit.py.
load ../lib/fixture

setup() { :; }

@test "each commit is rebuilt exactly while writers and checkpoints race" {
	scenario scenes.busy
}

@test "a small change to a large page costs a few bytes" {
	scenario scenes.small
}

@test "a tenant that only reads leaves its history untouched" {
	scenario scenes.idle
}

@test "commits of embedded commands are kept, in one line of history" {
	scenario scenes.embedded
}

@test "an existing tenant gets its first base unasked, which reaches back to its last commit" {
	scenario scenes.existing_tenant
}

@test "another program's write is reported as a gap, and history goes on after it" {
	scenario scenes.stranger
}

@test "so is one that it adds to the WAL of a running server" {
	scenario scenes.stranger_in_wal
}

@test "a crash just after such a write is archived does not hide the gap" {
	scenario scenes.crash_after_stranger
}

@test "a worker's commits are no gap, whatever the page size" {
	scenario scenes.page_sizes
}

@test "a page size that changes unseen begins a new line" {
	scenario scenes.page_size
}

@test "a clock that was ahead expires no history, and misleads no restore" {
	scenario scenes.clock_ahead
}

@test "a copy of the data directory goes on with no gap and no new base" {
	scenario scenes.copied
}

@test "writes go on while the archive fails, and what it missed is a gap" {
	scenario scenes.failing
}

@test "a base that a crash cut short is made again" {
	scenario scenes.crash_before_base
}

@test "a torn end of the last segment is cut off" {
	scenario scenes.torn
}

@test "a damaged, short or missing file is named, and nothing is rebuilt from it" {
	scenario scenes.damaged
}

@test "history expires with no further write, and the latest state stays" {
	scenario scenes.retention
}

@test "many changes bring a new base, from which a rebuild needs nothing older" {
	scenario scenes.compaction
}

@test "a dropped tenant's history moves into its trash" {
	scenario scenes.dropped
}

on_small_disk() {
	mkdir "$DATA"
	# shellcheck disable=SC2016 # the inner shell expands it
	PYTHONPATH=$BATS_TEST_DIRNAME:$PYTHONPATH unshare --user --map-root-user --mount sh -c \
		'mount -t tmpfs -o size=64m,mode=700 tmpfs "$DATA" && exec "$@"' - \
		/usr/bin/python3 -c "import scenes; scenes.$1()"
}

@test "history is charged to its tenant, and goes before a write would be refused" {
	on_small_disk full_disk
}

@test "with a remote archive, a full disk refuses writes, and leaves none unknown" {
	on_small_disk full_disk_remote
}

# What "auto" finds. mgd gets a mount namespace in which its cgroups are folders made here.
load ../lib/fixture

setup() {
	unshare --user --map-current-user --mount true || skip "needs user namespaces"
	TOP=$BATS_TEST_TMPDIR/cgroups
}

put() { mkdir -p "$(dirname "$TOP/$1")" && echo "$2" >"$TOP/$1"; }

# start_within CGROUP_LINES MOUNT_LINES
start_within() {
	put cgroup "$1"
	put mountinfo "$2"
	# shellcheck disable=SC2016,SC2317 # for the inner shell; launch_mgd calls it
	mgd() {
		exec unshare --user --map-current-user --keep-caps --mount sh -ec '
			for file in cgroup mountinfo; do mount --bind "$0/$file" "/proc/$$/$file"; done
			exec mgd "$@"' "$TOP" "$@"
	}
	start_mgd
}

found() { http POST /admin/reload '{}' && json '.applied | "\(.cores) \(.max_total_memory)"'; }

@test "version 2: the lowest limit up the hierarchy counts, and a reload finds a new one" {
	put v2/a/cpu.max '50000 100000'
	put v2/a/memory.max $((400 << 20))
	put v2/a/b/cpu.max 'max 100000'
	put v2/a/b/memory.max $((800 << 20))
	put v2/a/b/c/memory.max max
	put v2/other/memory.max $((100 << 20))
	start_within 0::/a/b/c "1 1 0:1 / $TOP/v2 rw shared:1 - cgroup2 cgroup2 rw"
	assert_equal "$(found)" "1 300MiB"
	put v2/a/cpu.max 'max 100000'
	put v2/a/b/c/memory.high $((200 << 20))
	assert_equal "$(found)" "$(nproc) 150MiB"
}

@test "version 1, in a container that sees only its own cgroup" {
	put cpu/cpu.cfs_quota_us 100000
	put cpu/cpu.cfs_period_us 100000
	put cpu/service/cpu.cfs_quota_us -1
	put cpu/service/cpu.cfs_period_us 100000
	put memory/memory.limit_in_bytes $((1 << 30))
	put memory/service/memory.limit_in_bytes 9223372036854771712
	start_within $'3:cpu,cpuacct:/docker/x/service\n2:memory:/docker/x/service' \
		"1 1 0:1 /docker/x $TOP/cpu rw - cgroup cgroup rw,cpu,cpuacct
2 1 0:2 /docker/x $TOP/memory rw - cgroup cgroup rw,memory"
	assert_equal "$(found)" "1 768MiB"
}

@test "idle templates and workers leave most of a container's processes to queries" {
	local tenant
	put v2/pids.max 16
	start_within 0::/ "1 1 0:1 / $TOP/v2 rw - cgroup2 cgroup2 rw"
	for tenant in t{1..6}; do
		mgctl tenant create "$DATA" "$tenant" >/dev/null
		mgctl tenant set "$DATA" "$tenant" queries_per_worker=100 >/dev/null
		in_tenant "$tenant" must "SELECT 1"
	done
	idle() { http GET /metrics && sed -nE 's/^mudguard_(spare_workers|templates) //p' "$BODY_FILE" | xargs; }
	wait_until prints "2 4" idle
}

@test "the CPU affinity counts" {
	start_mgd
	allowed=$(taskset -cp "$MGD_PID")
	allowed=${allowed##* }
	taskset -cp "${allowed%%[,-]*}" "$MGD_PID"
	assert_equal "$(found | cut -d' ' -f1)" 1
}

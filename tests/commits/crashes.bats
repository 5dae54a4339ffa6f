# Each test takes one kind of write through every fault point. See crashes.py.
load ../lib/fixture

setup() { :; }

@test "worker killed at each point of a single write" { scenario crashes.kill_worker single; }
@test "worker killed at each point of a script" { scenario crashes.kill_worker script; }
@test "worker killed at each point of an atomic request" { scenario crashes.kill_worker atomic; }
@test "worker killed at each point of a keyed write" { scenario crashes.kill_worker keyed; }
@test "worker killed at each point of a session's COMMIT" { scenario crashes.kill_worker session; }

@test "mgd killed at each point of a single write" { scenario crashes.kill_mgd single; }
@test "mgd killed at each point of a script" { scenario crashes.kill_mgd script; }
@test "mgd killed at each point of an atomic request" { scenario crashes.kill_mgd atomic; }
@test "mgd killed at each point of a keyed write" { scenario crashes.kill_mgd keyed; }
@test "mgd killed at each point of a session's COMMIT" { scenario crashes.kill_mgd session; }

@test "a failed COMMIT of each kind is reconciled" { scenario crashes.fail_commit; }
@test "a cancel at each point loses only inside the fence" { scenario crashes.cancel_at_points; }
@test "a cancel swept across a write's life is always reported truly" { scenario crashes.sweep; }

# Credentials with --allow and --deny.
load ../lib/fixture
load ../tenants/common

setup() { start_mgd; }

@test "no read reaches a denied table or column, and the rest can be read" {
	scenario scopes.reads
}

@test "mg_may_read() tells what the credential may read" {
	scenario scopes.may_read
}

@test "an allow list opens only what it names, and a rule that cannot hold closes its table" {
	scenario scopes.allow_lists
}

@test "no write reads or changes denied data, by itself, a trigger or a foreign key" {
	scenario scopes.writes
}

@test "no REPLACE deletes a row that has denied values, and other updates go through" {
	scenario scopes.replaces
}

@test "a full-text table is closed if a trigger fills it from any denied data" {
	scenario scopes.fed_by_triggers
}

@test "a full-text index stays closed when its denied column is renamed or dropped" {
	scenario scopes.stale_indexes
}

@test "a rename or a rebuild does not open a denied column" {
	scenario scopes.renames
}

@test "nor does a copy that gives its values another name" {
	scenario scopes.moved_values
}

@test "nor does a copy that a migration makes, even while it is under way" {
	scenario scopes.copies
}

@test "no rebuild opens a denied column, as a migration or as plain SQL" {
	scenario scopes.rebuilds
}

@test "a backfill is followed, also for an open session, and an ordinary write closes nothing" {
	scenario scopes.backfills
}

@test "rules hold in every protocol, for replayed keys, and when the schema changes" {
	scenario scopes.protocols
}

@test "a clone is closed to its original's tokens, and keeps denials for those of all tenants" {
	scenario scopes.clones
}

@test "MCP describes and shows only what the token may read" {
	scenario scopes.mcp
}

@test "tokens of one name are one owner only if their rules are the same" {
	scenario scopes.owners
}

@test "a kept worker holds each request to its own rules" {
	tenant set default queries_per_worker=1000
	scenario scopes.kept_worker
}

# MG_SEEDS="4 5 6" picks other seeds.
@test "on two databases that differ only in denied data, any read gets the same answer" {
	read -ra seeds <<<"${MG_SEEDS:-1 2 3 4}"
	scenario twins.agree "${seeds[@]}"
}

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

@test "a rename or a rebuild does not open a denied column" {
	scenario scopes.renames
}

@test "rules hold in every protocol, for replayed keys, and when the schema changes" {
	scenario scopes.protocols
}

@test "tokens of one name are one owner only if their rules are the same" {
	scenario scopes.owners
}

@test "a kept worker holds each request to its own rules" {
	tenant set default queries_per_worker=1000
	scenario scopes.kept_worker
}

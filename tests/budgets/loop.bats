load ../lib/fixture

setup() {
	start_mgd
	create_tenant busy
	create_tenant quiet
}

@test "a neighbour's query and the caller's own cancel overtake a flood of lists" {
	scenario loop.overtaking
}

@test "requests that run no query are charged to their tenant's CPU account" {
	scenario loop.charged
}

@test "a body that waits for the parser keeps its deadline, and holds up no other tenant" {
	scenario loop.parser
}

load ../lib/fixture

@test "the OpenAPI file has exactly the routes of mgd's tables" {
	scenario documents.same_routes
}

@test "every operation takes and gives what the OpenAPI file says" {
	scenario documents.tour
}

@test "the API page lists every error code with its HTTP status, and only real metrics" {
	scenario documents.api_page
}

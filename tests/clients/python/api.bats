# bats file_tags=plain
load python

@test "Python: Ctrl-C, a cancelled task and close each stop a query and keep its receipt" {
	scenario stopping.main
}

@test "Python: values, transactions, prepared statements, streams, helpers and other routes" {
	scenario api.main
}

@test "Python: migrations in code and from a directory" {
	scenario migrating.main
}

@test "Python: DB-API" {
	restart_mgd --set max_request_size=64KiB
	scenario dbapi.main
}

@test "Python: a DB-API connection that is left idle reads on, and loses no write unnoticed" {
	restart_mgd --set idle_transaction_timeout=1s
	scenario dbapi.idle
}

# One session on an empty table t, for the tests in this folder.

# start_session [MGD OPTION]...: sets $SESSION.
start_session() {
	start_mgd --set session_cancel_grace=1m --set idle_transaction_timeout=1m "$@"
	must "CREATE TABLE t(n UNIQUE)"
	SESSION=$(open_session)
}

# own HELPER [ARGUMENT]...: calls it in the session.
own() {
	in_session "$SESSION" "$@"
}

assert_transaction() {
	assert_header X-Mudguard-Transaction "$1"
}

assert_contents() {
	assert_equal "$(file_sql 'SELECT group_concat(n) FROM t')" "$1" "the contents of t"
}

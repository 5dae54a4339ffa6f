# bats file_tags=plain
load ../lib/fixture

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# verify MODEL/VARIANT: prints the verifier's report. It leaves a counterexample in the working directory.
# Processes never end, so the model judges its end states itself (-E).
verify() {
	"$ROOT/build/model/$1/pan" -n -E -w22
}

# holds MODEL
holds() {
	report=$(verify "$1/WHOLE")
	assert_contains "$report" "errors: 0"
	assert_lacks "$report" "Search not completed"
	assert_lacks "$report" "depth too small"
}

# fails_without MODEL SAFEGUARD PROPERTY
fails_without() {
	assert_matches "$(verify "$1/WITHOUT_$2")" "assertion violated [(]?$3"
}

@test "in every interleaving each answer is true, a kill hits its own query, and all queries end" {
	holds commit
}

@test "in every interleaving of a group of commits, nobody hears of one that can still be lost" {
	holds group
}

@test "no late arrival, neighbour or jump of the clock makes an id's answer untrue" {
	holds ids
}

@test "the models fail when any one safeguard is taken away" {
	fails_without commit GENERATION kill_reaches_its_own
	for safeguard in RECONCILER_WRITE INTENT_SYNC COMMIT_SYNC FENCED_LOBBY PRE_CANCEL_SYNC \
		STORED_PRE_CANCEL DOUBT_IN_FENCE; do
		fails_without commit "$safeguard" '(answers_hold|[(]*told)'
	done
	for safeguard in NOTE_OF_COMMIT WAIT_OF_READS HIDDEN_COMMITS NEXT_SYNC BLANK_INDEX DOUBT_AT_START \
		COVER_SYNC KEPT_COVER WAIT_FOR_COVER KEPT_MARKER; do
		fails_without group "$safeguard" answers_hold
	done
	fails_without ids ROOM_BY_TENANT kept_long_enough
	fails_without ids MEMORY_OF_JUMPS kept_long_enough
	for safeguard in KEPT_FAILURES SYNC_BEFORE_STATUS SECOND_SEARCH UNKNOWN_FOR_OLD_IDS \
		AGE_CHECK_OF_WRITES IDS_BY_TENANT; do
		fails_without ids "$safeguard" answers_hold
	done
}

@test "mgctl cannot call a write cancelled while mgd hands it over to reconciliation" {
	start_mgd
	must "CREATE TABLE t(n)"
	id=$(new_id)
	arm_fault after-commit kill
	arm_fault before-settle hold
	sql_start "$id" "INSERT INTO t VALUES (1)"
	wait_for_fault before-settle hold
	verdict=$(mgctl kill "$DATA" "$id" --json)
	release_fault before-settle
	assert_equal "$(jq -c '.. | objects | [.cancel_outcome, .committed]' <<<"$verdict")" '["too_late",null]'
	finish "$id"
	assert_error COMMIT_OUTCOME
	assert_equal "$(file_sql "SELECT count(*) FROM t")" 1
}

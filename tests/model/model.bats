load ../lib/fixture

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# verify MODEL: prints the verifier's report. It leaves a counterexample in the working directory.
# Processes never end, so the model judges its end states itself (-E).
verify() {
	"$ROOT/build/model/$1/pan" -n -E -w22
}

# fails_without SAFEGUARD PROPERTY
fails_without() {
	assert_matches "$(verify "WITHOUT_$1")" "assertion violated [(]?$2"
}

needs_no_build() {
	[[ $MG_VARIANT == test ]] || skip "the model is the same for every build"
}

@test "in every interleaving each answer is true, a kill hits its own query, and all queries end" {
	needs_no_build
	report=$(verify WHOLE)
	assert_contains "$report" "errors: 0"
	assert_lacks "$report" "Search not completed"
	assert_lacks "$report" "depth too small"
}

@test "the model fails when any one safeguard is taken away" {
	needs_no_build
	fails_without GENERATION kill_reaches_its_own
	for safeguard in RECONCILER_WRITE INTENT_SYNC COMMIT_SYNC FENCED_LOBBY; do
		fails_without "$safeguard" '(answers_hold|[(]*told)'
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

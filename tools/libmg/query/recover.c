/* tools/libmg/query/recover.c: learning what became of a query whose reply was lost.
 *   1. Read its status. If it has ended, that is the answer.
 *   2. Cancel it. If the server has not seen the request, this bars it from running later.
 *   3. Read the status until it has ended. After RECOVERY_MS, the outcome is unknown. */
#include "tools/libmg/clock.h"
#include "tools/libmg/outcome.h"
#include "tools/libmg/query/run.h"
#include "tools/libmg/reply/control.h"

#define RECOVERY_MS 2000
#define ANSWER_MS 250
#define POLL_US 25000
/* mgd remembers a query for at least ten minutes. */
#define SERVER_MEMORY_MS (INT64_C(1000) * 60 * 9)

struct exchange
recover_bounds(int64_t deadline_ns)
{
	return (struct exchange){ .deadline_ns = deadline_ns, .answer_ms = ANSWER_MS };
}

static bool
is_unknown_id(const struct mgc_outcome *status)
{
	return status->kind == MGC_REFUSED &&
	    strcmp(status->code, mg_codes[MG_QUERY_NOT_FOUND].name) == 0;
}

bool
recover_receipt(struct run *run, struct mgc_receipt *receipt)
{
	struct exchange bounds = recover_bounds(deadline_after(RECOVERY_MS));
	struct mgc_outcome status;

	while (!handle_ask(run->query->db, &bounds, MG_BODY_STATUS, run->id, &status) ||
	    !status.receipt.terminal) {
		if (is_unknown_id(&status) || deadline_passed(bounds.deadline_ns))
			return false;
		pause_us(POLL_US);
	}
	*receipt = status.receipt;
	return *status.code == '\0';
}

/* Whether a server that does not know the id proves that the request committed nothing. A
 * caller's own id shows no age, so the server also does not know one that it has forgotten. */
static bool
unknown_id_means_unrun(const struct run *run)
{
	return !run->answered &&
	    mg_clock_ns(CLOCK_BOOTTIME) - run->sent_ns < SERVER_MEMORY_MS * MG_NS_PER_MS;
}

/* A refusal that names no query may be a proxy's. So it counts only if the server does not know
 * the query, or the status request is refused in the same way. */
static bool
confirms_refusal(const struct run *run, const struct mgc_outcome *status)
{
	return run->loss == LOSS_REFUSAL && unknown_id_means_unrun(run) &&
	    (is_unknown_id(status) ||
		(status->http_status == run->cause.http_status &&
		    (status->kind == MGC_AUTH || status->kind == MGC_REFUSED)));
}

static const char *
describe_loss(const struct run *run)
{
	switch (run->loss) {
	case LOSS_CANCEL:
		return "the query was cancelled";
	case LOSS_DEADLINE:
		return "the deadline passed while the result was being read";
	default:
		return run->cause.message;
	}
}

/* For a query that the server completed, or that it cancelled because its reply was given up. */
static void
fail_for_loss(const struct run *run, struct mgc_outcome *outcome)
{
	static const struct {
		enum mgc_kind kind[2]; /* without a commit, and with one */
		enum mg_code code[2];
	} blames[] = {
		[LOSS_CONTACT] = { { MGC_SERIALIZATION, MGC_COMMIT_OUTCOME },
		    { MG_SERIALIZATION_FAILED, MG_COMMIT_OUTCOME } },
		[LOSS_CANCEL] = { { MGC_CANCELLED, MGC_CANCELLED },
		    { MG_QUERY_CANCELLED, MG_QUERY_CANCELLED_AFTER_COMMIT } },
		[LOSS_DEADLINE] = { { MGC_TIMEOUT, MGC_TIMEOUT },
		    { MG_DEADLINE_EXCEEDED, MG_DEADLINE_AFTER_COMMIT } },
		[LOSS_LIMIT] = { { MGC_RESULT_LIMIT, MGC_RESULT_LIMIT },
		    { MG_RESULT_LIMIT_EXCEEDED, MG_RESULT_LIMIT_EXCEEDED } },
		[LOSS_CONVERSION] = { { MGC_SERIALIZATION, MGC_SERIALIZATION },
		    { MG_SERIALIZATION_FAILED, MG_SERIALIZATION_FAILED_AFTER_COMMIT } },
	};
	enum loss loss = run->loss == LOSS_REFUSAL ? LOSS_CONTACT : run->loss;
	bool committed = outcome->receipt.committed == MGC_COMMITTED_YES;

	outcome_fail(outcome, blames[loss].kind[committed],
	    mg_codes[blames[loss].code[committed]].name, "%s; %s", describe_loss(run),
	    committed ? "the write is committed" : "nothing was committed");
}

/* The caller is told of a failure, so a statement that may have run must not commit later. */
static void
abort_transaction(const struct mgc_query *query)
{
	if (!query->request.read_only)
		session_owe_abort(query->db);
}

static void
conclude(const struct run *run, const struct mgc_outcome *status, struct mgc_outcome *outcome)
{
	enum mgc_kind kind = control_kind(status->code, &status->receipt);

	outcome->receipt = status->receipt;
	if (kind == MGC_OK || (kind == MGC_CANCELLED && run->loss >= LOSS_CANCEL))
		fail_for_loss(run, outcome);
	else if (run->loss == LOSS_REFUSAL && kind == MGC_SQL)
		outcome_fail(outcome, kind, status->code, "%s", run->cause.message);
	else
		outcome_fail(
		    outcome, kind, status->code, "%s; %s", describe_loss(run), status->message);
}

static void
fail_as_unknown(const struct run *run, const char *why, struct mgc_outcome *outcome)
{
	outcome_fail(outcome, MGC_OUTCOME_UNKNOWN, mg_codes[MG_QUERY_OUTCOME_UNKNOWN].name,
	    "%s, and %s; do not run query %s again before you know whether it committed",
	    describe_loss(run), why, run->id);
}

/* Copies the query's outcome, and returns whether that is a success. */
static bool
succeeded(struct mgc_query *query, struct mgc_outcome *outcome)
{
	const struct mgc_result *result = mgc_query_wait(query, 0);

	if (result == NULL) {
		outcome_clear(outcome);
		receipt_unknown(&outcome->receipt, query->id);
		return outcome_usage(outcome, "the query has no result yet");
	}
	*outcome = result->outcome;
	return outcome->kind == MGC_OK;
}

/* Turns a success into the failure of its run. */
static void
fail_after_success(struct run *run, struct mgc_outcome *outcome)
{
	TEXT_SET(run->id, outcome->receipt.query_id);
	abort_transaction(run->query);
	if (outcome->receipt.committed == MGC_COMMITTED_UNKNOWN)
		fail_as_unknown(run, "the server did not say how the query ended", outcome);
	else
		fail_for_loss(run, outcome);
}

bool
mgc_query_wanted(struct mgc_query *query, struct mgc_outcome *outcome)
{
	if (!succeeded(query, outcome))
		return false;
	if (query->request.step != MGC_RUN ||
	    !(query->cancel_wanted || deadline_passed(query->deadline_ns)))
		return true;
	fail_after_success(&(struct run){ .query = query,
			       .loss = query->cancel_wanted ? LOSS_CANCEL : LOSS_DEADLINE },
	    outcome);
	return false;
}

void
mgc_query_give_up(struct mgc_query *query, const char *why, struct mgc_outcome *outcome)
{
	struct run run = { .query = query, .loss = LOSS_CONVERSION };

	outcome_fail(&run.cause, MGC_SERIALIZATION, "", "the result could not be converted: %s",
	    why != NULL ? why : "no reason was given");
	if (succeeded(query, outcome))
		fail_after_success(&run, outcome);
}

/* Step 1. The time that a private mgd takes to start again is not counted against it. A refusal
 * is worth asking about again: the request is not on its way, so there is no hurry to cancel. */
static void
ask_first(struct run *run, struct exchange *bounds, struct mgc_outcome *status)
{
	struct mgc_db *db = run->query->db;
	bool local = db->family->server.local;

	*bounds = recover_bounds(deadline_after(local ? EMBEDDED_PATIENCE_MS : RECOVERY_MS));
	handle_ask(db, bounds, MG_BODY_STATUS, run->id, status);
	bounds->deadline_ns = deadline_min(bounds->deadline_ns, deadline_after(RECOVERY_MS));
	while (run->loss == LOSS_REFUSAL && status->kind == MGC_TRANSPORT &&
	    !deadline_passed(bounds->deadline_ns)) {
		pause_us(POLL_US);
		handle_ask(db, bounds, MG_BODY_STATUS, run->id, status);
	}
}

/* Steps 2 and 3. Leaves the last valid status, if there was one, in "latest". Returns false if the
 * server may have forgotten the query: a cancel would then falsely record that it never ran. */
static bool
stop_and_follow(struct run *run, const struct exchange *bounds, struct mgc_outcome *latest)
{
	struct mgc_outcome status = *latest, answer;
	struct mgc_db *db = run->query->db;
	bool cancelled = false;

	for (bool first = true; !latest->receipt.terminal; first = false) {
		if (is_unknown_id(&status) && !unknown_id_means_unrun(run))
			return false;
		if (deadline_passed(bounds->deadline_ns))
			break;
		if (!cancelled || is_unknown_id(&status))
			cancelled = handle_ask(db, bounds, MG_BODY_CANCEL, run->id, &answer);
		if (!first)
			pause_us(POLL_US);
		if (handle_ask(db, bounds, MG_BODY_STATUS, run->id, &status))
			*latest = status;
	}
	return strcmp(latest->receipt.server_state, mg_state_names[MG_PRE_CANCELLED]) != 0 ||
	    unknown_id_means_unrun(run);
}

bool
recover(struct run *run, bool may_resend, struct mgc_outcome *outcome)
{
	struct mgc_outcome status;
	struct exchange bounds;
	bool remembered;

	outcome_clear(outcome);
	receipt_unknown(&outcome->receipt, run->id);
	outcome->http_status = run->cause.http_status;
	ask_first(run, &bounds, &status);
	if (confirms_refusal(run, &status)) {
		*outcome = run->cause;
		receipt_unrun(&outcome->receipt, run->id);
		return true;
	}
	if (may_resend && is_unknown_id(&status))
		return false;
	remembered = stop_and_follow(run, &bounds, &status);
	if (!remembered || !status.receipt.terminal || *status.code == '\0' ||
	    status.receipt.committed == MGC_COMMITTED_UNKNOWN)
		abort_transaction(run->query);
	if (status.receipt.committed == MGC_COMMITTED_YES ||
	    (remembered && status.receipt.terminal))
		conclude(run, &status, outcome);
	else if (remembered)
		fail_as_unknown(run, "the server did not say how the query ended", outcome);
	else
		fail_as_unknown(run, "the server no longer knows the query", outcome);
	return true;
}

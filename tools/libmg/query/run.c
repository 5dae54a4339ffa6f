#include "tools/libmg/query/run.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "protocol/api/status.h"
#include "protocol/count.h"
#include "tools/libmg/clock.h"
#include "tools/libmg/outcome.h"

/* How long after the deadline, or after a cancel, a reply may still come. */
#define DEADLINE_GRACE_MS 5000
#define CANCEL_GRACE_MS 1000
#define CANCEL_INTERVAL_MS 250
/* mgd takes an id for new if its date is within five minutes of the clock. */
#define MISDATED_MS 240000
/* The largest request, and reply, that an event loop is given to work on. */
#define QUICK_BYTES (32 << 10)
/* Over TLS, libcurl writes only that much at one go, headers included. */
#define QUICK_BODY_BYTES (QUICK_BYTES - (2 << 10))

bool
run_lose(struct run *run, enum loss loss)
{
	run->loss = loss;
	return false;
}

bool
run_lose_memory(struct run *run)
{
	outcome_fail(&run->cause, MGC_SERIALIZATION, "", "there was no memory for the result");
	return run_lose(run, LOSS_CONVERSION);
}

static bool
reader_left(const struct mgc_query *query)
{
	struct pollfd stream = { .fd = query->stream_fd };

	return query->stream_fd != -1 && poll(&stream, 1, 0) == 1;
}

bool
run_cancel_wanted(struct run *run)
{
	struct mgc_query *query = run->query;
	eventfd_t count;

	if (!query->cancel_wanted &&
	    (handle_closed(query->db) || reader_left(query) ||
		(query->interrupted != NULL && query->interrupted(query->arg))))
		query->cancel_wanted = true;
	if (!query->cancel_wanted)
		return false;
	eventfd_read(query->wake_fd, &count);
	return true;
}

static bool
tick_before_sending(struct exchange *x)
{
	return !run_cancel_wanted(x->arg);
}

/* A commit that is under way is waited for, however long it takes. */
static void
send_cancel(struct run *run)
{
	struct exchange bounds = recover_bounds(deadline_after(CANCEL_GRACE_MS));
	struct mgc_outcome answer;
	const char *said = answer.receipt.cancel_outcome;

	handle_ask(run->query->db, &bounds, MG_BODY_CANCEL, run->id, &answer);
	run->pre_cancelled |= strcmp(said, mg_cancel_names[MG_CANCEL_PRE]) == 0;
	if (run->give_up_ns == 0 || strcmp(said, mg_cancel_names[MG_CANCEL_LATE]) == 0)
		run->give_up_ns = deadline_after(CANCEL_GRACE_MS);
	run->next_cancel_ns = deadline_after(CANCEL_INTERVAL_MS);
}

static bool
tick(struct exchange *x)
{
	struct run *run = x->arg;
	bool streaming = x->transfer == MGC_DOWNLOAD && exchange_succeeded(x);

	if (streaming && deadline_passed(run->deadline_ns))
		return run_lose(run, LOSS_DEADLINE);
	if (!run_cancel_wanted(run))
		return true;
	if (!x->sent)
		return run_lose(run, LOSS_CANCEL);
	if (deadline_passed(run->next_cancel_ns))
		send_cancel(run);
	return (!streaming && !deadline_passed(run->give_up_ns)) || run_lose(run, LOSS_CANCEL);
}

void
cancelled_unsent(struct mgc_outcome *outcome)
{
	struct mgc_receipt *receipt = &outcome->receipt;

	outcome_fail(outcome, MGC_CANCELLED, mg_codes[MG_QUERY_CANCELLED].name,
	    "the query was cancelled before it was sent");
	TEXT_SET(receipt->status, mg_status_name(&(struct mg_status){ .state = MG_PRE_CANCELLED }));
	TEXT_SET(receipt->cancel_outcome, mg_cancel_names[MG_CANCEL_PRE]);
	TEXT_SET(receipt->cancellation_reason, mg_reason_names[MG_REASON_REQUEST]);
}

static bool
check_features(struct run *run, struct mgc_outcome *outcome)
{
	struct mgc_query *query = run->query;
	struct exchange bounds = handle_exchange(query->db, NULL, NULL);
	enum shape shape = query->request.shape;
	struct mgc_features has;

	if (run->contact_deadline_ns != NEVER)
		bounds.deadline_ns = run->contact_deadline_ns;
	bounds.tick = tick_before_sending;
	bounds.arg = run;
	bounds.wake_fd = &query->wake_fd;
	return handle_features(query->db, &bounds, run->first_id != NULL, &has, outcome) &&
	    feature_require(has.cancellation, "sql_cancellation", outcome) &&
	    feature_require(
		has.idempotency || shape != SHAPE_RECEIPT, "sql_idempotency", outcome) &&
	    feature_require(has.pagination || shape != SHAPE_PAGE, "sql_pagination", outcome);
}

static size_t
body_limit(const struct mgc_query *query)
{
	const struct request *request = &query->request;

	switch (request->shape) {
	case SHAPE_RESULT:
		if (request->max_bytes != 0)
			return (size_t)request->max_bytes;
		return query->stream_fd != -1 ? SIZE_MAX : RESULT_LIMIT;
	case SHAPE_PAGE:
		return RESULT_LIMIT + CONTROL_LIMIT; /* the rows, and what stands around them */
	case SHAPE_DOCUMENT:
		return RESULT_LIMIT;
	case SHAPE_RECEIPT:
		return request->batch_count > 0 ? RESULT_LIMIT : CONTROL_LIMIT;
	default:
		return CONTROL_LIMIT;
	}
}

static bool
complete_request(struct run *run, struct exchange *x)
{
	char(*lines)[RUN_HEADER_SIZE] = run->headers;
	struct mgc_query *query = run->query;
	struct request *request = &query->request;
	int64_t timeout_ms = run->timeout_ms;

	if (run->first_id != NULL && run->deadline_ns != NEVER)
		timeout_ms = deadline_remaining_ms(run->deadline_ns);
	if (!request_address(request, run->id, timeout_ms))
		return false;
	x->json = request->body.data;
	x->json_length = request->body.length;
	if (*query->db->session_id != '\0') {
		snprintf(lines[0], sizeof *lines, MG_HEADER_SESSION ": %s", query->db->session_id);
		x->headers[0] = lines[0];
	}
	if ((run->asks_abort = query->db->abort_owed))
		x->headers[3] = MG_HEADER_TRANSACTION ": " MG_TRANSACTION_WISH;
	if (x->json == NULL) {
		snprintf(lines[1], sizeof *lines, MG_HEADER_QUERY_ID ": %s", run->id);
		snprintf(lines[2], sizeof *lines, MG_HEADER_TIMEOUT ": %" PRId64, timeout_ms);
		x->headers[1] = lines[1];
		x->headers[2] = timeout_ms != 0 ? lines[2] : NULL;
	}
	return true;
}

/* The server omits the header if a script that it stopped may have begun or ended a transaction. */
static void
note_transaction(const struct run *run, bool settled)
{
	static const char *const names[] = { [MGC_TRANSACTION_NONE] = "none",
		[MGC_TRANSACTION_OPEN] = "open",
		[MGC_TRANSACTION_FAILED] = "aborted" };
	const struct exchange *x = &run->exchange;
	const char *said = fields_find(x->fields.data, MG_HEADER_TRANSACTION);
	enum mgc_kind kind = run->query->result.outcome.kind;
	struct mgc_db *db = run->query->db;

	if (*db->session_id == '\0' || !x->sent)
		return;
	if (!settled || kind == MGC_CANCELLED || kind == MGC_TIMEOUT)
		db->transaction = MGC_TRANSACTION_UNKNOWN;
	if (x->end != EXCHANGE_COMPLETE || said == NULL)
		return;
	for (size_t i = 0; i < MG_COUNT(names); i++)
		if (strcmp(said, names[i]) == 0)
			db->transaction = i;
	if (run->asks_abort)
		db->abort_owed = false;
}

static void
note_failure(struct run *run, const struct exchange *x)
{
	if (x->end == EXCHANGE_TOO_LARGE && run->answered) {
		outcome_fail(&run->cause, MGC_RESULT_LIMIT, mg_codes[MG_RESULT_LIMIT_EXCEEDED].name,
		    "the result is longer than %zu bytes; raise max_bytes, or use pages", x->limit);
		run->loss = LOSS_LIMIT;
	} else if (x->end == EXCHANGE_LOCAL_FAULT && reader_left(run->query)) {
		run->loss = LOSS_CANCEL;
	} else if (x->end == EXCHANGE_LOCAL_FAULT) {
		run_lose_memory(run);
	}
}

static bool
make_exchange(struct run *run)
{
	struct mgc_query *query = run->query;
	struct exchange *x = &run->exchange;

	*x = handle_exchange(query->db, query->request.method, query->request.path.data);
	x->transfer = query->stream_fd != -1 ? MGC_DOWNLOAD : MGC_NO_TRANSFER;
	x->fd = query->stream_fd;
	x->limit = body_limit(query);
	x->deadline_ns = run->contact_deadline_ns;
	x->tick = tick;
	x->arg = run;
	x->wake_fd = &query->wake_fd;
	run->sent_ns = mg_clock_ns(CLOCK_BOOTTIME);
	return complete_request(run, x);
}

/* Returns whether the outcome is settled: by a valid reply, or because nothing was sent. */
static bool
send_and_read(struct run *run, struct mgc_outcome *outcome)
{
	struct mgc_query *query = run->query;
	struct exchange *x = &run->exchange;
	char id[MGC_ID_SIZE];
	bool settled = false;

	exchange_run(x, &query->db->family->server, &run->cause);
	run->answered = exchange_succeeded(x) &&
	    mgc_id_parse(fields_find(x->fields.data, MG_HEADER_QUERY_ID), id) &&
	    strcmp(id, run->id) == 0;
	if (x->end == EXCHANGE_COMPLETE)
		settled = answer_read(run, x);
	else if (x->sent)
		note_failure(run, x);
	else if (x->end == EXCHANGE_STOPPED)
		cancelled_unsent(outcome);
	else
		outcome_fail(outcome, run->cause.kind, run->cause.code, "%s", run->cause.message);
	note_transaction(run, settled || run->loss == LOSS_REFUSAL);
	exchange_free(x);
	return settled || !x->sent;
}

static int64_t
contact_timeout_ms(const struct run *run)
{
	const struct mgc_query *query = run->query;

	if (query->request.transport_timeout_ms != 0)
		return query->request.transport_timeout_ms;
	if (query->db->family->transport_timeout_ms != 0)
		return query->db->family->transport_timeout_ms;
	return run->timeout_ms != 0 ? run->timeout_ms + DEADLINE_GRACE_MS : 0;
}

/* The first contact may show our clock to be so wrong that the server may refuse the id. */
static void
renew_misdated_id(struct run *run)
{
	struct mgc_query *query = run->query;
	int64_t skew_ms = query->db->family->skew_ms;

	if (query->id_given || run->first_id != NULL ||
	    llabs(skew_ms - query->skew_ms) < MISDATED_MS)
		return;
	id_new(skew_ms, run->id);
	receipt_unrun(&query->result.outcome.receipt, run->id);
}

/* All that comes before the request is written. It waits only to learn the server's features. */
static void
prepare(struct run *run)
{
	struct mgc_outcome *outcome = &run->query->result.outcome;

	run->stage = RUN_SETTLED;
	outcome_clear(outcome);
	receipt_unrun(&outcome->receipt, run->id);
	run->contact_deadline_ns = deadline_after(contact_timeout_ms(run));
	if (!run->query->cancel_wanted && !check_features(run, outcome) &&
	    outcome->kind != MGC_CANCELLED)
		return;
	outcome->http_status = 0;
	renew_misdated_id(run);
	if (!query_begin_sending(run->query, run->id)) {
		cancelled_unsent(outcome);
		return;
	}
	if (run->first_id == NULL) {
		run->started_ns = mg_now_ns();
		run->deadline_ns = deadline_after(run->timeout_ms);
	}
	if (make_exchange(run))
		run->stage = RUN_PREPARED;
	else
		outcome_no_memory(outcome);
}

/* Sends the query once, or goes on with that. Returns as send_and_read() does. */
static bool
attempt(struct run *run)
{
	if (run->stage == RUN_NEW)
		prepare(run);
	if (run->stage == RUN_PREPARED)
		run->stage =
		    send_and_read(run, &run->query->result.outcome) ? RUN_SETTLED : RUN_LOST;
	return run->stage == RUN_SETTLED;
}

/* The key makes this safe even if the first request is still on its way. For the same reason, a
 * second one that did not commit proves nothing until the first is settled too. */
static void
resend(struct run *first)
{
	struct mgc_query *query = first->query;
	struct mgc_outcome *outcome = &query->result.outcome, of_first;
	struct run second = { .query = query,
		.timeout_ms = first->timeout_ms,
		.started_ns = first->started_ns,
		.deadline_ns = first->deadline_ns,
		.first_id = first->id };

	id_new(query->db->family->skew_ms, second.id);
	if (!attempt(&second))
		recover(&second, false, outcome);
	if (outcome->kind == MGC_OK || outcome->receipt.committed == MGC_COMMITTED_YES)
		return;
	recover(first, false, &of_first);
	if (of_first.receipt.committed != MGC_COMMITTED_NO)
		*outcome = of_first;
}

static struct run *
first_run(struct run *run, struct mgc_query *query)
{
	*run = (struct run){ .query = query,
		.timeout_ms =
		    timeout_min(query->request.timeout_ms, mgc_default_timeout(query->db)) };
	if (run->timeout_ms > LONGEST_TIMEOUT_MS)
		run->timeout_ms = LONGEST_TIMEOUT_MS;
	TEXT_SET(run->id, query->id);
	return run;
}

/* Any other kind of reply may take a second request, for its receipt. */
static bool
may_be_quick(const struct request *request)
{
	return request->step == MGC_RUN && request->format == MGC_ROWS &&
	    request->shape != SHAPE_DOCUMENT && request->body.length <= QUICK_BODY_BYTES;
}

int
query_send_ahead(struct mgc_query *query)
{
	struct run *run;
	int fd;

	if (!may_be_quick(&query->request) || !handle_knows_features(query->db) ||
	    (run = query->ahead = malloc(sizeof *run)) == NULL)
		return -1;
	prepare(first_run(run, query));
	if (run->stage != RUN_PREPARED)
		return -1;
	fd = exchange_begin(&run->exchange, &query->db->family->server);
	if (!run->exchange.sent)
		query_undo_sending(query);
	return fd;
}

bool
query_settle_ahead(struct mgc_query *query)
{
	struct run *run = query->ahead;

	return run != NULL &&
	    (run->stage != RUN_PREPARED ||
		(exchange_ready(&run->exchange) && run->exchange.body.length <= QUICK_BYTES)) &&
	    attempt(run);
}

void
query_execute(struct mgc_query *query)
{
	struct mgc_result *result = &query->result;
	struct run own, *run = query->ahead != NULL ? query->ahead : first_run(&own, query);

	if (!attempt(run)) {
		bool may_resend = query->request.shape == SHAPE_RECEIPT &&
		    run->loss == LOSS_CONTACT && !run_cancel_wanted(run) &&
		    !deadline_passed(run->deadline_ns);

		if (!recover(run, may_resend, &result->outcome))
			resend(run);
	}
	if (result->outcome.kind != MGC_OK) {
		struct mgc_outcome outcome = result->outcome;

		*result = (struct mgc_result){ .outcome = outcome };
		mg_buffer_free(&query->body);
		rows_free(&query->rows);
	}
}

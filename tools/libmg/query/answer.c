/* tools/libmg/query/answer.c: from a whole reply to a result. */
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/rows/arrow/ipc.h"
#include "tools/libmg/clock.h"
#include "tools/libmg/outcome.h"
#include "tools/libmg/query/run.h"
#include "tools/libmg/reply/control.h"
#include "tools/libmg/reply/optional.h"

#define SIZE(literal) (sizeof(literal) - 1)

static bool
may_convert(void *arg)
{
	struct run *run = arg;

	if (run_cancel_wanted(run))
		return run_lose(run, LOSS_CANCEL);
	return !deadline_passed(run->deadline_ns) || run_lose(run, LOSS_DEADLINE);
}

static struct scan
scan_body(struct run *run)
{
	struct mg_buffer *body = &run->query->body;

	return (struct scan){ body->data, body->data + body->length, may_convert, run, body->data };
}

static void
show_body(struct mgc_query *query, const char *bytes, size_t length)
{
	query->result.body = bytes;
	query->result.body_length = length;
}

static void
succeed_uncommitted(struct mgc_receipt *receipt)
{
	receipt_unknown(receipt, receipt->query_id);
	receipt->committed = MGC_COMMITTED_NO;
	receipt->committed_statements = 0;
	receipt->terminal = true;
	TEXT_SET(receipt->status, mg_state_names[MG_COMPLETED]);
	TEXT_SET(receipt->server_state, mg_state_names[MG_COMPLETED]);
}

/* For a body that holds no receipt. The status is asked for, unless Mudguard's headers have no
 * epoch and so show that nothing committed. A stream's headers come too early to show that. */
static bool
fetch_receipt(struct run *run, const struct exchange *x)
{
	const struct request *request = &run->query->request;
	struct mgc_receipt *receipt = &run->query->result.outcome.receipt;
	const char *epoch = fields_find(x->fields.data, MG_HEADER_EPOCH);
	bool headers_tell = request->shape == SHAPE_RESULT && request->format != MGC_ARROW_STREAM &&
	    fields_find(x->fields.data, MG_HEADER_EFFECTIVE_TIMEOUT) != NULL;

	if (epoch == NULL && (request->read_only || headers_tell)) {
		succeed_uncommitted(receipt);
	} else if (!recover_receipt(run, receipt)) {
		receipt_unknown(receipt, run->id);
		receipt->terminal = true;
		if (epoch != NULL && (receipt->last_commit_epoch = strtoull(epoch, NULL, 10)) != 0)
			receipt->committed = MGC_COMMITTED_YES;
	}
	return true;
}

static bool
ends_with(const struct mg_buffer *body, const char *tail, size_t length)
{
	return body->length >= length &&
	    memcmp(body->data + body->length - length, tail, length) == 0;
}

static bool
is_whole(struct run *run, const struct exchange *x)
{
	const struct mg_buffer *body = &run->query->body;
	struct scan scan = scan_body(run);
	size_t count;

	if (run->query->request.format == MGC_JSON)
		return scan_peek(&scan) == '[' && scan_skip(&scan, &count) && scan_finished(&scan);
	if (run->query->request.format == MGC_ARROW_STREAM)
		return ends_with(body, MG_ARROW_END_MARKER, MG_ARROW_END_MARKER_SIZE);
	if (body->length == 0)
		return fields_find(x->fields.data, "Content-Length") != NULL;
	return body->length > 2 * SIZE(MG_ARROW_MAGIC) &&
	    memcmp(body->data, MG_ARROW_MAGIC, SIZE(MG_ARROW_MAGIC)) == 0 &&
	    ends_with(body, MG_ARROW_MAGIC, SIZE(MG_ARROW_MAGIC));
}

static bool
read_bytes(struct run *run, const struct exchange *x)
{
	struct mgc_query *query = run->query;

	if (!is_whole(run, x))
		return false;
	if (query->stream_fd == -1)
		show_body(query, query->body.data, query->body.length);
	return fetch_receipt(run, x);
}

static bool
read_outcome(struct run *run)
{
	struct mgc_query *query = run->query;
	struct report report;

	if (!control_decode(
		json_object_get(query->control, "outcome"), MG_BODY_OUTCOME, run->id, &report))
		return false;
	query->result.outcome = report.outcome;
	return true;
}

static bool
read_typed(struct run *run)
{
	const json_t *control = run->query->control;
	const char *id = mg_json_cstring(json_object_get(control, "query_id"));

	return id != NULL && strcmp(id, run->id) == 0 && read_outcome(run);
}

static bool
read_receipt(struct run *run)
{
	struct mgc_query *query = run->query;
	struct mgc_result *result = &query->result;
	struct report report;
	const struct mg_replay *replay = &report.envelope.replay;

	if (query->rows.raw != NULL ||
	    !control_decode(query->control, MG_BODY_RECEIPT, run->id, &report))
		return false;
	TEXT_SET(result->original_query_id, mg_id_format(&replay->original_id).text);
	if (run->first_id != NULL && replay->replayed &&
	    strcmp(result->original_query_id, run->first_id) != 0)
		return false;
	result->outcome = report.outcome;
	result->replayed = replay->replayed;
	result->expires_at_ms = replay->expires_at_ms;
	if (query->request.format == MGC_JSON)
		show_body(query, "[]", SIZE("[]"));
	return true;
}

static bool
read_tables(struct run *run, bool typed)
{
	struct mgc_query *query = run->query;
	size_t batch_count = query->request.batch_count;
	struct scan scan = scan_body(run);

	query->control = rows_read(&query->rows, &scan, typed);
	if (rows_out_of_memory(&query->rows))
		return run_lose_memory(run);
	query->result.tables = (const struct mgc_table *)query->rows.tables.data;
	query->result.table_count = rows_table_count(&query->rows);
	return query->control != NULL &&
	    (!typed ||
		(query->rows.listed ? batch_count > 0 && query->result.table_count <= batch_count
				    : query->result.table_count == 1));
}

static bool
read_document(struct run *run, const struct exchange *x)
{
	struct mgc_query *query = run->query;
	json_t *body = query->control = control_parse(&query->body);
	bool valid;

	if (body == NULL)
		return false;
	if (query->request.shape == SHAPE_DOCUMENT) {
		show_body(query, query->body.data, query->body.length);
		return json_object_get(body, "outcome") != NULL ? read_outcome(run)
								: fetch_receipt(run, x);
	}
	if (query->request.shape == SHAPE_PREPARED)
		valid = json_is_string(json_object_get(body, "prepared")) &&
		    is_counter(json_object_get(body, "statement_id"));
	else
		valid = json_is_string(json_object_get(body, "deallocated"));
	succeed_uncommitted(&query->result.outcome.receipt);
	return valid;
}

static bool
read_success(struct run *run, const struct exchange *x)
{
	struct mgc_query *query = run->query;
	bool typed = query->request.format == MGC_ROWS;

	switch (query->request.shape) {
	case SHAPE_RESULT:
		return typed ? read_tables(run, true) && read_typed(run) : read_bytes(run, x);
	case SHAPE_RECEIPT:
		return read_tables(run, typed) && read_receipt(run);
	case SHAPE_PAGE:
		succeed_uncommitted(&query->result.outcome.receipt);
		return read_tables(run, typed) && page_read(query);
	default:
		return read_document(run, x);
	}
}

static const char *
refusal_hint(const struct mgc_query *query, int http_status)
{
	bool prepared = strncmp(query->request.path.data, "/sessions/", SIZE("/sessions/")) == 0;

	if (prepared && http_status == 404)
		return "no such prepared statement, or the session has ended";
	if (prepared && http_status == 400)
		return "a type name or a parameter is not valid";
	if (*query->db->session_id != '\0' && http_status == 404)
		return "the session has ended: it was idle too long, or the server restarted";
	return NULL;
}

static bool
read_failure(struct run *run, const struct exchange *x)
{
	struct mgc_query *query = run->query;
	struct report report;

	if (x->status >= 400 && control_read(&x->body, MG_BODY_ERROR, run->id, &report) &&
	    report.envelope.status.code != MG_QUERY_NOT_FOUND) {
		/* An id of our own making can conflict only with a copy of this request, which a
		 * proxy made and which may have committed, or with our own cancel. */
		if (report.outcome.kind == MGC_ID_CONFLICT &&
		    (!query->id_given || run->first_id != NULL || run->pre_cancelled))
			return false;
		query->result.outcome = report.outcome;
		return true;
	}
	if (x->status / 100 != 4 || x->status == 408 || x->status == 499)
		return false;
	/* Only a wrong role, and the other routes, are explained in another form than an envelope.
	 */
	control_refusal(query->request.shape == SHAPE_DOCUMENT || x->status == 403
		? &x->body
		: &(struct mg_buffer){ 0 },
	    refusal_hint(query, x->status), &run->cause);
	return run_lose(run, LOSS_REFUSAL);
}

/* The server's timeout may be tighter than the one that was asked for. */
static void
tighten_deadline(struct run *run, const struct exchange *x)
{
	const char *said = fields_find(x->fields.data, MG_HEADER_EFFECTIVE_TIMEOUT);
	int64_t timeout_ms = said != NULL ? strtoll(said, NULL, 10) : 0;

	if (timeout_ms > 0 && timeout_ms <= LONGEST_TIMEOUT_MS && run->first_id == NULL)
		run->deadline_ns =
		    deadline_min(run->deadline_ns, run->started_ns + timeout_ms * MG_NS_PER_MS);
}

bool
answer_read(struct run *run, struct exchange *x)
{
	struct mgc_query *query = run->query;
	bool valid;

	if (exchange_succeeded(x)) {
		json_decref(query->control);
		query->control = NULL;
		rows_free(&query->rows);
		mg_buffer_free(&query->body);
		query->body = x->body;
		x->body = (struct mg_buffer){ 0 };
		if (!mg_buffer_add(&query->body, "", 0))
			return run_lose_memory(run);
		tighten_deadline(run, x);
		query->deadline_ns = run->deadline_ns;
		valid = run->answered && read_success(run, x);
	} else {
		valid = read_failure(run, x);
	}
	query->result.outcome.http_status = x->status;
	if (!valid && run->loss == LOSS_CONTACT)
		outcome_invalid_reply(&run->cause);
	return valid;
}

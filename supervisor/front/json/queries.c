/* /queries: the status and the cancel of one, and the list of those that are live. */
#include "supervisor/front/json/queries.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/count.h"
#include "protocol/rows/table.h"
#include "protocol/text/fingerprint.h"
#include "supervisor/front/json/call.h"
#include "supervisor/process/worker.h"
#include "supervisor/service/lookup.h"

static json_int_t
elapsed_ms(const struct query_record *record)
{
	return (mg_now_ns() - record->started_ns) / MG_NS_PER_MS;
}

static json_int_t
remaining_ms(const struct query_record *record)
{
	int64_t left_ns = record->deadline_ns - mg_now_ns();

	return MAX(left_ns, 0) / MG_NS_PER_MS;
}

static json_t *
trace(const struct query_record *record)
{
	const struct trace *times = &record->trace;
	const char *phase = times->cancel_requested ? mg_state_names[times->cancel_phase] : NULL;
	const char *fence = "not_reached";

	if (mg_status_committed(&record->status) || record->status.state == MG_COMMIT_CRITICAL)
		fence = "commit_won";
	else if (record->status.reason != MG_REASON_NONE && times->wrote)
		fence = "cancel_won";
	return json_pack("{sI sI sI sI ss? ss}", "queue_duration_us",
	    (json_int_t)(times->queue_ns / MG_NS_PER_US), "planning_duration_us",
	    (json_int_t)(times->planning_ns / MG_NS_PER_US), "execution_duration_us",
	    (json_int_t)(times->execution_ns / MG_NS_PER_US), "serialization_duration_us",
	    (json_int_t)(times->serialization_ns / MG_NS_PER_US), "cancel_requested_phase", phase,
	    "commit_fence_outcome", fence);
}

/* The optional keys. A status from the history, or a pre-cancel's, has none. */
static void
add_details(json_t *body, const struct query_record *record)
{
	bool live = !mg_status_terminal(&record->status);

	if (record->deadline_ns == 0)
		return;
	if (record->operation[0] != '\0')
		json_object_set_new(body, "operation", json_string(record->operation));
	json_object_set_new(body, "started_ms_ago", json_integer(elapsed_ms(record)));
	json_object_set_new(
	    body, "deadline_ms_remaining", live ? json_integer(remaining_ms(record)) : json_null());
	json_object_set_new(body, "session_id",
	    mg_id_is_zero(&record->session) ? json_null() : mg_json_id(&record->session));
	json_object_set_new(body, "trace", trace(record));
}

/* With no commit fields, so that clients report an unknown outcome. */
static void
reply_no_answer(struct request *request, const struct mg_error *error)
{
	if (error->code == MG_OUT_OF_MEMORY)
		reply_json(request, 0, NULL);
	else if (error->code == MG_UNAVAILABLE)
		reply_denied(request, error);
	else
		reply_short(request, error->code, error->message);
}

static void
on_lookup(void *arg, const struct mg_envelope *envelope, const struct query_record *record,
    const struct mg_error *error)
{
	struct request *request = arg;
	json_t *body;

	if (envelope == NULL) {
		reply_no_answer(request, error);
		return;
	}
	body = mg_envelope_build(envelope);
	if (!envelope->anonymous)
		reply_header(
		    request, MG_HEADER_QUERY_ID, "%s", mg_id_format(&envelope->status.id).text);
	if (record != NULL && record->fingerprint != 0)
		reply_header(
		    request, MG_HEADER_FINGERPRINT, MG_FINGERPRINT_FORMAT, record->fingerprint);
	if (record != NULL)
		add_details(body, record);
	reply_json(request,
	    envelope->status.code == MG_QUERY_REGISTRY_FULL ? 429
							    : mg_envelope_http_status(envelope),
	    body);
}

static struct question
question_of(struct request *request, const char *id, bool cancel)
{
	return (struct question){ .scope = request_scope(request),
		.id = id,
		.session = request_header(request, MG_HEADER_SESSION),
		.cancel = cancel };
}

static void
get_status(struct request *request)
{
	struct question question = question_of(request, request->params[0], false);

	if (request_flag(request, "unique", &question.unique))
		lookup_ask(question, on_lookup, request);
}

static void
post_cancel(struct request *request)
{
	lookup_ask(question_of(request, request->params[0], true), on_lookup, request);
}

static struct mg_value
text(const char *value)
{
	if (value == NULL || value[0] == '\0')
		return (struct mg_value){ .type = MG_NULL };
	return (struct mg_value){ .type = MG_TEXT, .bytes = value, .length = strlen(value) };
}

static struct mg_value
number(int64_t value)
{
	return (struct mg_value){ .type = MG_INTEGER, .integer = value };
}

static void
reply_rows(struct request *request, enum mg_format format, const struct mg_status *own,
    const char *const *names, size_t columns, const struct mg_value *cells, size_t rows)
{
	MG_AUTO_BUFFER body = { 0 };

	if (format == MG_FORMAT_TYPED)
		typed_prefix(&body, own);
	body.failed |= !mg_table_encode(&body, format, names, columns, cells, rows);
	if (format == MG_FORMAT_TYPED)
		typed_suffix(&body, own);
	if (body.failed)
		reply_json(request, 0, NULL);
	else
		reply_bytes(request, 200, format_types[format], body.data, body.length);
}

static const char *const running_columns[] = { "query_id", "tenant", "owner", "state", "operation",
	"fingerprint", "session_id", "pid", "elapsed_ms", "deadline_ms_remaining",
	"committed_statements" };

/* What a row's cells point to, beside the query itself. */
struct running_text {
	struct mg_id_text id, session;
	char fingerprint[17];
};

static void
describe(const struct query *query, struct mg_value *cell, struct running_text *texts)
{
	const struct query_record *record = query->record;

	texts->id = mg_id_format(&record->status.id);
	if (!mg_id_is_zero(&record->session))
		texts->session = mg_id_format(&record->session);
	if (record->fingerprint != 0)
		snprintf(texts->fingerprint, sizeof texts->fingerprint, MG_FINGERPRINT_FORMAT,
		    record->fingerprint);
	*cell++ = text(texts->id.text);
	*cell++ = text(query->spec.tenant->name);
	*cell++ = text(query->caller.name);
	*cell++ = text(mg_state_names[record->status.state]);
	*cell++ = text(record->operation);
	*cell++ = text(texts->fingerprint);
	*cell++ = text(texts->session.text);
	*cell++ = query->worker != NULL ? number(query->worker->pid) : text(NULL);
	*cell++ = number(elapsed_ms(record));
	*cell++ = number(remaining_ms(record));
	*cell = number(record->status.receipt.committed_statements);
}

void
command_running(struct request *request, enum mg_format format, const struct mg_status *own)
{
	const size_t columns = MG_COUNT(running_columns);
	const struct query_counts *all = queries_counts(request->service->engine->queries);
	struct scope scope = request_scope(request);
	size_t room = (size_t)all->live + 1, rows = 0;
	struct mg_value *cells = calloc(room, columns * sizeof *cells);
	struct running_text *texts = calloc(room, sizeof *texts);
	const struct query *query = NULL;

	if (cells == NULL || texts == NULL) {
		reply_json(request, 0, NULL);
	} else {
		while (rows < room && (query = lookup_next_live(&scope, query)) != NULL) {
			describe(query, cells + rows * columns, texts + rows);
			rows++;
		}
		reply_rows(request, format, own, running_columns, columns, cells, rows);
	}
	free(cells);
	free(texts);
}

static void
get_list(struct request *request)
{
	command_running(request, MG_FORMAT_JSON, NULL);
}

struct killing {
	struct request *request;
	enum mg_format format;
	struct mg_status own;
};

static void
on_killed(void *arg, const struct mg_envelope *envelope, const struct query_record *unused,
    const struct mg_error *error)
{
	static const char *const names[] = { "query_id", "cancel_outcome" };
	struct killing *killing = arg;

	(void)unused;
	if (envelope != NULL) {
		bool found = envelope->body == MG_BODY_CANCEL;
		struct mg_id_text id = mg_id_format(&envelope->status.id);
		struct mg_value cells[] = { text(id.text),
			text(mg_cancel_names[found ? envelope->cancel : MG_CANCEL_NOT_FOUND]) };

		reply_rows(killing->request, killing->format, &killing->own, names, MG_COUNT(names),
		    cells, 1);
	} else {
		reply_no_answer(killing->request, error);
	}
	free(killing);
}

void
command_kill(struct request *request, enum mg_format format, const struct mg_status *own,
    const struct mg_id *target)
{
	struct killing *killing = malloc(sizeof *killing);

	if (killing == NULL) {
		reply_json(request, 0, NULL);
		return;
	}
	*killing = (struct killing){ request, format, *own };
	lookup_ask(question_of(request, mg_id_format(target).text, true), on_killed, killing);
}

const struct route query_routes[] = {
	{ "GET", "/queries", ACCESS_ANY, .handle = get_list },
	{ "GET", "/queries/{id}", ACCESS_SESSION, get_status, .flags = ROUTE_URGENT,
	    .arguments = NAMES("unique") },
	{ "POST", "/queries/{id}/cancel", ACCESS_SESSION, .handle = post_cancel,
	    .flags = ROUTE_URGENT },
	{ 0 },
};

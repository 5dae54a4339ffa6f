#include "protocol/api/envelope.h"

#include <inttypes.h>

#include "protocol/api/json.h"
#include "protocol/count.h"

const char mg_capabilities[] =
    "{\"sql_cancellation\":{\"version\":2,\"client_query_ids\":true,\"cancel_endpoint\":true,"
    "\"query_status\":true,\"pre_registration_cancel\":true,\"stream_disconnect_cancels\":true},"
    "\"sql_idempotency\":{\"version\":1,\"durable_pre_execution_intent\":true,"
    "\"replay_committed_receipt\":true,\"indeterminate_never_reexecutes\":true},"
    "\"sql_pagination\":{\"version\":1,\"continuation_endpoint\":\"/sql/continue\","
    "\"retained_snapshot\":true,\"projection_required\":true,\"byte_and_token_hints\":true}}";

/* "state" in the answer to a cancel, and the answer's HTTP status. */
static const struct {
	const char *state;
	unsigned http;
} cancels[MG_NCANCELS] = {
	[MG_CANCEL_ACCEPTED] = { "cancellation_requested", 202 },
	[MG_CANCEL_ALREADY] = { "cancelling", 200 },
	[MG_CANCEL_LATE] = { "commit_critical", 409 },
	[MG_CANCEL_FINISHED] = { "finished", 200 },
	[MG_CANCEL_PRE] = { "pre_cancelled", 202 },
	[MG_CANCEL_NOT_FOUND] = { "not_found", 404 },
};

/* The fields that are not plain counters. One that returns NULL is left out. */
typedef json_t *field_fn(const struct mg_envelope *);

static bool
not_found(const struct mg_envelope *e)
{
	return e->status.code == MG_QUERY_NOT_FOUND;
}

static json_t *
query_id(const struct mg_envelope *e)
{
	return e->anonymous ? json_null() : mg_json_id(&e->status.id);
}

static json_t *
status(const struct mg_envelope *e)
{
	return json_string(mg_status_name(&e->status));
}

static json_t *
terminal_state(const struct mg_envelope *e)
{
	return mg_status_terminal(&e->status) && !not_found(e) ? status(e) : json_null();
}

static json_t *
server_state(const struct mg_envelope *e)
{
	return json_string(not_found(e) ? "not_found" : mg_state_names[e->status.state]);
}

static json_t *
state(const struct mg_envelope *e)
{
	return e->body == MG_BODY_CANCEL ? json_string(cancels[e->cancel].state) : server_state(e);
}

static json_t *
committed(const struct mg_envelope *e)
{
	return mg_status_unknown(&e->status) ? json_null()
					     : json_boolean(mg_status_committed(&e->status));
}

static json_t *
epoch(const struct mg_envelope *e)
{
	uint64_t value = e->status.receipt.epoch;

	if (!mg_status_committed(&e->status) || value > MG_JSON_MAX_SAFE)
		return json_null();
	return json_integer((json_int_t)value);
}

static json_t *
epoch_text(const struct mg_envelope *e)
{
	if (!mg_status_committed(&e->status))
		return json_null();
	return json_sprintf("%" PRIu64, e->status.receipt.epoch);
}

static json_t *
serialization(const struct mg_envelope *e)
{
	return json_string(mg_status_serialization(&e->status));
}

static json_t *
outcome(const struct mg_envelope *e)
{
	return mg_envelope_build(
	    &(struct mg_envelope){ .body = MG_BODY_OUTCOME, .status = e->status });
}

static json_t *
cancel_outcome(const struct mg_envelope *e)
{
	enum mg_state now = e->status.state;
	enum mg_cancel value = MG_CANCEL_FINISHED;

	if (e->body == MG_BODY_CANCEL)
		value = e->cancel;
	else if (not_found(e))
		value = MG_CANCEL_NOT_FOUND;
	else if (e->unregistered || now < MG_COMMIT_CRITICAL)
		return json_null();
	else if (now == MG_CANCELLING || (now == MG_CANCELLED && e->body == MG_BODY_ERROR))
		value = MG_CANCEL_ACCEPTED;
	else if (now == MG_COMMIT_CRITICAL)
		value = MG_CANCEL_LATE;
	else if (now == MG_PRE_CANCELLED)
		value = MG_CANCEL_PRE;
	return json_string(mg_cancel_names[value]);
}

static json_t *
cancellation_reason(const struct mg_envelope *e)
{
	if (e->unregistered || not_found(e))
		return json_null();
	return json_string(mg_reason_names[e->status.reason]);
}

static json_t *
retryable(const struct mg_envelope *e)
{
	return json_boolean(e->body != MG_BODY_CANCEL && mg_codes[e->status.code].retryable);
}

static json_t *
terminal_error(const struct mg_envelope *e)
{
	const struct mg_code_info *code = &mg_codes[e->status.code];

	if (e->body == MG_BODY_CANCEL && e->cancel != MG_CANCEL_PRE)
		return NULL;
	if (e->status.code == MG_OK)
		return json_null();
	return json_pack("{ssss}", "code", code->name, "category", code->category);
}

static json_t *
error(const struct mg_envelope *e)
{
	if (e->body == MG_BODY_ERROR)
		return json_pack("{sssosososo}", "code", mg_codes[e->status.code].name, "message",
		    mg_json_text(e->message), "query_id", query_id(e), "committed", committed(e),
		    "retryable", retryable(e));
	if (e->cancel != MG_CANCEL_LATE)
		return NULL;
	return json_pack("{sssssosb}", "code", mg_codes[MG_CANCEL_TOO_LATE].name, "message",
	    "a commit is under way and will stand; later statements will not run", "committed",
	    committed(e), "retryable", false);
}

static json_t *
finished_code(const struct mg_envelope *e)
{
	if (e->cancel != MG_CANCEL_FINISHED)
		return NULL;
	return json_string(mg_codes[MG_QUERY_ALREADY_FINISHED].name);
}

static json_t *
original_id(const struct mg_envelope *e)
{
	return mg_json_id(&e->replay.original_id);
}

static json_t *
replayed(const struct mg_envelope *e)
{
	return json_boolean(e->replay.replayed);
}

static json_t *
persisted(const struct mg_envelope *e)
{
	(void)e;
	return json_true();
}

static json_t *
expires_at(const struct mg_envelope *e)
{
	return json_integer(e->replay.expires_at_ms);
}

#define TOP (MG_BODY_STATUS | MG_BODY_ERROR | MG_BODY_CANCEL | MG_BODY_RECEIPT)
#define ALL (TOP | MG_BODY_OUTCOME)
#define COUNTER(field) .counter = offsetof(struct mg_receipt, field)

static const struct field {
	const char *key;
	unsigned bodies;
	field_fn *value; /* or else the receipt's counter at this offset: */
	size_t counter;
	bool needs_commit;
} fields[] = {
	{ "query_id", TOP, .value = query_id },
	{ "original_query_id", MG_BODY_RECEIPT, .value = original_id },
	{ "status", TOP, .value = status },
	{ "terminal_state", TOP, .value = terminal_state },
	{ "state", MG_BODY_STATUS | MG_BODY_CANCEL, .value = state },
	{ "server_state", TOP, .value = server_state },
	{ "committed", ALL, .value = committed },
	{ "committed_statements", ALL, COUNTER(committed_statements) },
	{ "last_commit_epoch", ALL, .value = epoch },
	{ "last_commit_epoch_text", ALL, .value = epoch_text },
	{ "first_commit_statement_index", ALL, COUNTER(first_commit_index), .needs_commit = true },
	{ "last_commit_statement_index", ALL, COUNTER(last_commit_index), .needs_commit = true },
	{ "completed_statements", ALL, COUNTER(completed_statements) },
	{ "statement_index", ALL, COUNTER(statement_index) },
	{ "serialization", MG_BODY_OUTCOME, .value = serialization },
	{ "outcome", TOP, .value = outcome },
	{ "cancel_outcome", TOP, .value = cancel_outcome },
	{ "cancellation_reason", TOP, .value = cancellation_reason },
	{ "retryable", TOP, .value = retryable },
	{ "terminal_error", TOP & ~MG_BODY_ERROR, .value = terminal_error },
	{ "error", MG_BODY_ERROR | MG_BODY_CANCEL, .value = error },
	{ "code", MG_BODY_CANCEL, .value = finished_code },
	{ "idempotency_replayed", MG_BODY_RECEIPT, .value = replayed },
	{ "idempotency_persisted", MG_BODY_RECEIPT, .value = persisted },
	{ "idempotency_expires_at_ms", MG_BODY_RECEIPT, .value = expires_at },
};

static json_t *
counter(const struct field *field, const struct mg_status *of)
{
	uint32_t value;

	if (mg_status_unknown(of) || (field->needs_commit && !mg_status_committed(of)))
		return json_null();
	memcpy(&value, (const char *)&of->receipt + field->counter, sizeof value);
	return json_integer(value);
}

json_t *
mg_envelope_build(const struct mg_envelope *e)
{
	json_t *body = json_object();

	for (size_t i = 0; i < MG_COUNT(fields); i++) {
		const struct field *field = &fields[i];
		json_t *value;

		if (!(field->bodies & e->body))
			continue;
		value = field->value != NULL ? field->value(e) : counter(field, &e->status);
		if (value != NULL)
			json_object_set_new_nocheck(body, field->key, value);
	}
	return body;
}

struct mg_envelope
mg_envelope_refusal(const struct mg_id *id, const struct mg_error *cause)
{
	struct mg_envelope refusal = { .body = MG_BODY_ERROR,
		.anonymous = id == NULL,
		.unregistered = true,
		.message = cause->message };

	if (id != NULL)
		refusal.status.id = *id;
	mg_status_end(&refusal.status, cause->code);
	return refusal;
}

unsigned
mg_envelope_http_status(const struct mg_envelope *e)
{
	if (e->body == MG_BODY_CANCEL)
		return cancels[e->cancel].http;
	return mg_codes[e->body == MG_BODY_ERROR ? e->status.code : MG_OK].http;
}

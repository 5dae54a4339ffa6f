#include "protocol/api/envelope.h"

#include <inttypes.h>

#include "protocol/api/json.h"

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

/* Takes the value, which is left out if it is NULL. */
static void
put(json_t *body, const char *key, json_t *value)
{
	if (value != NULL)
		json_object_set_new_nocheck(body, key, value);
}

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
committed(const struct mg_status *status)
{
	return mg_status_unknown(status) ? json_null() : json_boolean(mg_status_committed(status));
}

static json_t *
number_if(bool known, uint64_t value)
{
	return known ? json_integer((json_int_t)value) : json_null();
}

static void
put_receipt(json_t *body, const struct mg_status *status)
{
	const struct mg_receipt *receipt = &status->receipt;
	bool known = !mg_status_unknown(status), any = mg_status_committed(status);

	put(body, "committed", committed(status));
	put(body, "committed_statements", number_if(known, receipt->committed_statements));
	put(body, "last_commit_epoch",
	    number_if(any && receipt->epoch <= MG_JSON_MAX_SAFE, receipt->epoch));
	put(body, "last_commit_epoch_text",
	    any ? json_sprintf("%" PRIu64, receipt->epoch) : json_null());
	put(body, "first_commit_statement_index", number_if(any, receipt->first_commit_index));
	put(body, "last_commit_statement_index", number_if(any, receipt->last_commit_index));
	put(body, "completed_statements", number_if(known, receipt->completed_statements));
	put(body, "statement_index", number_if(known, receipt->statement_index));
}

static json_t *
outcome(const struct mg_status *status)
{
	json_t *body = json_object();

	put_receipt(body, status);
	put(body, "serialization", json_string(mg_status_serialization(status)));
	return body;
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
terminal_error(enum mg_code code)
{
	if (code == MG_OK)
		return json_null();
	return json_pack(
	    "{ssss}", "code", mg_codes[code].name, "category", mg_codes[code].category);
}

/* The keys that all bodies but the outcome start with. */
static void
put_common(json_t *body, const struct mg_envelope *e)
{
	const struct mg_status *status = &e->status;
	const char *name = mg_status_name(status);
	const char *state = not_found(e) ? "not_found" : mg_state_names[status->state];
	bool cancel = e->body == MG_BODY_CANCEL;

	put(body, "query_id", query_id(e));
	if (e->body == MG_BODY_RECEIPT)
		put(body, "original_query_id", mg_json_id(&e->replay.original_id));
	put(body, "status", json_string(name));
	put(body, "terminal_state",
	    mg_status_terminal(status) && !not_found(e) ? json_string(name) : json_null());
	if (cancel || e->body == MG_BODY_STATUS)
		put(body, "state", json_string(cancel ? cancels[e->cancel].state : state));
	put(body, "server_state", json_string(state));
	put_receipt(body, status);
	put(body, "outcome", outcome(status));
	put(body, "cancel_outcome", cancel_outcome(e));
	put(body, "cancellation_reason",
	    e->unregistered || not_found(e) ? json_null()
					    : json_string(mg_reason_names[status->reason]));
	put(body, "retryable", json_boolean(!cancel && mg_codes[status->code].retryable));
}

json_t *
mg_envelope_build(const struct mg_envelope *e)
{
	const struct mg_code_info *code = &mg_codes[e->status.code];
	json_t *body;

	if (e->body == MG_BODY_OUTCOME)
		return outcome(&e->status);
	body = json_object();
	put_common(body, e);
	if (e->body == MG_BODY_ERROR)
		put(body, "error",
		    json_pack("{sssosososb}", "code", code->name, "message",
			mg_json_text(e->message), "query_id", query_id(e), "committed",
			committed(&e->status), "retryable", code->retryable));
	else if (e->body != MG_BODY_CANCEL || e->cancel == MG_CANCEL_PRE)
		put(body, "terminal_error", terminal_error(e->status.code));
	else if (e->cancel == MG_CANCEL_LATE)
		put(body, "error",
		    json_pack("{sssssosb}", "code", mg_codes[MG_CANCEL_TOO_LATE].name, "message",
			"a commit is under way and will stand; later statements will not run",
			"committed", committed(&e->status), "retryable", false));
	else if (e->cancel == MG_CANCEL_FINISHED)
		put(body, "code", json_string(mg_codes[MG_QUERY_ALREADY_FINISHED].name));
	if (e->body == MG_BODY_RECEIPT) {
		put(body, "idempotency_replayed", json_boolean(e->replay.replayed));
		put(body, "idempotency_persisted", json_true());
		put(body, "idempotency_expires_at_ms", json_integer(e->replay.expires_at_ms));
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

#include "tools/libmg/reply/control.h"

#include <stdlib.h>

#include "protocol/api/json.h"
#include "tools/libmg/outcome.h"
#include "tools/libmg/reply/optional.h"

static const char *
text_at(const json_t *object, const char *key)
{
	const char *text = mg_json_cstring(json_object_get(object, key));

	return text != NULL ? text : "";
}

/* The decoders below turn an invalid value into some valid one. The body is then rejected, since
 * it differs from the one that is built from those values. */
static size_t
word_at(const json_t *object, const char *key, const char *const *names, size_t count)
{
	return word_find(json_object_get(object, key), names, count) % count;
}

static uint32_t
counter_at(const json_t *object, const char *key)
{
	return (uint32_t)json_integer_value(json_object_get(object, key));
}

static struct mg_receipt
decode_receipt(const json_t *body)
{
	return (struct mg_receipt){
		.epoch = strtoull(text_at(body, "last_commit_epoch_text"), NULL, 10),
		.committed_statements = counter_at(body, "committed_statements"),
		.first_commit_index = counter_at(body, "first_commit_statement_index"),
		.last_commit_index = counter_at(body, "last_commit_statement_index"),
		.completed_statements = counter_at(body, "completed_statements"),
		.statement_index = counter_at(body, "statement_index"),
	};
}

static bool
is_code(const char *name)
{
	size_t length = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

	return length > 0 && length < MGC_CODE_SIZE && name[length] == '\0';
}

static enum mg_code
decode_code(const char *name)
{
	for (size_t code = MG_OK + 1; code < MG_NCODES; code++)
		if (strcmp(name, mg_codes[code].name) == 0)
			return code;
	return MG_QUERY_FAILED;
}

static bool
is_newer_code(const char *name)
{
	return is_code(name) && strcmp(mg_codes[decode_code(name)].name, name) != 0;
}

/* A code that this library does not know maps to the known one that fits the query's "status". */
static enum mg_code
nearest_code(const char *name, const char *status)
{
	if (!is_newer_code(name))
		return decode_code(name);
	if (strcmp(status, "outcome_unknown") == 0)
		return MG_QUERY_OUTCOME_UNKNOWN;
	if (strncmp(status, "cancelled_", strlen("cancelled_")) == 0)
		return MG_QUERY_CANCELLED;
	if (strncmp(status, "deadline_", strlen("deadline_")) == 0)
		return MG_DEADLINE_EXCEEDED;
	return MG_QUERY_FAILED;
}

static enum mgc_kind
kind_of(enum mg_code code)
{
	switch (code) {
	case MG_OK:
		return MGC_OK;
	case MG_QUERY_CANCELLED:
	case MG_QUERY_CANCELLED_AFTER_COMMIT:
		return MGC_CANCELLED;
	case MG_DEADLINE_EXCEEDED:
	case MG_DEADLINE_AFTER_COMMIT:
		return MGC_TIMEOUT;
	case MG_QUERY_ID_CONFLICT:
		return MGC_ID_CONFLICT;
	case MG_TRANSACTION_ABORTED:
		return MGC_TRANSACTION_ABORTED;
	case MG_RESULT_LIMIT_EXCEEDED:
		return MGC_RESULT_LIMIT;
	case MG_SERIALIZATION_FAILED:
	case MG_SERIALIZATION_FAILED_AFTER_COMMIT:
		return MGC_SERIALIZATION;
	case MG_COMMIT_OUTCOME:
		return MGC_COMMIT_OUTCOME;
	case MG_QUERY_OUTCOME_UNKNOWN:
		return MGC_OUTCOME_UNKNOWN;
	case MG_QUERY_NOT_FOUND:
		return MGC_REFUSED;
	default:
		return MGC_SQL;
	}
}

enum mgc_kind
control_kind(const char *code, const struct mgc_receipt *receipt)
{
	return *code == '\0' ? MGC_OK : kind_of(nearest_code(code, receipt->status));
}

/* An error may give any server_state and cancellation_reason, so its code and status decide. */
static void
decode_error_state(const json_t *body, enum mg_code code, struct mg_status *status)
{
	status->state = MG_FAILED;
	if (kind_of(code) == MGC_TIMEOUT) {
		status->state = MG_CANCELLED;
		status->reason = MG_REASON_DEADLINE;
	} else if (kind_of(code) == MGC_CANCELLED) {
		bool early = strcmp(text_at(body, "status"), "cancelled_before_start") == 0;

		status->state = early ? MG_PRE_CANCELLED : MG_CANCELLED;
		status->reason = MG_REASON_REQUEST;
	}
}

/* Gives the status the code that its state calls for. False if the two cannot go together. */
static bool
apply_code(struct mg_status *status, enum mg_code code)
{
	bool committed = status->receipt.committed_statements > 0;
	enum mg_state state = status->state;

	switch (state) {
	case MG_CANCELLED:
	case MG_PRE_CANCELLED:
		mg_status_cancel(status, status->reason);
		status->state = state;
		return status->reason != MG_REASON_NONE &&
		    (state == MG_CANCELLED || status->code == MG_QUERY_CANCELLED);
	case MG_FAILED:
		mg_status_end(status, code);
		return kind_of(code) != MGC_CANCELLED && kind_of(code) != MGC_TIMEOUT &&
		    (committed ||
			(code != MG_COMMIT_OUTCOME &&
			    code != MG_SERIALIZATION_FAILED_AFTER_COMMIT));
	default:
		return (status->reason != MG_REASON_NONE) == (state == MG_CANCELLING) &&
		    !(committed && state == MG_QUEUED);
	}
}

static bool
decode_replay(const json_t *body, struct mg_envelope *e)
{
	const char *original = text_at(body, "original_query_id");
	struct mg_replay *replay = &e->replay;

	replay->replayed = json_is_true(json_object_get(body, "idempotency_replayed"));
	replay->expires_at_ms =
	    json_integer_value(json_object_get(body, "idempotency_expires_at_ms"));
	return mg_id_parse(original, strlen(original), &replay->original_id) &&
	    (replay->replayed || mg_id_equal(&replay->original_id, &e->status.id)) &&
	    replay->expires_at_ms > 0 && replay->expires_at_ms <= MG_JSON_MAX_SAFE &&
	    mg_status_terminal(&e->status) && !mg_codes[e->status.code].retryable &&
	    (mg_status_committed(&e->status) || e->status.state == MG_COMPLETED);
}

static const char *
error_key(enum mg_body body)
{
	return body == MG_BODY_ERROR ? "error" : "terminal_error";
}

static bool
decode_envelope(const json_t *body, const char *code_name, struct mg_envelope *e)
{
	struct mg_status *status = &e->status;
	enum mg_code code = nearest_code(code_name, text_at(body, "status"));

	status->receipt = decode_receipt(body);
	if (e->body == MG_BODY_OUTCOME) {
		status->state = MG_COMPLETED;
	} else if (e->body == MG_BODY_ERROR) {
		decode_error_state(body, code, status);
	} else {
		status->state = word_at(body, "server_state", mg_state_names, MG_NSTATES);
		status->reason = word_at(body, "cancellation_reason", mg_reason_names, MG_NREASONS);
		if (is_newer_reason(json_object_get(body, "cancellation_reason")))
			status->reason = MG_REASON_REQUEST;
	}
	if (e->body == MG_BODY_CANCEL) {
		e->cancel = word_at(body, "cancel_outcome", mg_cancel_names, MG_NCANCELS);
		if (json_is_null(json_object_get(body, "committed")))
			code = MG_QUERY_OUTCOME_UNKNOWN;
	}
	return mg_receipt_valid(&status->receipt) && apply_code(status, code) &&
	    (code != MG_QUERY_NOT_FOUND || e->body == MG_BODY_ERROR) &&
	    (e->body != MG_BODY_RECEIPT || decode_replay(body, e));
}

static void
describe_receipt(const struct mg_status *status, struct mgc_receipt *out)
{
	const struct mg_receipt *receipt = &status->receipt;

	if (!mg_status_unknown(status)) {
		out->committed = MGC_COMMITTED_NO;
		out->committed_statements = receipt->committed_statements;
		out->completed_statements = receipt->completed_statements;
		out->statement_index = receipt->statement_index;
	}
	if (mg_status_committed(status)) {
		out->committed = MGC_COMMITTED_YES;
		out->last_commit_epoch = receipt->epoch;
		out->first_commit_statement_index = receipt->first_commit_index;
		out->last_commit_statement_index = receipt->last_commit_index;
	}
	out->terminal = mg_status_terminal(status) && status->code != MG_QUERY_NOT_FOUND;
	TEXT_SET(out->status, mg_status_name(status));
}

static void
describe(const json_t *body, const char *code_name, struct report *report)
{
	const struct mg_envelope *e = &report->envelope;
	struct mgc_outcome *outcome = &report->outcome;
	struct mgc_receipt *receipt = &outcome->receipt;

	TEXT_SET(receipt->cancel_outcome, text_at(body, "cancel_outcome"));
	if (e->body == MG_BODY_CANCEL && json_object_get(body, "status") == NULL)
		return;
	describe_receipt(&e->status, receipt);
	if (e->body == MG_BODY_OUTCOME) {
		TEXT_SET(receipt->server_state, mg_state_names[MG_COMPLETED]);
		return;
	}
	TEXT_SET(receipt->server_state, text_at(body, "server_state"));
	TEXT_SET(receipt->cancellation_reason, text_at(body, "cancellation_reason"));
	if (e->status.code == MG_OK || e->body == MG_BODY_CANCEL)
		return;
	receipt->retryable = json_is_true(json_object_get(body, "retryable"));
	if (e->body == MG_BODY_ERROR)
		outcome_fail(outcome, kind_of(e->status.code), code_name, "%s",
		    text_at(json_object_get(body, "error"), "message"));
	else
		outcome_fail(outcome, kind_of(e->status.code), code_name, "the query ended with %s",
		    code_name);
}

/* A code that is newer than this library has a category and a retry rule of its own. A status that
 * ended uncommitted need name no code. */
static void
allow_code(const json_t *body, json_t *expected, const struct mg_envelope *e)
{
	const char *key = error_key(e->body);
	json_t *error = json_object_get(body, key), *ours = json_object_get(expected, key);
	json_t *retryable = json_object_get(body, "retryable");

	if (e->body == MG_BODY_STATUS && json_is_null(error) && !mg_status_committed(&e->status)) {
		json_object_set(expected, key, error);
	} else if (json_is_object(ours) && is_newer_code(text_at(error, "code"))) {
		json_object_del(ours, "code");
		json_object_del(ours, "category");
		if (!json_is_boolean(retryable) || mg_status_unknown(&e->status))
			return;
		json_object_set(expected, "retryable", retryable);
		if (e->body == MG_BODY_ERROR)
			json_object_set(ours, "retryable", retryable);
	}
}

bool
control_decode(const json_t *body, enum mg_body kind, const char *query_id, struct report *report)
{
	const char *code_name = text_at(json_object_get(body, error_key(kind)), "code");
	struct mg_envelope *e = &report->envelope;
	json_t *expected;
	bool valid;

	*e = (struct mg_envelope){ .body = kind, .message = "" };
	outcome_clear(&report->outcome);
	TEXT_SET(report->outcome.receipt.query_id, query_id);
	if (*code_name == '\0')
		code_name = mg_codes[MG_QUERY_FAILED].name;
	if (!json_is_object(body) || !mg_id_parse(query_id, strlen(query_id), &e->status.id) ||
	    !decode_envelope(body, code_name, e) || (expected = mg_envelope_build(e)) == NULL)
		return false;
	allow_code(body, expected, e);
	valid = optional_allow(body, expected, e) && json_contains(body, expected);
	json_decref(expected);
	if (valid)
		describe(body, code_name, report);
	return valid;
}

json_t *
control_parse(const struct mg_buffer *text)
{
	json_t *body = json_loadb(text->length > 0 ? text->data : "", text->length,
	    JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);

	if (json_is_object(body))
		return body;
	json_decref(body);
	return NULL;
}

bool
control_read(
    const struct mg_buffer *text, enum mg_body kind, const char *query_id, struct report *report)
{
	json_auto_t *body = control_parse(text);

	return control_decode(body, kind, query_id, report);
}

static bool
has_capability(const json_t *body, const json_t *known, const char *name)
{
	return json_contains(json_object_get(body, name), json_object_get(known, name));
}

bool
control_capabilities(const struct mg_buffer *text, struct mgc_features *features)
{
	json_auto_t *body = control_parse(text);
	json_auto_t *known = json_loads(mg_capabilities, 0, NULL);
	json_t *cancellation = json_object_get(body, "sql_cancellation");
	bool valid = body != NULL && known != NULL;

	if (json_is_false(json_object_get(cancellation, "stream_disconnect_cancels")))
		json_object_set_new(cancellation, "stream_disconnect_cancels", json_true());
	if (valid) {
		features->cancellation = has_capability(body, known, "sql_cancellation");
		features->idempotency = has_capability(body, known, "sql_idempotency");
		features->pagination = has_capability(body, known, "sql_pagination");
	}
	return valid;
}

/* As mgd's plain text is, and a proxy's page is not. */
static bool
is_one_line(const struct mg_buffer *text)
{
	for (size_t i = 0; i + 1 < text->length; i++)
		if (text->data[i] < ' ' || text->data[i] > '~' ||
		    strchr("<{", text->data[i]) != NULL)
			return false;
	return text->length > 1 && text->data[text->length - 1] == '\n';
}

bool
control_refusal(const struct mg_buffer *text, const char *fallback, struct mgc_outcome *outcome)
{
	static const struct refusal {
		int http_status;
		enum mgc_kind kind;
		const char *code, *message;
	} refusals[] = {
		{ 401, MGC_AUTH, "UNAUTHENTICATED", "the credential is missing, wrong or expired" },
		{ 403, MGC_AUTH, "FORBIDDEN", "the credential may not use this route" },
		{ 404, MGC_REFUSED, "NOT_FOUND", "no such tenant or route" },
		{ 413, MGC_REFUSED, "REQUEST_BODY_TOO_LARGE",
		    "the request is larger than max_request_size" },
		{ 0, MGC_REFUSED, "REFUSED", "the server refused the request" },
	};
	const struct refusal *refusal = refusals;
	json_t *body = control_parse(text), *error = json_object_get(body, "error");
	const char *said =
	    json_is_object(error) ? text_at(error, "message") : text_at(body, "error");
	const char *code = text_at(error, "code");

	while (refusal->http_status != 0 && refusal->http_status != outcome->http_status)
		refusal++;
	if (!is_code(code))
		code = refusal->code;
	if (*said != '\0')
		outcome_fail(outcome, refusal->kind, code, "%s", said);
	else if (outcome->http_status == 403 && is_one_line(text))
		outcome_fail(outcome, refusal->kind, code, "%.*s (HTTP 403)", (int)text->length - 1,
		    text->data);
	else
		outcome_fail(outcome, refusal->kind, code, "%s (HTTP %d)",
		    fallback != NULL ? fallback : refusal->message, outcome->http_status);
	json_decref(body);
	return false;
}

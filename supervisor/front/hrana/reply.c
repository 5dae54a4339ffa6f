/* What mgd adds to a worker's result, and its answers where there is none. */
#include "protocol/api/hrana.h"
#include "protocol/api/json.h"
#include "supervisor/front/hrana/hrana.h"

/* A failure is repeated for each request, so for more than these it is an HTTP error. */
#define MAX_REPEATS 64

#define CLOSED "{\"type\":\"ok\",\"response\":{\"type\":\"close\"}}"

static json_t *
outcome_of(const struct mg_status *status)
{
	return mg_envelope_build(
	    &(struct mg_envelope){ .body = MG_BODY_OUTCOME, .status = *status });
}

void
hrana_frame(struct hrana_call *hrana, const struct baton *baton, const struct mg_status *status)
{
	struct call *call = &hrana->call;
	struct mg_buffer *out = &call->prefix;
	const struct mg_id *id = &call->options.id;

	out->length = call->suffix.length = 0;
	if (baton != NULL)
		mg_buffer_printf(out, "{\"baton\":\"%s\"",
		    baton_format(baton, &call->request->caller.owner, id).text);
	else
		mg_buffer_puts(out, "{\"baton\":null");
	mg_buffer_printf(
	    out, ",\"base_url\":null,\"query_id\":\"%s\",\"outcome\":", mg_id_format(id).text);
	/* A read is the common case, and the rest of its outcome says little. */
	if (status == NULL || (status->code == MG_OK && !mg_status_committed(status))) {
		mg_buffer_puts(out, "{\"committed\":false}");
	} else {
		json_auto_t *outcome = outcome_of(status);

		mg_json_append(out, outcome, 0);
	}
	if (call->spec.job.hrana.cursor) {
		mg_buffer_puts(out, "}\n");
		return;
	}
	mg_buffer_puts(out, ",\"results\":");
	if (call->spec.workerless && status != NULL && status->code == MG_OK)
		mg_buffer_puts(out, hrana->shape.closes ? "[" CLOSED "]" : "[]");
	mg_buffer_puts(&call->suffix, "}");
}

static const char *
code_of(enum mg_code code)
{
	if (code == MG_INVALID || code == MG_FORBIDDEN || code == MG_NOT_FOUND)
		return "REQUEST_REFUSED";
	return mg_hrana_code(code < MG_NCODES ? code : MG_QUERY_REGISTRY_FULL);
}

/* Clients show only the message, so it too says what was committed, and of which query. */
static json_t *
error_of(const struct query_result *result)
{
	const struct mg_status *status = &result->envelope.status;
	bool committed = mg_status_committed(status);
	const char *outcome = committed ? "" : "; this request committed nothing";
	MG_AUTO_BUFFER text = { 0 };

	if (mg_status_unknown(status))
		outcome =
		    "; this request MAY HAVE COMMITTED, so ask for its status before repeating it";
	mg_buffer_printf(&text, "%s (query %s)%s", result->envelope.message,
	    mg_id_format(&status->id).text, outcome);
	return text.failed
	    ? NULL
	    : mg_hrana_error(code_of(status->code), text.data, committed ? &status->receipt : NULL);
}

void
hrana_reply_error(struct call *call, const struct query_result *result)
{
	const struct mg_status *status = &result->envelope.status;
	struct mg_id_text id = mg_id_format(&status->id);
	json_auto_t *error = error_of(result);
	json_t *body = NULL;

	if (error != NULL)
		body = coded_error(
		    code_of(status->code), json_string_value(json_object_get(error, "message")));
	json_object_set_new(body, "query_id", json_string(id.text));
	json_object_set_new(body, "outcome", outcome_of(status));
	reply_header(call->request, MG_HEADER_QUERY_ID, "%s", id.text);
	reply_json(call->request, mg_envelope_http_status(&result->envelope), body);
}

void
hrana_refuse(struct call *call, const struct mg_error *error)
{
	if (error->code == MG_UNAUTHENTICATED)
		reply_unauthorized(call->request);
	else
		reply_json(call->request, http_status(error->code),
		    coded_error(code_of(error->code), error->message));
	call_drop(call);
}

static void
put_error(struct mg_buffer *out, const char *before, const json_t *error, const char *after)
{
	mg_buffer_puts(out, before);
	mg_json_append(out, error, 0);
	mg_buffer_puts(out, after);
}

void
hrana_end_cursor(struct hrana_call *hrana, const struct query_result *result)
{
	json_auto_t *error = error_of(result);

	put_error(&hrana->call.suffix, "{\"type\":\"error\",\"error\":", error, "}\n");
}

static void
put_results(struct mg_buffer *out, const struct pipeline_shape *shape, const json_t *error)
{
	mg_buffer_puts(out, "[");
	for (size_t i = 0; i < shape->requests; i++) {
		mg_buffer_puts(out, i > 0 ? "," : "");
		if (shape->closes && i == shape->requests - 1)
			mg_buffer_puts(out, CLOSED);
		else
			put_error(out, "{\"type\":\"error\",\"error\":", error, "}");
	}
	mg_buffer_puts(out, "]");
}

/* It is a 200 where it can be. Of an HTTP error some clients show only the status, and some take no
 * new baton. The native client cannot read a cursor's "error", so a "step_error" goes first. */
void
hrana_reply_failed(
    struct hrana_call *hrana, const struct baton *baton, const struct query_result *result)
{
	struct call *call = &hrana->call;
	struct mg_buffer *out = &call->prefix;
	json_auto_t *error = NULL;

	if (result->envelope.unregistered || hrana->shape.requests > MAX_REPEATS) {
		hrana_reply_error(call, result);
		return;
	}
	error = error_of(result);
	hrana_frame(hrana, baton, &result->envelope.status);
	if (call->spec.job.hrana.cursor) {
		put_error(out, "{\"type\":\"step_error\",\"step\":0,\"error\":", error, "}\n");
		hrana_end_cursor(hrana, result);
	} else {
		put_results(out, &hrana->shape, error);
	}
	mg_buffer_add(out, call->suffix.data, call->suffix.length);
	reply_header(call->request, MG_HEADER_QUERY_ID, "%s", mg_id_format(&call->spec.id).text);
	if (out->failed || call->suffix.failed)
		reply_json(call->request, 0, NULL);
	else
		reply_bytes(call->request, 200, call->type, out->data, out->length);
}

/* The body of a 200: what the worker sent, framed as its format needs. */
#include <inttypes.h>

#include "protocol/api/json.h"
#include "supervisor/front/json/call.h"
#include "supervisor/service/spool.h"

static bool
keyed(const struct call *call)
{
	return !mg_id_is_zero(&call->spec.key);
}

/* The answer to a keyed write is its receipt; in the typed format, with the worker's members. */
static void
frame_receipt(struct call *call, struct query_result *result)
{
	struct mg_envelope receipt = result->envelope;
	json_t *body;

	receipt.body = MG_BODY_RECEIPT;
	body = mg_envelope_build(&receipt);
	if (call->spec.job.format != MG_FORMAT_TYPED) {
		result->size = 0;
		mg_json_append(&call->prefix, body, 0);
	} else {
		mg_buffer_puts(&call->prefix, "{");
		mg_json_append(&call->prefix, body, JSON_EMBED);
		mg_buffer_puts(&call->prefix, ",");
		mg_buffer_puts(&call->suffix, "}");
	}
	json_decref(body);
}

void
typed_prefix(struct mg_buffer *out, const struct mg_status *status)
{
	mg_buffer_printf(out, "{\"query_id\":\"%s\",", mg_id_format(&status->id).text);
}

void
typed_suffix(struct mg_buffer *out, const struct mg_status *status)
{
	json_t *outcome =
	    mg_envelope_build(&(struct mg_envelope){ .body = MG_BODY_OUTCOME, .status = *status });

	mg_buffer_puts(out, ",\"outcome\":");
	mg_json_append(out, outcome, 0);
	mg_buffer_puts(out, "}");
	json_decref(outcome);
}

bool
result_accept(struct call *call, struct query_result *result, struct mg_error *error)
{
	int64_t limit = call->spec.job.max_bytes;

	if (call->spec.job.page_rows > 0)
		return pages_accept(call, result, error);
	if (keyed(call)) {
		frame_receipt(call, result);
	} else if (call->spec.job.format == MG_FORMAT_TYPED) {
		typed_prefix(&call->prefix, &result->envelope.status);
		typed_suffix(&call->suffix, &result->envelope.status);
	}
	if (result->size + call->prefix.length + call->suffix.length > (uint64_t)limit)
		return mg_fail(error, MG_RESULT_LIMIT_EXCEEDED,
		    "the result is over %" PRId64
		    " bytes; select less, or raise the request's max_output_bytes, or ask an admin "
		    "to raise the credential's or the tenant's max_output_size",
		    limit);
	return result_keep(call, result, error);
}

bool
result_keep(struct call *call, struct query_result *result, struct mg_error *error)
{
	call->spool_size = result->size;
	if (result->fd == -1 && call->prefix.length > 0) {
		mg_buffer_reserve(&call->prefix, result->size + call->suffix.length);
		mg_buffer_add(&call->prefix, result->bytes, result->size);
		mg_buffer_add(&call->prefix, call->suffix.data, call->suffix.length);
	}
	if (call->prefix.failed || call->suffix.failed)
		return mg_fail(error, MG_SERIALIZATION_FAILED, "the server is out of memory");
	return result->fd == -1 ||
	    (call->spool = spool_new(call->spec.tenant, result, error)) != NULL;
}

void
result_reply(struct call *call, struct query_result *result)
{
	const struct mg_replay *replay = &result->envelope.replay;
	const char *type = call->type != NULL ? call->type : format_types[call->spec.job.format];
	struct request *request = call->request;

	if (keyed(call) && replay->expires_at_ms != 0) {
		reply_header(request, "Idempotency-Replayed", replay->replayed ? "true" : "false");
		reply_header(request, "Idempotency-Persisted", "true");
		reply_header(
		    request, MG_HEADER_ORIGINAL_ID, "%s", mg_id_format(&replay->original_id).text);
	}
	if (call->spool != NULL)
		reply_file(request,
		    &(struct file_body){ .type = type,
			.prefix = call->prefix.data,
			.suffix = call->suffix.data,
			.fd = call->spool->fd,
			.offset = call->spool_offset,
			.size = call->spool_size,
			.deadline_ns = spool_deadline_ns(&call->spec),
			.release = spool_unref,
			.arg = spool_ref(call->spool) });
	else if (call->prefix.length > 0)
		reply_buffer(request, 200, type, &call->prefix);
	else
		reply_bytes(request, 200, type, result->bytes, result->size);
}

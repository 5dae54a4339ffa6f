/* The JSON-RPC responses. A tool's result is one JSON object, sent both as it is and as text. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "protocol/api/json.h"
#include "protocol/rows/json.h"
#include "supervisor/front/mcp/mcp.h"

static void
begin(struct mcp_call *mcp, unsigned status)
{
	mcp->status = status;
	mcp->answer.length = 0;
	mg_buffer_puts(&mcp->answer, "{\"jsonrpc\":\"2.0\",");
	if (mcp->id.length > 0)
		mg_buffer_printf(&mcp->answer, "\"id\":%s,", mcp->id.data);
}

static void
begin_result(struct mcp_call *mcp)
{
	begin(mcp, 200);
	mg_buffer_puts(&mcp->answer, "\"result\":{");
	if (mcp->stateless)
		mg_buffer_puts(&mcp->answer,
		    "\"resultType\":\"complete\","
		    "\"_meta\":{\"io.modelcontextprotocol/serverInfo\":" MCP_SERVER_INFO "},");
}

void
mcp_result(struct mcp_call *mcp, const char *members)
{
	begin_result(mcp);
	mg_buffer_printf(&mcp->answer, "%s}}", members);
}

/* The older clients take any status but 200 for a broken transport, and 404 for a lost session. */
static unsigned
status_of(const struct mcp_call *mcp, enum mcp_error code)
{
	if (code == MCP_NO_METHOD)
		return mcp->stateless ? 404 : 200;
	return code == MCP_INVALID_PARAMS && !mcp->stateless ? 200 : 400;
}

void
mcp_error(struct mcp_call *mcp, enum mcp_error code, json_t *data, const char *format, ...)
{
	char message[MG_MESSAGE_SIZE];
	json_auto_t *error = NULL;
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof message, format, args);
	va_end(args);
	error = json_pack("{si ss so*}", "code", code, "message", message, "data", data);
	begin(mcp, status_of(mcp, code));
	mg_buffer_puts(&mcp->answer, "\"error\":");
	mg_json_append(&mcp->answer, error, 0);
	mg_buffer_puts(&mcp->answer, "}");
}

json_t *
mcp_refusal(unsigned status, const char *code, const char *message)
{
	(void)code;
	return json_pack("{ss s{si so}}", "jsonrpc", "2.0", "error", "code",
	    status == 400 ? MCP_PARSE_ERROR : MCP_INVALID_REQUEST, "message",
	    mg_json_text(message));
}

void
mcp_tool_result(struct mcp_call *mcp, const struct mg_buffer *object, bool failed)
{
	struct mg_sink text = { .mark = SIZE_MAX };
	struct mg_buffer *out = &mcp->answer;

	begin_result(mcp);
	out->failed |= object->failed || !mg_json_put_string(&text, object->data, object->length) ||
	    text.buffer.failed;
	mg_buffer_puts(out, "\"content\":[{\"type\":\"text\",\"text\":");
	mg_buffer_add(out, text.buffer.data, text.buffer.length);
	mg_buffer_puts(out, "}],\"structuredContent\":");
	mg_buffer_add(out, object->data, object->length);
	mg_buffer_printf(out, ",\"isError\":%s}}", failed ? "true" : "false");
	mg_buffer_free(&text.buffer);
}

static json_t *
committed(const struct mg_status *status)
{
	if (status != NULL && mg_status_unknown(status))
		return json_null();
	return json_boolean(status != NULL && mg_status_committed(status));
}

/* After its semicolon, the message of a limit names options that no tool has. */
static json_t *
cause(enum mg_code code, const char *message)
{
	char text[MG_MESSAGE_SIZE];

	snprintf(text, sizeof text, "%.*s",
	    (int)strcspn(message, code == MG_RESULT_LIMIT_EXCEEDED ? ";" : ""), message);
	return mg_json_text(text);
}

void
mcp_tool_failure(
    struct mcp_call *mcp, enum mg_code code, const char *message, const struct mg_status *status)
{
	MG_AUTO_BUFFER text = { 0 };
	json_auto_t *object = json_pack("{ss so ss* so so*}", "error", mg_codes[code].name,
	    "message", cause(code, message), "advice", mcp_advice(mcp, code), "committed",
	    committed(status), "query_id", status != NULL ? mg_json_id(&status->id) : NULL);

	mg_json_append(&text, object, 0);
	mcp_tool_result(mcp, &text, true);
}

/* A call without a key that comes again after other commits may be one whose answer was lost, or
 * may be meant to undo them. Only its sender knows, so it neither runs nor succeeds. */
static const char ambiguous_start[] =
    "{\"error\":\"AMBIGUOUS_REPEAT\",\"message\":\"NOT RUN AGAIN: the same call was committed "
    "earlier, and the database has changed since\",\"advice\":\"If you meant it only once, it is "
    "done, and earlier is its receipt. To make the change once more, send it with a new "
    "idempotency_key.\",\"committed\":null,\"earlier\":";

void
mcp_change_result(struct mcp_call *mcp, const struct query_result *result)
{
	const struct mg_status *status = &result->envelope.status;
	const struct mg_replay *replay = &result->envelope.replay;
	bool ambiguous = replay->overtaken && mcp->call.spec.job.key_lifetime_ms > 0;
	MG_AUTO_BUFFER text = { 0 };

	if (ambiguous)
		mg_buffer_puts(&text, ambiguous_start);
	if (mcp->call.spec.job.rehearsal)
		mg_buffer_puts(&text, "{\"committed\":false,");
	else
		mg_buffer_printf(&text,
		    "{\"committed\":true,\"query_id\":\"%s\",\"epoch\":%" PRIu64
		    ",\"replayed\":%s,",
		    mg_id_format(replay->replayed ? &replay->original_id : &status->id).text,
		    status->receipt.epoch, replay->replayed ? "true" : "false");
	if (replay->replayed && !ambiguous)
		mg_buffer_puts(&text,
		    "\"note\":\"NOT RUN AGAIN: the same call was committed earlier, and this is its "
		    "receipt. To make the change once more, add a new idempotency_key.\",");
	if (result->fd == -1)
		mg_buffer_add(&text, result->bytes, result->size);
	else
		mg_buffer_puts(&text, "\"report\":\"too large to show\"");
	mg_buffer_puts(&text, ambiguous ? "}}" : "}");
	mcp_tool_result(mcp, &text, ambiguous);
}

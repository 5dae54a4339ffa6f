/* An MCP message. Any object gets a well-formed answer or becomes a job, and no job of a tool that
 * only reads could write. */
#include "supervisor/front/mcp/mcp.h"
#include "protocol/api/json.h"
#include "tests/fuzz/fuzz.h"

static void
check_answer(const struct mcp_call *mcp, const json_t *body)
{
	struct mg_error error;
	json_auto_t *answer = mg_json_parse(mcp->answer.data, mcp->answer.length, &error);
	const json_t *id = json_object_get(answer, "id");

	REQUIRE((json_object_get(answer, "result") == NULL) !=
	    (json_object_get(answer, "error") == NULL));
	REQUIRE(id != NULL ? json_equal(id, json_object_get(body, "id")) : mcp->status == 400);
}

static void
check_job(struct mcp_call *mcp, const json_t *body)
{
	const char *tool =
	    mg_json_cstring(json_object_get(json_object_get(body, "params"), "name"));
	const struct query_spec *spec = &mcp->call.spec;
	const struct options *options = &mcp->call.options;

	if (options->flaw != FLAW_NONE) {
		mcp_tool_failure(mcp, options->error.code, options->error.message, NULL);
		check_answer(mcp, body);
	} else if (strcmp(tool, "execute") == 0) {
		REQUIRE(spec->job.atomic && !mg_id_is_zero(&spec->key));
	} else {
		REQUIRE(spec->job.read_only || spec->job.rehearsal);
		REQUIRE(options->terms.page_tokens <= MCP_MOST_TOKENS);
	}
}

static void
read_with(struct mcp_call mcp, const json_t *body)
{
	mcp_read(&mcp, body);
	if (mcp.action == MCP_RUN)
		check_job(&mcp, body);
	else if (mcp.action == MCP_ANSWER || mcp.action == MCP_START)
		check_answer(&mcp, body);
	else
		REQUIRE(json_object_get(body, "id") == NULL);
	payload_free(&mcp.call.spec.payload);
	mg_buffer_free(&mcp.id);
	mg_buffer_free(&mcp.answer);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct mg_error error;
	json_auto_t *body = mg_json_parse((const char *)data, size, &error);
	const json_t *headers = json_object_get(body, "headers");

	if (!json_is_object(body))
		return 0;
	read_with((struct mcp_call){ .relayed = true }, body);
	read_with((struct mcp_call){ .version_header = mg_json_cstring(json_array_get(headers, 0)),
		      .method_header = mg_json_cstring(json_array_get(headers, 1)),
		      .name_header = mg_json_cstring(json_array_get(headers, 2)) },
	    body);
	return 0;
}

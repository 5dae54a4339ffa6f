/* POST /sql */
#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/front/json/call.h"
#include "supervisor/front/json/queries.h"
#include "supervisor/front/json/script.h"

struct sql_call {
	struct call call;
	enum command command;
	struct mg_id target;
};

static void
read_key(struct call *call, const json_t *body, bool paged)
{
	struct options *options = &call->options;
	const json_t *member = options_member(options, body, "idempotency_key", JSON_STRING);
	const char *header = request_header(call->request, MG_HEADER_KEY);
	const char *key = member != NULL ? json_string_value(member) : header;
	enum mg_format format = call->spec.job.format;
	size_t length;

	if (key == NULL)
		return;
	length = member != NULL ? json_string_length(member) : strlen(key);
	if (paged)
		options_flaw(options, FLAW_REFUSED, MG_INCOMPATIBLE_SQL_CONTROLS,
		    "an idempotency key and pagination cannot go together");
	call_add_key(call, key, length);
	if (header != NULL && (strlen(header) != length || memcmp(header, key, length) != 0))
		options_flaw(options, FLAW_REFUSED, MG_INVALID_IDEMPOTENCY_KEY,
		    "the " MG_HEADER_KEY " header and \"idempotency_key\" differ");
	if (format != MG_FORMAT_JSON && format != MG_FORMAT_TYPED)
		options_flaw(options, FLAW_REFUSED, MG_IDEMPOTENCY_REQUIRES_JSON,
		    "an idempotency key needs the format json or typed");
}

static void
read_script(struct sql_call *sql_call, const json_t *text, const json_t *params)
{
	struct call *call = &sql_call->call;
	struct options *options = &call->options;
	char *sql = call_add_sql(call, text);
	struct mg_error error;

	if (sql == NULL)
		return;
	if (!script_take_timeout(sql, json_string_length(text), &options->terms.tighten_ms, &error))
		options_flaw(options, FLAW_INVALID, error.code, "%s", error.message);
	if (!script_command(sql, &sql_call->command, &sql_call->target, &error))
		options_flaw(options, FLAW_REFUSED, error.code, "%s", error.message);
	call_add_params(call, params);
}

static void
read_batch(struct call *call, const json_t *batch)
{
	json_t *statement;
	size_t index;

	call->spec.job.batch = true;
	if (json_array_size(batch) == 0)
		options_flaw(
		    &call->options, FLAW_REFUSED, MG_INVALID_QUERY_OPTIONS, "\"batch\" is empty");
	json_array_foreach(batch, index, statement) {
		const json_t *text = json_object_get(statement, "sql");

		if (!json_is_string(text)) {
			options_flaw(&call->options, FLAW_MALFORMED, MG_INVALID_QUERY_OPTIONS,
			    "item %zu of \"batch\" must be an object with a string \"sql\"", index);
			return;
		}
		call_add_sql(call, text);
		call_add_params(call, mg_json_get(statement, "params"));
	}
}

static void
answer_command(struct call *call, struct query_result *result)
{
	const struct sql_call *sql_call = CONTAINER_OF(call, struct sql_call, call);
	const struct mg_status *own = &result->envelope.status;

	if (sql_call->command == COMMAND_RUNNING)
		command_running(call->request, call->spec.job.format, own);
	else
		command_kill(call->request, call->spec.job.format, own, &sql_call->target);
}

static void
make_command(struct call *call)
{
	if (!mg_id_is_zero(&call->spec.key))
		options_flaw(&call->options, FLAW_REFUSED, MG_IDEMPOTENCY_REQUIRES_SINGLE_WRITE,
		    "a command takes no idempotency key");
	if (call->spec.job.page_rows > 0)
		options_flaw(&call->options, FLAW_REFUSED, MG_PAGINATION_REQUIRES_SINGLE_READ_QUERY,
		    "a command cannot be paged");
	call->spec.workerless = call->options.terms.while_draining = true;
	call->answer = answer_command;
}

static void
read_body(void *arg, const json_t *body)
{
	struct sql_call *sql_call = arg;
	struct call *call = &sql_call->call;
	struct options *options = &call->options;
	const json_t *sql = options_member(options, body, "sql", JSON_STRING);
	const json_t *batch = options_member(options, body, "batch", JSON_ARRAY);
	const json_t *pagination = options_member(options, body, "pagination", JSON_OBJECT);
	const json_t *params = mg_json_get(body, "params");

	call_read(call, body, "query_id");
	call->spec.job.read_only = options_flag(options, body, "read_only");
	call->spec.job.atomic = options_flag(options, body, "atomic");
	read_key(call, body, pagination != NULL);
	if (pagination != NULL)
		pages_read(call, pagination);
	if (sql == NULL && batch == NULL)
		options_flaw(options, FLAW_MALFORMED, MG_INVALID_QUERY_OPTIONS,
		    "the body needs \"sql\" or \"batch\"");
	else if (batch != NULL && (sql != NULL || params != NULL))
		options_flaw(options, FLAW_REFUSED, MG_INVALID_QUERY_OPTIONS,
		    "\"batch\" stands in place of \"sql\" and \"params\"");
	else if (batch != NULL)
		read_batch(call, batch);
	else
		read_script(sql_call, sql, params);
	if (sql_call->command != COMMAND_NONE)
		make_command(call);
	call_seal(call);
}

static void
post_sql(struct request *request)
{
	call_start(request, sizeof(struct sql_call), read_body, call_submit);
}

static const struct nested_keys nested[] = {
	{ "batch", NAMES("sql", "params") },
	{ "pagination",
	    NAMES("projection", "page_size_rows", "max_page_bytes", "max_page_tokens") },
	{ 0 },
};

const struct route sql_routes[] = {
	{ "POST", "/sql", ACCESS_CALLER, post_sql, ROUTE_TENANT | ROUTE_BRIEF,
	    .keys = NAMES("sql", "params", "batch", QUERY_KEYS, OUTPUT_KEYS, "atomic", "read_only",
		"idempotency_key", "pagination"),
	    .nested = nested },
	{ 0 },
};

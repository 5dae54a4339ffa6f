/* /sessions, and the prepared statements in them. */
#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/front/json/call.h"
#include "supervisor/service/prepared.h"

#define MAX_NAME_BYTES 128

struct named_call {
	struct call call;
	char name[MAX_NAME_BYTES + 1];
	json_t *sql;
	json_int_t number;
	struct mg_buffer declared;
	struct mg_buffer booleans; /* for each of an execution's values, whether it was one */
	const char *mistake; /* answered with a plain 400 */
};

static void
named_free(struct call *call)
{
	struct named_call *named = CONTAINER_OF(call, struct named_call, call);

	json_decref(named->sql);
	mg_buffer_free(&named->declared);
	mg_buffer_free(&named->booleans);
	free(named);
}

static void
read_name(struct named_call *named, const json_t *body)
{
	static const char letters[] =
	    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
	const char *name = mg_json_cstring(json_object_get(body, "name"));
	size_t length = name != NULL ? strspn(name, letters) : 0;

	named->call.destroy = named_free;
	call_read(&named->call, body, "query_id");
	if (length == 0 || length > MAX_NAME_BYTES || name[length] != '\0' || name[0] <= '9')
		named->mistake = "\"name\" must match [A-Za-z_][A-Za-z0-9_]*, in at most 128 bytes";
	else
		memcpy(named->name, name, length + 1);
}

static void
refuse(struct call *call, unsigned status, const char *why)
{
	reply_text(call->request, status, "%s", why);
	call_drop(call);
}

static void
read_definition(void *arg, const json_t *body)
{
	struct named_call *named = arg;
	struct call *call = &named->call;
	const json_t *sql = options_member(&call->options, body, "sql", JSON_STRING);
	const json_t *declared = options_member(&call->options, body, "param_types", JSON_ARRAY);
	struct mg_error error;
	json_t *type;
	size_t index;

	read_name(named, body);
	json_array_foreach(declared, index, type)
		if (!prepared_declare(&named->declared, mg_json_cstring(type)))
			named->mistake = "a type is NULL, BOOL, INT64, FLOAT64, TEXT or BYTES";
	if (sql == NULL) {
		named->mistake = "\"sql\" is missing";
		return;
	}
	if (!prepared_fits(sql, &error))
		options_flaw(&call->options, FLAW_REFUSED, error.code, "%s", error.message);
	named->sql = json_deep_copy(sql);
	call->spec.payload.items.failed |= named->sql == NULL;
	call->spec.job.op = MG_OP_PREPARE;
	call->spec.job.format = MG_FORMAT_JSON;
	call_add_sql(call, sql);
	call_seal(call);
}

static bool
keep_definition(struct call *call, struct query_result *result, struct mg_error *error)
{
	struct named_call *named = CONTAINER_OF(call, struct named_call, call);

	named->number = prepared_keep(
	    call->spec.session, named->name, named->sql, &named->declared, result, error);
	return named->number > 0;
}

static void
answer_definition(struct call *call, struct query_result *result)
{
	const struct named_call *named = CONTAINER_OF(call, struct named_call, call);

	(void)result;
	reply_json(call->request, 200,
	    json_pack("{ss sI}", "prepared", named->name, "statement_id", named->number));
}

static void
run_definition(struct call *call, struct session *session)
{
	const struct named_call *named = CONTAINER_OF(call, struct named_call, call);

	call->accept = keep_definition;
	call->answer = answer_definition;
	if (named->mistake != NULL)
		refuse(call, 400, named->mistake);
	else
		call_submit(call, session);
}

static void
post_prepare(struct request *request)
{
	call_start(request, sizeof(struct named_call), read_definition, run_definition);
}

static void
read_execution(void *arg, const json_t *body)
{
	struct named_call *named = arg;
	struct call *call = &named->call;
	const json_t *params = mg_json_get(body, "params");
	bool clean;
	json_t *value;
	size_t index;

	read_name(named, body);
	call->spec.job.prepared = true;
	clean = call->options.flaw == FLAW_NONE;
	call_add_params(call, params);
	if (clean && call->options.flaw == FLAW_REFUSED)
		named->mistake = call->options.error.message;
	json_array_foreach(params, index, value)
		mg_buffer_add(&named->booleans, &(bool){ json_is_boolean(value) }, 1);
}

static void
forget_if_stale(struct call *call, const struct query_result *result)
{
	if (result->envelope.status.code == MG_SCHEMA_VERSION_MISMATCH)
		prepared_forget(
		    call->spec.session, CONTAINER_OF(call, struct named_call, call)->name);
}

static void
run_execution(struct call *call, struct session *session)
{
	const struct named_call *named = CONTAINER_OF(call, struct named_call, call);
	struct mg_error error;

	if (named->mistake != NULL) {
		refuse(call, 400, named->mistake);
	} else if (!prepared_exists(session, named->name)) {
		refuse(call, 404, "no such prepared statement");
	} else {
		if (!prepared_bind(
			session, named->name, &call->spec.payload.items, &named->booleans, &error))
			options_flaw(&call->options, FLAW_REFUSED, error.code, "%s", error.message);
		call_seal(call);
		call->observe = forget_if_stale;
		call_submit(call, session);
	}
}

static void
post_execute(struct request *request)
{
	call_start(request, sizeof(struct named_call), read_execution, run_execution);
}

static void
answer_deletion(struct call *call, struct query_result *result)
{
	struct request *request = call->request;
	struct session *session = request_session(request, request->params[0]);

	(void)result;
	if (session == NULL)
		return;
	prepared_forget(session, request->params[1]);
	reply_json(request, 200, json_pack("{ss}", "deallocated", request->params[1]));
}

static void
delete_statement(struct request *request)
{
	struct call *call = call_new(request, sizeof *call);
	struct session *session;

	if (call == NULL)
		return;
	call_read(call, NULL, "query_id");
	if (!options_admit(&call->options, request, request->params[0], &session)) {
		call_drop(call);
	} else if (!prepared_exists(session, request->params[1])) {
		refuse(call, 404, "no such prepared statement");
	} else {
		call->spec.workerless = true;
		call->answer = answer_deletion;
		call_submit(call, session);
	}
}

static void
post_session(struct request *request)
{
	struct scope scope = request_scope(request);
	struct mg_error error;
	struct session *session = admit_new_session(&scope, &error);

	if (session == NULL)
		reply_denied(request, &error);
	else
		reply_json(
		    request, 200, json_pack("{so}", "session_id", mg_json_id(session_id(session))));
}

/* Nothing that it left open can commit any more, so the rollback need not be waited for. */
static void
delete_session(struct request *request)
{
	struct session *session = request_session(request, request->params[0]);

	if (session == NULL)
		return;
	session_close(session, MG_REASON_SESSION_CLOSED);
	reply_bytes(request, 200, NULL, NULL, 0);
}

const struct route session_routes[] = {
	{ "POST", "/sessions", ACCESS_SESSION, post_session, .flags = ROUTE_TENANT },
	{ "DELETE", "/sessions/{id}", ACCESS_SESSION, .handle = delete_session },
	{ "POST", "/sessions/{id}/prepare", ACCESS_CALLER, post_prepare,
	    .keys = NAMES("name", "sql", "param_types", QUERY_KEYS) },
	{ "POST", "/sessions/{id}/execute", ACCESS_CALLER, post_execute,
	    .keys = NAMES("name", "params", QUERY_KEYS, OUTPUT_KEYS) },
	{ "DELETE", "/sessions/{id}/statements/{name}", ACCESS_CALLER, .handle = delete_statement },
	{ 0 },
};

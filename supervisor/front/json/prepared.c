#include "supervisor/front/json/prepared.h"

#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/front/json/call.h"

#define MAX_NAME_BYTES 128
/* The loop copies the text for each execution, however small that request is. */
#define MAX_SQL_BYTES (256 << 10)
#define MAX_TENANT_BYTES (INT64_C(32) << 20)
#define ENTRY_BYTES 512 /* roughly what jansson takes for an entry, beside its text */

/* A declared type is kept as its row here, one byte for each parameter. */
static const struct {
	const char *name;
	enum mg_type type;
} types[] = { { "NULL", MG_NULL }, { "BOOL", MG_INTEGER }, { "INT64", MG_INTEGER },
	{ "FLOAT64", MG_REAL }, { "TEXT", MG_TEXT }, { "BYTES", MG_BLOB } };
#define NTYPES (sizeof types / sizeof *types)
#define TYPE_BOOL 1

struct named_call {
	struct call call;
	char name[MAX_NAME_BYTES + 1];
	json_t *sql;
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

	call_read(&named->call, body, "query_id");
	if (length == 0 || length > MAX_NAME_BYTES || name[length] != '\0' || name[0] <= '9')
		named->mistake = "\"name\" must match [A-Za-z_][A-Za-z0-9_]*, in at most 128 bytes";
	else
		memcpy(named->name, name, length + 1);
}

static int64_t
entry_bytes(const json_t *entry)
{
	return entry == NULL
	    ? 0
	    : (int64_t)(ENTRY_BYTES + json_string_length(json_array_get(entry, 0)) +
		  json_string_length(json_array_get(entry, 1)));
}

/* An entry is [sql, declared types]; NULL removes it. */
static bool
store(struct session *session, const char *name, json_t *entry)
{
	int64_t more = entry_bytes(entry) - entry_bytes(json_object_get(session->prepared, name));

	if (session->prepared == NULL)
		session->prepared = json_object();
	if ((entry != NULL ? json_object_set_new(session->prepared, name, entry)
			   : json_object_del(session->prepared, name)) != 0)
		return false;
	session->prepared_bytes += more;
	session->tenant->holds.prepared_bytes += more;
	return true;
}

/* Answers the request and returns NULL, unless it may go on in the session that is returned. */
static struct session *
admit(struct named_call *named, bool parsed)
{
	struct request *request = named->call.request;
	struct session *session;

	if (!parsed || !options_admit(&named->call.options, request, request->params[0], &session))
		return NULL;
	if (named->mistake == NULL)
		return session;
	reply_text(request, 400, "%s", named->mistake);
	return NULL;
}

static void
start(struct request *request, void (*read)(void *, const json_t *), void (*then)(void *, bool))
{
	struct call *call = call_new(request, sizeof(struct named_call));

	if (call == NULL)
		return;
	call->destroy = named_free;
	request_parse(request, read, then, call);
}

static void
read_definition(void *arg, const json_t *body)
{
	struct named_call *named = arg;
	struct call *call = &named->call;
	const json_t *sql = options_member(&call->options, body, "sql", JSON_STRING);
	const json_t *declared = options_member(&call->options, body, "param_types", JSON_ARRAY);
	json_t *type;
	size_t index;

	read_name(named, body);
	json_array_foreach(declared, index, type) {
		const char *name = mg_json_cstring(type);
		uint8_t row = 0;

		while (row < NTYPES && (name == NULL || strcmp(name, types[row].name) != 0))
			row++;
		if (row == NTYPES)
			named->mistake = "a type is NULL, BOOL, INT64, FLOAT64, TEXT or BYTES";
		mg_buffer_add(&named->declared, &row, 1);
	}
	if (sql == NULL) {
		named->mistake = "\"sql\" is missing";
		return;
	}
	if (json_string_length(sql) > MAX_SQL_BYTES)
		options_flaw(&call->options, FLAW_REFUSED, MG_SQL_ERROR,
		    "a prepared statement is at most 256KiB; pass long values as parameters");
	named->sql = json_incref((json_t *)sql);
	call->spec.job.op = MG_OP_PREPARE;
	call->spec.job.format = MG_FORMAT_JSON;
	call_add_sql(call, sql);
	call_seal(call);
}

/* The worker's result is the number of parameters. */
static bool
check_definition(struct call *call, struct query_result *result, struct mg_error *error)
{
	struct named_call *named = CONTAINER_OF(call, struct named_call, call);
	struct session *session = call->spec.session;
	size_t count = 0;
	json_t *entry;

	for (size_t i = 0; result->fd == -1 && i < result->size; i++)
		count = count * 10 + (size_t)(result->bytes[i] - '0');
	if (named->declared.length > 0 && named->declared.length != count)
		return mg_fail(error, MG_PREPARED_PARAMETER_MISMATCH,
		    "the statement has %zu parameters, but \"param_types\" lists %zu", count,
		    named->declared.length);
	if (session->tenant->holds.prepared_bytes + (int64_t)json_string_length(named->sql) >
	    MAX_TENANT_BYTES)
		return mg_fail(error, MG_MEMORY_LIMIT_EXCEEDED,
		    "the tenant's prepared statements take over 32MiB; deallocate some");
	entry = json_pack("[Os%]", named->sql,
	    named->declared.length > 0 ? named->declared.data : "", named->declared.length);
	named->declared.failed |= entry == NULL;
	if (named->declared.failed)
		json_decref(entry);
	return (!named->declared.failed && store(session, named->name, entry)) ||
	    mg_fail(error, MG_MEMORY_LIMIT_EXCEEDED, "the server is out of memory");
}

static void
answer_definition(struct call *call, struct query_result *result)
{
	(void)result;
	reply_json(call->request, 200,
	    json_pack("{ss sI}", "prepared", CONTAINER_OF(call, struct named_call, call)->name,
		"statement_id", (json_int_t)++call->spec.session->last_statement_id));
}

static void
run_definition(void *arg, bool parsed)
{
	struct session *session = admit(arg, parsed);
	struct call *call = arg;

	call->accept = check_definition;
	call->answer = answer_definition;
	if (session != NULL)
		call_submit(call, session);
	else
		call_drop(call);
}

void
prepared_create(struct request *request)
{
	start(request, read_definition, run_definition);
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

/* A whole number is welcome as a FLOAT64, since JavaScript cannot write 1.0. */
static bool
fits(struct mg_value *value, bool boolean, uint8_t declared)
{
	if (types[declared].type == MG_REAL && value->type == MG_INTEGER && !boolean &&
	    value->integer >= -MG_JSON_MAX_SAFE && value->integer <= MG_JSON_MAX_SAFE)
		*value = (struct mg_value){ .type = MG_REAL, .real = (double)value->integer };
	return value->type == MG_NULL ||
	    (value->type == types[declared].type && boolean == (declared == TYPE_BOOL));
}

/* Puts the statement's text before the parameters, which are checked on the way. */
static void
bind_values(struct named_call *named, const json_t *entry)
{
	struct call *call = &named->call;
	struct mg_buffer values = call->spec.payload.items, *items = &call->spec.payload.items;
	struct mg_items rest = { values.data,
		values.length > 0 ? values.data + values.length : NULL };
	const uint8_t *declared = (const uint8_t *)json_string_value(json_array_get(entry, 1));
	size_t count = json_string_length(json_array_get(entry, 1));
	struct mg_value value;

	*items = (struct mg_buffer){ .failed = values.failed || named->booleans.failed };
	call_add_sql(call, json_array_get(entry, 0));
	if (count == 0)
		mg_buffer_add(items, values.data, values.length);
	else if (named->booleans.length != count)
		options_flaw(&call->options, FLAW_REFUSED, MG_PREPARED_PARAMETER_MISMATCH,
		    "the statement takes an array of %zu parameters", count);
	for (size_t i = 0; i < count && call->options.flaw == FLAW_NONE &&
	     mg_items_take(&rest, MG_ITEM_PARAM, &value);
	     i++) {
		if (!fits(&value, named->booleans.data[i], declared[i]))
			options_flaw(&call->options, FLAW_REFUSED, MG_PREPARED_PARAMETER_MISMATCH,
			    "parameter %zu is not of its declared type, %s", i + 1,
			    types[declared[i]].name);
		mg_items_add(items, MG_ITEM_PARAM, &value);
	}
	mg_buffer_free(&values);
	call_seal(call);
}

static void
forget_if_stale(struct call *call, const struct query_result *result)
{
	if (result->envelope.status.code == MG_SCHEMA_VERSION_MISMATCH)
		store(call->spec.session, CONTAINER_OF(call, struct named_call, call)->name, NULL);
}

static void
run_execution(void *arg, bool parsed)
{
	struct named_call *named = arg;
	struct session *session = admit(named, parsed);
	const json_t *entry =
	    session != NULL ? json_object_get(session->prepared, named->name) : NULL;

	if (entry == NULL) {
		if (session != NULL)
			reply_text(named->call.request, 404, "no such prepared statement");
		call_drop(&named->call);
		return;
	}
	bind_values(named, entry);
	named->call.observe = forget_if_stale;
	call_submit(&named->call, session);
}

void
prepared_execute(struct request *request)
{
	start(request, read_execution, run_execution);
}

static void
answer_deletion(struct call *call, struct query_result *result)
{
	struct request *request = call->request;
	struct session *session = request_session(request, request->params[0]);

	(void)result;
	if (session == NULL)
		return;
	store(session, request->params[1], NULL);
	reply_json(request, 200, json_pack("{ss}", "deallocated", request->params[1]));
}

void
prepared_delete(struct request *request)
{
	struct call *call = call_new(request, sizeof *call);
	struct session *session;

	if (call == NULL)
		return;
	call_read(call, NULL, "query_id");
	if (!options_admit(&call->options, request, request->params[0], &session)) {
		call_drop(call);
	} else if (json_object_get(session->prepared, request->params[1]) == NULL) {
		reply_text(request, 404, "no such prepared statement");
		call_drop(call);
	} else {
		call->spec.workerless = true;
		call->answer = answer_deletion;
		call_submit(call, session);
	}
}

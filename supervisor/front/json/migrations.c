/* /admin/migrations. Each request is an ordinary query, whose body only the worker interprets. */
#include "protocol/api/json.h"
#include "protocol/api/migration.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/front/json/call.h"
#include "supervisor/front/json/copy.h"

/* "keep" saves a batch two round trips for each tenant: it opens a session with the first file, and
 * the first request of that session without it, or the first failure, closes it. */
struct migration_call {
	struct call call;
	struct mg_id_text kept; /* the body's session_id, or empty */
	bool keep;
	bool lent; /* the session is the header's, and the client's to close */
};

static bool
accept_answer(struct call *call, struct query_result *result, struct mg_error *error)
{
	const struct migration_call *migration = (struct migration_call *)call;
	const struct session *session = call->spec.session;

	if (session != NULL && migration->keep && !migration->lent)
		mg_buffer_printf(&call->suffix, ",\"session_id\":\"%s\"",
		    mg_id_format(session_id(session)).text);
	/* The answer is a receipt, not output, so a small max_output_size must not withhold it. */
	call->spec.job.max_bytes = INT32_MAX;
	return result_accept(call, result, error);
}

/* A client that has gone will not close its session, which holds a worker and perhaps a copy. */
static void
observe_end(struct call *call, const struct query_result *result)
{
	const struct migration_call *migration = (struct migration_call *)call;
	bool goes_on = migration->keep && result->envelope.status.code == MG_OK;
	struct session *session = call->spec.session;

	if (session != NULL && (call->hung_up || (!migration->lent && !goes_on)))
		session_close(session, MG_REASON_SESSION_CLOSED);
}

static void
read_session(struct migration_call *migration, const json_t *body)
{
	struct options *options = &migration->call.options;
	const json_t *text = options_member(options, body, "session_id", JSON_STRING);
	struct mg_id id;

	migration->keep = options_flag(options, body, "keep");
	if (text != NULL && mg_id_parse(json_string_value(text), json_string_length(text), &id))
		migration->kept = mg_id_format(&id);
	else if (text != NULL)
		options_flaw(options, FLAW_INVALID, MG_INVALID_QUERY_OPTIONS,
		    "\"session_id\" must be 32 hex digits");
	migration->lent = migration->call.session_id != NULL;
	if (!migration->lent && *migration->kept.text != '\0')
		migration->call.session_id = migration->kept.text;
}

static void
read_body(void *arg, const json_t *body)
{
	struct migration_call *migration = arg;
	struct call *call = &migration->call;
	struct mg_buffer *items = &call->spec.payload.items, text = { 0 };
	const char *action = call->request->route->path + strlen(MG_MIGRATIONS_PATH);

	options_read(&call->options, call->request, body, "query_id");
	read_session(migration, body);
	call->spec.job = (struct mg_job){ .op = MG_OP_MIGRATE, .format = MG_FORMAT_TYPED };
	call->accept = accept_answer;
	call->observe = observe_end;
	mg_items_add_text(items, MG_ITEM_ARGUMENT, action, strlen(action));
	mg_json_append(&text, body, 0);
	items->failed |= text.failed;
	mg_items_add_text(items, MG_ITEM_ARGUMENT, text.data, text.length);
	mg_buffer_free(&text);
	call_seal(call);
}

static void
submit(struct call *call, struct session *session)
{
	struct scope scope = request_scope(call->request);
	struct mg_error error;

	/* With no room for a session, each file just gets a worker of its own. */
	if (session == NULL && ((struct migration_call *)call)->keep)
		session = admit_new_session(&scope, &error);
	if (session == NULL) {
		call_submit(call, NULL);
		return;
	}
	call_submit(call, session_ref(session)); /* observe_end() may close it */
	session_unref(session);
}

static void
start(struct request *request)
{
	call_start(request, sizeof(struct migration_call), read_body, submit);
}

#define MIGRATION_KEYS QUERY_KEYS, "statement_timeout_ms", "keep", "session_id", "state"

static const struct nested_keys nested[] = {
	{ "steps", NAMES("sql", "timeout_ms", "progress", "batch") },
	{ "batch", NAMES("table", "checksum", "statements") },
	{ "progress", NAMES("checksum", "statements") },
	{ "rows", NAMES("kind", "version", "name", "checksum") },
	{ 0 },
};

const struct route migration_routes[] = {
	{ "POST", MG_MIGRATIONS_PATH MG_MIGRATE_READ, ACCESS_PROVISION, start, ROUTE_TENANT,
	    .keys = NAMES(MIGRATION_KEYS, "schema") },
	{ "POST", MG_MIGRATIONS_PATH MG_MIGRATE_APPLY, ACCESS_PROVISION, start, ROUTE_TENANT,
	    .keys = NAMES(MIGRATION_KEYS, "version", "name", "checksum", "statements", "steps",
		"hold", "double_quoted_strings", "allow_broken", "checkpoint", "batch", "restart",
		"down", "warn"),
	    .nested = nested },
	{ "POST", MG_MIGRATIONS_PATH MG_MIGRATE_RECORD, ACCESS_PROVISION, start, ROUTE_TENANT,
	    .keys = NAMES(MIGRATION_KEYS, "rows", "checkpoint"), .nested = nested },
	{ "POST", MG_MIGRATIONS_PATH MG_MIGRATE_COPY, ACCESS_PROVISION, copy_start, ROUTE_TENANT,
	    .keys = NAMES(QUERY_KEYS, "statement_timeout_ms") },
	{ 0 },
};

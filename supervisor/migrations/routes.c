/* /admin/migrations. Each request is an ordinary query, whose body only the worker interprets. */
#include "supervisor/http/routes.h"

#include "protocol/api/json.h"
#include "protocol/api/migration.h"
#include "supervisor/api/call.h"
#include "supervisor/migrations/copy.h"
#include "supervisor/query/session.h"

struct migration_call {
	struct call call;
	const char *action;
};

/* The answer is a receipt, not output, so a small max_output_size must not withhold it. */
static bool
accept_answer(struct call *call, struct query_result *result, struct mg_error *error)
{
	call->spec.job.max_bytes = INT32_MAX;
	return result_accept(call, result, error);
}

/* A client that has gone will not close its session, which holds a worker and perhaps a copy. */
static void
observe_end(struct call *call, const struct query_result *result)
{
	struct session *session = call->spec.session;

	(void)result;
	if (session == NULL)
		return;
	session->migration = true;
	if (call->hung_up)
		session_close(session, MG_REASON_DISCONNECT);
}

static void
read_body(void *arg, const json_t *body)
{
	struct migration_call *migration = arg;
	struct call *call = &migration->call;
	struct mg_buffer *items = &call->spec.payload.items, text = { 0 };

	options_read(&call->options, call->request, body, "query_id");
	call->spec.job = (struct mg_job){ .op = MG_OP_MIGRATE, .format = MG_FORMAT_TYPED };
	call->accept = accept_answer;
	call->observe = observe_end;
	mg_items_add_text(items, MG_ITEM_ARGUMENT, migration->action, strlen(migration->action));
	mg_json_append(&text, body, 0);
	items->failed |= text.failed;
	mg_items_add_text(items, MG_ITEM_ARGUMENT, text.data, text.length);
	mg_buffer_free(&text);
	call_seal(call);
}

static void
start(struct request *request, const char *action)
{
	struct migration_call *migration =
	    (struct migration_call *)call_new(request, sizeof *migration);

	if (migration == NULL)
		return;
	migration->action = action;
	request_parse(request, read_body, call_run, migration);
}

static void
handle_read(struct request *request)
{
	start(request, MG_MIGRATE_READ);
}

static void
handle_apply(struct request *request)
{
	start(request, MG_MIGRATE_APPLY);
}

static void
handle_record(struct request *request)
{
	start(request, MG_MIGRATE_RECORD);
}

const struct route migration_routes[] = {
	{ "POST", MG_MIGRATIONS_PATH MG_MIGRATE_READ, ACCESS_TENANT_ADMIN, handle_read,
	    ROUTE_TENANT },
	{ "POST", MG_MIGRATIONS_PATH MG_MIGRATE_APPLY, ACCESS_TENANT_ADMIN, handle_apply,
	    ROUTE_TENANT },
	{ "POST", MG_MIGRATIONS_PATH MG_MIGRATE_RECORD, ACCESS_TENANT_ADMIN, handle_record,
	    ROUTE_TENANT },
	{ "POST", MG_MIGRATIONS_PATH MG_MIGRATE_COPY, ACCESS_TENANT_ADMIN, copy_start,
	    ROUTE_TENANT },
	{ 0 },
};

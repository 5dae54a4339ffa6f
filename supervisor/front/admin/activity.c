/* /admin/sessions and /admin/queries: who is doing what, and who waits for whom. */
#include <bsd/string.h>
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/insight/collect.h"
#include "supervisor/engine/insight/table.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/front/admin/listing.h"
#include "supervisor/front/admin/watch.h"
#include "supervisor/process/worker.h"
#include "supervisor/service/lookup.h"
#include "supervisor/service/sessions.h"

/* A copy of a session or of a live query. Times are monotonic, and 0 for none. */
struct row {
	struct mg_id query, session;
	char tenant[MG_NAME_SIZE], owner[MG_NAME_SIZE], operation[MG_OPERATION_SIZE];
	const char *state, *turn, *kind, *transaction; /* literals, or NULL */
	uint64_t fingerprint;
	char *sql;
	int pid, waiters;
	uint32_t commits;
	int64_t started_ns, deadline_ns, transaction_ns, idle_ns;
};

static json_t *
json_id(const struct mg_id *id)
{
	return mg_id_is_zero(id) ? json_null() : mg_json_id(id);
}

static json_t *
json_age(int64_t since_ns)
{
	return since_ns != 0 ? json_integer((mg_now_ns() - since_ns) / MG_NS_PER_MS) : json_null();
}

/* Takes the rest. */
static json_t *
describe(const struct row *row, json_t *rest)
{
	return json_merged(
	    json_pack("{so so ss so ss so so so ss? si}", "query_id", json_id(&row->query), //
		"session_id", json_id(&row->session), //
		"tenant", row->tenant, //
		"owner", mg_json_text(row->owner), //
		"state", row->state, //
		"pid", row->pid != 0 ? json_integer(row->pid) : json_null(), //
		"fingerprint", json_fingerprint(row->fingerprint), //
		"sql", row->sql != NULL ? mg_json_text(row->sql) : json_null(), //
		"write_turn", row->turn, //
		"waiters", row->waiters),
	    rest);
}

static json_t *
describe_session(const void *arg)
{
	const struct row *row = arg;

	return describe(row,
	    json_pack("{ss ss so so so}", "kind", row->kind, "transaction", row->transaction,
		"age_ms", json_age(row->started_ns), "transaction_ms",
		json_age(row->transaction_ns), "idle_ms", json_age(row->idle_ns)));
}

static json_t *
describe_query(const void *arg)
{
	const struct row *row = arg;

	return describe(row,
	    json_pack("{ss? so sI sI}", "operation",
		row->operation[0] != '\0' ? row->operation : NULL, "elapsed_ms",
		json_age(row->started_ns), "deadline_ms_remaining",
		(json_int_t)(MAX(row->deadline_ns - mg_now_ns(), 0) / MG_NS_PER_MS),
		"committed_statements", (json_int_t)row->commits));
}

static void
release(void *row)
{
	free(((struct row *)row)->sql);
}

static int
oldest_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return (a->started_ns > b->started_ns) - (a->started_ns < b->started_ns);
}

static int
count_waiters(const struct tenant *tenant)
{
	const struct query *query;
	int count = 0;

	TAILQ_FOREACH(query, queries_all(tenant->queries), of_tenant)
		count += query->spec.caller != NULL && query_awaits_turn(query);
	return count;
}

/* Fills in what both kinds of row have. Only an admin gets the text. */
static void
add_row(const struct request *request, struct mg_buffer *rows, struct row *row,
    const struct tenant *tenant, const struct query *query, const struct worker *worker,
    uint64_t statement)
{
	const struct insight *insight = insights_find(tenant, statement);

	strlcpy(row->tenant, tenant->name, sizeof row->tenant);
	row->pid = worker != NULL ? worker->pid : 0;
	if (query != NULL && query_awaits_turn(query)) {
		row->turn = "awaited";
	} else if (worker != NULL && turn_held_by(worker)) {
		row->turn = "held";
		row->waiters = count_waiters(tenant);
	}
	if (insight != NULL && insight->sql != NULL &&
	    admit_role(&request->caller, ACCESS_TENANT_ADMIN, &(struct mg_error){ 0 }))
		row->sql = strdup(insight->sql);
	if (!mg_buffer_add(rows, row, sizeof *row))
		free(row->sql);
}

static struct row
row_of_session(const struct session_view *view)
{
	static const char *const transactions[] = { [TRANSACTION_NONE] = "none",
		[TRANSACTION_OPEN] = "open",
		[TRANSACTION_ABORTED] = "aborted",
		[TRANSACTION_UNSURE] = "aborted" };
	struct row row = { .session = *view->id,
		.state = view->transaction == TRANSACTION_OPEN ? MG_IDLE_STATE : "idle",
		.kind = view->kind,
		.transaction = transactions[view->transaction],
		.fingerprint = view->statement,
		.started_ns = view->opened_ns,
		.deadline_ns = view->expires_ns,
		.transaction_ns = view->transaction_ns,
		.idle_ns = view->current == NULL ? view->idle_ns : 0 };

	if (view->current != NULL) {
		row.query = view->current->spec.id;
		row.state = "active";
	}
	strlcpy(row.owner, view->owner->name, sizeof row.owner);
	return row;
}

/* As rows of queries, only the idle transactions are wanted. */
static void
add_sessions(
    struct request *request, const struct tenant *watched, bool as_queries, struct mg_buffer *rows)
{
	struct session *session = NULL;

	while ((session = sessions_next(request->service->engine->sessions, session)) != NULL) {
		struct session_view view = session_view(session);
		struct row row = row_of_session(&view);

		if ((watched != NULL && !mg_id_equal(&watched->id, &view.tenant->id)) ||
		    (as_queries && (view.current != NULL || view.transaction != TRANSACTION_OPEN)))
			continue;
		if (as_queries) {
			row.query = row.session;
			row.started_ns = row.transaction_ns;
			strlcpy(row.operation, MG_IDLE_OPERATION, sizeof row.operation);
		}
		add_row(request, rows, &row, view.tenant, view.current, session_worker(session),
		    view.statement);
	}
}

static void
add_queries(struct request *request, const struct tenant *watched, struct mg_buffer *rows)
{
	struct scope scope = request_scope(request);
	const struct query *query = NULL;

	while ((query = lookup_next_live(&scope, query)) != NULL) {
		const struct query_record *record = query->record;
		struct row row = { record->status.id, record->session,
			.state = mg_state_names[record->status.state],
			.fingerprint = record->fingerprint,
			.commits = record->status.receipt.committed_statements,
			.started_ns = record->started_ns, .deadline_ns = record->deadline_ns };

		if (watched != NULL && !mg_id_equal(&watched->id, &record->tenant))
			continue;
		strlcpy(row.owner, query->caller.name, sizeof row.owner);
		strlcpy(row.operation, record->operation, sizeof row.operation);
		add_row(request, rows, &row, query->spec.tenant, query, query->worker,
		    collect_statement(query));
	}
}

static void
list(struct request *request)
{
	const struct listing_type *type = request->route->data;
	bool of_queries = type->describe == describe_query;
	struct mg_buffer rows = { 0 };
	struct tenant *watched;

	if (!request_watched(request, &watched))
		return;
	add_sessions(request, watched, of_queries, &rows);
	if (of_queries)
		add_queries(request, watched, &rows);
	reply_header(request, "Cache-Control", "no-store");
	listing_reply(
	    request, type, &rows, (struct listing_order){ .compare = oldest_first }, SIZE_MAX);
}

static void
end(struct request *request)
{
	static const char *const outcomes[] = { [ENDED_NOTHING] = "no_transaction",
		[ENDED_ROLLED_BACK] = "rolled_back",
		[ENDED_TOO_LATE] = "too_late" };
	bool closes = strcmp(request->route->method, "DELETE") == 0;
	struct scope scope = request_scope(request);
	struct session_ending ending;
	struct mg_error error;

	if (admin_end_session(&scope, request->params[0], closes, &ending, &error))
		reply_json(request, 200,
		    json_pack("{so ss ss sb}", "session_id", mg_json_id(&ending.id), "tenant",
			ending.tenant, "outcome", outcomes[ending.transaction], "closed", closes));
	else
		reply_error(request, &error);
}

#define LIST(describe_row) \
	ACCESS_MONITOR, list, .arguments = NAMES("tenant"), .data = &(const struct listing_type) \
	{ \
		sizeof(struct row), .describe = (describe_row), .release = release \
	}

const struct route activity_routes[] = {
	{ "GET", "/admin/queries", LIST(describe_query) },
	{ "GET", "/admin/sessions", LIST(describe_session) },
	{ "DELETE", "/admin/sessions/{id}", ACCESS_TENANT_ADMIN, end, .flags = ROUTE_URGENT },
	{ "POST", "/admin/sessions/{id}/rollback", ACCESS_TENANT_ADMIN, end,
	    .flags = ROUTE_URGENT },
	{ 0 },
};

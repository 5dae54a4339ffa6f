#include "supervisor/engine/engine.h"

#include "supervisor/engine/budget/heap.h"
#include "supervisor/engine/budget/memory.h"
#include "supervisor/engine/budget/meter.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/engine/insight/table.h"
#include "supervisor/engine/query/dispatch.h"
#include "supervisor/engine/query/feed.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/engine/tenant/warm.h"

/* To the pool, a worker's owner is its tenant, its job a query, and its keeper a session. */

static const struct query_list *
starting(const struct tenant *tenant)
{
	return queries_in(tenant->queries, STAGE_STARTING);
}

static void
describe(void *owner, struct mg_open *open)
{
	const struct tenant *tenant = owner;
	const struct settings *own = &tenant->settings;
	const struct query *next = TAILQ_FIRST(starting(tenant));

	memcpy(open->directory, tenant->directory, sizeof open->directory);
	open->max_memory = own->max_memory;
	open->max_temp_size = own->max_temp_size;
	open->max_db_size = own->max_db_size;
	open->min_free_space = own->min_free_space;
	open->idempotency_retention_ms = own->idempotency_retention;
	open->foreign_keys = own->foreign_keys != 0;
	open->double_quoted_strings = own->double_quoted_strings != 0;
	open->strings_undecided =
	    json_object_get(tenant->overrides, "double_quoted_strings") == NULL;
	open->unopened = tenant->scratch && (next == NULL || next->spec.unopened);
}

static void
start_oldest(struct worker *worker)
{
	dispatch_run(TAILQ_FIRST(starting(worker->owner)), worker);
}

static void
fail_newest(void *tenant, const struct mg_error *error)
{
	query_fail(TAILQ_LAST(starting(tenant), query_list), error);
}

static void
has_workers(void *tenant, bool any)
{
	if (any) {
		tenant_ref(tenant);
		return;
	}
	tenant_check_closed(tenant);
	tenant_unref(tenant);
}

/* A refusal goes to the newest of the waiting queries, so it is asked for in that one's name. */
static bool
attach(struct worker *worker, bool spare, struct mg_error *error)
{
	if (!heap_attach(
		worker, spare ? NULL : TAILQ_LAST(starting(worker->owner), query_list), error))
		return false;
	if (meter_attach(worker))
		return true;
	heap_detach(worker);
	return mg_fail(error, MG_MEMORY_LIMIT_EXCEEDED, "no memory to start a worker");
}

static void
detach(struct worker *worker)
{
	meter_detach(worker);
	heap_detach(worker);
}

static int64_t
template_ready(struct worker *template, int64_t heap_bytes)
{
	meter_retire(template);
	return heap_freeze(template, heap_bytes);
}

static const struct pool_calls calls = {
	.demand = warm_demand,
	.describe = describe,
	.supply = start_oldest,
	.fail = fail_newest,
	.message = dispatch_message,
	.exited = dispatch_worker_gone,
	.has_workers = has_workers,
	.attach = attach,
	.forked = meter_forked,
	.used = meter_charge,
	.leaving = heap_leave,
	.detach = detach,
	.template_ready = template_ready,
};

bool
engine_open(struct engine *engine, int data_fd, int workers_fd, struct mg_error *error)
{
	if ((engine->table = shm_table_open(data_fd, error)) == NULL ||
	    (engine->pool = pool_open(
		 engine->base, engine->counters, engine->table, workers_fd, &calls, error)) == NULL)
		return false;
	return ((engine->account = account_new(NULL)) != NULL &&
		   (engine->memory = memory_new(engine)) != NULL &&
		   (engine->loop = loop_new(engine)) != NULL &&
		   (engine->tenants = tenants_new()) != NULL &&
		   (engine->disk = disk_new(data_fd)) != NULL &&
		   (engine->warm = warm_tenants_new(engine)) != NULL &&
		   (engine->queries = queries_new()) != NULL &&
		   (engine->registry = registry_new()) != NULL &&
		   (engine->scheduler = scheduler_new(engine)) != NULL &&
		   (engine->feeds = feeds_new(engine)) != NULL &&
		   (engine->sessions = sessions_new()) != NULL &&
		   (engine->insights = all_insights_new()) != NULL &&
		   (engine->syncers = syncers_new()) != NULL &&
		   (engine->meters = meters_new(engine)) != NULL) ||
	    mg_fail_errno(error, "could not set up the server");
}

void
engine_close(struct engine *engine)
{
	engine->gone = true;
	pool_close(engine->pool);
	syncers_close(engine->syncers);
	histories_close(engine);
	shm_table_close(engine->table);
}

void
engine_revoke(struct engine *engine, const struct mg_id *credential)
{
	struct query *query;

	sessions_close(engine->sessions, NULL, credential, MG_REASON_SESSION_CLOSED);
	TAILQ_FOREACH(query, queries_all(engine->queries), of_engine)
		if (query->spec.caller != NULL &&
		    mg_id_equal(&query->caller.credential, credential))
			query_cancel(query, MG_REASON_REQUEST);
}

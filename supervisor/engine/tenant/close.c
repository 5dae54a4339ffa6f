#include "supervisor/engine/tenant/close.h"

#include <stdlib.h>

#include "protocol/system/datadir.h"
#include "supervisor/engine/commit/checkpoint.h"
#include "supervisor/engine/commit/cover.h"
#include "supervisor/engine/commit/intent.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/engine/tenant/absent.h"
#include "supervisor/process/pool.h"
#include "supervisor/store/receipts/receipts.h"

struct closing {
	void (*done)(void *arg, const struct mg_error *);
	void *arg;
	struct event check;
};

static void
end_work(struct tenant *tenant, const char *why)
{
	struct mg_error error;
	struct query *query;

	mg_fail(&error, MG_TENANT_SUSPENDED, "tenant \"%s\" %s", tenant->name, why);
	TAILQ_FOREACH(query, queries_all(tenant->queries), of_tenant)
		if (!tenant_may(tenant, job_kinds[query->spec.job.op].needs, NULL))
			query_fail(query, &error);
	sessions_close(tenant->engine->sessions, tenant, NULL, MG_REASON_SESSION_CLOSED);
	workers_retire(tenant->workers);
}

void
tenant_suspend(struct tenant *tenant, bool suspended)
{
	tenant->suspended = suspended;
	if (!suspended)
		return;
	end_work(tenant, "was suspended");
	for (struct tenant *clone = NULL; (clone = tenant_next_clone(tenant, clone)) != NULL;)
		end_work(clone, "is a clone of a tenant that was suspended");
}

EVENT_CALLBACK(on_check, arg)
{
	struct tenant *tenant = arg;
	struct closing *closing = tenant->closing;
	bool stuck = settle_stuck(tenant);
	struct mg_error error;

	if (!stuck &&
	    (!workers_gone(tenant->workers) || intents_open(tenant) > 0 || !cover_end(tenant) ||
		!durable_idle(tenant) || !TAILQ_EMPTY(queries_all(tenant->queries)))) {
		receipts_hurry(tenant->engine->receipts);
		return;
	}
	if (!stuck && !history_complete(tenant))
		return;
	if (stuck && !tenant->absent && mg_database_is_lost(tenant->directory))
		mg_fail(&error, MG_QUERY_FAILED,
		    "tenant \"%s\" has a commit that only its lost database can settle; restart mgd, and "
		    "if this still fails, put the latest copy at %s/" MG_FILE_DATABASE,
		    tenant->name, tenant->directory);
	else
		mg_fail(&error, MG_STORAGE_LIMIT_EXCEEDED,
		    "tenant \"%s\" has a commit that cannot be settled until its disk takes writes",
		    tenant->name);
	tenant->closing = NULL;
	closing->done(closing->arg, stuck ? &error : NULL);
	free(closing);
	tenant_unref(tenant);
}

bool
tenant_close(struct tenant *tenant, void (*done)(void *arg, const struct mg_error *), void *arg)
{
	if (tenant->closed || (tenant->closing = malloc(sizeof *tenant->closing)) == NULL)
		return false;
	*tenant->closing = (struct closing){ .done = done, .arg = arg };
	evtimer_assign(&tenant->closing->check, tenant->engine->base, on_check, tenant_ref(tenant));
	tenant->closed = true;
	end_work(tenant, "is being restored, moved or dropped");
	tenant_check_closed(tenant);
	return true;
}

void
tenant_check_closed(struct tenant *tenant)
{
	if (tenant->closing != NULL)
		event_active(&tenant->closing->check, EV_TIMEOUT, 0);
}

void
tenant_reopen(struct tenant *tenant)
{
	tenant->closed = false;
	absent_check(tenant);
	tenant->disk.known = false;
	checkpoint_reset(tenant);
	history_reopen(tenant);
}

/* Bringing a tenant's work to an end: suspending it, and closing it. */
#include <stdlib.h>

#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/process/pool.h"
#include "supervisor/service/cursor.h"
#include "supervisor/store/receipts/receipts.h"

struct tenant_closing {
	void (*done)(void *arg, const struct mg_error *);
	void *arg;
	struct event check;
};

static void
end_work(struct tenant *tenant, bool all, const char *why)
{
	struct mg_error error;
	struct query *query;

	mg_fail(&error, MG_TENANT_SUSPENDED, "tenant \"%s\" %s", tenant->name, why);
	TAILQ_FOREACH(query, &tenant->queries, of_tenant) {
		enum mg_op op = query->spec.job.op;

		if (op != MG_OP_RECONCILE &&
		    (all || (op != MG_OP_UPKEEP && op != MG_OP_CHECKPOINT)))
			query_fail(query, &error);
	}
	sessions_close(tenant->server, tenant, NULL, MG_REASON_SESSION_CLOSED);
	cursors_drop(tenant->server, tenant);
	pool_retire(tenant);
}

void
tenant_suspend(struct tenant *tenant, bool suspended)
{
	tenant->suspended = suspended;
	if (suspended)
		end_work(tenant, false, "was suspended");
}

EVENT_CALLBACK(on_check, arg)
{
	struct tenant *tenant = arg;
	struct tenant_closing *closing = tenant->closing;
	bool stuck = settle_stuck(tenant);
	struct mg_error error;

	if (!stuck &&
	    (tenant->workers.count > 0 || !LIST_EMPTY(&tenant->turn.intents) ||
		!TAILQ_EMPTY(&tenant->queries))) {
		receipts_hurry(tenant->server);
		return;
	}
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
	*tenant->closing = (struct tenant_closing){ .done = done, .arg = arg };
	evtimer_assign(&tenant->closing->check, tenant->server->base, on_check, tenant_ref(tenant));
	tenant->closed = true;
	end_work(tenant, true, "is being restored, moved or dropped");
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
	tenant->wal = (struct tenant_wal){ .dirty = true };
}

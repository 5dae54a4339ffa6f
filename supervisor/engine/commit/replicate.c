#include "supervisor/engine/commit/replicate.h"

#include <stdlib.h>

#include "supervisor/base/log.h"
#include "supervisor/engine/commit/durable.h"
#include "supervisor/engine/history/history.h"

#define RETRY_DELAY_MS 250

STAILQ_HEAD(replicate_waiters, replicate_waiter);

struct replica {
	struct tenant *tenant;
	uint64_t mark; /* the last that was synced */
	struct replicate_waiters waiters; /* for the next round */
	uint64_t passed;
	bool due, loading, failing;
	struct event retry; /* it holds a reference while it is pending */
};

/* One round at a time is loaded into the log. The next begins while that is being stored. */
struct round {
	struct replica *replica;
	uint64_t mark;
	struct replicate_waiters waiters;
	bool first; /* the archive has had none of its data */
	struct history_waiter flush;
	struct shipment shipment;
	struct log_waiter stored;
};

static void start(struct replica *);

bool
replicate_takes_writes(const struct engine *engine, struct mg_error *error)
{
	return remote_log_usable(remote_log_of(engine->remote), error);
}

static void
tell(struct replicate_waiters *list, const struct mg_error *error)
{
	struct replicate_waiters waiters = STAILQ_HEAD_INITIALIZER(waiters);
	struct replicate_waiter *waiter, *next;

	STAILQ_CONCAT(&waiters, list);
	STAILQ_FOREACH_SAFE(waiter, &waiters, link, next)
		waiter->done(waiter, error);
}

static void
stall(struct replica *own, const struct mg_error *error)
{
	/* The log reports its own failures, once for all tenants. */
	if (!own->failing &&
	    !remote_log_figures(remote_log_of(own->tenant->engine->remote)).failing)
		log_event("archive-failed", "tenant=%s: %s", own->tenant->name, error->message);
	own->failing = own->due = true;
	if (!evtimer_pending(&own->retry, NULL)) {
		tenant_ref(own->tenant);
		timer_after_ms(&own->retry, RETRY_DELAY_MS);
	}
	durable_stall(own->tenant, error->message);
	tell(&own->waiters, error);
}

static void
end(struct round *round, const struct mg_error *error)
{
	struct replica *own = round->replica;

	if (error != NULL) {
		stall(own, error);
	} else {
		own->failing = false;
		if (round->mark > own->passed)
			durable_pass(own->tenant, own->passed = round->mark);
		if (round->first)
			log_event("tenant-stored", "tenant=%s", own->tenant->name);
	}
	tell(&round->waiters, error);
	free(round);
	tenant_unref(own->tenant);
}

static void
on_stored(struct log_waiter *waiter, const struct mg_error *error)
{
	end(CONTAINER_OF(waiter, struct round, stored), error);
}

static void
await_log(struct remote_log *log, struct replicate_waiters *list)
{
	struct replicate_waiter *waiter;

	while ((waiter = STAILQ_FIRST(list)) != NULL) {
		STAILQ_REMOVE_HEAD(list, link);
		remote_log_await(log, &waiter->stored);
	}
}

static void
on_shipped(struct shipment *shipment, const struct mg_error *error)
{
	struct round *round = CONTAINER_OF(shipment, struct round, shipment);
	struct replica *own = round->replica;
	struct tenant *tenant = tenant_ref(own->tenant);
	struct remote_log *log = remote_log_of(tenant->engine->remote);
	bool awaited = round->mark > own->passed || round->first;
	struct replicate_waiters waiters = STAILQ_HEAD_INITIALIZER(waiters);

	if (shipment->damage.code != MG_OK) {
		log_event(
		    "archive-damaged", "tenant=%s %s", tenant->name, shipment->damage.message);
		history_renew(tenant);
	}
	own->loading = false;
	round->stored.done = on_stored;
	if (error == NULL)
		STAILQ_CONCAT(&waiters, &round->waiters);
	if (error != NULL || !awaited || remote_log_may_lag(log))
		end(round, error);
	else
		remote_log_await(log, &round->stored);
	await_log(log, &waiters);
	start(own);
	tenant_unref(tenant);
}

static void
on_flushed(struct history_waiter *waiter, const struct mg_error *error)
{
	struct round *round = CONTAINER_OF(waiter, struct round, flush);
	const struct tenant *tenant = round->replica->tenant;

	round->shipment = (struct shipment){ tenant->id, tenant->directory, .done = on_shipped };
	if (error != NULL)
		on_shipped(&round->shipment, error);
	else
		remote_ship(tenant->engine->remote, &round->shipment);
}

static void
start(struct replica *own)
{
	static const struct mg_error no_memory = { MG_OUT_OF_MEMORY, "out of memory" };
	struct mg_error error;
	struct round *round;

	if (!own->due || own->loading)
		return;
	if (!replicate_takes_writes(own->tenant->engine, &error)) {
		stall(own, &error);
		return;
	}
	if (evtimer_pending(&own->retry, NULL))
		return;
	if ((round = malloc(sizeof *round)) == NULL) {
		stall(own, &no_memory);
		return;
	}
	*round = (struct round){ own, own->mark, STAILQ_HEAD_INITIALIZER(round->waiters),
		remote_is_unstored(own->tenant->engine->remote, &own->tenant->id),
		.flush = { .need = HISTORY_WHOLE, .done = on_flushed } };
	STAILQ_CONCAT(&round->waiters, &own->waiters);
	own->due = false;
	own->loading = true;
	history_flush(tenant_ref(own->tenant), &round->flush);
}

EVENT_CALLBACK(on_retry, arg)
{
	static const struct mg_error dropped = { MG_NOT_FOUND, "the tenant has been dropped" };
	struct replica *own = arg;
	struct tenant *tenant = own->tenant;

	if (tenant_find_id(tenant->engine, &tenant->id) == tenant)
		start(own);
	else
		tell(&own->waiters, &dropped);
	tenant_unref(tenant);
}

struct replica *
replica_new(struct tenant *tenant)
{
	struct replica *own = malloc(sizeof *own);

	if (own == NULL)
		return NULL;
	*own = (struct replica){ tenant, .waiters = STAILQ_HEAD_INITIALIZER(own->waiters) };
	evtimer_assign(&own->retry, tenant->engine->base, on_retry, own);
	return own;
}

void
replicate_soon(struct tenant *tenant)
{
	tenant->replica->due = tenant->engine->remote != NULL;
	start(tenant->replica);
}

bool
replicate_synced(struct tenant *tenant, uint64_t mark)
{
	tenant->replica->mark = mark;
	replicate_soon(tenant);
	return tenant->engine->remote != NULL;
}

static void
on_waiter_stored(struct log_waiter *stored, const struct mg_error *error)
{
	struct replicate_waiter *waiter = CONTAINER_OF(stored, struct replicate_waiter, stored);

	waiter->done(waiter, error);
}

void
replicate_wait(struct engine *engine, struct tenant *tenant, struct replicate_waiter *waiter)
{
	struct remote_log *log = remote_log_of(engine->remote);

	waiter->stored = (struct log_waiter){ .done = on_waiter_stored };
	if (log == NULL) {
		waiter->done(waiter, NULL);
	} else if (tenant == NULL) {
		remote_log_await(log, &waiter->stored);
	} else {
		STAILQ_INSERT_TAIL(&tenant->replica->waiters, waiter, link);
		replicate_soon(tenant);
	}
}

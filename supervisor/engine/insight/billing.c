#include "supervisor/engine/insight/billing.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "supervisor/engine/insight/collect.h"
#include "supervisor/store/receipts/clock.h"
#include "supervisor/store/usage/usage.h"

/* It divides an hour, and the timer keeps to the clock, so no period lies in two hours. */
#define PERIOD_MS 15000

struct billing {
	struct engine *engine;
	struct usage_file *file;
	struct event timer;
	int64_t since_ms; /* Unix time of the last look at all tenants */
	struct mg_buffer rows; /* of struct usage_row, not yet handed to the file */
};

/* One that has moved away is billed where it went. */
static void
take(struct billing *billing, struct tenant *tenant)
{
	struct billed *billed = &tenant->billed;
	struct billed now = { tenant->usage.queries, tenant->usage.rows_read,
		tenant->usage.rows_written, tenant_cpu_ns(tenant) / MG_NS_PER_US };
	struct usage_row row;

	if (memcmp(&now, billed, sizeof now) == 0 || tenant_move_state(tenant) == MOVE_MOVED)
		return;
	row = (struct usage_row){ .hour_ms = usage_hour_of(billing->since_ms),
		.tenant = tenant->id,
		.queries = (int64_t)(now.queries - billed->queries),
		.rows_read = (int64_t)(now.rows_read - billed->rows_read),
		.rows_written = (int64_t)(now.rows_written - billed->rows_written),
		.cpu_us = now.cpu_us - billed->cpu_us };
	strlcpy(row.name, tenant->name, sizeof row.name);
	if (mg_buffer_add(&billing->rows, &row, sizeof row))
		*billed = now;
}

void
billing_take_last(struct tenant *tenant)
{
	if (tenant->engine->billing != NULL)
		take(tenant->engine->billing, tenant);
}

struct usage_file *
billing_file(struct billing *billing)
{
	struct engine *engine = billing->engine;
	struct tenant *tenant = NULL;
	struct query *query;

	TAILQ_FOREACH(query, queries_all(engine->queries), of_engine)
		collect_rows(query);
	while ((tenant = tenant_next(engine, tenant)) != NULL)
		take(billing, tenant);
	billing->since_ms = mg_unix_ms();
	usage_add(billing->file, &billing->rows,
	    clock_readings(engine->receipts, engine->settings->usage_retention).lowest / 1000);
	return billing->file;
}

static void
await_period(struct billing *billing)
{
	timer_after_ms(&billing->timer, PERIOD_MS - billing->since_ms % PERIOD_MS);
}

EVENT_CALLBACK(on_period, arg)
{
	billing_file(arg);
	await_period(arg);
}

struct billing *
billing_open(struct engine *engine)
{
	struct billing *billing = calloc(1, sizeof *billing);

	if (billing == NULL || (billing->file = usage_open(engine->base)) == NULL) {
		free(billing);
		return NULL;
	}
	billing->engine = engine;
	billing->since_ms = mg_unix_ms();
	evtimer_assign(&billing->timer, engine->base, on_period, billing);
	await_period(billing);
	return billing;
}

void
billing_close(struct billing *billing)
{
	if (billing == NULL)
		return;
	event_del(&billing->timer);
	usage_close(billing_file(billing));
	billing->engine->billing = NULL;
	free(billing);
}

#include "supervisor/engine/commit/settle.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/base/log.h"
#include "supervisor/engine/commit/cover.h"
#include "supervisor/engine/commit/intent.h"
#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/history/cause.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/process/worker.h"
#include "supervisor/store/receipts/clock.h"
#include "supervisor/store/receipts/import.h"

/* Not max_timeout, which may be less than a WAL's recovery takes: no attempt would ever finish. */
#define ATTEMPT_MS 300000
#define FIRST_RETRY_MS 50
#define LAST_RETRY_MS 2000
#define QUIET_ATTEMPTS 5 /* a reconciler that was itself killed says nothing about the disk */

struct settling {
	struct event retry;
	int failures; /* in a row; while there are any, the outcomes are unknown */
	int crashes;
	int unread_covers;
};

static void reconcile(struct tenant *);
static void failed(struct tenant *, enum mg_code, const char *cause);

/* The marker has the last word on commits. The block may have got further in counting. */
static void
conclude(struct query *query, const struct mg_marker *marker)
{
	struct mg_receipt *receipt = &query->record->status.receipt;
	struct mg_error error = { MG_WORKER_CRASHED, "the worker died" };
	bool late =
	    marker != NULL && marker->receipt.committed_statements > receipt->committed_statements;

	if (query->verdict.code != MG_OK)
		error = query->verdict;
	if (marker != NULL && query->record->fingerprint == 0) /* its intent came before its plan */
		query->record->fingerprint = marker->fingerprint;
	if (late)
		*receipt = marker->receipt;
	if (marker != NULL && marker->final && error.code != MG_SERVER_RESTARTED)
		error.code = MG_COMMIT_OUTCOME;
	if (late && error.code != MG_WORKER_CRASHED && error.code != MG_SERVER_RESTARTED &&
	    error.code != MG_SESSION_LOST)
		error.code = MG_COMMIT_OUTCOME;
	query->engine->counters->reconciliations++;
	log_event("reconciled", "id=%s tenant=%s committed_statements=%u",
	    mg_id_format(&query->spec.id).text, query->spec.tenant->name,
	    receipt->committed_statements);
	query_end_failed(query, &error);
}

/* A cover that the last mgd left open is settled like a query, of mgd's own. */
static bool
is_cover(const struct query *query)
{
	return query->intent->entry.record.cover;
}

static bool
marks(const struct mg_marker *marker, const struct query *query)
{
	return mg_id_equal(&marker->writer.intent, &query->intent->entry.record.intent);
}

static void
conclude_writes(struct tenant *tenant, const struct mg_marker markers[MG_MARKERS])
{
	struct query *query, *next;

	/* First every marker, because ending the last query lets the turn go on. */
	TAILQ_FOREACH(query, queries_in(tenant->queries, STAGE_SETTLING), link)
		for (int i = 0; i < MG_MARKERS; i++)
			if (query->intent->marker == NO_MARKER && marks(&markers[i], query))
				intent_take_marker(query->intent, i);
	if (tenant->settling->unread_covers == 0)
		tenant->settling->failures = 0;
	TAILQ_FOREACH_SAFE(query, queries_in(tenant->queries, STAGE_SETTLING), link, next) {
		int own = query->intent->marker;

		if (!is_cover(query))
			conclude(query,
			    own != NO_MARKER && marks(&markers[own], query) ? &markers[own] : NULL);
	}
	receipts_hurry(tenant->engine->receipts);
	turn_advance(tenant);
}

/* The writes that only a marker knew of, while their outcomes are being synced. */
struct rebuilt {
	struct tenant *tenant;
	size_t count;
	struct receipt_record records[MG_MARKERS];
};

/* A late copy of such a write had its id checked too early. */
static void
refuse_copy(struct tenant *tenant, const struct mg_id *id)
{
	static const struct mg_error used = { MG_QUERY_ID_CONFLICT, ID_USED_MESSAGE };
	const struct query_record *record = registry_find(
	    tenant->engine->registry, &(struct id_scope){ .id = *id, .tenant = tenant->id }, NULL);

	if (record != NULL && record->query != NULL && record->query->intent != NULL)
		query_fail(record->query, &used);
}

static void
on_imported(void *arg, size_t added, const struct mg_error *error)
{
	struct rebuilt *rebuilt = arg;
	struct tenant *tenant = rebuilt->tenant;
	struct settling *own = tenant->settling;
	struct query *query;

	if (error != NULL || tenant->engine->gone) {
		if (!tenant->engine->gone)
			failed(tenant, error->code, error->message);
		free(rebuilt);
		return;
	}
	if (added > 0)
		log_event("receipts-rebuilt", "tenant=%s writes=%zu", tenant->name, added);
	for (size_t i = 0; i < rebuilt->count; i++)
		refuse_copy(tenant, &rebuilt->records[i].status.id);
	free(rebuilt);
	tenant->engine->unread_covers -= own->unread_covers;
	own->unread_covers = own->failures = 0;
	while ((query = TAILQ_FIRST(queries_in(tenant->queries, STAGE_SETTLING))) != NULL)
		query_end_succeeded(query, &(struct query_result){ .fd = -1 });
	receipts_hurry(tenant->engine->receipts);
	turn_advance(tenant);
}

/* Only covers are left to settle. The import skips each write that has an outcome already. */
static void
read_covers(struct tenant *tenant, const struct mg_marker markers[MG_MARKERS])
{
	struct receipts *receipts = tenant->engine->receipts;
	struct rebuilt *rebuilt = calloc(1, sizeof *rebuilt);
	const struct query *query;

	if (rebuilt == NULL) {
		failed(tenant, MG_OUT_OF_MEMORY, "the server is out of memory");
		return;
	}
	rebuilt->tenant = tenant;
	for (int i = 0; i < MG_MARKERS; i++) {
		struct receipt_record *record = &rebuilt->records[rebuilt->count];

		TAILQ_FOREACH(query, queries_in(tenant->queries, STAGE_SETTLING), link)
			if (cover_rebuild(&query->intent->entry.record, &markers[i], record))
				break;
		record->time_us = clock_now_us(receipts);
		rebuilt->count += query != NULL;
	}
	receipts_import(receipts, rebuilt->records, rebuilt->count, on_imported, rebuilt);
}

bool
settle_cover_unread(const struct tenant *tenant)
{
	return tenant->settling->unread_covers > 0;
}

const struct tenant *
settle_find_unread(struct engine *engine, const struct id_scope *scope)
{
	struct tenant *tenant = NULL;

	if (engine->unread_covers == 0)
		return NULL;
	if (!scope->anywhere) {
		tenant = tenant_find_id(engine, &scope->tenant);
		return tenant != NULL && settle_cover_unread(tenant) ? tenant : NULL;
	}
	while ((tenant = tenant_next(engine, tenant)) != NULL && !settle_cover_unread(tenant))
		continue;
	return tenant;
}

EVENT_CALLBACK(on_retry, arg)
{
	reconcile(arg);
}

struct settling *
settling_new(struct tenant *tenant)
{
	struct settling *own = calloc(1, sizeof *own);

	if (own != NULL)
		evtimer_assign(&own->retry, tenant->engine->base, on_retry, tenant);
	return own;
}

bool
settle_stuck(const struct tenant *tenant)
{
	return tenant->settling->failures > 0 || durable_stalled(tenant) != NULL;
}

int
settle_unknown(const struct engine *engine)
{
	const struct query *query;
	int unknown = 0;

	TAILQ_FOREACH(query, queries_all(engine->queries), of_engine)
		unknown += (query->stage == STAGE_SETTLING || query->stage == STAGE_SYNCING) &&
		    mg_status_unknown(&query->record->status);
	return unknown;
}

void
settle_report_unknown(struct query *query, const char *cause)
{
	char why[MG_MESSAGE_SIZE + 128];

	if (query->engine->remote != NULL)
		cause = archive_cause(query->spec.caller, cause, ARCHIVE_OR_DISK_UNWRITABLE);
	snprintf(why, sizeof why,
	    "it is not yet known whether the write committed; do not retry it, but ask for its "
	    "status later (%s)",
	    cause);
	query_report_unknown(query, why);
}

void
settle_give_up(struct tenant *tenant, const char *cause)
{
	struct query *query;

	TAILQ_FOREACH(query, queries_all(tenant->queries), of_tenant)
		if (query->stage == STAGE_SETTLING || query->stage == STAGE_SYNCING)
			settle_report_unknown(query, cause);
		else if (query->stage == STAGE_RUNNING && durable_waiting(&query->waiter) &&
		    query_is_committing(query))
			worker_kill(query->worker);
	turn_refuse_writers(tenant);
	tenant_check_closed(tenant);
}

static void
failed(struct tenant *tenant, enum mg_code code, const char *cause)
{
	struct settling *own = tenant->settling;
	struct query *query;

	tenant->engine->counters->reconciliation_failures++;
	if (code == MG_WORKER_CRASHED && ++own->crashes < QUIET_ATTEMPTS) {
		timer_after_ms(&own->retry, 0);
		return;
	}
	if (own->failures == 0)
		log_event("outcome-unknown", "tenant=%s takes no writes until this ends: %s",
		    tenant->name, cause);
	timer_after_ms(&own->retry, MIN(FIRST_RETRY_MS << MIN(own->failures, 8), LAST_RETRY_MS));
	own->failures++;
	TAILQ_FOREACH(query, queries_in(tenant->queries, STAGE_SETTLING), link)
		settle_report_unknown(query, cause);
	turn_refuse_writers(tenant);
	tenant_check_closed(tenant);
}

static bool
read_markers(const struct query_result *result, struct mg_marker markers[MG_MARKERS])
{
	if (result->fd != -1 || result->size != sizeof(struct mg_marker[MG_MARKERS]))
		return false;
	memcpy(markers, result->bytes, result->size);
	for (int i = 0; i < MG_MARKERS; i++) {
		mg_flag_clean(&markers[i].final);
		/* Only a worker that has been taken over, or a doctored import, has such a marker.
		 */
		if (!mg_receipt_valid(&markers[i].receipt) ||
		    markers[i].receipt.committed_statements == 0)
			markers[i] = (struct mg_marker){ 0 };
	}
	return true;
}

static void
on_reconciled(void *arg, struct query_result *result)
{
	struct mg_marker markers[MG_MARKERS];
	const struct mg_envelope *envelope = &result->envelope;
	struct tenant *tenant = arg;

	if (envelope->status.code != MG_OK) {
		failed(tenant, envelope->status.code, envelope->message);
	} else if (!read_markers(result, markers)) {
		failed(tenant, MG_QUERY_FAILED, "the markers could not be read");
	} else {
		tenant->settling->crashes = 0;
		conclude_writes(tenant, markers);
		if (settle_cover_unread(tenant))
			read_covers(tenant, markers);
	}
}

/* One attempt is always under way or due while the tenant has an unsettled query. Nobody else gets
 * the turn meanwhile, so a query that joins them has made its commits before this one's. */
static void
reconcile(struct tenant *tenant)
{
	query_submit(&(struct query_spec){ .tenant = tenant,
	    .id = mg_id_random(),
	    .timeout_ms = ATTEMPT_MS,
	    .job.op = MG_OP_RECONCILE,
	    .done = on_reconciled,
	    .arg = tenant });
}

static void
enter_settling(struct query *query)
{
	struct tenant *tenant = query->spec.tenant;

	if (TAILQ_EMPTY(queries_in(tenant->queries, STAGE_SETTLING)))
		event_active(&tenant->settling->retry, EV_TIMEOUT, 0);
	query_move(query, STAGE_SETTLING);
	query_show_committing(query);
	intent_suspect(query->intent);
	if (durable_stalled(tenant) != NULL)
		settle_report_unknown(query, durable_stalled(tenant));
}

void
settle_query(struct query *query)
{
	event_del(&query->timer);
	enter_settling(query);
}

/* A drop settles every intent first, so this one's tenant was removed behind mgd's back, and its
 * data with it. */
static void
free_orphan(struct receipt_entry *entry)
{
	free(entry);
}

struct orphan {
	struct receipt_entry entry; /* first, so that freeing it frees the orphan */
	struct engine *engine;
	struct event settle;
};

EVENT_CALLBACK(on_orphan, arg)
{
	struct orphan *orphan = arg;

	mg_status_end(&orphan->entry.record.status, MG_SERVER_RESTARTED);
	receipts_settle(orphan->engine->receipts, &orphan->entry);
}

static struct receipt_entry *
adopt_orphan(struct engine *engine, const struct receipt_record *record)
{
	struct orphan *orphan = calloc(1, sizeof *orphan);

	if (orphan == NULL)
		return NULL;
	if (!record->cover)
		log_event("tenant-missing", "tenant=%s is gone, and with it the write of query %s",
		    record->tenant_name, mg_id_format(&record->status.id).text);
	orphan->entry = (struct receipt_entry){ .record = *record, .durable = free_orphan };
	orphan->engine = engine;
	evtimer_assign(&orphan->settle, engine->base, on_orphan, orphan);
	event_active(&orphan->settle, EV_TIMEOUT, 0);
	return &orphan->entry;
}

static struct receipt_entry *
adopt(void *arg, const struct receipt_record *record)
{
	struct engine *engine = arg;
	static const struct mg_error restarted = { MG_SERVER_RESTARTED,
		"mgd stopped during the query" };
	struct tenant *tenant = tenant_find_id(engine, &record->tenant);
	struct query *query;

	if (tenant == NULL)
		return adopt_orphan(engine, record);
	query = query_new(&(struct query_spec){ .tenant = tenant,
	    .caller = record->cover ? NULL : &(struct principal){ .owner = record->owner },
	    .id = record->status.id,
	    .id_given = true,
	    .key = record->key });
	if (query == NULL || intent_adopt(query, record) == NULL)
		return NULL;
	query->record->fingerprint = record->fingerprint;
	query->record->deadline_ns = 0;
	query_set_verdict(query, &restarted);
	tenant->settling->unread_covers += record->cover;
	engine->unread_covers += record->cover;
	query->registered = !record->cover &&
	    registry_find(engine->registry,
		&(struct id_scope){ .id = record->status.id, .tenant = tenant->id }, NULL) == NULL;
	if (query->registered)
		registry_add(engine->registry, query->record);
	if (TAILQ_EMPTY(queries_in(tenant->queries, STAGE_SETTLING)))
		durable_doubt(tenant);
	enter_settling(query);
	return &query->intent->entry;
}

bool
settle_recover(struct engine *engine, struct mg_error *error)
{
	return receipts_recover(engine->receipts, adopt, engine) ||
	    mg_fail(error, MG_QUERY_FAILED, "no memory to recover the unsettled writes");
}

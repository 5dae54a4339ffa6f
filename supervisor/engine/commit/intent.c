#include "supervisor/engine/commit/intent.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "protocol/system/fault.h"
#include "supervisor/base/ids.h"
#include "supervisor/engine/commit/cover.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/store/receipts/clock.h"
#include "supervisor/store/remote/remote.h"

/* Outcomes are synced once they keep this many markers, so that the first row usually has room. */
#define HURRY_MARKERS (MG_ROW_MARKERS / 3)

struct intents {
	bool taken[MG_MARKERS];
	int taken_count, open;
	int unhurried; /* outcomes that keep a marker, since the last receipts_hurry() from here */
	LIST_HEAD(, intent) granted;
};

struct intents *
intents_new(void)
{
	return calloc(1, sizeof(struct intents));
}

int
intents_open(const struct tenant *tenant)
{
	return tenant->intents->open;
}

/* While a cover is unread, the id may yet turn out to have committed. */
static void
note_safe(struct intent *intent)
{
	intent->synced = true;
	intent->query->record->id_unchecked &= settle_cover_unread(intent->tenant);
}

static void
on_intended(struct receipt_entry *entry, const struct mg_error *error)
{
	struct intent *intent = CONTAINER_OF(entry, struct intent, entry);
	struct query *query = intent->query;
	struct mg_error refusal;

	if (query == NULL)
		return;
	if (error == NULL) {
		note_safe(intent);
		turn_advance(intent->tenant);
		return;
	}
	refusal = *error;
	if (refusal.code != MG_QUERY_ID_CONFLICT && !mg_id_is_zero(&query->spec.key))
		refusal.code = MG_IDEMPOTENCY_STORE_UNAVAILABLE;
	query_fail(query, &refusal);
}

static void
release(struct intent *intent)
{
	struct tenant *tenant = intent->tenant;

	if (intent->marker != NO_MARKER) {
		tenant->intents->taken[intent->marker] = false;
		tenant->intents->taken_count--;
	}
	if (--tenant->intents->open == 0)
		tenant->intents->unhurried = 0;
	tenant_unref(tenant);
	free(intent);
}

static void
on_stored(struct log_waiter *waiter, const struct mg_error *error)
{
	struct intent *intent = CONTAINER_OF(waiter, struct intent, stored);
	struct tenant *tenant = tenant_ref(intent->tenant);
	struct query *replay = intent->query;

	(void)error;
	if (replay != NULL) {
		replay->intent = NULL;
		replay->record->status.receipt = intent->entry.record.status.receipt;
		query_end_succeeded(replay, replay->replay);
	}
	release(intent);
	turn_advance(tenant);
	tenant_check_closed(tenant);
	tenant_unref(tenant);
}

/* No marker could rebuild a replay's outcome, so a remote archive must have it too. */
static void
on_durable(struct receipt_entry *entry)
{
	struct intent *intent = CONTAINER_OF(entry, struct intent, entry);
	struct remote_log *log = remote_log_of(intent->tenant->engine->remote);

	intent->stored = (struct log_waiter){ .done = on_stored, .patient = true };
	if (intent->query != NULL && log != NULL && !remote_log_may_lag(log))
		remote_log_await(log, &intent->stored);
	else
		on_stored(&intent->stored, NULL);
}

struct intent *
intent_adopt(struct query *query, const struct receipt_record *record)
{
	struct intent *intent = malloc(sizeof *intent);

	if (intent == NULL)
		return NULL;
	*intent = (struct intent){
		.entry = { .record = *record, .intended = on_intended, .durable = on_durable },
		.tenant = tenant_ref(query->spec.tenant),
		.query = query,
		.marker = NO_MARKER,
	};
	intent->tenant->intents->open++;
	durable_enter(intent->tenant);
	query->intent = intent;
	query->record->trace.wrote = true;
	return intent;
}

struct receipt_record
intent_record(const struct query *query)
{
	const struct tenant *tenant = query->spec.tenant;
	struct receipt_record record = { .intent = id_fresh(),
		.tenant = tenant->id,
		.owner = query->caller.owner,
		.key = query->spec.key,
		.time_us = clock_now_us(query->engine->receipts),
		.fingerprint = query->record->fingerprint,
		.status.id = query->spec.id };

	strlcpy(record.tenant_name, tenant->name, sizeof record.tenant_name);
	return record;
}

bool
intent_begin(struct query *query)
{
	struct tenant *tenant = query->spec.tenant;
	struct receipt_record record = intent_record(query);
	struct intent *intent = intent_adopt(query, &record);

	if (intent == NULL)
		return false;
	mg_fault("before-intent");
	/* A copy does not outlive a restart, so its commits need no receipt. */
	if (tenant->scratch) {
		intent->synced = true;
		return true;
	}
	cover_take(tenant, &intent->entry);
	if (receipts_intend(query->engine->receipts, &intent->entry, query->record->id_unchecked))
		note_safe(intent);
	intent->hurried = intent->entry.covered;
	return true;
}

bool
intent_marker_free(const struct tenant *tenant)
{
	return tenant->intents->taken_count < MG_MARKERS;
}

void
intent_take_marker(struct intent *intent, int marker)
{
	struct intents *own = intent->tenant->intents;

	if (marker == NO_MARKER)
		marker = (int)((bool *)memchr(own->taken, false, sizeof own->taken) - own->taken);
	intent->marker = marker;
	own->taken[marker] = true;
	own->taken_count++;
}

void
intent_suspect(struct intent *intent)
{
	if (!intent->granted)
		LIST_INSERT_HEAD(&intent->tenant->intents->granted, intent, link);
	intent->granted = true;
}

void
intent_grant(struct intent *intent, struct mg_grant *out)
{
	const struct receipt_record *record = &intent->entry.record;

	if (intent->marker == NO_MARKER)
		intent_take_marker(intent, NO_MARKER);
	intent_suspect(intent);
	out->writer =
	    (struct mg_writer){ record->intent, record->status.id, record->owner, record->key };
	out->marker = (uint32_t)intent->marker;
}

void
intent_hear(struct intent *intent)
{
	if (intent->granted)
		LIST_REMOVE(intent, link);
	intent->granted = false;
}

/* A worker enters the fence before it commits, and stays there until mgd has answered. */
bool
intents_hide_commit(const struct tenant *tenant)
{
	const struct intent *intent;

	LIST_FOREACH(intent, &tenant->intents->granted, link)
		if (intent->query->stage == STAGE_SETTLING || query_is_committing(intent->query))
			return true;
	return false;
}

static void
append_outcome(struct intent *intent, const struct mg_status *status)
{
	struct receipt_record *record = &intent->entry.record;
	struct intents *own = intent->tenant->intents;

	record->time_us = clock_now_us(intent->tenant->engine->receipts);
	record->status = *status;
	/* Refusals that have no status of their own are kept as plain failures. */
	if (status->code == MG_QUERY_ID_CONFLICT || status->code == MG_QUERY_OUTCOME_UNKNOWN)
		record->status.code = MG_QUERY_FAILED;
	mg_fault("before-outcome");
	receipts_settle(intent->tenant->engine->receipts, &intent->entry);
	mg_fault("after-outcome");
	if (intent->marker != NO_MARKER && ++own->unhurried >= HURRY_MARKERS) {
		own->unhurried = 0;
		receipts_hurry(intent->tenant->engine->receipts);
	}
}

void
intent_settle(struct query *query, const struct mg_status *status)
{
	struct intent *intent = query->intent;

	if (query->record->fingerprint != 0) /* the intent may be older than that */
		intent->entry.record.fingerprint = query->record->fingerprint;
	query->intent = NULL;
	intent->query = NULL;
	intent_hear(intent);
	durable_leave(intent->tenant);
	if (intent->tenant->scratch)
		release(intent);
	else
		append_outcome(intent, status);
}

void
intent_settle_replay(struct query *query)
{
	struct mg_status status = query->record->status;

	status.receipt = query->replay->envelope.status.receipt;
	mg_status_end(&status, MG_OK);
	query->intent->entry.record.replayed = true;
	query->intent->entry.record.fingerprint = query->record->fingerprint;
	durable_leave(query->spec.tenant);
	append_outcome(query->intent, &status);
	receipts_hurry(query->engine->receipts);
}

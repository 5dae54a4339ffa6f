/* How a query ends: its outcome is written, what it held is released, and its caller is told. */
#include <stdio.h>
#include <stdlib.h>

#include "protocol/text/fingerprint.h"
#include "protocol/text/units.h"
#include "supervisor/base/log.h"
#include "supervisor/engine/commit/intent.h"
#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/query/dispatch.h"
#include "supervisor/engine/query/query.h"
#include "supervisor/engine/query/result.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/process/shm_table.h"
#include "supervisor/process/worker.h"

static const char *const cancel_messages[MG_NREASONS] = {
	[MG_REASON_DEADLINE] = "the deadline passed",
	[MG_REASON_REQUEST] = "the query was cancelled",
	[MG_REASON_DISCONNECT] = "the query was cancelled because its client disconnected",
	[MG_REASON_SESSION_CLOSED] = "the query was cancelled because its session was closed",
	[MG_REASON_SHUTDOWN] = "the query was cancelled because the server is stopping",
};

/* Wholly or in part. */
static bool
failed(const struct query *query)
{
	return query->record->status.code != MG_OK || query->had_errors;
}

static void
account(const struct query *query, const struct query_result *result)
{
	struct counters *counters = query->engine->counters;
	const struct query_record *record = query->record;
	const struct mg_status *status = &record->status;
	struct tenant *tenant = query->spec.tenant;
	int64_t now_ns = mg_now_ns(), took_ns = now_ns - record->started_ns;
	uint32_t commits = query->replay != NULL ? 0 : status->receipt.committed_statements;

	tenant->usage.queries++;
	tenant->usage.errors += failed(query);
	tenant->usage.rows += result->rows;
	tenant->usage.commits += commits;
	counters->sql_errors += failed(query);
	counters->sql_commits += commits;
	counters->sql_output_bytes += result->size;
	counters->cancelled[status->reason]++;
	counters->sql_deadline_exceeded += status->reason == MG_REASON_DEADLINE;
	histogram_observe(&counters->query_duration, took_ns);
	if (status->state == MG_CANCELLED && query->poisoned_ns != 0)
		histogram_observe(&counters->cancel_latency, now_ns - query->poisoned_ns);
	if (took_ns < tenant->settings.slow_query_threshold * MG_NS_PER_MS)
		return;
	counters->slow_queries++;
	log_event("slow-query",
	    "id=%s tenant=%s owner=%s operation=%s fingerprint=" MG_FINGERPRINT_FORMAT
	    " status=%s ms=%" PRId64 " queued_ms=%" PRId64 " rows=%" PRIu64,
	    mg_id_format(&status->id).text, tenant->name, query->caller.name, record->operation,
	    record->fingerprint, mg_status_name(status), took_ns / MG_NS_PER_MS,
	    record->trace.queue_ns / MG_NS_PER_MS, result->rows);
}

static void
tell_caller(struct query *query, struct query_result *result)
{
	void (*done)(void *, struct query_result *) = query->spec.done;

	query->spec.done = NULL;
	query->spec.accept = NULL;
	if (done != NULL)
		done(query->spec.arg, result);
}

/* Two refusals can come after registration, and undo it: the history holds the id already, or
 * shared memory is full. */
static bool
has_status(const struct mg_status *status)
{
	return status->code != MG_QUERY_ID_CONFLICT && status->code != MG_QUERY_REGISTRY_FULL;
}

static void
hand_over_record(struct query *query)
{
	struct registry *registry = query->engine->registry;
	struct query_record *record = query->record;

	query->record = NULL;
	if (query->registered && has_status(&record->status)) {
		registry_retire(registry, record);
		return;
	}
	if (query->registered)
		registry_remove(registry, record);
	free(record);
}

/* Whether a delayed copy of this failed request might write, although its id has answered "not
 * committed". A request that may be sent again, here or where its tenant is going, is left out. */
static bool
copy_could_write(const struct query *query)
{
	const struct query_spec *spec = &query->spec;
	const struct mg_status *status = &query->record->status;
	const struct tenant *tenant = spec->tenant;

	if (!spec->id_given || !failed(query) || !has_status(status) || query->pre_cancelled)
		return false;
	if (mg_codes[status->code].retryable || !tenant_may(tenant, TENANT_MAY_BAR_FAILED_ID, NULL))
		return false;
	return (spec->job.op == MG_OP_SQL || spec->job.op == MG_OP_HRANA ||
		   spec->job.op == MG_OP_MIGRATE) &&
	    !spec->workerless && !spec->job.read_only && spec->job.page_rows == 0;
}

/* Stopping a query never waits for the disk, so its caller may be told before anything of it is
 * synced. A status then goes by way of the receipts, which wait. */
static void
store_outcome(struct query *query)
{
	struct query_record *record = query->record;
	bool recorded = record->trace.wrote, unreadable = false;

	if (query->intent != NULL) {
		const struct receipt_entry *entry = &query->intent->entry;

		recorded = entry->item != NULL; /* or else the receipts refused it */
		unreadable = !recorded && entry->refusal == INTENT_ID_UNCHECKED;
		record->id_unchecked |= query->spec.id_given &&
		    (!query->intent->synced ||
			(entry->covered && !mg_status_committed(&record->status)));
		intent_settle(query, &record->status);
	}
	if (!recorded && copy_could_write(query)) {
		struct receipt_record failure = intent_record(query);
		struct mg_error ignored;

		failure.status = record->status;
		record->id_unchecked = true;
		/* A history that cannot be read may hold the id's commit. A status looks first. */
		record->unstored =
		    unreadable || !receipts_add_bare(query->engine->receipts, &failure, &ignored);
	}
}

/* The record's status is terminal. */
static void
end(struct query *query, struct query_result *result)
{
	struct tenant *tenant = query->spec.tenant;
	bool awaited_turn = query->stage == STAGE_AWAITING_TURN;

	result->envelope.body = MG_BODY_ERROR;
	result->envelope.status = query->ending = query->record->status;
	result->envelope.unregistered = !has_status(&result->envelope.status);
	store_outcome(query);
	/* A commit that its worker never reported may have changed the schema. */
	tenant->schema_changes += query->replay == NULL &&
	    query->ending.receipt.committed_statements > query->reported_commits;
	event_del(&query->timer);
	query_move(query, STAGE_ENDED);
	if (query->block != NULL)
		query->begun = mg_block_close(query->block, query->generation).phase != MG_QUEUED;
	query->block = NULL;
	if (query->entry != NO_ENTRY)
		shm_table_return_entry(query->engine->table, query->entry);
	query->entry = NO_ENTRY;
	if (query->spec.caller != NULL)
		account(query, result);
	hand_over_record(query);
	result_drop(query);
	if (query->worker != NULL)
		dispatch_abandon(query);
	if (query->spec.session != NULL)
		session_query_ended(query, &result->envelope.status);
	tell_caller(query, result);
	if (awaited_turn)
		turn_advance(tenant);
}

static struct query_result
failure_of(struct mg_status *status, const struct mg_error *error)
{
	bool internal = error->code > MG_NCODES;

	mg_status_end(status, internal ? MG_QUERY_REGISTRY_FULL : error->code);
	return (struct query_result){
		.envelope = { .body = MG_BODY_ERROR, .status = *status, .message = error->message },
		.cause = internal ? error->code : MG_OK,
		.fd = -1
	};
}

void
query_refuse(struct query_spec *spec, const struct mg_error *error)
{
	struct query_result result = failure_of(&(struct mg_status){ .id = spec->id }, error);

	result.envelope.unregistered = true;
	payload_free(&spec->payload);
	spec->done(spec->arg, &result);
}

void
query_end_failed(struct query *query, const struct mg_error *error)
{
	struct query_result result = failure_of(&query->record->status, error);

	end(query, &result);
}

/* A wait that took a tenth of its time or more is worth telling. */
static void
explain_wait(const struct query *query, char *text, size_t size)
{
	const struct worker *holder = turn_holder(query->spec.tenant);
	bool waits = query_awaits_turn(query);
	int64_t now_ns = mg_now_ns();
	int64_t waited_ns = query->turn_wait_ns + (waits ? now_ns - query->staged_ns : 0);
	const char *cause = "";

	if (!waits && waited_ns < (now_ns - query->record->started_ns) / 10)
		return;
	if (holder != NULL && holder != query->worker)
		cause = holder->keeper != NULL ? ", which another session's transaction holds"
					       : ", which another writer holds";
	snprintf(text, size, "; it waited %" PRId64 "ms for the write turn%s",
	    waited_ns / MG_NS_PER_MS, cause);
}

void
query_end_cancelled(struct query *query, enum mg_reason reason)
{
	char text[MG_MESSAGE_SIZE];

	if (query->verdict.code != MG_OK) {
		query_end_failed(query, &query->verdict);
		return;
	}
	mg_status_cancel(&query->record->status, reason);
	snprintf(text, sizeof text, "%s", cancel_messages[reason]);
	if (reason == MG_REASON_DEADLINE && query->record->deadline_ns == query->limit_ns)
		snprintf(text, sizeof text, "the deadline passed: the timeout was %s (%s%s)",
		    mg_duration_format(query->spec.timeout_ms).text,
		    query->spec.timeout_source != NULL ? query->spec.timeout_source
						       : "the request's own",
		    query->spec.timeout_source != NULL ? "; an admin can raise it" : "");
	if (reason == MG_REASON_DEADLINE)
		explain_wait(query, text + strlen(text), sizeof text - strlen(text));
	end(query, &(struct query_result){ .envelope.message = text, .fd = -1 });
}

void
query_end_succeeded(struct query *query, struct query_result *result)
{
	struct mg_error error;

	mg_status_end(&query->record->status, MG_OK);
	result->envelope.status = query->record->status;
	if (query->spec.accept != NULL && !query->spec.accept(query->spec.arg, result, &error))
		query_end_failed(query, &error);
	else
		end(query, result);
}

void
query_report_unknown(struct query *query, const char *why)
{
	struct query_result result = { .fd = -1 };

	mg_status_end(&query->record->status, MG_QUERY_OUTCOME_UNKNOWN);
	query_publish(query);
	result.envelope = (struct mg_envelope){
		.body = MG_BODY_ERROR, .status = query->record->status, .message = why
	};
	tell_caller(query, &result);
}

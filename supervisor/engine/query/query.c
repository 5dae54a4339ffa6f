/* A query's state in mgd and in shared memory, and stopping it. Its ends are in end.c. */
#include "supervisor/engine/query/query.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "supervisor/base/recycle.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/insight/collect.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/process/worker.h"

/* A replay's outcome is in the file, so it cannot be stopped. Its caller is let go after this. */
#define REPLAY_GRACE_MS 100

bool
query_awaits_turn(const struct query *query)
{
	if (query->stage == STAGE_AWAITING_TURN)
		return query->worker == NULL || !turn_held_by(query->worker);
	return query->stage == STAGE_FOLLOWING || (query->stage == STAGE_FED && query->leads);
}

static enum mg_turn_state
turn_state(const struct query *query)
{
	if (query_awaits_turn(query))
		return MG_TURN_AWAITED;
	if (query->worker != NULL && query->stage != STAGE_FED && turn_held_by(query->worker))
		return MG_TURN_HELD;
	if (query->stage >= STAGE_SETTLING && mg_status_terminal(&query->record->status))
		return MG_TURN_IN_DOUBT;
	return MG_TURN_NONE;
}

void
query_publish(struct query *query)
{
	const struct settings *settings = &query->spec.tenant->settings;
	const struct worker *worker = query->worker;
	struct mg_index_entry entry;

	if (query->entry == NO_ENTRY)
		return;
	entry = (struct mg_index_entry){ .generation = query->generation,
		.started_ns = query->record->started_ns,
		.deadline_ns = query->record->deadline_ns,
		.block = MG_PART_LOBBY,
		.turn = turn_state(query),
		.in_session = query->spec.session != NULL,
		.internal = query->spec.caller == NULL };
	memcpy(entry.id, query->spec.id.bytes, sizeof entry.id);
	strlcpy(entry.tenant, query->spec.tenant->name, sizeof entry.tenant);
	strlcpy(entry.owner, query->caller.name, sizeof entry.owner);
	entry.grace_ms = entry.in_session ? settings->session_cancel_grace : settings->cancel_grace;
	if (worker != NULL) {
		/* mgctl may kill the worker, which must not be at work on another query. */
		entry.pid = worker->job == query ? worker->pid : 0;
		entry.block = query->part;
		entry.held_back = worker->paused;
	}
	shm_table_publish(query->engine->table, query->entry, &entry);
}

enum mg_reason
query_change_block(struct query *query, struct shared_block *shared, enum mg_state phase)
{
	struct mg_block *old = query->block;

	collect_end(query);
	if (shared != NULL)
		collect_begin(query, mg_tally_of(shared->block));
	query->block = shared != NULL ? shared->block
				      : shm_table_lobby_block(query->engine->table, query->entry);
	query->part = shared != NULL ? shared->part : MG_PART_LOBBY;
	mg_block_open(query->block, query->generation, query->record->deadline_ns, phase,
	    &query->record->status.receipt);
	query_publish(query);
	return mg_block_close(old, query->generation).poison;
}

bool
query_show(struct query *query, struct mg_error *error)
{
	struct shm_table *table = query->engine->table;

	if (!shm_table_take_entry(table, &query->entry, error))
		return false;
	query->block = shm_table_lobby_block(table, query->entry);
	mg_block_open(query->block, query->generation, query->record->deadline_ns, MG_QUEUED,
	    &query->record->status.receipt);
	query_publish(query);
	return true;
}

void
query_show_waiting(struct query *query, enum mg_state phase)
{
	struct shm_table *table = query->engine->table;
	struct query_record *record = query->record;

	if (!mg_status_terminal(&record->status)) {
		record->status.state = phase;
		record->status.reason = MG_REASON_NONE;
	}
	if (query->entry == NO_ENTRY &&
	    !shm_table_take_entry(table, &query->entry, &(struct mg_error){ 0 }))
		return;
	query->block = shm_table_lobby_block(table, query->entry);
	mg_block_open(
	    query->block, query->generation, record->deadline_ns, phase, &record->status.receipt);
	query_publish(query);
}

void
query_show_committing(struct query *query)
{
	query_show_waiting(query, MG_COMMIT_CRITICAL);
}

/* Only a query with an intent can be in the fence, or have committed; and one that has committed
 * has begun. */
static bool
believable(const struct query *query, struct mg_word word, const struct mg_receipt *claim)
{
	uint32_t known = query->record->status.receipt.committed_statements;

	if (query->intent != NULL)
		return claim->committed_statements >= known &&
		    (claim->committed_statements == 0 || word.phase != MG_QUEUED);
	return claim->committed_statements == 0 && word.phase != MG_COMMIT_CRITICAL;
}

static int64_t
claimed_ns(const _Atomic uint64_t *claim)
{
	uint64_t value = *claim;

	return value <= INT64_MAX / 2 ? (int64_t)value : 0;
}

bool
query_refresh(struct query *query)
{
	struct query_record *record = query->record;
	const struct mg_block *block = query->block;
	struct mg_receipt receipt;
	struct mg_word word;

	if (block == NULL || query->stage >= STAGE_SETTLING)
		return true;
	word = mg_block_word(block, query->generation);
	if (!word.open || !mg_block_receipt(block, &receipt) || !believable(query, word, &receipt))
		return false;
	record->status.receipt = receipt;
	if (receipt.committed_statements == 1)
		record->status.first_epoch = receipt.epoch;
	record->status.state = mg_query_state(word, turn_state(query), &receipt);
	record->status.reason = mg_word_stopped(word) ? word.poison : MG_REASON_NONE;
	if (word.poison != MG_REASON_NONE && !record->trace.cancel_requested) {
		record->trace.cancel_requested = true;
		record->trace.cancel_phase = word.phase;
	}
	if (query->stage == STAGE_HELD) /* its worker's block had the rest */
		return true;
	record->fingerprint = block->progress.fingerprint;
	mg_block_operation(block, record->operation);
	record->trace.planning_ns = claimed_ns(&block->progress.planning_ns);
	record->trace.execution_ns = claimed_ns(&block->progress.execution_ns);
	record->trace.serialization_ns = claimed_ns(&block->progress.serialization_ns);
	return true;
}

bool
query_is_committing(const struct query *query)
{
	return query->block != NULL &&
	    mg_block_word(query->block, query->generation).phase == MG_COMMIT_CRITICAL;
}

void
query_set_verdict(struct query *query, const struct mg_error *error)
{
	if (query->verdict.code == MG_OK)
		query->verdict = *error;
}

/* Its worker's exit will end it, by way of reconciliation if it may have been committing. */
static void
give_up_on_worker(struct query *query, const char *why)
{
	struct mg_error error;

	mg_fail(&error, MG_WORKER_CRASHED, "the worker was killed because %s", why);
	query_set_verdict(query, &error);
	if (query->worker != NULL)
		worker_kill(query->worker);
}

enum mg_cancel
query_cancel(struct query *query, enum mg_reason reason)
{
	struct counters *counters = query->engine->counters;
	bool first = query->poisoned_ns == 0;
	enum mg_cancel outcome;
	struct mg_word word;

	if (query->stage == STAGE_ENDED)
		return MG_CANCEL_FINISHED;
	if (query->stage == STAGE_REPLAYING && first) {
		query->poisoned_ns = mg_now_ns();
		timer_after_ms(&query->timer, REPLAY_GRACE_MS);
	}
	if (query->stage == STAGE_SYNCING && first) {
		query->poisoned_ns = mg_now_ns();
		query->record->trace.cancel_requested = true;
		query->record->trace.cancel_phase = MG_COMMIT_CRITICAL;
		counters->races[WINNER_COMMIT]++;
		timer_after_ms(&query->timer, query->spec.tenant->settings.fence_timeout);
	}
	if (query->stage >= STAGE_SETTLING)
		return MG_CANCEL_LATE;
	if (first)
		query->poisoned_ns = mg_now_ns();
	outcome = mg_block_poison(query->block, query->generation, reason);
	/* The word first: once it shows that poison has won, the receipt's commits are final. */
	word = mg_block_word(query->block, query->generation);
	if (!word.open || !query_refresh(query)) {
		give_up_on_worker(query, "it damaged its control block");
		return MG_CANCEL_LATE;
	}
	if (first && query->intent != NULL)
		counters->races[outcome == MG_CANCEL_LATE ? WINNER_COMMIT : WINNER_CANCEL]++;
	if (mg_word_stopped(word)) {
		query_end_cancelled(query, word.poison);
		/* It left the fence just now, so the cancel did come in time for what follows. */
		return outcome == MG_CANCEL_LATE ? MG_CANCEL_ACCEPTED : outcome;
	}
	if (first)
		timer_after_ms(&query->timer, query->spec.tenant->settings.fence_timeout);
	return MG_CANCEL_LATE;
}

void
query_fail(struct query *query, const struct mg_error *error)
{
	if (query->stage >= STAGE_SETTLING)
		return;
	query_set_verdict(query, error);
	query_cancel(query, MG_REASON_SHUTDOWN);
}

EVENT_CALLBACK(on_timer, arg)
{
	struct query *query = arg;
	bool fenced = query->poisoned_ns != 0;
	int64_t early_ns = query->record->deadline_ns - mg_now_ns();

	if (!fenced && early_ns > 0) /* libevent counts from the start of its last round */
		timer_after_ns(&query->timer, early_ns);
	else if (fenced && query->stage == STAGE_REPLAYING)
		query_report_unknown(query,
		    "the key's write had committed, but the disk has not yet taken the receipt of "
		    "this replay; send the request again with a new query id");
	else if (fenced && query->stage == STAGE_SYNCING)
		settle_report_unknown(query, "its sync has outlasted fence_timeout");
	else if (query_cancel(query, MG_REASON_DEADLINE) == MG_CANCEL_LATE && fenced)
		give_up_on_worker(query, "its commit outlasted fence_timeout");
}

void
query_set_deadline(struct query *query, int64_t deadline_ns)
{
	query->record->deadline_ns = deadline_ns;
	query->block->deadline_ns = deadline_ns;
	if (query->poisoned_ns == 0) {
		event_base_update_cache_time(query->engine->base);
		timer_after_ns(&query->timer, deadline_ns - mg_now_ns());
	}
}

static void
shrink(struct hold *hold, const struct mg_error *why)
{
	struct query *query = CONTAINER_OF(hold, struct query, hold);

	if (why != NULL && query->block != NULL && query->spec.caller != NULL)
		query_fail(query, why);
	if (query->stage == STAGE_ENDED)
		hold_leave(hold);
}

struct query *
query_new(struct query_spec *spec)
{
	int64_t started_ns = spec->received_ns != 0 ? spec->received_ns : mg_now_ns();
	struct engine *engine = spec->tenant->engine;
	struct query_record *record = recycle_take(sizeof *record);
	struct query *query = recycle_take(sizeof *query);

	if (query == NULL || record == NULL) {
		free(record);
		free(query);
		return NULL;
	}
	*query = (struct query){ .engine = engine,
		.spec = *spec,
		.caller = { .name = "mgd" },
		.record = record,
		.generation = shm_table_generation(engine->table),
		.entry = NO_ENTRY,
		.limit_ns = started_ns + spec->timeout_ms * MG_NS_PER_MS };
	spec->payload = (struct payload){ 0 };
	if (spec->caller != NULL) {
		query->caller = *spec->caller;
		query->spec.caller = &query->caller;
	}
	query->account = spec->caller != NULL
	    ? tenant_owner_account(spec->tenant, &spec->caller->owner)
	    : account_ref(spec->tenant->account);
	hold_open(&query->hold, engine, query->account, shrink);
	*record = (struct query_record){ .status.id = spec->id,
		.owner = query->caller.owner,
		.tenant = spec->tenant->id,
		.session = spec->for_session,
		.started_ns = started_ns,
		.deadline_ns = query->limit_ns,
		.id_unchecked = spec->id_given,
		.query = query };
	if (spec->session != NULL)
		record->session = *session_id(session_ref(spec->session));
	evtimer_assign(&query->timer, engine->base, on_timer, query);
	tenant_ref(spec->tenant);
	query_list(query);
	return query;
}

void
query_free(struct query *query)
{
	struct tenant *tenant = query->spec.tenant;

	query_unlist(query);
	if (query->spec.session != NULL)
		session_unref(query->spec.session);
	if (query->spec.payload.in_file) {
		offload_close(query->engine->files, query->spec.payload.fd);
		query->spec.payload.in_file = false;
	}
	payload_free(&query->spec.payload);
	if (query->searching != NULL)
		*query->searching = NULL;
	if (query->replay != NULL && query->replay->fd != -1)
		offload_close(query->engine->files, query->replay->fd);
	free(query->replay);
	hold_close(&query->hold);
	account_unref(query->account);
	recycle_give(query);
	tenant_check_closed(tenant);
	tenant_unref(tenant);
}

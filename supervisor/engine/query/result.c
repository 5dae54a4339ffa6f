#include "supervisor/engine/query/result.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "protocol/text/text.h"
#include "supervisor/engine/budget/disk.h"
#include "supervisor/engine/commit/intent.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/process/shm_table.h"

struct held {
	struct query_result result;
	struct mg_error error; /* MG_OK if the job succeeded */
	struct mg_space_claim claim; /* for the result's file */
	char bytes[];
};

/* The codes that say something about cancellation or commits are mgd's alone to give. */
static enum mg_code
failure_code(uint32_t code)
{
	if (code >= MG_NCODES)
		return MG_QUERY_FAILED;
	switch (code) {
	case MG_OK:
	case MG_QUERY_CANCELLED:
	case MG_QUERY_CANCELLED_AFTER_COMMIT:
	case MG_DEADLINE_EXCEEDED:
	case MG_DEADLINE_AFTER_COMMIT:
	case MG_COMMIT_OUTCOME:
	case MG_QUERY_OUTCOME_UNKNOWN:
	case MG_QUERY_ID_CONFLICT:
	case MG_QUERY_REGISTRY_FULL:
	case MG_QUERY_NOT_FOUND:
	case MG_SERVER_RESTARTED:
		return MG_QUERY_FAILED;
	case MG_SERIALIZATION_FAILED_AFTER_COMMIT:
		return MG_SERIALIZATION_FAILED;
	default:
		return code;
	}
}

struct mg_error
result_error(const struct mg_done *done, const struct mg_parcel *parcel)
{
	struct mg_error error;
	const char *text = parcel->payload;

	/* Clients take a blank message for a broken reply. */
	if (mg_text_blank(text, strnlen(text, MIN(parcel->length, sizeof error.message - 1))))
		mg_fail(&error, failure_code(done->code), "the query failed");
	else
		mg_fail(&error, failure_code(done->code), "%.*s", (int)parcel->length, text);
	return error;
}

/* Only a plain file will do: reading anything else could block the loop. */
static bool
holds_result(const struct mg_done *done, const struct mg_parcel *parcel)
{
	struct stat file;

	if (parcel->nfds == 0)
		return done->result_size <= MG_INLINE_MAX;
	return fstat(parcel->fds[0], &file) == 0 && S_ISREG(file.st_mode) &&
	    (uint64_t)file.st_size >= done->result_size;
}

static bool
begin_replay(struct query *query, const struct query_result *result)
{
	size_t size = result->fd == -1 ? result->size : 0;
	struct mg_error error;

	if ((query->replay = malloc(sizeof *query->replay + size)) == NULL) {
		mg_fail(
		    &error, MG_IDEMPOTENCY_STORE_UNAVAILABLE, "no memory for the stored receipt");
		query_end_failed(query, &error);
		return false;
	}
	*query->replay = *result;
	query->replay->bytes = memcpy(query->replay + 1, result->bytes, size);
	if (query->poisoned_ns != 0)
		event_active(&query->timer, EV_TIMEOUT, 0);
	query_move(query, STAGE_REPLAYING);
	query_show_committing(query);
	intent_settle_replay(query);
	return true;
}

static void
close_result(struct query *query, const struct query_result *result)
{
	if (result->fd != -1)
		offload_close(query->engine->files, result->fd);
}

/* Takes over the result's descriptor. */
static void
deliver(struct query *query, struct query_result *result, const struct mg_error *error)
{
	if (query->unsynced.committed_statements > 0) {
		query->record->status.receipt = query->unsynced;
		query->reported_commits = query->unsynced.committed_statements;
		if (query->reported_commits == 1)
			query->record->status.first_epoch = query->unsynced.epoch;
	}
	if (error->code != MG_OK)
		query_end_failed(query, error);
	else if (!result->envelope.replay.replayed || query->intent == NULL ||
	    query->spec.tenant->scratch)
		query_end_succeeded(query, result);
	else if (begin_replay(query, result))
		return;
	close_result(query, result);
}

static void
charge_file(struct query *query, uint64_t size)
{
	disk_settle(
	    query->engine, query->spec.tenant->account, &query->held->claim, 0, (int64_t)size);
}

/* The caller frees it. NULL if the query holds none. */
static struct held *
take_held(struct query *query)
{
	struct held *held = query->held;

	if (held != NULL)
		charge_file(query, 0);
	query->held = NULL;
	return held;
}

void
result_drop(struct query *query)
{
	struct held *held = take_held(query);

	durable_cancel(query->spec.tenant, &query->waiter);
	if (held == NULL)
		return;
	close_result(query, &held->result);
	free(held);
	/* Its caller never learns what the request did to the transaction. */
	if (query->spec.session != NULL)
		session_abort(query->spec.session);
}

static const struct mg_error no_memory = { MG_SERIALIZATION_FAILED,
	"the server had no memory for the result" };

static void
on_durable(struct durable_waiter *waiter, const struct mg_error *loss)
{
	struct query *query = CONTAINER_OF(waiter, struct query, waiter);
	struct held *held;
	struct mg_word word = { 0 };

	if (query->stage == STAGE_HELD && query->block != NULL)
		word = mg_block_close(query->block, query->generation);
	if (mg_word_stopped(word)) {
		query_end_cancelled(query, word.poison);
	} else if (loss != NULL && query->stage == STAGE_HELD) {
		query_end_failed(query, loss);
	} else if (loss != NULL) {
		result_drop(query);
		query_set_verdict(query, loss);
		settle_query(query);
	} else if ((held = take_held(query)) == NULL) {
		deliver(query, &(struct query_result){ .fd = -1 }, &no_memory);
	} else {
		deliver(query, &held->result, &held->error);
		free(held);
	}
}

static void
hold(struct query *query, const struct query_result *result, const struct mg_error *error)
{
	size_t size = result->fd == -1 ? result->size : 0;
	const char *stall = durable_stalled(query->spec.tenant);
	struct held *held = query->held = malloc(sizeof *held + size);

	if (held != NULL) {
		*held = (struct held){ .result = *result, .error = *error };
		held->result.bytes = memcpy(held->bytes, result->bytes, size);
		hold_set(&query->hold, query->hold.bytes + (int64_t)size);
		charge_file(query, result->size - size);
	} else {
		close_result(query, result);
		if (query->spec.session != NULL)
			session_abort(query->spec.session);
	}
	if (query->unsynced.committed_statements == 0) {
		query_move(query, STAGE_HELD);
		query_show_waiting(query, MG_SERIALIZING);
		return;
	}
	query_move(query, STAGE_SYNCING);
	query_show_committing(query);
	if (stall != NULL)
		settle_give_up(query->spec.tenant, stall);
}

void
result_take(
    struct query *query, const struct mg_done *done, struct mg_parcel *parcel, bool committed)
{
	struct query_result result = { .envelope.replay = done->replay, .bytes = "", .fd = -1 };
	struct mg_error error;

	error.code = MG_OK;
	if (done->code != MG_OK) {
		error = result_error(done, parcel);
		if (error.code == MG_TRANSACTION_ABORTED && query->spec.session != NULL)
			session_explain_abort(query->spec.session, &error);
	} else if (!holds_result(done, parcel)) {
		mg_fail(&error, MG_SERIALIZATION_FAILED,
		    "the result could not be taken over; the server may be out of descriptors");
	} else {
		result.envelope.status.receipt = done->receipt;
		result.bytes = parcel->payload;
		result.fd = parcel->nfds > 0 ? parcel->fds[0] : -1;
		result.size = parcel->nfds > 0 ? done->result_size : parcel->length;
		result.rows = MIN(done->rows, (uint64_t)INT64_MAX);
		parcel->fds[0] = -1;
	}
	if (query->intent != NULL)
		intent_hear(query->intent);
	if (committed) {
		query->unsynced = done->receipt;
		durable_note_commit(query->spec.tenant);
	}
	/* This tells nobody of a commit, and its cause would give way to that of the sync. */
	if (query->spec.job.op == MG_OP_RECONCILE && !committed && error.code != MG_OK) {
		deliver(query, &result, &error);
		return;
	}
	query->waiter.done = on_durable;
	if (durable_wait(query->spec.tenant, &query->waiter))
		hold(query, &result, &error);
	else
		deliver(query, &result, &error);
}

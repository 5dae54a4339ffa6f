/* tools/libmg/query/transaction.c: beginning, committing and rolling back.
 * Invariant: when a step is over, its block is either open and known to be, or can never commit.
 * A step whose request may still arrive could begin or end some later transaction, so its
 * session is closed. */
#include <stdio.h>
#include <stdlib.h>

#include "tools/libmg/outcome.h"
#include "tools/libmg/query/run.h"

#define SQL_SIZE (sizeof "ROLLBACK TO \"\"; RELEASE \"\"" + BLOCK_NAME_SIZE + BLOCK_NAME_SIZE)
#define ROLLBACK_TRIES 2

static bool
is_over(struct mgc_db *session, const struct mgc_outcome *outcome)
{
	if (outcome->kind != MGC_OUTCOME_UNKNOWN && outcome->receipt.terminal)
		return true;
	session_abandon(session);
	return false;
}

/* Sends the step's own statement, under its id, its timeouts and its cancel. */
static bool
send_own(struct mgc_query *query, const char *sql)
{
	struct request *request = &query->request, step = *request;
	struct mgc_outcome *outcome = &query->result.outcome;

	request_free(request);
	if (request_build(request,
		&(struct mgc_request){ .statement.sql = sql,
		    .timeout_ms = step.timeout_ms,
		    .transport_timeout_ms = step.transport_timeout_ms },
		query->db, outcome))
		query_execute(query);
	request->step = step.step;
	return is_over(query->db, outcome) && outcome->kind == MGC_OK;
}

/* Runs another statement on the step's behalf. */
static void
send_other(struct mgc_query *query, struct mgc_request request, struct mgc_outcome *outcome)
{
	struct mgc_query *other;

	request.transport_timeout_ms = query->request.transport_timeout_ms;
	other = mgc_query_new(query->db, &request);
	*outcome = mgc_query_run(other)->outcome;
	mgc_query_free(other);
}

static void
succeed_unsent(const struct mgc_query *query, struct mgc_outcome *outcome)
{
	outcome_clear(outcome);
	receipt_unrun(&outcome->receipt, query->id);
}

/* An aborted transaction has undone all its savepoints, and waits for its own rollback. */
static bool
is_undone(const struct mgc_db *session, const struct block *block)
{
	enum mgc_transaction state = session->transaction;

	return state == MGC_TRANSACTION_NONE ||
	    (block->savepoint && state == MGC_TRANSACTION_FAILED);
}

/* A savepoint gets one try: its release may have run, and then nothing can undo it alone. */
static void
undo(struct mgc_query *query, const struct block *block, struct mgc_outcome *outcome)
{
	struct mgc_db *session = query->db;
	char sql[SQL_SIZE] = "ROLLBACK";

	if (block->savepoint)
		snprintf(sql, sizeof sql, "ROLLBACK TO \"%s\"; RELEASE \"%s\"", block->name,
		    block->name);
	for (int tries = 0; !is_undone(session, block); tries++) {
		if (tries == ROLLBACK_TRIES) {
			session_abandon(session);
			return;
		}
		send_other(query, (struct mgc_request){ .statement.sql = sql }, outcome);
		if (!is_over(session, outcome) || outcome->kind == MGC_OK)
			return;
		if (block->savepoint && outcome->kind != MGC_TRANSACTION_ABORTED) {
			session_owe_abort(session);
			return;
		}
	}
	succeed_unsent(query, outcome);
}

static bool
cancel_wanted(void *query)
{
	return run_cancel_wanted(&(struct run){ .query = query });
}

/* Every reply says whether a transaction is open. */
static bool
learn_state(struct mgc_query *query)
{
	struct mgc_outcome *outcome = &query->result.outcome, asked;

	if (query->db->transaction != MGC_TRANSACTION_UNKNOWN)
		return true;
	send_other(query,
	    (struct mgc_request){ .statement.sql = "SELECT 1",
		.read_only = true,
		.timeout_ms = query->request.timeout_ms,
		.interrupted = cancel_wanted,
		.arg = query },
	    &asked);
	if (query->db->transaction != MGC_TRANSACTION_UNKNOWN)
		return true;
	if (asked.kind == MGC_OK || asked.kind == MGC_OUTCOME_UNKNOWN)
		return outcome_fail(outcome, MGC_TRANSPORT, "INVALID_REPLY",
		    "the server did not say whether the session has a transaction");
	return outcome_fail(outcome, asked.kind, asked.code, "%s", asked.message);
}

static struct block *
find(const struct mgc_db *session, const char *name)
{
	struct block *block = session->innermost;

	while (block != NULL && strcmp(block->name, name) != 0)
		block = block->outer;
	return block;
}

/* Under the family's lock. Without a transaction, any blocks were ended by their caller's SQL. */
static bool
push(struct mgc_query *query, struct block *block, bool idle)
{
	struct mgc_outcome *outcome = &query->result.outcome;
	struct mgc_db *session = query->db;

	if (session->innermost != NULL && session->innermost->beginning)
		return outcome_usage(outcome, "another transaction is beginning in this session");
	if (idle)
		session_drop_blocks(session, NULL);
	if (session->innermost != NULL && !block->savepoint)
		return outcome_usage(outcome,
		    "a transaction is running in this session; nest the new one inside it");
	if (find(session, block->name) != NULL)
		return outcome_usage(outcome, "a transaction named \"%s\" is open", block->name);
	block->outer = session->innermost;
	session->innermost = block;
	return true;
}

/* A plain refusal may have met a transaction that somebody else began meanwhile. */
static bool
may_have_begun(const struct mgc_query *query)
{
	enum mgc_kind kind = query->result.outcome.kind;

	return query->db->transaction == MGC_TRANSACTION_UNKNOWN ||
	    (kind != MGC_SQL && kind != MGC_TRANSACTION_ABORTED);
}

static void
begin_block(struct mgc_query *query, struct block *block, bool idle)
{
	struct mgc_outcome *outcome = &query->result.outcome, ignored;
	pthread_mutex_t *lock = &query->db->family->lock;
	enum mgc_action step = query->request.step;
	char savepoint[SQL_SIZE];
	bool begun, kept;

	snprintf(savepoint, sizeof savepoint, "SAVEPOINT \"%s\"", block->name);
	begun = send_own(query,
	    block->savepoint                  ? savepoint
		: step == MGC_BEGIN_IMMEDIATE ? "BEGIN IMMEDIATE"
		: step == MGC_BEGIN_DEFERRED  ? "BEGIN DEFERRED"
					      : "BEGIN");
	pthread_mutex_lock(lock);
	kept = begun && !block->unwanted;
	block->beginning = !kept;
	pthread_mutex_unlock(lock);
	if (kept)
		return;
	if (begun || (idle && may_have_begun(query)))
		undo(query, block, &ignored);
	if (begun)
		outcome_fail(outcome, MGC_CANCELLED, "QUERY_CANCELLED",
		    "the transaction was ended while it began");
	pthread_mutex_lock(lock);
	session_drop_blocks(query->db, block->outer);
	pthread_mutex_unlock(lock);
}

static void
begin(struct mgc_query *query)
{
	const struct request *request = &query->request;
	struct mgc_db *session = query->db;
	struct block *block;
	bool idle, pushed;

	if (query->cancel_wanted) {
		cancelled_unsent(&query->result.outcome);
		return;
	}
	if (!learn_state(query))
		return;
	if ((block = calloc(1, sizeof *block)) == NULL) {
		outcome_no_memory(&query->result.outcome);
		return;
	}
	TEXT_SET(block->name, request->block);
	block->beginning = true;
	pthread_mutex_lock(&session->family->lock);
	idle = session->transaction == MGC_TRANSACTION_NONE;
	block->savepoint = !idle && request->step == MGC_BEGIN && *block->name != '\0';
	pushed = push(query, block, idle);
	pthread_mutex_unlock(&session->family->lock);
	if (pushed)
		begin_block(query, block, idle);
	else
		free(block);
}

/* Takes the named block, with those inside it, off the session. Returns whether it was open. */
static bool
pop(struct mgc_db *session, const char *name, struct block *taken)
{
	struct block *block, *beginning = NULL;
	bool open;

	*taken = (struct block){ 0 };
	pthread_mutex_lock(&session->family->lock);
	block = *name != '\0' ? find(session, name) : NULL;
	if (block != NULL)
		*taken = *block;
	open = *name == '\0' || (block != NULL && !block->beginning);
	if (open || block != NULL) {
		if (session->innermost != NULL && session->innermost->beginning) {
			beginning = session->innermost;
			session->innermost = beginning->outer;
		}
		session_drop_blocks(session, taken->outer);
	}
	if (beginning != NULL) {
		beginning->unwanted = true;
		beginning->outer = session->innermost;
		session->innermost = beginning;
	}
	pthread_mutex_unlock(&session->family->lock);
	return open;
}

static void
commit(struct mgc_query *query)
{
	char release[SQL_SIZE];
	struct mgc_outcome ignored;
	struct block block;

	if (!pop(query->db, query->request.block, &block)) {
		outcome_fail(
		    &query->result.outcome, MGC_USAGE, "CLOSED", "the transaction has ended");
		return;
	}
	snprintf(release, sizeof release, "RELEASE \"%s\"", block.name);
	if (!send_own(query, block.savepoint ? release : "COMMIT"))
		undo(query, &block, &ignored);
}

static void
roll_back(struct mgc_query *query)
{
	struct block block;

	if (pop(query->db, query->request.block, &block))
		undo(query, &block, &query->result.outcome);
}

void
query_execute_step(struct mgc_query *query)
{
	if (query->request.step == MGC_COMMIT)
		commit(query);
	else if (query->request.step == MGC_ROLLBACK)
		roll_back(query);
	else
		begin(query);
}

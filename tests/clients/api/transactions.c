/* What the scenarios cannot ask of every binding's transactions. */
#include "tests/clients/api/api.h"

#define INSERT "INSERT INTO t VALUES (1)"
#define STEP(kind, db, action, block) expect(kind, db, REQUEST(action, .name = (block)))

static struct mgc_db *
new_session(struct mgc_db *db)
{
	struct mgc_outcome outcome;
	struct mgc_db *session = mgc_session(db, &outcome);

	CHECK_KIND(&outcome, MGC_OK);
	return session;
}

static void
check_names(struct mgc_db *db, struct mgc_db *session)
{
	STEP(MGC_USAGE, db, MGC_BEGIN, "a");
	STEP(MGC_USAGE, session, MGC_BEGIN, "a\"; DROP TABLE t; --");
	STEP(MGC_OK, session, MGC_BEGIN_DEFERRED, "a");
	STEP(MGC_USAGE, session, MGC_BEGIN, "a");
	STEP(MGC_USAGE, session, MGC_BEGIN_IMMEDIATE, "b");
	STEP(MGC_OK, session, MGC_BEGIN, "b");
	expect(MGC_OK, session, REQUEST(SQL(INSERT)));
	STEP(MGC_OK, session, MGC_ROLLBACK, "never_begun");
	CHECK(scalar(session, "SELECT count(*) FROM t") == 1);
	STEP(MGC_OK, session, MGC_ROLLBACK, "a");

	/* Neither of the old blocks can end the next transaction. */
	STEP(MGC_OK, session, MGC_BEGIN, NULL);
	STEP(MGC_USAGE, session, MGC_COMMIT, "b");
	STEP(MGC_OK, session, MGC_ROLLBACK, "a");
	CHECK(mgc_transaction_state(session) == MGC_TRANSACTION_OPEN);
	STEP(MGC_OK, session, MGC_COMMIT, NULL);
	STEP(MGC_OK, session, MGC_ROLLBACK, NULL);
	STEP(MGC_SQL, session, MGC_COMMIT, NULL);
}

static enum mgc_kind
run_interrupted(struct mgc_db *session, enum mgc_action action)
{
	struct mgc_query *query = mgc_query_new(session, REQUEST(action, .name = "a"));
	enum mgc_kind kind;

	mgc_query_interrupt(query);
	kind = mgc_query_run(query)->outcome.kind;
	mgc_query_free(query);
	CHECK(mgc_transaction_state(session) == MGC_TRANSACTION_NONE);
	return kind;
}

static void
check_interrupts(struct mgc_db *session)
{
	CHECK(run_interrupted(session, MGC_BEGIN) == MGC_CANCELLED);
	for (enum mgc_action end = MGC_COMMIT; end <= MGC_ROLLBACK; end++) {
		STEP(MGC_OK, session, MGC_BEGIN, "a");
		expect(MGC_OK, session, REQUEST(SQL(INSERT)));
		CHECK(
		    run_interrupted(session, end) == (end == MGC_COMMIT ? MGC_CANCELLED : MGC_OK));
	}
}

/* While its begin waits for the turn, a block is cancelled or rolled back. */
static void
check_waiting(struct mgc_db *db, struct mgc_db *session, bool cancel)
{
	struct mgc_query *begin = mgc_query_new(session, REQUEST(MGC_BEGIN, .name = "a"));
	struct mgc_db *holder = new_session(db);

	STEP(MGC_OK, holder, MGC_BEGIN, NULL);
	mgc_query_start(begin);
	await_state(begin, "queued");
	STEP(MGC_USAGE, session, MGC_BEGIN, "b");
	if (cancel) {
		mgc_query_interrupt(begin);
	} else {
		STEP(MGC_OK, session, MGC_ROLLBACK, "a");
		STEP(MGC_OK, holder, MGC_ROLLBACK, NULL);
	}
	CHECK_KIND(&mgc_query_wait(begin, -1)->outcome, MGC_CANCELLED);
	CHECK(mgc_transaction_state(session) == MGC_TRANSACTION_NONE);
	mgc_query_free(begin);
	mgc_free(holder);
}

static void
check_giving_up(struct mgc_db *session)
{
	struct mgc_query *query = mgc_query_new(session, REQUEST(SQL(INSERT " RETURNING n")));
	struct mgc_outcome outcome;

	STEP(MGC_OK, session, MGC_BEGIN, "a");
	CHECK_KIND(&mgc_query_run(query)->outcome, MGC_OK);
	mgc_query_give_up(query, "too wide", &outcome);
	CHECK_KIND(&outcome, MGC_SERIALIZATION);
	CHECK_TEXT(
	    outcome.message, "the result could not be converted: too wide; nothing was committed");
	mgc_query_free(query);
	STEP(MGC_TRANSACTION_ABORTED, session, MGC_COMMIT, "a");
	CHECK(mgc_transaction_state(session) == MGC_TRANSACTION_NONE);
}

void
test_transactions(struct mgc_db *db)
{
	struct mgc_db *session = new_session(db);

	expect(MGC_OK, db, REQUEST(SQL("CREATE TABLE t (n)")));
	check_names(db, session);
	check_interrupts(session);
	check_waiting(db, session, true);
	check_waiting(db, session, false);
	check_giving_up(session);
	CHECK(scalar(session, "SELECT count(*) FROM t") == 0);
	forget_result();
	mgc_free(session);
}

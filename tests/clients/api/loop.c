/* Queries that an event loop sends and finishes. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "tests/clients/api/api.h"

#define ATTEMPTS 100
#define LARGE_BYTES 40000
#define INSERT "INSERT INTO t VALUES (1)"

static struct mgc_query *
sent(struct mgc_db *db, const struct mgc_request *request)
{
	struct mgc_query *query = mgc_query_new(db, request);
	struct pollfd reply = { .fd = mgc_query_send(query), .events = POLLIN };

	CHECK(reply.fd == -1 || poll(&reply, 1, -1) == 1);
	return query;
}

/* A reply may come in two pieces, and then needs the thread, but not every time. */
static void
check_quick(struct mgc_db *db, const char *sql, enum mgc_kind kind)
{
	bool quick = false;

	for (int i = 0; !quick; i++) {
		struct mgc_query *query = sent(db, REQUEST(SQL(sql)));
		const struct mgc_result *early = mgc_query_try(query),
					*result = mgc_query_run(query);

		CHECK(i < ATTEMPTS && (!(quick = early != NULL) || early == result));
		CHECK_KIND(&result->outcome, kind);
		CHECK(kind != MGC_OK || result->tables->values->integer == 42);
		mgc_query_free(query);
	}
}

static void
check_handed_on(struct mgc_db *db, const struct mgc_request *request, size_t rows)
{
	struct mgc_query *query = sent(db, request);
	const struct mgc_result *result;

	CHECK(mgc_query_try(query) == NULL);
	mgc_query_start(query);
	result = mgc_query_wait(query, -1);
	CHECK_KIND(&result->outcome, MGC_OK);
	CHECK(
	    result->table_count == 0 ? result->body_length > 0 : result->tables->row_count == rows);
	mgc_query_free(query);
}

/* Freed with nobody to watch it, it is stopped, and its handle can close. */
static void
check_abandoned(struct mgc_db *other)
{
	struct mgc_db *db = open_target();
	struct mgc_outcome status;
	struct mgc_query *query;
	char id[MGC_ID_SIZE];

	CHECK(scalar(db, "SELECT 1") == 1);
	query = mgc_query_new(db, REQUEST(SQL(ENDLESS)));
	CHECK(mgc_query_send(query) != -1 && mgc_query_try(query) == NULL);
	await_state(query, "executing");
	CHECK(mgc_id_parse(mgc_query_id(query), id));
	mgc_query_free(query);
	mgc_free(db);
	CHECK(mgc_status(other, id, &status));
	CHECK_TEXT(status.code, "QUERY_CANCELLED");
}

void
test_event_loop(struct mgc_db *db)
{
	static const char zeros[LARGE_BYTES];
	struct mgc_value large = { .type = MGC_BLOB, .bytes = zeros, .length = sizeof zeros };

	check_handed_on(db, REQUEST(SQL("SELECT 1")), 1); /* there is no connection yet */
	check_quick(db, "SELECT 42", MGC_OK);
	check_quick(db, "SELECT * FROM nowhere", MGC_SQL);
	check_handed_on(db, REQUEST(SQL(ROWS(20000))), 20000);
	check_handed_on(db, REQUEST(SQL("SELECT 1"), .format = MGC_JSON), 1);
	check_handed_on(db,
	    REQUEST(
		SQL("SELECT length(?)"), .statement.params = &large, .statement.param_count = 1),
	    1);
	check_abandoned(db);
}

/* The socket of the handle's one connection. A reply can come so soon that none is given. */
static int
kept_socket(struct mgc_db *db)
{
	int fd = -1;

	for (int i = 0; fd == -1; i++) {
		struct mgc_query *query = mgc_query_new(db, REQUEST(SQL(ENDLESS), .timeout_ms = 5));

		fd = mgc_query_send(query);
		CHECK(i < ATTEMPTS && mgc_query_run(query)->outcome.kind == MGC_TIMEOUT);
		mgc_query_free(query);
	}
	return fd;
}

/* With a dead connection, and then with none, the write waits for a thread, which connects anew. */
void
test_loop_unsent(struct mgc_db *db)
{
	struct mgc_query *query;

	expect(MGC_OK, db, REQUEST(SQL("CREATE TABLE t (n)")));
	CHECK(shutdown(kept_socket(db), SHUT_RDWR) == 0);
	for (int i = 0; i < 2; i++) {
		query = mgc_query_new(db, REQUEST(SQL(INSERT)));
		CHECK(mgc_query_send(query) == -1 && mgc_query_try(query) == NULL);
		mgc_query_interrupt(query);
		CHECK_TEXT(mgc_query_run(query)->outcome.message,
		    "the query was cancelled before it was sent");
		mgc_query_free(query);
	}
	CHECK(shutdown(kept_socket(db), SHUT_RDWR) == 0);
	CHECK(scalar(db, INSERT "; SELECT count(*) FROM t") == 1);
}

/* The connection dies after the commit and before the reply. */
void
test_loop_lost(struct mgc_db *db)
{
	struct mgc_query *query = mgc_query_new(db, REQUEST(SQL(INSERT ";" ENDLESS)));
	struct mgc_outcome outcome;
	int fd;

	expect(MGC_OK, db, REQUEST(SQL("CREATE TABLE t (n)")));
	CHECK((fd = mgc_query_send(query)) != -1);
	for (int i = 0; scalar(db, "SELECT count(*) FROM t") == 0; i++)
		CHECK(i < ATTEMPTS * ATTEMPTS && mgc_query_wait(query, 1) == NULL);
	CHECK(shutdown(fd, SHUT_RDWR) == 0 && mgc_query_try(query) == NULL);
	outcome = mgc_query_run(query)->outcome;
	CHECK_TEXT(outcome.code, "QUERY_CANCELLED_AFTER_COMMIT");
	CHECK(outcome.receipt.committed == MGC_COMMITTED_YES);
	CHECK(scalar(db, "SELECT count(*) FROM t") == 1);
	mgc_query_free(query);
}

static atomic_bool ready, sending;

static void *
run_when_sent(void *query)
{
	ready = true;
	while (!sending)
		sched_yield();
	CHECK_KIND(&mgc_query_run(query)->outcome, MGC_OK);
	return NULL;
}

/* A run that comes while another thread is sending takes over, and waits for nobody else. */
void
test_loop_race(struct mgc_db *db)
{
	CHECK(scalar(db, "SELECT 1") == 1);
	for (int i = 0; i < ATTEMPTS; i++) {
		struct mgc_query *query = mgc_query_new(db, REQUEST(SQL("SELECT 1")));
		pthread_t runner;

		ready = sending = false;
		CHECK(pthread_create(&runner, NULL, run_when_sent, query) == 0);
		while (!ready)
			sched_yield();
		sending = true;
		mgc_query_send(query);
		CHECK(mgc_query_wait(query, 10000) != NULL && pthread_join(runner, NULL) == 0);
		mgc_query_free(query);
	}
}

static pid_t
peer_of(int fd)
{
	struct ucred peer;

	CHECK(getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) == 0);
	return peer.pid;
}

static atomic_bool closed;

static void *
close_handle(void *db)
{
	mgc_close(db);
	closed = true;
	return NULL;
}

/* Its private mgd dies, and the next one is slow to leave. */
void
test_loop_daemon(struct mgc_db *db)
{
	pid_t daemon = peer_of(kept_socket(db));
	struct pollfd gone = { .fd = pidfd_open(daemon, 0), .events = POLLIN };
	struct mgc_query *query = mgc_query_new(db, REQUEST(SQL("CREATE TABLE t (n)")));
	struct mgc_outcome outcome;
	pthread_t closer;
	bool waited;

	CHECK(gone.fd != -1 && kill(daemon, SIGKILL) == 0 && poll(&gone, 1, -1) == 1);
	close(gone.fd);
	CHECK(mgc_query_send(query) == -1 && mgc_query_try(query) == NULL);
	CHECK(mgc_query_run(query)->outcome.receipt.committed == MGC_COMMITTED_YES);
	mgc_query_free(query);

	CHECK(kill(daemon = peer_of(kept_socket(db)), SIGSTOP) == 0);
	CHECK(pthread_create(&closer, NULL, close_handle, db) == 0);
	while (mgc_capabilities(db, &(struct mgc_features){ 0 }, &outcome))
		sched_yield();
	query = mgc_query_new(db, REQUEST(SQL("SELECT 1")));
	CHECK(mgc_query_send(query) == -1);
	CHECK_TEXT(mgc_query_run(query)->outcome.code, "CLOSED");
	mgc_query_free(query);
	waited = closed;
	CHECK(kill(daemon, SIGCONT) == 0 && pthread_join(closer, NULL) == 0 && !waited);
}

static struct mgc_outcome
given_up(struct mgc_db *db, const char *sql)
{
	struct mgc_query *query = mgc_query_new(db, REQUEST(SQL(sql)));
	struct mgc_outcome outcome;

	CHECK(!mgc_query_wanted(query, &outcome));
	CHECK(outcome.kind == MGC_USAGE && outcome.receipt.committed == MGC_COMMITTED_UNKNOWN);
	CHECK(mgc_query_run(query)->outcome.kind == MGC_OK && mgc_query_wanted(query, &outcome));
	mgc_query_interrupt(query);
	CHECK(!mgc_query_wanted(query, &outcome));
	mgc_query_free(query);
	return outcome;
}

void
test_wanted(struct mgc_db *db)
{
	struct mgc_outcome outcome = given_up(db, "CREATE TABLE t (n)");
	struct mgc_db *session;

	CHECK_TEXT(outcome.code, "QUERY_CANCELLED_AFTER_COMMIT");
	CHECK(outcome.receipt.committed == MGC_COMMITTED_YES);
	outcome = given_up(db, "SELECT 1");
	CHECK_TEXT(outcome.message, "the query was cancelled; nothing was committed");
	CHECK((session = mgc_session(db, &outcome)) != NULL);
	outcome = given_up(session, "BEGIN;" INSERT);
	CHECK(outcome.receipt.committed == MGC_COMMITTED_NO);
	CHECK(mgc_transaction_state(session) == MGC_TRANSACTION_FAILED);
	expect(MGC_TRANSACTION_ABORTED, session, REQUEST(SQL("COMMIT")));
	expect(MGC_OK, session, REQUEST(SQL("ROLLBACK")));
	CHECK(scalar(session, "SELECT count(*) FROM t") == 0);

	/* The server does not say what a script that it stopped has left open. */
	if (expect(MGC_TIMEOUT, session, REQUEST(SQL("BEGIN;" ENDLESS), .timeout_ms = 100))
		->outcome.receipt.completed_statements > 0)
		CHECK(mgc_transaction_state(session) == MGC_TRANSACTION_UNKNOWN);
	forget_result();
	mgc_free(session);
}

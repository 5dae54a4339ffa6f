/* Threads, signals and forks. */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/clients/api/api.h"

#define THREADS 6
#define ROUNDS 15

static void
in_threads(void *(*work)(void *), void *arg)
{
	pthread_t threads[THREADS];

	for (size_t i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, work, arg) == 0);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static atomic_int serial, commits;

static void *
insert_and_echo(void *db)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct mgc_value mine = { MGC_INTEGER, .integer = ++serial };
		const struct mgc_result *result = expect(MGC_OK, db,
		    REQUEST(.statement = {
				"INSERT INTO t VALUES (?) RETURNING n", 0, &mine, NULL, 1 }));

		CHECK(result->tables->values->integer == mine.integer);
	}
	forget_result();
	return NULL;
}

void
test_threads(struct mgc_db *db)
{
	expect(MGC_OK, db, REQUEST(SQL("CREATE TABLE t (n)")));
	in_threads(insert_and_echo, db);
	CHECK(scalar(db, "SELECT count(DISTINCT n) FROM t") == (int64_t)THREADS * ROUNDS);
}

static void *
run_query(void *query)
{
	return (void *)mgc_query_run(query);
}

void
test_close_while_running(struct mgc_db *other)
{
	struct mgc_outcome outcome;
	struct mgc_db *db = open_target(), *session = mgc_session(db, &outcome);
	struct mgc_query *queries[] = { mgc_query_new(db, REQUEST(SQL(ENDLESS))),
		mgc_query_new(session, REQUEST(SQL(ENDLESS))),
		mgc_query_new(db, REQUEST(SQL("SELECT 1"))) };
	pthread_t thread;

	expect(
	    MGC_OK, session, REQUEST(SQL("CREATE TABLE t (n); BEGIN; INSERT INTO t VALUES (1)")));
	CHECK(pthread_create(&thread, NULL, run_query, queries[0]) == 0);
	mgc_query_start(queries[1]);
	await_state(queries[0], "executing");
	await_state(queries[1], "executing");
	mgc_free(db);
	for (size_t i = 0; i < 2; i++) {
		const struct mgc_result *result = mgc_query_wait(queries[i], 0);

		CHECK(result != NULL);
		CHECK_KIND(&result->outcome, MGC_CANCELLED);
		CHECK(result->outcome.receipt.committed == MGC_COMMITTED_NO);
	}
	pthread_join(thread, NULL);
	CHECK_TEXT(mgc_query_run(queries[2])->outcome.code, "CLOSED");
	CHECK_TEXT(expect(MGC_USAGE, session, REQUEST(SQL("COMMIT")))->outcome.code, "CLOSED");
	mgc_free(session);
	for (size_t i = 0; i < 3; i++)
		mgc_query_free(queries[i]);
	CHECK(scalar(other, "INSERT INTO t VALUES (2); SELECT sum(n) FROM t") == 2);
}

/* Writes until the handle is closed, and closes it at some point itself. */
static void *
insert_until_closed(void *db)
{
	for (bool open = true; open;) {
		struct mgc_query *query =
		    mgc_query_new(db, REQUEST(SQL("INSERT INTO t VALUES (1)")));
		const struct mgc_outcome *outcome = &mgc_query_run(query)->outcome;

		CHECK(outcome->receipt.committed != MGC_COMMITTED_UNKNOWN);
		commits += outcome->receipt.committed == MGC_COMMITTED_YES;
		open = outcome->kind == MGC_OK;
		CHECK_THAT(open || outcome->kind == MGC_CANCELLED || outcome->kind == MGC_USAGE,
		    "%s", outcome->message);
		mgc_query_free(query);
		if (--serial <= 0)
			mgc_close(db);
	}
	return NULL;
}

void
test_close_race(struct mgc_db *other)
{
	expect(MGC_OK, other, REQUEST(SQL("CREATE TABLE t (n)")));
	for (int round = 1; round <= ROUNDS; round++) {
		struct mgc_db *db = open_target();

		serial = round;
		in_threads(insert_until_closed, db);
		mgc_free(db);
	}
	CHECK(commits >= ROUNDS && scalar(other, "SELECT count(*) FROM t") == commits);
}

static void
post(void *semaphore)
{
	sem_post(semaphore);
}

void
test_waiting(struct mgc_db *db)
{
	sem_t done;
	struct mgc_request endless = { SQL(ENDLESS), .done = post, .arg = &done };
	struct mgc_query *query = mgc_query_new(db, &endless);
	struct pollfd ready = { .fd = mgc_query_fd(query), .events = POLLIN };
	struct mgc_outcome answer;
	char id[MGC_ID_SIZE];

	sem_init(&done, 0, 0);
	mgc_query_start(query);
	await_state(query, "executing");
	CHECK(poll(&ready, 1, 0) == 0 && mgc_query_wait(query, 0) == NULL);
	CHECK(mgc_query_cancel(query, &answer));
	CHECK_TEXT(answer.receipt.cancel_outcome, "accepted");
	CHECK(poll(&ready, 1, -1) == 1 && sem_wait(&done) == 0);
	CHECK_TEXT(mgc_query_wait(query, 0)->outcome.receipt.cancellation_reason, "client_request");
	CHECK(mgc_query_cancel(query, &answer));
	CHECK_TEXT(answer.receipt.cancel_outcome, "already_finished");
	mgc_query_free(query);

	/* Cancelled first, it is never sent. */
	query = mgc_query_new(db, &endless);
	CHECK(mgc_query_cancel(query, &answer));
	CHECK_TEXT(answer.receipt.cancel_outcome, "pre_cancelled");
	CHECK_KIND(&mgc_query_run(query)->outcome, MGC_CANCELLED);
	CHECK(
	    !mgc_query_status(query, &answer) && answer.receipt.committed == MGC_COMMITTED_UNKNOWN);
	CHECK_TEXT(answer.code, "QUERY_NOT_FOUND");
	mgc_query_free(query);

	/* Freed while it runs, it is stopped. */
	mgc_query_start(query = mgc_query_new(db, &endless));
	await_state(query, "executing");
	CHECK(mgc_id_parse(mgc_query_id(query), id));
	mgc_query_free(query);
	CHECK(sem_wait(&done) == 0 && mgc_status(db, id, &answer));
	CHECK_TEXT(answer.code, "QUERY_CANCELLED");
}

static struct mgc_query *_Atomic victim;

static void
on_alarm(int signal)
{
	(void)signal;
	mgc_query_interrupt(victim);
}

void
test_signal(struct mgc_db *db)
{
	victim = mgc_query_new(db, REQUEST(SQL(ENDLESS)));
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 30000 }, NULL);
	CHECK_KIND(&mgc_query_run(victim)->outcome, MGC_CANCELLED);
	mgc_query_free(victim);
}

void
test_fork(struct mgc_db *db)
{
	struct mgc_outcome outcome;
	struct mgc_db *session = mgc_session(db, &outcome);
	struct mgc_query *running = mgc_query_new(db, REQUEST(SQL(ENDLESS)));
	int status;
	pid_t child;

	expect(MGC_OK, session, REQUEST(SQL("CREATE TEMP TABLE mine AS SELECT 7 AS n")));
	CHECK(mgc_query_send(running) != -1);
	await_state(running, "executing");
	if ((child = fork()) == 0) {
		mgc_query_free(running);
		CHECK_TEXT(expect(MGC_USAGE, db, REQUEST(SQL("SELECT 1")))->outcome.code, "CLOSED");
		mgc_free(session);
		mgc_free(db);
		db = open_target();
		CHECK(scalar(db, "SELECT 2") == 2);
		mgc_free(db);
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
	CHECK(scalar(session, "SELECT n FROM mine") == 7);
	await_state(running, "executing");
	mgc_query_free(running);
	mgc_free(session);
}

/* Writes once for each line of input, so that the daemon can be replaced in between. */
void
test_survive(struct mgc_db *db)
{
	expect(MGC_OK, db, REQUEST(SQL("CREATE TABLE t (n)")));
	do {
		printf("%d\n", (int)scalar(db, "INSERT INTO t VALUES (1); SELECT count(*) FROM t"));
		fflush(stdout);
	} while (getchar() == '\n');
}

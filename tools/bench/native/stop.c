/* stop mudguard|postgres cancel|deadline COUNT PORT SQL: how long an endless query takes to stop.
 * "cancel" times from sending the cancel, on a second kept connection, until the query's error
 * arrives. "deadline" times from sending the query until its error arrives, less the timeout.
 * Credentials come from MG_TOKEN, or from libpq's variables. The SQL needs no JSON escapes. */
#include <err.h>
#include <postgresql/libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/bench/native/http.h"
#include "tools/bench/native/measure.h"

#define RUN_MS 20 /* long enough for the query to be in its loop */
#define BACKSTOP_MS 30000
#define REST_US 3000
#define JITTER_US 4000 /* so that no sample is in step with the scheduler's tick */
#define TEXT_SIZE 2048
#define QUERY_CANCELED "57014"

struct server {
	void (*connect)(const char *port);
	void (*start)(const char *sql);
	void (*send_cancel)(void);
	void (*await_error)(void);
	void (*settle)(void); /* reads what is left on both connections */
};

static bool deadline; /* or else cancel */

static struct http query_http, control_http;
static char query_id[33];

static void
post(struct http *http, const char *path, const char *body)
{
	char request[2 * TEXT_SIZE];
	const char *token = getenv("MG_TOKEN");
	int length = snprintf(request, sizeof request,
	    "POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %.256s\r\n"
	    "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
	    path, token != NULL ? token : "", strlen(body), body);

	http_send(http, request, (size_t)length);
}

static void
await_answer(struct http *http, int status, const char *text)
{
	while (!http_receive(http))
		continue;
	http_expect(http, status, text);
}

static void
mudguard_connect(const char *port)
{
	http_connect(&query_http, (int)parse_number(port));
	http_connect(&control_http, (int)parse_number(port));
}

static void
mudguard_start(const char *sql)
{
	char body[TEXT_SIZE];

	snprintf(query_id, sizeof query_id, "%032llx", (unsigned long long)mg_now_ns());
	snprintf(body, sizeof body, "{\"sql\":\"%s\",\"query_id\":\"%s\",\"timeout_ms\":%d}", sql,
	    query_id, deadline ? RUN_MS : BACKSTOP_MS);
	post(&query_http, "/sql", body);
}

static void
mudguard_send_cancel(void)
{
	char path[TEXT_SIZE];

	snprintf(path, sizeof path, "/queries/%s/cancel", query_id);
	post(&control_http, path, "");
}

static void
mudguard_await_error(void)
{
	await_answer(
	    &query_http, deadline ? 504 : 499, deadline ? "DEADLINE_EXCEEDED" : "QUERY_CANCELLED");
}

static void
mudguard_settle(void)
{
	if (!deadline)
		await_answer(&control_http, 202, "\"accepted\"");
}

static PGconn *query_pg, *control_pg;

static PGconn *
postgres_open(const char *port, int timeout_ms)
{
	char options[TEXT_SIZE];
	PGconn *connection;

	snprintf(options, sizeof options, "-c statement_timeout=%d", timeout_ms);
	connection = PQsetdb("127.0.0.1", port, options, NULL, NULL);
	if (PQstatus(connection) != CONNECTION_OK)
		errx(EXIT_FAILURE, "%s", PQerrorMessage(connection));
	return connection;
}

static void
postgres_send(PGconn *connection, const char *sql)
{
	if (!PQsendQuery(connection, sql))
		errx(EXIT_FAILURE, "%s", PQerrorMessage(connection));
}

static void
postgres_discard_results(PGconn *connection)
{
	for (PGresult *result; (result = PQgetResult(connection)) != NULL;)
		PQclear(result);
}

static void
postgres_connect(const char *port)
{
	query_pg = postgres_open(port, deadline ? RUN_MS : BACKSTOP_MS);
	control_pg = postgres_open(port, 0);
}

static void
postgres_start(const char *sql)
{
	postgres_send(query_pg, sql);
}

static void
postgres_send_cancel(void)
{
	char sql[TEXT_SIZE];

	snprintf(sql, sizeof sql, "SELECT pg_cancel_backend(%d)", PQbackendPID(query_pg));
	postgres_send(control_pg, sql);
}

static void
postgres_await_error(void)
{
	PGresult *result = PQgetResult(query_pg);
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	if (state == NULL || strcmp(state, QUERY_CANCELED) != 0 ||
	    (strstr(PQerrorMessage(query_pg), "timeout") != NULL) != deadline)
		errx(EXIT_FAILURE, "the query ended in another way: %s", PQerrorMessage(query_pg));
	PQclear(result);
}

static void
postgres_settle(void)
{
	postgres_discard_results(query_pg);
	postgres_discard_results(control_pg);
}

static const struct server mudguard = { mudguard_connect, mudguard_start, mudguard_send_cancel,
	mudguard_await_error, mudguard_settle };
static const struct server postgres = { postgres_connect, postgres_start, postgres_send_cancel,
	postgres_await_error, postgres_settle };

static int64_t
time_one(const struct server *server, const char *sql)
{
	int64_t due_ns = mg_now_ns() + RUN_MS * MG_NS_PER_MS, late_ns;

	server->start(sql);
	if (!deadline) {
		usleep((useconds_t)(RUN_MS * 1000L + lrand48() % JITTER_US));
		due_ns = mg_now_ns();
		server->send_cancel();
	}
	server->await_error();
	late_ns = mg_now_ns() - due_ns;
	server->settle();
	usleep((useconds_t)(REST_US + lrand48() % JITTER_US));
	return late_ns;
}

int
main(int argc, char **argv)
{
	int64_t start_ns = mg_now_ns();
	struct samples samples = { 0 };
	const struct server *server;

	if (argc != 6)
		errx(2, "usage: stop mudguard|postgres cancel|deadline COUNT PORT SQL");
	server = strcmp(argv[1], "postgres") == 0 ? &postgres : &mudguard;
	deadline = strcmp(argv[2], "deadline") == 0;
	server->connect(argv[4]);
	for (long left = (long)parse_number(argv[3]); left > 0; left--)
		samples_add(&samples, time_one(server, argv[5]));
	samples_report(&samples, mg_now_ns() - start_ns);
	return EXIT_SUCCESS;
}

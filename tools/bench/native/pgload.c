/* pgload CLIENTS SECONDS MIX DATABASE READ WRITE: as load, for PostgreSQL, which the environment
 * names. pgbench cannot choose a database for each query. A connection belongs to one database, so
 * each has a pool of them, as in an application. One for each is made before the clock starts. */
#include <err.h>
#include <postgresql/libpq-fe.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "tools/bench/native/measure.h"
#include "tools/bench/native/mix.h"

#define MAX_EVENTS 64
#define TEXT_SIZE 512
#define PATIENCE_MS 60000

struct connection {
	PGconn *pg;
	struct connection *next, **pool;
	struct pick pick;
	int64_t sent_ns;
};

struct plan {
	struct mix mix;
	const char *database, *read, *write;
	size_t databases;
	struct connection **idle; /* for each database */
	int poller;
};

static void
put_back(struct connection *connection)
{
	connection->next = *connection->pool;
	*connection->pool = connection;
}

static void
connect_to(const struct plan *plan, size_t database)
{
	struct connection *connection = calloc(1, sizeof *connection);
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = connection };
	char name[TEXT_SIZE];

	if (connection == NULL)
		err(EXIT_FAILURE, "connection");
	mix_fill(name, sizeof name, plan->database, (struct pick){ .tenant = database });
	connection->pg = PQsetdbLogin(NULL, NULL, NULL, NULL, name, NULL, NULL);
	if (PQstatus(connection->pg) != CONNECTION_OK)
		errx(EXIT_FAILURE, "%s", PQerrorMessage(connection->pg));
	if (epoll_ctl(plan->poller, EPOLL_CTL_ADD, PQsocket(connection->pg), &event) == -1)
		err(EXIT_FAILURE, "epoll");
	connection->pool = &plan->idle[database];
	put_back(connection);
}

static void
send_next(const struct plan *plan)
{
	struct pick pick = mix_pick(&plan->mix);
	size_t database = pick.tenant % plan->databases;
	struct connection *connection;
	char sql[TEXT_SIZE];

	if (plan->idle[database] == NULL)
		connect_to(plan, database);
	connection = plan->idle[database];
	plan->idle[database] = connection->next;
	mix_fill(sql, sizeof sql, pick.writes ? plan->write : plan->read, pick);
	connection->pick = pick;
	connection->sent_ns = mg_now_ns();
	if (!PQsendQuery(connection->pg, sql))
		errx(EXIT_FAILURE, "%s", PQerrorMessage(connection->pg));
}

static bool
is_right(PGresult *result, struct pick pick)
{
	if (pick.writes)
		return strcmp(PQcmdTuples(result), "1") == 0;
	return PQntuples(result) == 1 &&
	    strtol(PQgetvalue(result, 0, 0), NULL, 10) == pick.key + VALUE_OFFSET;
}

/* Returns whether the answer is now whole. */
static bool
receive(const struct connection *connection)
{
	if (!PQconsumeInput(connection->pg))
		errx(EXIT_FAILURE, "%s", PQerrorMessage(connection->pg));
	while (!PQisBusy(connection->pg)) {
		PGresult *result = PQgetResult(connection->pg);

		if (result == NULL)
			return true;
		if (!is_right(result, connection->pick))
			errx(EXIT_FAILURE, "a wrong answer: %s", PQresultErrorMessage(result));
		PQclear(result);
	}
	return false;
}

static void
run(const struct plan *plan, size_t waiting, int64_t end_ns, struct samples *samples)
{
	struct epoll_event events[MAX_EVENTS];

	while (waiting > 0) {
		int ready = epoll_wait(plan->poller, events, MAX_EVENTS, PATIENCE_MS);

		if (ready <= 0)
			errx(EXIT_FAILURE, "the server stopped answering");
		for (int i = 0; i < ready; i++) {
			struct connection *connection = events[i].data.ptr;
			int64_t now_ns;

			if (!receive(connection))
				continue;
			now_ns = mg_now_ns();
			samples_add(samples, now_ns - connection->sent_ns);
			put_back(connection);
			if (now_ns < end_ns)
				send_next(plan);
			else
				waiting--;
		}
	}
}

int
main(int argc, char **argv)
{
	static struct plan plan;
	struct samples samples = { 0 };
	size_t clients;
	int64_t start_ns;

	if (argc != 7)
		errx(2, "usage: pgload CLIENTS SECONDS MIX DATABASE READ WRITE");
	clients = (size_t)parse_number(argv[1]);
	plan = (struct plan){ mix_parse(argv[3]), argv[4], argv[5], argv[6],
		.poller = epoll_create1(0) };
	plan.databases = strstr(plan.database, TENANT_MARK) != NULL ? plan.mix.tenants : 1;
	plan.idle = (struct connection **)calloc(plan.databases, sizeof(struct connection *));
	if (plan.idle == NULL)
		err(EXIT_FAILURE, "pools");
	for (size_t i = 0; i < plan.databases; i++)
		connect_to(&plan, i);
	start_ns = mg_now_ns();
	for (size_t i = 0; i < clients; i++)
		send_next(&plan);
	run(&plan, clients, start_ns + (int64_t)(parse_number(argv[2]) * MG_NS_PER_S), &samples);
	samples_report(&samples, mg_now_ns() - start_ns);
	return EXIT_SUCCESS;
}

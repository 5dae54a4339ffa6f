/* Queries that an event loop sends and finishes. */
#include <poll.h>

#include "tests/clients/api/api.h"

#define ATTEMPTS 100
#define LARGE_BYTES 40000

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

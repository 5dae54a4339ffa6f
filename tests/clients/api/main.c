/* api TEST TARGET: $MG_TOKEN and $CA_FILE apply. The test "open" only reports what opening did. */
#include "tests/clients/api/api.h"

#define PATIENCE_MS 30000

static const char *target;
static _Thread_local struct mgc_query *last;

static struct mgc_db *
try_open(struct mgc_outcome *outcome)
{
	return mgc_open(target,
	    &(struct mgc_options){ .token = getenv("MG_TOKEN"),
		.ca_file = getenv("CA_FILE"),
		.create = getenv("CREATE") != NULL,
		.no_start = getenv("NO_START") != NULL },
	    outcome);
}

struct mgc_db *
open_target(void)
{
	struct mgc_outcome outcome;
	struct mgc_db *db = try_open(&outcome);

	CHECK_KIND(&outcome, MGC_OK);
	return db;
}

void
forget_result(void)
{
	mgc_query_free(last);
	last = NULL;
}

const struct mgc_result *
expect(enum mgc_kind kind, struct mgc_db *db, const struct mgc_request *request)
{
	struct mgc_query *query = mgc_query_new(db, request);
	const struct mgc_result *result = mgc_query_run(query);

	forget_result();
	last = query;
	CHECK_THAT(result->outcome.kind == kind, "%s gave %s: %s",
	    request->statement.sql != NULL ? request->statement.sql : "a request",
	    result->outcome.code, result->outcome.message);
	return result;
}

int64_t
scalar(struct mgc_db *db, const char *sql)
{
	const struct mgc_table *table = expect(MGC_OK, db, REQUEST(SQL(sql)))->tables;

	CHECK(table->row_count == 1 && table->values->type == MGC_INTEGER);
	return table->values->integer;
}

void
await_state(struct mgc_query *query, const char *state)
{
	struct mgc_outcome status;

	for (int waited_ms = 0;
	     !mgc_query_status(query, &status) || strcmp(status.receipt.server_state, state) != 0;
	     waited_ms++)
		CHECK(waited_ms < PATIENCE_MS && mgc_query_wait(query, 1) == NULL);
}

static int
report_open(void)
{
	struct mgc_outcome outcome;
	struct mgc_db *db = try_open(&outcome);
	struct mgc_features features;

	if (db != NULL && mgc_capabilities(db, &features, &outcome))
		printf("created=%d answer=%d\n", mgc_created(db), (int)scalar(db, "SELECT 42"));
	else
		printf("%s: %s\n", outcome.code, outcome.message);
	forget_result();
	mgc_free(db);
	return outcome.kind != MGC_OK;
}

int
main(int argc, char **argv)
{
#define AS_ROW(name) { #name, test_##name },
	static const struct {
		const char *name;
		void (*run)(struct mgc_db *);
	} tests[] = { API_TESTS(AS_ROW) };
	struct mgc_db *db;
	size_t i = 0;

	CHECK(argc == 3);
	target = argv[2];
	if (strcmp(argv[1], "open") == 0)
		return report_open();
	while (strcmp(argv[1], tests[i].name) != 0)
		CHECK(++i < COUNT(tests));
	db = open_target();
	tests[i].run(db);
	forget_result();
	mgc_free(db);
	return 0;
}

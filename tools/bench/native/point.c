/* point TARGET TENANT COUNT: point queries through libmg, one after another on one thread. It is
 * the floor for the bindings. */
#include <err.h>

#include "tools/bench/native/measure.h"
#include "tools/libmg/mg.h"

#define WARM_UP 500

static int64_t
time_read(struct mgc_db *db)
{
	struct mgc_value key = { .type = MGC_INTEGER, .integer = random_key() };
	int64_t start_ns = mg_now_ns();
	struct mgc_query *query = mgc_query_new(db,
	    &(struct mgc_request){ .statement = { .sql = "SELECT v FROM items WHERE id = ?",
				       .params = &key,
				       .param_count = 1 } });
	const struct mgc_result *result = mgc_query_run(query);

	if (result->outcome.kind != MGC_OK)
		errx(1, "%s", result->outcome.message);
	if (result->tables->row_count != 1 ||
	    result->tables->values->integer != key.integer + VALUE_OFFSET)
		errx(1, "a wrong answer");
	mgc_query_free(query);
	return mg_now_ns() - start_ns;
}

int
main(int argc, char **argv)
{
	struct samples samples = { 0 };
	struct mgc_outcome outcome;
	struct mgc_db *db;
	int64_t start_ns;

	if (argc != 4)
		errx(2, "usage: point TARGET TENANT COUNT");
	if ((db = mgc_open(argv[1], &(struct mgc_options){ .tenant = argv[2] }, &outcome)) == NULL)
		errx(1, "%s", outcome.message);
	for (int i = 0; i < WARM_UP; i++)
		time_read(db);
	start_ns = mg_now_ns();
	for (long left = (long)parse_number(argv[3]); left > 0; left--)
		samples_add(&samples, time_read(db));
	samples_report(&samples, mg_now_ns() - start_ns);
	mgc_free(db);
	return 0;
}

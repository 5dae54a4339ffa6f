/* tests/clients/api/api.h: tests of libmg against a real mgd. Each gets an open handle. */
#pragma once
#include "tests/clients/check.h"
#include "tools/libmg/mg.h"

#define ENDLESS \
	"WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c"
#define ROWS(limit) \
	"WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT " #limit \
	") SELECT n, 'row ' || n FROM c"
#define REQUEST(...) (&(struct mgc_request){ __VA_ARGS__ })
#define SQL(text) .statement.sql = (text)
#define CHECK_KIND(outcome, expected) \
	CHECK_THAT((outcome)->kind == (expected), "%s %s: %s", mgc_kind_name((outcome)->kind), \
	    (outcome)->code, (outcome)->message)

#define API_TESTS(X) \
	X(threads) \
	X(close_while_running) \
	X(close_race) \
	X(waiting) \
	X(event_loop) \
	X(loop_unsent) \
	X(loop_lost) \
	X(loop_daemon) \
	X(loop_race) \
	X(transactions) \
	X(ids) \
	X(wanted) \
	X(signal) \
	X(fork) \
	X(conversion) \
	X(streams) \
	X(batch) \
	X(prepared) \
	X(schema) \
	X(formats) \
	X(bad_requests) \
	X(transfers) \
	X(handles) \
	X(survive)

#define AS_DECLARATION(name) void test_##name(struct mgc_db *);
API_TESTS(AS_DECLARATION)

/* Another handle on the test's target. */
struct mgc_db *open_target(void);
/* Runs a request that must end with this kind. The result lasts until this thread's next. */
const struct mgc_result *expect(enum mgc_kind, struct mgc_db *, const struct mgc_request *);
/* Frees this thread's last result. */
void forget_result(void);
/* The first value of a query that must succeed. */
int64_t scalar(struct mgc_db *, const char *sql);
void await_state(struct mgc_query *, const char *state);

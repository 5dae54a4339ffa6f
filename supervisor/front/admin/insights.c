/* /admin/insights: tenants' statements by cost. */
#include <bsd/string.h>
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/count.h"
#include "supervisor/engine/insight/collect.h"
#include "supervisor/engine/insight/table.h"
#include "supervisor/front/admin/listing.h"
#include "supervisor/front/admin/watch.h"

#define MOST_ROWS 1000

/* A copy, with the calls that are running counted in. Its texts are lent, until own_texts(). */
struct row {
	struct insight insight;
	uint64_t key; /* to sort by */
	int running;
	char tenant[MG_NAME_SIZE];
};

enum order {
	BY_TOTAL,
	BY_MEAN,
	BY_MAX,
	BY_CALLS,
	BY_READ,
	BY_WRITTEN
};
static const char *const orders[] = { "total", "mean", "max", "calls", "read", "written" };

static uint64_t
mean_ns(const struct mg_cost *cost)
{
	return cost->ns / MAX(cost->calls, 1);
}

static uint64_t
key_of(const struct insight *insight, enum order order)
{
	const struct mg_cost *cost = &insight->cost;
	const uint64_t keys[] = { cost->ns, mean_ns(cost), cost->max_ns, cost->calls,
		cost->rows_read, cost->rows_written };

	return keys[order];
}

static int
by_key(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return (a->key < b->key) - (a->key > b->key);
}

static json_t *
json_ms(uint64_t ns)
{
	uint64_t us = ns / MG_NS_PER_US;

	return json_real((double)us / 1000);
}

/* The lines as one text, or null if there are none. */
static json_t *
json_lines(char *lines)
{
	size_t length = lines != NULL ? strlen(lines) : 0;

	if (length == 0)
		return json_null();
	if (lines[length - 1] == '\n')
		lines[length - 1] = '\0';
	return mg_json_text(lines);
}

static json_t *
json_each_line(char *lines)
{
	json_t *array = json_array();

	for (const char *line; (line = strsep(&lines, "\n")) != NULL;)
		if (*line != '\0')
			array = json_appended(array, mg_json_text(line));
	return array;
}

static json_t *
describe(const void *arg)
{
	const struct row *row = arg;
	const struct insight *insight = &row->insight;
	const struct mg_cost *cost = &insight->cost;

	return json_pack("{ss so so so si so so so so so so so so so sI so sb so}", //
	    "tenant", row->tenant, //
	    "fingerprint", json_fingerprint(cost->fingerprint), //
	    "sql", insight->sql != NULL ? mg_json_text(insight->sql) : json_null(), //
	    "calls", json_count(cost->calls), //
	    "running", row->running, //
	    "errors", json_count(cost->errors), //
	    "stopped", json_count(insight->stopped), //
	    "total_ms", json_ms(cost->ns), //
	    "mean_ms", json_ms(mean_ns(cost)), //
	    "max_ms", json_ms(cost->max_ns), //
	    "turn_wait_ms", json_ms(MIN(insight->turn_wait_ns, cost->ns)), //
	    "rows_read", json_count(cost->rows_read), //
	    "rows_written", json_count(cost->rows_written), //
	    "rows_returned", json_count(cost->rows), //
	    "last_call_ms",
	    (json_int_t)(mg_unix_ms() - (mg_now_ns() - insight->last_ns) / MG_NS_PER_MS), //
	    "plan", json_lines(insight->plan), //
	    "plan_outdated", insight->outdated, //
	    "suggested_indexes", json_each_line(insight->advice));
}

static void
release(void *row)
{
	free(((struct row *)row)->insight.sql);
}

static void
own_texts(struct insight *insight)
{
	const char *lent = insight->sql;

	if (lent == NULL || (insight->sql = malloc(insight->text_size)) == NULL) {
		insight->plan = insight->advice = NULL;
		return;
	}
	memcpy(insight->sql, lent, insight->text_size);
	insight->plan = insight->sql + (insight->plan - lent);
	insight->advice = insight->sql + (insight->advice - lent);
}

/* The costliest rows so far, and behind them those of the tenant that is being added. */
struct ranking {
	struct row *rows;
	size_t count, first_of_tenant, limit;
	uint64_t least; /* a key below this cannot be among them */
};

static void
add_running(void *arg, const struct mg_cost *claim)
{
	struct ranking *ranking = arg;

	for (size_t i = ranking->first_of_tenant; i < ranking->count; i++) {
		if (ranking->rows[i].insight.cost.fingerprint == claim->fingerprint) {
			insight_add(&ranking->rows[i].insight, claim);
			ranking->rows[i].running++;
		}
	}
}

static void
cut(struct ranking *ranking)
{
	qsort(ranking->rows, ranking->count, sizeof *ranking->rows, by_key);
	if (ranking->count > ranking->limit) {
		ranking->count = ranking->limit;
		ranking->least = ranking->rows[ranking->count - 1].key;
	}
}

static void
add_tenant(struct ranking *ranking, struct tenant *tenant, enum order order)
{
	size_t kept = ranking->first_of_tenant = ranking->count;
	const struct insight *insight;

	if (!tenant->settings.insights)
		insights_clear(tenant);
	insights_refresh(tenant);
	for (size_t place = 0; (insight = insights_at(tenant, place)) != NULL; place++)
		ranking->rows[ranking->count++] = (struct row){ .insight = *insight };
	collect_each_running(tenant, add_running, ranking);
	for (size_t i = kept; i < ranking->count; i++) {
		struct row *row = &ranking->rows[i];

		row->key = key_of(&row->insight, order);
		if (row->key < ranking->least || row->insight.cost.calls == 0)
			continue;
		strlcpy(row->tenant, tenant->name, sizeof row->tenant);
		ranking->rows[kept++] = *row;
	}
	if ((ranking->count = kept) > 2 * ranking->limit)
		cut(ranking);
}

static bool
read_order(struct request *request, enum order *order)
{
	const char *name = request_argument(request, "sort");

	for (size_t i = 0; i < MG_COUNT(orders); i++) {
		if (name == NULL || strcmp(name, orders[i]) == 0) {
			*order = (enum order)i;
			return true;
		}
	}
	reply_problem(request, 400, "sort must be total, mean, max, calls, read or written");
	return false;
}

static void
list(struct request *request)
{
	static const struct listing_type type = { sizeof(struct row), .describe = describe,
		.release = release };
	struct tenant *watched, *tenant = NULL;
	int64_t limit = MG_TALLY_KNOWN;
	struct mg_buffer rows = { 0 };
	struct ranking ranking = { 0 };
	enum order order;

	if (!request_watched(request, &watched) || !read_order(request, &order) ||
	    !request_number(request, "limit", 1, MOST_ROWS, &limit))
		return;
	ranking.limit = (size_t)limit;
	ranking.rows = (void *)mg_buffer_reserve(
	    &rows, (2 * ranking.limit + MG_TALLY_KNOWN) * sizeof(struct row));
	if (ranking.rows != NULL) {
		while ((tenant = watched_next(request, watched, tenant)) != NULL)
			add_tenant(&ranking, tenant, order);
		cut(&ranking);
		for (size_t i = 0; i < ranking.count; i++)
			own_texts(&ranking.rows[i].insight);
		rows.length = ranking.count * sizeof(struct row);
	}
	reply_header(request, "Cache-Control", "no-store");
	listing_reply(request, &type, &rows, (struct listing_order){ .compare = by_key }, SIZE_MAX);
}

static void
reset(struct request *request)
{
	struct tenant *watched, *tenant = NULL;

	if (!request_watched(request, &watched))
		return;
	while ((tenant = watched_next(request, watched, tenant)) != NULL)
		insights_clear(tenant);
	audit(
	    &request->caller, "insights-reset", "tenant=%s", watched != NULL ? watched->name : "*");
	reply_json(request, 200, json_pack("{sb}", "reset", true));
}

const struct route insight_routes[] = {
	{ "GET", "/admin/insights", ACCESS_TENANT_ADMIN, list,
	    .arguments = NAMES("tenant", "sort", "limit") },
	{ "DELETE", "/admin/insights", ACCESS_TENANT_ADMIN, reset, .arguments = NAMES("tenant") },
	{ 0 },
};

/* /admin/usage: what tenants used, hour by hour; and taking that along in a move. */
#include "supervisor/store/usage/usage.h"

#include <bsd/string.h>
#include <stdlib.h>
#include <time.h>

#include "protocol/api/json.h"
#include "supervisor/engine/insight/billing.h"
#include "supervisor/front/admin/listing.h"
#include "supervisor/front/admin/watch.h"

#define MOST_ROWS 10000
#define MOVE_PATH "/admin/tenants/{name}/move/usage"
#define MOVED_ROW "[I o I I I I I]"

struct asking {
	struct usage_request ask;
	struct request *request;
};

static json_t *
describe(const void *arg)
{
	const struct usage_row *row = arg;
	time_t seconds = row->hour_ms / 1000;
	char hour[64] = "";
	struct tm parts;

	if (gmtime_r(&seconds, &parts) != NULL)
		strftime(hour, sizeof hour, "%FT%TZ", &parts);
	return json_pack("{so so ss sI sI sI sI sf sI}", "tenant", mg_json_text(row->name), //
	    "tenant_id", mg_json_id(&row->tenant), //
	    "hour", hour, //
	    "hour_ms", (json_int_t)row->hour_ms, //
	    "queries", (json_int_t)row->queries, //
	    "rows_read", (json_int_t)row->rows_read, //
	    "rows_written", (json_int_t)row->rows_written, //
	    "cpu_ms", (double)row->cpu_us / 1000, //
	    "size_bytes", (json_int_t)row->size_bytes);
}

static json_t *
describe_moved(const void *arg)
{
	const struct usage_row *row = arg;

	return json_pack(MOVED_ROW, (json_int_t)row->hour_ms, mg_json_id(&row->node),
	    (json_int_t)row->queries, (json_int_t)row->rows_read, (json_int_t)row->rows_written,
	    (json_int_t)row->cpu_us, (json_int_t)row->size_bytes);
}

static bool
read_moved(json_t *item, struct usage_row *row)
{
	json_int_t hour, queries, read, written, cpu, size;
	json_t *node;

	if (json_unpack_ex(item, NULL, JSON_STRICT, MOVED_ROW, &hour, &node, &queries, &read,
		&written, &cpu, &size) == -1 ||
	    !json_is_string(node) ||
	    !mg_id_parse(json_string_value(node), json_string_length(node), &row->node))
		return false;
	row->hour_ms = hour;
	row->queries = queries;
	row->rows_read = read;
	row->rows_written = written;
	row->cpu_us = cpu;
	row->size_bytes = size;
	return (hour | queries | read | written | cpu | size) >= 0 && hour == usage_hour_of(hour);
}

static int
by_hour(const void *left, const void *right)
{
	const struct usage_row *a = left, *b = right;

	return a->hour_ms != b->hour_ms ? (a->hour_ms > b->hour_ms) - (a->hour_ms < b->hour_ms)
					: mg_id_compare(&a->tenant, &b->tenant);
}

static void
answered(struct usage_request *ask)
{
	static const struct listing_type listed = { sizeof(struct usage_row),
		.describe = describe };
	static const struct listing_type moved = { sizeof(struct usage_row),
		.describe = describe_moved };
	struct asking *asking = CONTAINER_OF(ask, struct asking, ask);

	if (ask->error.code != MG_OK) {
		reply_problem(asking->request, 503, "%s", ask->error.message);
		mg_buffer_free(&ask->rows);
	} else if (ask->action == USAGE_LIST || ask->action == USAGE_EXPORT) {
		listing_reply(asking->request, ask->action == USAGE_LIST ? &listed : &moved,
		    &ask->rows, (struct listing_order){ .compare = by_hour }, SIZE_MAX);
	} else {
		reply_json(asking->request, 200, json_object());
		mg_buffer_free(&ask->rows);
	}
	free(asking);
}

/* Takes over the rows. */
static void
submit(struct request *request, struct usage_request *ask)
{
	struct asking *asking = ask->rows.failed ? NULL : malloc(sizeof *asking);

	if (asking == NULL) {
		mg_buffer_free(&ask->rows);
		reply_json(request, 500, NULL);
		return;
	}
	*asking = (struct asking){ *ask, request };
	asking->ask.done = answered;
	usage_ask(billing_file(request->service->engine->billing), &asking->ask);
}

static struct usage_request
of_tenant(enum usage_action action, const struct tenant *tenant)
{
	struct usage_request ask = { action, .until_ms = INT64_MAX, .limit = MOST_ROWS };

	if (tenant != NULL) {
		ask.tenant = tenant->id;
		strlcpy(ask.name, tenant->name, sizeof ask.name);
	}
	return ask;
}

/* For a caller who reaches all tenants, a name also stands for dropped ones that had it. */
static void
list(struct request *request)
{
	const char *name = request_argument(request, "tenant"),
		   *after = request_argument(request, "after");
	bool by_name = name != NULL && mg_tenant_name_valid(name) && !request->tenant_in_path &&
	    principal_reaches_all(&request->caller);
	struct tenant *watched = NULL;
	struct usage_request ask;

	if (!by_name && !request_watched(request, &watched))
		return;
	ask = of_tenant(USAGE_LIST, watched);
	if (by_name)
		strlcpy(ask.name, name, sizeof ask.name);
	if (!request_number(request, "since", 0, INT64_MAX, &ask.since_ms) ||
	    !request_number(request, "until", 0, INT64_MAX, &ask.until_ms) ||
	    !request_number(request, "limit", 1, MOST_ROWS, &ask.limit))
		return;
	ask.since_ms = usage_hour_of(ask.since_ms);
	if (after != NULL && !mg_id_parse(after, strlen(after), &ask.after))
		reply_problem(request, 400, "after must be a tenant_id, which is 32 hex digits");
	else
		submit(request, &ask);
}

static void export(struct request *request)
{
	struct tenant *tenant = request_named_tenant(request);
	struct usage_request ask = of_tenant(USAGE_EXPORT, tenant);

	if (tenant != NULL)
		submit(request, &ask);
}

static void
import(struct request *request)
{
	struct tenant *tenant = request_named_tenant(request);
	json_auto_t *body = tenant != NULL ? request_json(request) : NULL;
	json_t *items = mg_json_get(body, "rows"), *item;
	struct usage_request ask = of_tenant(USAGE_IMPORT, tenant);
	struct usage_row row = { .tenant = ask.tenant };
	bool ok = json_is_array(items);
	size_t i;

	if (body == NULL)
		return;
	memcpy(row.name, ask.name, sizeof row.name);
	json_array_foreach(items, i, item)
		if ((ok = ok && read_moved(item, &row)))
			mg_buffer_add(&ask.rows, &row, sizeof row);
	if (ok) {
		submit(request, &ask);
	} else {
		mg_buffer_free(&ask.rows);
		reply_problem(
		    request, 400, "rows must be an array of rows as the other node gave them");
	}
}

static void
forget(struct request *request)
{
	struct tenant *tenant = request_named_tenant(request);
	struct usage_request ask = of_tenant(USAGE_FORGET, tenant);

	if (tenant == NULL)
		return;
	if (tenant_move_state(tenant) == MOVE_LEFT || tenant_move_state(tenant) == MOVE_MOVED)
		submit(request, &ask);
	else
		reply_problem(request, 409, "tenant \"%s\" has not left this node", tenant->name);
}

const struct route usage_routes[] = {
	{ "GET", "/admin/usage", ACCESS_MONITOR, list,
	    .arguments = NAMES("tenant", "since", "until", "after", "limit") },
	{ "GET", MOVE_PATH, ACCESS_SERVER_ADMIN, .handle = export },
	{ "POST", MOVE_PATH, ACCESS_SERVER_ADMIN, import, .keys = NAMES("rows") },
	{ "DELETE", MOVE_PATH, ACCESS_SERVER_ADMIN, .handle = forget },
	{ 0 },
};

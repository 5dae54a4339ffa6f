/* Listing and showing tenants. */
#include <stdlib.h>

#include "protocol/api/json.h"
#include "shm/clock.h"
#include "supervisor/front/admin/listing.h"
#include "supervisor/server.h"
#include "supervisor/service/tenants/admin.h"
#include "supervisor/service/tenants/figures.h"
#include "supervisor/store/catalog/change.h"
#include "supervisor/store/catalog/folder.h"
#include "supervisor/store/catalog/move.h"

struct showing {
	struct task task;
	struct request *request;
	struct tenant *tenant;
	struct figures row;
	char origin[ORIGIN_SIZE];
};

static json_t *
describe_identity(const char *name, const struct mg_id *id, const char *state)
{
	return json_pack("{s:s, s:o, s:s}", "name", name, "id", mg_json_id(id), "state", state);
}

/* Takes both references. */
static json_t *
merge(json_t *object, json_t *more)
{
	if (json_object_update_new(object, more) == 0)
		return object;
	json_decref(object);
	return NULL;
}

static json_t *
describe_row(const void *arg)
{
	const struct figures *row = arg;
	const struct usage *usage = &row->usage;

	return merge(describe_identity(row->name, &row->id, row->state),
	    json_pack("{s:I, s:I, s:i, s:i, s:i, s:{s:I, s:I, s:I, s:I, s:I}}", "size_bytes",
		(json_int_t)row->size_bytes, "wal_bytes", (json_int_t)row->wal_bytes, "running",
		row->running, "queued", row->queued, "sessions", row->sessions, "usage", "queries",
		(json_int_t)usage->queries, "errors", (json_int_t)usage->errors, "commits",
		(json_int_t)usage->commits, "rows", (json_int_t)usage->rows, "cpu_ms",
		(json_int_t)(row->cpu_ns / MG_NS_PER_MS)));
}

static json_t *
describe_settings(const struct tenant *tenant)
{
	return json_pack("{s:o, s:o}", "settings", settings_describe_tenant(&tenant->settings),
	    "overrides",
	    tenant->overrides != NULL ? json_incref(tenant->overrides) : json_object());
}

json_t *
admin_describe(const struct tenant *tenant)
{
	return merge(describe_identity(tenant->name, &tenant->id, tenant_state_name(tenant)),
	    describe_settings(tenant));
}

static int
by_name(const void *left, const void *right)
{
	return strcmp(((const struct figures *)left)->name, ((const struct figures *)right)->name);
}

static int
larger_first(int64_t a, int64_t b, const void *left, const void *right)
{
	if (a == b)
		return by_name(left, right);
	return a > b ? -1 : 1;
}

static int
by_size(const void *left, const void *right)
{
	const struct figures *a = left, *b = right;

	return larger_first(a->size_bytes, b->size_bytes, a, b);
}

/* What it is doing now, then what it has used. */
static int
by_load(const void *left, const void *right)
{
	const struct figures *a = left, *b = right;

	if (a->running + a->queued != b->running + b->queued)
		return larger_first(a->running + a->queued, b->running + b->queued, a, b);
	return larger_first(a->cpu_ns, b->cpu_ns, a, b);
}

static const struct {
	const char *name;
	int (*compare)(const void *, const void *);
} orders[] = { { "name", by_name }, { "size", by_size }, { "load", by_load } };

void
admin_list(struct request *request)
{
	static const struct listing_type type = { sizeof(struct figures), figures_measure,
		describe_row };
	const char *sort = request_argument(request, "sort");
	bool elsewhere = request_argument(request, "elsewhere") != NULL;
	bool all = principal_runs_server(&request->caller);
	struct server *server = request->server;
	struct mg_buffer rows = { 0 };
	struct tenant *tenant;
	size_t order = 0;

	while (sort != NULL && strcmp(sort, orders[order].name) != 0) {
		if (++order == sizeof orders / sizeof *orders) {
			reply_problem(request, 400, "sort must be name, size or load");
			return;
		}
	}
	tenant = all ? tenant_next(&server->engine, NULL)
		     : tenant_find_id(&server->engine, &request->caller.tenant);
	for (; tenant != NULL; tenant = all ? tenant_next(&server->engine, tenant) : NULL) {
		struct figures row = figures_copy(tenant);

		if (elsewhere || !!tenant_may(tenant, TENANT_MAY_DENY, NULL))
			mg_buffer_add(&rows, &row, sizeof row);
	}
	listing_reply(request, &type, &rows, orders[order].compare);
}

static void
measure_shown(struct task *task)
{
	struct showing *showing = CONTAINER_OF(task, struct showing, task);

	figures_measure(&showing->row);
	folder_read(folder_of(showing->row.name).text, ORIGIN_FILE, showing->origin,
	    sizeof showing->origin);
}

static void
reply_shown(struct task *task)
{
	struct showing *showing = CONTAINER_OF(task, struct showing, task);
	json_t *body = merge(describe_row(&showing->row), describe_settings(showing->tenant));

	if (showing->origin[0] != '\0' && principal_runs_server(&showing->request->caller))
		body = merge(body, json_pack("{s:o}", "origin", mg_json_text(showing->origin)));
	reply_json(showing->request, 200, body);
	tenant_unref(showing->tenant);
	free(showing);
}

void
admin_show(struct request *request, struct tenant *tenant)
{
	struct showing *showing = malloc(sizeof *showing);

	if (showing == NULL) {
		reply_json(request, 500, NULL);
		return;
	}
	*showing = (struct showing){ .task = { .work = measure_shown, .done = reply_shown },
		.request = request,
		.tenant = tenant_ref(tenant),
		.row = figures_copy(tenant) };
	catalog_sweep(request->server->catalog, &showing->task);
}

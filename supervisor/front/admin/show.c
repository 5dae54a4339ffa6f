#include "supervisor/front/admin/show.h"

#include "protocol/api/json.h"
#include "protocol/count.h"
#include "supervisor/front/admin/common.h"
#include "supervisor/front/admin/listing.h"
#include "supervisor/service/tenants/figures.h"

static json_t *
describe_identity(const char *name, const struct mg_id *id, const char *state)
{
	return json_pack("{s:s, s:o, s:s}", "name", name, "id", mg_json_id(id), "state", state);
}

static json_t *
describe_budgets(const struct figures *row)
{
	return json_pack("{s:I, s:I, s:I, s:I}", "weight", (json_int_t)row->weight, "cpu_percent",
	    (json_int_t)row->cpu_percent, "memory_bytes", (json_int_t)row->memory_bytes,
	    "disk_bytes", (json_int_t)row->disk_bytes);
}

static json_t *
describe_row(const void *arg)
{
	const struct figures *row = arg;
	const struct usage *usage = &row->usage;

	return json_merged(describe_identity(row->name, &row->id, row->state),
	    json_pack("{s:I, s:I, s:I, s:i, s:i, s:i, s:o, s:{s:I, s:I, s:I, s:I, s:I}}",
		"size_bytes", (json_int_t)row->size_bytes, "wal_bytes", (json_int_t)row->wal_bytes,
		"max_request_bytes", (json_int_t)row->max_request_bytes, "running", row->running,
		"queued", row->queued, "sessions", row->sessions, "budgets", describe_budgets(row),
		"usage", "queries", (json_int_t)usage->queries, "errors", (json_int_t)usage->errors,
		"commits", (json_int_t)usage->commits, "rows", (json_int_t)usage->rows, "cpu_ms",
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
describe_tenant(const struct tenant *tenant)
{
	return json_merged(describe_identity(tenant->name, &tenant->id, tenant_state_name(tenant)),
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

static int
by_memory(const void *left, const void *right)
{
	const struct figures *a = left, *b = right;

	return larger_first(a->memory_bytes, b->memory_bytes, a, b);
}

static int
by_disk(const void *left, const void *right)
{
	const struct figures *a = left, *b = right;

	return larger_first(a->disk_bytes, b->disk_bytes, a, b);
}

/* What it is doing now, then what it has used. */
static int
by_load(const void *left, const void *right)
{
	const struct figures *a = left, *b = right;

	if (a->running + a->queued != b->running + b->queued)
		return larger_first(a->running + a->queued, b->running + b->queued, a, b);
	if (a->cpu_percent != b->cpu_percent)
		return larger_first(a->cpu_percent, b->cpu_percent, a, b);
	return larger_first(a->cpu_ns, b->cpu_ns, a, b);
}

static const struct {
	const char *name;
	struct listing_order order;
} orders[] = { { "name", { .compare = by_name } }, { "size", { by_size, .needs_complete = true } },
	{ "load", { .compare = by_load } }, { "memory", { .compare = by_memory } },
	{ "disk", { by_disk, .needs_complete = true } } };

void
list_tenants(struct request *request)
{
	static const struct listing_type type = { sizeof(struct figures), figures_measure,
		.describe = describe_row };
	const char *sort = request_argument(request, "sort");
	struct mg_buffer rows = { 0 };
	struct tenant *tenant = NULL;
	int64_t limit = INT_MAX;
	size_t order = 0;
	bool elsewhere;

	while (sort != NULL && strcmp(sort, orders[order].name) != 0) {
		if (++order == MG_COUNT(orders)) {
			reply_problem(
			    request, 400, "sort must be name, size, load, memory or disk");
			return;
		}
	}
	if (!request_flag(request, "elsewhere", &elsewhere) ||
	    !request_number(request, "limit", 1, INT_MAX, &limit))
		return;
	while ((tenant = admin_next_tenant(request->service->admin, &request->caller, tenant)) !=
	    NULL) {
		struct figures row = figures_copy(tenant);

		if (elsewhere || tenant_may(tenant, TENANT_MAY_BE_LISTED, NULL))
			mg_buffer_add(&rows, &row, sizeof row);
	}
	listing_reply(request, &type, &rows, orders[order].order, (size_t)limit);
}

void
reply_shown(struct admin_job *job)
{
	if (job_succeeded(job))
		reply_json(job->arg, 200,
		    json_merged(
			json_merged(describe_row(job->figures), describe_settings(job->tenant)),
			json_incref(job->report)));
}

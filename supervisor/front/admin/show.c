#include "supervisor/front/admin/show.h"

#include <inttypes.h>

#include "protocol/api/json.h"
#include "protocol/count.h"
#include "protocol/system/datadir.h"
#include "supervisor/front/admin/common.h"
#include "supervisor/front/admin/listing.h"
#include "supervisor/service/archive/rebuild.h"
#include "supervisor/service/tenants/figures.h"
#include "supervisor/store/catalog/trash.h"

static json_t *
describe_identity(
    const char *name, const struct mg_id *id, const char *state, int64_t expires_at_ms)
{
	return json_pack("{s:s, s:o, s:s, s:o*}", "name", name, "id", mg_json_id(id), "state",
	    state, "expires_at_ms", expires_at_ms != 0 ? json_integer(expires_at_ms) : NULL);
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

	return json_merged(describe_identity(row->name, &row->id, row->state, row->expires_at_ms),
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
	return json_merged(describe_identity(tenant->name, &tenant->id, tenant_state_name(tenant),
			       tenant->expires_at_ms),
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
	bool elsewhere, expiring;

	while (sort != NULL && strcmp(sort, orders[order].name) != 0) {
		if (++order == MG_COUNT(orders)) {
			reply_problem(
			    request, 400, "sort must be name, size, load, memory or disk");
			return;
		}
	}
	if (!request_flag(request, "elsewhere", &elsewhere) ||
	    !request_flag(request, "expiring", &expiring) ||
	    !request_number(request, "limit", 1, INT_MAX, &limit))
		return;
	while ((tenant = admin_next_tenant(request->service->admin, &request->caller, tenant)) !=
	    NULL) {
		struct figures row = figures_copy(tenant);

		if (tenant->expires_at_ms != 0 && principal_reaches_all(&request->caller) &&
		    (!expiring || tenant_expired(tenant)))
			continue;
		if (elsewhere || tenant_may(tenant, TENANT_MAY_BE_LISTED, NULL))
			mg_buffer_add(&rows, &row, sizeof row);
	}
	listing_reply(request, &type, &rows, orders[order].order, (size_t)limit);
}

/* Each member is left out where it does not apply. */
static json_t *
describe_clones(const struct admin *admin, const struct tenant *tenant)
{
	const struct tenant *parent = tenant_parent(tenant);
	json_t *clones = NULL, *rebuild = NULL;
	int64_t done, total;

	for (struct tenant *clone = NULL; (clone = tenant_next_clone(tenant, clone)) != NULL;)
		clones =
		    json_appended(clones != NULL ? clones : json_array(), json_string(clone->name));
	if (rebuild_progress(admin, tenant, &done, &total))
		rebuild = json_pack(
		    "{s:I, s:I}", "done_bytes", (json_int_t)done, "total_bytes", (json_int_t)total);
	return json_pack("{s:s*, s:o*, s:o*}", "parent", parent != NULL ? parent->name : NULL,
	    "clones", clones, "rebuild", rebuild);
}

void
reply_shown(struct admin_job *job)
{
	json_t *answer;

	if (!job_succeeded(job))
		return;
	answer = json_merged(describe_row(job->figures), describe_settings(job->tenant));
	answer = json_merged(answer, describe_clones(job->admin, job->tenant));
	reply_json(job->arg, 200, json_merged(answer, json_incref(job->report)));
}

json_t *
with_warnings(const struct admin_job *job, json_t *answer)
{
	return json_merged(answer, json_pack("{s:O*}", "warnings", job->warnings));
}

json_t *
describe_kept(const struct admin_job *job)
{
	if (job->kept.text[0] == '\0')
		return json_pack(
		    "{s:s, s:n, s:n}", "name", job->tenant->name, "kept", "kept_until_ms");
	return json_pack("{s:s, s:s, s:I}", "name", job->tenant->name, "kept",
	    path_join(job->kept.text, MG_FILE_DATABASE).text, "kept_until_ms",
	    (json_int_t)mg_unix_ms() + TRASH_KEEP_MS);
}

static json_t *
describe_epoch(uint64_t epoch)
{
	return epoch != 0 && epoch <= MG_JSON_MAX_SAFE ? json_integer((json_int_t)epoch)
						       : json_null();
}

json_t *
describe_kept_epoch(const struct admin_job *job)
{
	uint64_t epoch = job->kept_epoch;

	return json_pack("{s:o, s:o}", "last_kept_epoch", describe_epoch(epoch),
	    "last_kept_epoch_text", epoch != 0 ? json_sprintf("%" PRIu64, epoch) : json_null());
}

void
reply_restored(struct admin_job *job)
{
	json_t *answer;

	if (!job_succeeded(job))
		return;
	answer = json_merged(describe_kept(job), describe_kept_epoch(job));
	answer =
	    json_merged(answer, json_pack("{s:o}", "undo_epoch", describe_epoch(job->undo_epoch)));
	reply_json(job->arg, 200, with_warnings(job, answer));
}

/* GET /metrics, as Prometheus text. */
#include <inttypes.h>
#include <stdlib.h>

#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/net/http.h"
#include "supervisor/net/listener.h"
#include "supervisor/process/pool.h"
#include "supervisor/service/archive/jobs.h"
#include "supervisor/service/cursor.h"
#include "supervisor/service/tenants/figures.h"
#include "supervisor/store/receipts/receipts.h"

#define PREFIX "mudguard_"

static void
family(struct mg_buffer *out, const char *name, const char *type, const char *help)
{
	mg_buffer_printf(
	    out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
}

static void
single(struct mg_buffer *out, const char *name, const char *type, const char *help, uint64_t value)
{
	family(out, name, type, help);
	mg_buffer_printf(out, PREFIX "%s %" PRIu64 "\n", name, value);
}

static void
labelled(struct mg_buffer *out, const char *name, const char *help, const char *label,
    const char *const *names, const uint64_t *values, size_t count)
{
	family(out, name, "counter", help);
	for (size_t i = 0; i < count; i++)
		mg_buffer_printf(
		    out, PREFIX "%s{%s=\"%s\"} %" PRIu64 "\n", name, label, names[i], values[i]);
}

static void
histogram(struct mg_buffer *out, const char *name, const char *help, const struct histogram *of)
{
	uint64_t below = 0;

	family(out, name, "histogram", help);
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		mg_buffer_printf(out, PREFIX "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
		    (double)histogram_bounds_us[i] / 1e6, below += of->buckets[i]);
	mg_buffer_printf(out,
	    PREFIX "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n" PREFIX "%s_sum %.6f\n" PREFIX
		   "%s_count %" PRIu64 "\n",
	    name, of->count, name, (double)of->sum_ns / 1e9, name, of->count);
}

static void
render_counters(const struct counters *metrics, struct mg_buffer *out)
{
	static const char *const winners[NWINNERS] = { "cancel", "commit" };
	static const char *const rejections[NREJECTIONS] = { "full", "draining", "id_conflict" };

#define AS_SERIES(name, help) single(out, #name "_total", "counter", help, metrics->name);
	COUNTERS(AS_SERIES)
	labelled(out, "sql_cancelled_total", "Queries that were stopped.", "reason",
	    mg_reason_names + 1, metrics->cancelled + 1, MG_NREASONS - 1);
	labelled(out, "sql_commit_cancel_races_total",
	    "Cancels of a write, by whether they came before the commit fence.", "winner", winners,
	    metrics->races, NWINNERS);
	labelled(out, "sql_registry_rejections_total", "Requests refused before registration.",
	    "reason", rejections, metrics->rejections, NREJECTIONS);
	histogram(out, "sql_query_duration_seconds", "From a query's arrival to its end.",
	    &metrics->query_duration);
	histogram(out, "sql_queue_duration_seconds", "The wait for a slot and a worker.",
	    &metrics->queue_duration);
	histogram(out, "sql_turn_wait_seconds",
	    "The wait for the write turn and the intent's sync.", &metrics->turn_wait);
	histogram(out, "sql_cancel_latency_seconds",
	    "From a cancel or deadline to the query's end.", &metrics->cancel_latency);
}

static void
gauge(struct mg_buffer *out, const char *name, const char *help, int64_t value)
{
	single(out, name, "gauge", help, (uint64_t)value);
}

static void
render_gauges(const struct request *request, struct mg_buffer *out)
{
	const struct service *service = request->service;
	struct registry_counts registry = registry_counts(service->engine->registry);
	const int64_t entries = (int64_t)registry.entries, size = sizeof(struct query_record);
	const int64_t pre_cancels = (int64_t)receipts_recent_pre_cancels(service->engine->receipts);
	const struct query_counts *all = queries_counts(service->engine->queries);
	struct pool_counts pool = pool_counts(service->engine->pool);

	gauge(out, "sql_active_queries", "Queries that hold a running slot.", all->running);
	gauge(out, "sql_queued_queries", "Queries waiting for a slot, their session or the turn.",
	    all->queued);
	gauge(out, "sql_unknown_outcomes", "Writes that the disk keeps from being settled.",
	    settle_unknown(service->engine));
	gauge(out, "sql_registry_entries", "Live and retained queries.", entries);
	gauge(out, "sql_registry_bytes", "Their memory.", entries * size);
	gauge(out, "sql_pre_cancel_entries", "Cancels of unknown ids, not yet in the history.",
	    pre_cancels);
	gauge(out, "sql_pre_cancel_bytes", "Their memory.",
	    pre_cancels * (int64_t)sizeof(struct receipt_record));
	gauge(out, "sessions", "Open sessions.", sessions_count(service->engine->sessions));
	gauge(
	    out, "retained_results", "Paged results being kept.", cursors_count(service->cursors));
	gauge(out, "workers", "Worker processes, spares included.", pool.workers);
	gauge(out, "spare_workers", "Workers waiting for a query.", pool.spares);
	gauge(out, "templates",
	    "Processes that keep a tenant's database open, to fork its workers.", pool.templates);
	gauge(out, "connections", "Open HTTP connections.", http_connections(request->http));
	gauge(out, "tenants", "Tenants.", tenants_count(service->engine));
	gauge(out, "draining", "1 while the server refuses SQL.",
	    service->engine->lifecycle >= LIFECYCLE_DRAINING);
}

static void
render_archive(struct engine *engine, struct mg_buffer *out)
{
	struct remote_state state = archive_remote_state(engine);
	const struct remote_figures *remote = &state.figures;

	family(out, "archive_lag_seconds", "gauge",
	    "The age of the oldest change that a remote archive lacks.");
	mg_buffer_printf(
	    out, PREFIX "archive_lag_seconds %.3f\n", (double)remote->log.lag_ms / 1e3);
	gauge(out, "archive_store_failing", "1 while its store takes no writes.",
	    remote->log.failing);
	gauge(out, "archive_unstored_tenants", "Tenants of which it has no copy yet.",
	    state.tenants.unstored);
	gauge(out, "archive_absent_tenants", "Tenants that are still to be fetched from it.",
	    state.tenants.absent);
	single(out, "archive_store_requests_total", "counter", "Requests to its store.",
	    remote->store.requests);
	single(out, "archive_store_failures_total", "counter", "Those that failed.",
	    remote->store.failures);
	single(out, "archive_log_bytes_total", "counter", "Bytes added to its log.",
	    remote->log.bytes);
	single(out, "archive_snapshot_failures_total", "counter",
	    "Failed attempts to shorten that log.", remote->snapshot_failures);
}

/* Name, type, help, value. */
#define TENANT_SERIES(X) \
	X(queries_total, "counter", "Queries ended.", tenant->usage.queries) \
	X(errors_total, "counter", "Queries that ended in any error.", tenant->usage.errors) \
	X(rows_total, "counter", "Rows returned.", tenant->usage.rows) \
	X(commits_total, "counter", "Statements that committed.", tenant->usage.commits) \
	X(cpu_seconds_total, "counter", "CPU time of its workers.", tenant->cpu_ns / 1e9) \
	X(memory_bytes, "gauge", "What it holds of max_total_memory.", tenant->memory_bytes) \
	X(disk_account_bytes, "gauge", "All its files and receipts.", tenant->disk_bytes) \
	X(disk_bytes, "gauge", "Its database and WAL.", tenant->size_bytes) \
	X(wal_bytes, "gauge", "Its WAL.", tenant->wal_bytes)

struct scrape {
	struct task task;
	struct request *request;
	struct mg_buffer text, tenants;
};

/* On a thread. A series at zero is left out, so that ten thousand idle tenants stay cheap to
 * scrape. Tenant names need no escaping. */
static void
render_tenants(struct task *task)
{
	struct scrape *scrape = CONTAINER_OF(task, struct scrape, task);
	struct figures *all = (struct figures *)scrape->tenants.data;
	size_t count = scrape->tenants.length / sizeof *all;

	for (size_t i = 0; i < count; i++)
		figures_measure(&all[i]);
#define AS_TENANT_SERIES(series, type, help, value) \
	family(&scrape->text, "tenant_" #series, type, help); \
	for (size_t i = 0; i < count; i++) { \
		const struct figures *tenant = &all[i]; \
		if ((value) > 0) \
			mg_buffer_printf(&scrape->text, \
			    PREFIX "tenant_" #series "{tenant=\"%s\"} %.15g\n", tenant->name, \
			    (double)(value)); \
	}
	TENANT_SERIES(AS_TENANT_SERIES)
}

static void
send_scrape(struct task *task)
{
	struct scrape *scrape = CONTAINER_OF(task, struct scrape, task);

	if (scrape->text.failed || scrape->tenants.failed)
		reply_json(scrape->request, 0, NULL);
	else
		reply_bytes(scrape->request, 200, "text/plain; version=0.0.4; charset=utf-8",
		    scrape->text.data, scrape->text.length);
	mg_buffer_free(&scrape->text);
	mg_buffer_free(&scrape->tenants);
	free(scrape);
}

static void
metrics_reply(struct request *request)
{
	struct scrape *scrape = calloc(1, sizeof *scrape);
	struct service *service = request->service;
	struct tenant *tenant = NULL;

	if (scrape == NULL) {
		reply_json(request, 0, NULL);
		return;
	}
	scrape->task =
	    (struct task){ .work = render_tenants, .done = send_scrape, .charged = true };
	scrape->request = request;
	render_counters(service->engine->counters, &scrape->text);
	render_gauges(request, &scrape->text);
	render_archive(service->engine, &scrape->text);
	while ((tenant = tenant_next(service->engine, tenant)) != NULL) {
		struct figures figures = figures_copy(tenant);

		mg_buffer_add(&scrape->tenants, &figures, sizeof figures);
	}
	offload_submit(service->engine->files, &scrape->task);
}

const struct route metrics_routes[] = {
	{ "GET", "/metrics", ACCESS_SERVER_MONITOR, .handle = metrics_reply },
	{ 0 },
};

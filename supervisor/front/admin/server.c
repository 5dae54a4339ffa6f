/* The routes that run the server as a whole. */
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/front/admin/common.h"
#include "supervisor/net/listener.h"
#include "supervisor/process/pool.h"
#include "supervisor/service/admin.h"
#include "supervisor/service/drain.h"

#define DEFAULT_DRAIN_MS 30000
#define MAX_DRAIN_MS 86400000

static const char *const lifecycles[] = { "opening", "open", "draining", "closed" };

static void
reply_drain(struct request *request, unsigned status)
{
	static const char *const details[] = { "starting", "serving",
		"waiting for commits, checkpoints and workers", "no tenant's database is open" };
	struct service *service = request->service;
	enum lifecycle now = service->engine->lifecycle;

	reply_json(request, status,
	    json_pack("{ss ss sb si si s{sb sb sI ss ss}}", "lifecycle", lifecycles[now],
		"storage_mode", "standalone", "accepting_sql", now < LIFECYCLE_DRAINING,
		"active_queries",
		queries_counts(service->engine->queries)->running +
		    queries_counts(service->engine->queries)->queued,
		"live_sessions", sessions_count(service->engine->sessions), "drain", "initiated",
		now >= LIFECYCLE_DRAINING, "completed", now == LIFECYCLE_CLOSED, "deadline_ms",
		(json_int_t)service->drain_deadline_ms, "lifecycle", lifecycles[now], "detail",
		details[now]));
}

struct draining {
	struct drain_waiter waiter;
	struct request *request;
};

static void
on_drained(struct drain_waiter *waiter)
{
	struct draining *draining = CONTAINER_OF(waiter, struct draining, waiter);
	struct request *request = draining->request;

	reply_drain(request, request->service->engine->lifecycle == LIFECYCLE_CLOSED ? 200 : 409);
	free(draining);
}

static void
post_drain(struct request *request)
{
	json_t *body = request_json(request), *given = mg_json_get(body, "drain_deadline_ms");
	json_int_t deadline_ms = given != NULL ? json_integer_value(given) : DEFAULT_DRAIN_MS;
	struct draining *draining;

	if (body == NULL)
		return;
	json_decref(body);
	if (deadline_ms <= 0 || deadline_ms > MAX_DRAIN_MS) {
		reply_problem(
		    request, 400, "\"drain_deadline_ms\" must be from 1 to %d", MAX_DRAIN_MS);
		return;
	}
	if ((draining = malloc(sizeof *draining)) == NULL) {
		reply_json(request, 0, NULL);
		return;
	}
	*draining = (struct draining){
		.waiter = { .done = on_drained,
		    .deadline_ns = mg_now_ns() + deadline_ms * MG_NS_PER_MS },
		.request = request,
	};
	audit(&request->caller, "drain", "deadline_ms=%lld", deadline_ms);
	request->service->drain_deadline_ms = deadline_ms;
	drain_begin(request->service->drain, 0, &draining->waiter);
}

static void
get_drain(struct request *request)
{
	reply_drain(request, 200);
}

static void
delete_drain(struct request *request)
{
	if (!drain_undo(request->service->drain)) {
		reply_problem(request, 409, "the server is stopping");
		return;
	}
	audit(&request->caller, "drain-undone", "lifecycle=open");
	reply_drain(request, 200);
}

static void
reply_reloaded(struct admin_job *job)
{
	struct request *request = job->arg;

	if (job_succeeded(job))
		reply_json(request, 200,
		    json_pack("{sb so}", "reloaded", true, "applied",
			config_describe(request->service->config)));
}

static void
post_reload(struct request *request)
{
	struct service *service = request->service;
	json_auto_t *overrides = request_json(request);
	struct admin_job *job;
	struct mg_error error;

	if (overrides == NULL)
		return;
	if (service->reload(service, overrides, &error)) {
		audit(&request->caller, "reloaded", "overrides=%zu", json_object_size(overrides));
		if ((job = request_job(request, NULL, reply_reloaded)) != NULL)
			admin_store_token(job);
	} else {
		reply_problem(request, 400, "%s", error.message);
	}
}

static void
get_status(struct request *request)
{
	struct service *service = request->service;
	struct pool_counts pool = pool_counts(service->engine->pool);

	reply_json(request, 200,
	    json_pack("{ss ss si ss sb ss? sI si si si si si si si sb so}", "version", MG_VERSION,
		"sqlite_version", sqlite3_libversion(), "pid", (int)getpid(), "lifecycle",
		lifecycles[service->engine->lifecycle], "embedded", service->embedded, "url",
		http_url(request->http)[0] != '\0' ? http_url(request->http) : NULL, "uptime_ms",
		(json_int_t)((mg_now_ns() - service->started_ns) / MG_NS_PER_MS), "tenants",
		tenants_count(service->engine), "running",
		queries_counts(service->engine->queries)->running, "queued",
		queries_counts(service->engine->queries)->queued, "sessions",
		sessions_count(service->engine->sessions), "workers", pool.workers, "spare_workers",
		pool.spares, "unknown_outcomes", settle_unknown(service->engine), "landlock",
		service->landlock, "settings", config_describe(service->config)));
}

const struct route server_routes[] = {
	{ "POST", "/admin/drain", ACCESS_SERVER_ADMIN, post_drain,
	    .keys = NAMES("drain_deadline_ms") },
	{ "GET", "/admin/drain", ACCESS_SERVER_MONITOR, .handle = get_drain },
	{ "DELETE", "/admin/drain", ACCESS_SERVER_ADMIN, .handle = delete_drain },
	{ "POST", "/admin/reload", ACCESS_SERVER_ADMIN, post_reload, .flags = ROUTE_ANY_KEYS },
	{ "GET", "/admin/status", ACCESS_SERVER_MONITOR, .handle = get_status },
	{ 0 },
};

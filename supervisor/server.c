#include "supervisor/server.h"

#include <inttypes.h>
#include <linux/landlock.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "supervisor/base/log.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/engine/insight/billing.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/engine/tenant/absent.h"
#include "supervisor/front/routes.h"
#include "supervisor/net/listener.h"
#include "supervisor/notify.h"
#include "supervisor/service/archive/rebuild.h"
#include "supervisor/service/credentials/auth.h"
#include "supervisor/service/cursor.h"
#include "supervisor/service/drain.h"
#include "supervisor/service/tenants/creation.h"
#include "supervisor/service/tenants/expiry.h"
#include "supervisor/service/tenants/jobs.h"
#include "supervisor/store/catalog/catalog.h"
#include "supervisor/store/receipts/receipts.h"
#include "supervisor/store/remote/remote.h"

/* How long the first callers wait for the last supervisor's writes to be settled, so that they get
 * final answers. After that, or while tenants are fetched, such a write shows as commit_critical
 * until it is. */
#define RECOVERY_WAIT_MS 2000

static bool
open_loop(struct engine *engine, struct mg_error *error)
{
	struct event_config *config = event_config_new();
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	if (config != NULL) {
		event_config_set_flag(config,
		    EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NOLOCK |
			EVENT_BASE_FLAG_IGNORE_ENV);
		engine->base = event_base_new_with_config(config);
		event_config_free(config);
	}
	if (engine->base == NULL || (engine->files = offload_new(engine->base, "files", 0)) == NULL)
		return mg_fail_errno(error, "could not set up the event loop");
	return true;
}

static void
keep_strings(void *admin, struct tenant *tenant)
{
	admin_keep_strings(admin, tenant);
}

static void
end_credential(void *engine, const struct mg_id *credential)
{
	engine_revoke(engine, credential);
}

static void
halt(void *arg, const char *event, const struct mg_error *error)
{
	struct engine *engine = arg;

	log_event(event, "%s", error->message);
	CONTAINER_OF(engine, struct server, engine)->halted = *error;
	engine->lifecycle = LIFECYCLE_CLOSED;
	event_base_loopbreak(engine->base);
}

static bool
open_remote(struct server *server, struct mg_error *error)
{
	struct engine *engine = &server->engine;
	const char *location = server->config.archive;

	if (!remote_is_named(location))
		return !server->recover
		    ? remote_check_none(location, error)
		    : mg_fail(error, MG_QUERY_FAILED,
			  "--recover needs the setting archive to name s3://BUCKET/PREFIX, or a folder "
			  "outside the data directory");
	return remote_open(&engine->remote,
	    &(struct remote_uses){ engine->base, engine->settings, location, server->recover,
		server->service.embedded, halt, absent_lives_here, engine },
	    error);
}

static bool
open_stores(struct server *server, struct mg_error *error)
{
	struct service *service = &server->service;
	struct engine *engine = &server->engine;
	struct receipts_uses receipts = { engine->base, engine->files, engine->settings,
		service->embedded, disk_count_receipts, engine, remote_log_of(engine->remote) };
	struct catalog_uses catalog;

	if ((engine->receipts = receipts_open(&receipts, error)) == NULL)
		return false;
	catalog = (struct catalog_uses){ engine->base, engine->settings, engine->receipts,
		tenant_add_row, engine, engine->remote };
	if (!catalog_load(&service->catalog, &catalog, error))
		return false;
	service->auth = auth_load(&(struct auth_uses){ engine->base, service->catalog,
				      service->embedded, end_credential, engine },
	    error);
	server->admin = (struct admin){ engine, service->catalog, service->auth, service->cursors,
		.rebuilds = rebuilds_new() };
	return service->auth != NULL &&
	    ((server->admin.rebuilds != NULL && clone_expiry_open(&server->admin)) ||
		mg_fail(error, MG_OUT_OF_MEMORY, "out of memory")) &&
	    restores_tell_histories(&server->admin, error) && absent_open(engine, error) &&
	    (engine->remote == NULL ||
		remote_begin(engine->remote, service->catalog, engine->receipts, error));
}

static bool
reload(struct service *service, const json_t *overrides, struct mg_error *error)
{
	struct server *server = CONTAINER_OF(service, struct server, service);
	struct config_sources sources = server->sources;
	struct tenant *tenant = NULL;
	struct mg_error problem;
	struct config config;
	struct tls tls;

	sources.request = overrides;
	if (!config_load(&sources, &config, error))
		return false;
	if (strcmp(config.archive, server->config.archive) != 0)
		return mg_fail(
		    error, MG_INVALID_QUERY_OPTIONS, "a change of archive needs a restart");
	if (!http_load_tls(server->http, &config, &tls, error))
		return false;
	/* Last of what can fail, since it takes effect at once. */
	if (!auth_reload(service->auth, error)) {
		tls_free(&tls);
		return false;
	}
	remote_note_token(server->engine.remote);
	http_set_tls(server->http, tls);
	server->config = config;
	while ((tenant = tenant_next(&server->engine, tenant)) != NULL)
		if (!tenant_configure(tenant, tenant->overrides, &problem))
			log_event("reload-failed", "tenant=%s %s", tenant->name, problem.message);
	return true;
}

bool
server_open(struct server *server, const char *address, int workers_fd, struct mg_error *error)
{
	struct service *service = &server->service;
	struct engine *engine = &server->engine;

	*engine = (struct engine){ .settings = &server->config.settings,
		.counters = &server->counters,
		.needs_strings = keep_strings,
		.arg = &server->admin };
	*service = (struct service){ .engine = engine,
		.config = &server->config,
		.admin = &server->admin,
		.embedded = service->embedded,
		.landlock = syscall(SYS_landlock_create_ruleset, NULL, 0,
				LANDLOCK_CREATE_RULESET_VERSION) > 0,
		.started_ns = mg_now_ns(),
		.reload = reload };
	/* The engine first, since its fork server gets ready while the rest is opened. */
	if (!open_loop(engine, error) ||
	    !engine_open(engine, server->sources.data_fd, workers_fd, error))
		return false;
	if ((server->config.archive[0] != '\0' && !histories_open(engine, !service->embedded)) ||
	    (service->cursors = cursors_new()) == NULL ||
	    (service->drain = drain_new(engine, service->cursors, &service->unanswered)) == NULL ||
	    (server->http = http_new(service, route_tables)) == NULL)
		return mg_fail_errno(error, "could not set up the server");
	if (!open_remote(server, error) || !open_stores(server, error) ||
	    !settle_recover(engine, error) ||
	    (engine->remote != NULL &&
		!restores_resume(&server->admin, service->embedded, error)) ||
	    !http_bind(server->http, address, error))
		return false;
	if ((engine->billing = billing_open(engine)) == NULL)
		return mg_fail_errno(error, "could not set up the server");
	scheduler_limit(engine->scheduler, http_room_for_queries(server->http));
	return true;
}

static void
reload_on_signal(struct server *server)
{
	struct mg_error error;
	char state[64];

	snprintf(state, sizeof state, "RELOADING=1\nMONOTONIC_USEC=%" PRId64,
	    mg_now_ns() / MG_NS_PER_US);
	notify(state);
	if (reload(&server->service, NULL, &error))
		log_event("reloaded", "signal=SIGHUP");
	else
		log_event("reload-failed", "%s; the settings are unchanged", error.message);
	notify("READY=1");
}

static void
on_signal(evutil_socket_t number, short what, void *arg)
{
	struct server *server = arg;
	/* A second signal ends the grace. */
	bool again = server->engine.lifecycle >= LIFECYCLE_DRAINING;

	(void)what;
	if (number == SIGHUP) {
		reload_on_signal(server);
		return;
	}
	log_event("stopping", "signal=SIG%s", sigabbrev_np(number));
	notify("STOPPING=1");
	drain_and_exit(server->service.drain, again ? 0 : server->config.settings.shutdown_grace);
}

static void
recover(struct server *server)
{
	int64_t until_ns = mg_now_ns() + RECOVERY_WAIT_MS * MG_NS_PER_MS;
	const struct query_counts *all = queries_counts(server->engine.queries);

	/* Each attempt ends in an event, and the pool's own timer runs meanwhile. */
	while (all->live > settle_unknown(&server->engine) && mg_now_ns() < until_ns &&
	    server->engine.lifecycle == LIFECYCLE_OPENING &&
	    absent_counts(&server->engine).absent == 0)
		event_base_loop(server->engine.base, EVLOOP_ONCE);
}

void
server_run(struct server *server, void (*ready)(struct server *))
{
	static const int signals[] = { SIGTERM, SIGINT, SIGHUP };
	struct event handlers[sizeof signals / sizeof *signals];

	for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
		evsignal_assign(&handlers[i], server->engine.base, signals[i], on_signal, server);
		event_add(&handlers[i], NULL);
	}
	if (!server->service.landlock)
		log_event("sandbox", "landlock=absent: this kernel cannot confine workers' files");
	recover(server);
	if (server->engine.lifecycle == LIFECYCLE_OPENING)
		server->engine.lifecycle = LIFECYCLE_OPEN;
	clone_expiry_check(&server->admin);
	if (server->halted.code == MG_OK) {
		http_serve(server->http);
		ready(server);
		notify("READY=1");
		if (!event_base_got_break(server->engine.base))
			event_base_dispatch(server->engine.base);
	}
	for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
		event_del(&handlers[i]);
		signal(signals[i], SIG_IGN); /* what remains is short, and must not be cut off */
	}
}

/* Only what outlives the process is put in order. Memory goes with it. */
void
server_close(struct server *server)
{
	billing_close(server->engine.billing);
	rebuilds_close(server->admin.rebuilds);
	http_close(server->http);
	engine_close(&server->engine);
	remote_close(server->engine.remote);
	auth_free(server->service.auth);
	if (server->engine.receipts != NULL)
		receipts_close(server->engine.receipts);
	catalog_free(server->service.catalog);
}

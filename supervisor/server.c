#include "supervisor/server.h"

#include <linux/landlock.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "supervisor/base/log.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/engine/query/share.h"
#include "supervisor/net/listener.h"
#include "supervisor/notify.h"
#include "supervisor/process/pool.h"
#include "supervisor/service/credentials/auth.h"
#include "supervisor/service/cursor.h"
#include "supervisor/service/drain.h"
#include "supervisor/service/tenants/admin.h"
#include "supervisor/store/catalog/catalog.h"
#include "supervisor/store/receipts/receipts.h"
#include "supervisor/front/json/options.h"

/* How long the first callers wait for the last supervisor's writes to be settled, so that they get
 * final answers. After that, such a write shows as commit_critical until it is. */
#define RECOVERY_WAIT_MS 2000

static int
count_cores(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

static bool
open_loop(struct server *server, struct mg_error *error)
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
		server->base = event_base_new_with_config(config);
		event_config_free(config);
	}
	if (server->base == NULL ||
	    (server->files = offload_new(server->base, "files", 0)) == NULL ||
	    !request_parse_start(server->base))
		return mg_fail_errno(error, "could not set up the event loop");
	return true;
}

static void
keep_strings(void *server, struct tenant *tenant)
{
	(void)server;
	admin_keep_strings(tenant);
}

static bool
reload(struct service *service, const json_t *overrides, struct mg_error *error)
{
	return server_reload(CONTAINER_OF(service, struct server, service), overrides, error);
}

bool
server_open(struct server *server, const char *address, int workers_fd, struct mg_error *error)
{
	server->started_ns = mg_now_ns();
	server->landlock =
	    syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
	if (!open_loop(server, error))
		return false;
	server->engine = (struct engine){ .base = server->base,
		.files = server->files,
		.settings = &server->config.settings,
		.counters = &server->counters,
		.cores = count_cores(),
		.needs_strings = keep_strings,
		.arg = server };
	server->service = (struct service){ .engine = &server->engine,
		.config = &server->config,
		.cursors = cursors_new(),
		.embedded = server->embedded,
		.landlock = server->landlock,
		.started_ns = server->started_ns,
		.reload = reload };
	server->service.drain =
	    drain_new(&server->engine, server->service.cursors, &server->service.unanswered);
	if (server->service.cursors == NULL || server->service.drain == NULL)
		return mg_fail_errno(error, "could not set up the server");
	/* The engine first, since its fork server gets ready while the rest is opened. */
	if (!engine_open(&server->engine, server->data_fd, workers_fd, error) ||
	    (server->engine.receipts =
		    receipts_open(&(struct receipts_uses){ server->base, server->files,
				      &server->config.settings, server->embedded },
			error)) == NULL ||
	    !catalog_open(server, error) || !auth_open(server, error) ||
	    !settle_recover(&server->engine, error) || !http_open(server, address, error))
		return false;
	server->service.auth = server->auth;
	server->service.catalog = server->catalog;
	scheduler_limit(server->engine.scheduler, http_room_for_queries(server));
	return true;
}

static void
reload_on_signal(struct server *server)
{
	struct mg_error error;

	notify_reloading(server);
	if (server_reload(server, NULL, &error))
		log_event("reloaded", "signal=SIGHUP");
	else
		log_event("reload-failed", "%s; the settings are unchanged", error.message);
	notify_ready(server);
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
	notify_stopping(server);
	drain_and_exit(server->service.drain, again ? 0 : server->config.settings.shutdown_grace);
}

static void
recover(struct server *server)
{
	int64_t until_ns = mg_now_ns() + RECOVERY_WAIT_MS * MG_NS_PER_MS;
	const struct query_counts *all = queries_counts(server->engine.queries);

	/* Each attempt ends in an event, and the pool's own timer runs meanwhile. */
	while (all->live > settle_unknown(&server->engine) && mg_now_ns() < until_ns &&
	    server->engine.lifecycle == LIFECYCLE_OPENING)
		event_base_loop(server->base, EVLOOP_ONCE);
}

void
server_run(struct server *server, void (*ready)(struct server *))
{
	static const int signals[] = { SIGTERM, SIGINT, SIGHUP };
	struct event handlers[sizeof signals / sizeof *signals];

	for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
		evsignal_assign(&handlers[i], server->base, signals[i], on_signal, server);
		event_add(&handlers[i], NULL);
	}
	if (!server->landlock)
		log_event("sandbox", "landlock=absent: this kernel cannot confine workers' files");
	recover(server);
	if (server->engine.lifecycle == LIFECYCLE_OPENING)
		server->engine.lifecycle = LIFECYCLE_OPEN;
	http_serve(server);
	ready(server);
	notify_ready(server);
	if (!event_base_got_break(server->base))
		event_base_dispatch(server->base);
	for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
		event_del(&handlers[i]);
		signal(signals[i], SIG_IGN); /* what remains is short, and must not be cut off */
	}
}

/* Only what outlives the process is put in order. Memory goes with it. */
void
server_close(struct server *server)
{
	http_close(server);
	engine_close(&server->engine);
	if (server->auth != NULL)
		auth_close(server);
	if (server->catalog != NULL)
		catalog_close(server);
	if (server->engine.receipts != NULL)
		receipts_close(server->engine.receipts);
}

bool
server_reload(struct server *server, const json_t *overrides, struct mg_error *error)
{
	struct config_sources sources = server->sources;
	struct tenant *tenant = NULL;
	struct mg_error problem;
	struct config config;
	struct tls tls;

	sources.request = overrides;
	if (!config_load(&sources, &config, error) || !http_load_tls(server, &config, &tls, error))
		return false;
	/* Last of what can fail, since it takes effect at once. */
	if (!auth_read_token_file(server, error)) {
		tls_free(&tls);
		return false;
	}
	http_set_tls(server, tls);
	server->config = config;
	while ((tenant = tenant_next(&server->engine, tenant)) != NULL)
		if (!tenant_configure(tenant, tenant->overrides, &problem))
			log_event("reload-failed", "tenant=%s %s", tenant->name, problem.message);
	return true;
}

/* supervisor/server.h: the parts of one mgd, and its life from start to exit.
 * Everything here belongs to the loop's thread. The working directory is the data directory. */
#pragma once
#include "protocol/api/id.h"
#include "supervisor/base/counters.h"
#include "supervisor/base/offload.h"
#include "supervisor/base/settings.h"
#include "supervisor/net/listener.h"
#include "supervisor/service/cursor.h"
#include "supervisor/service/drain.h"
#include "supervisor/service/service.h"

struct server {
	struct event_base *base;
	int data_fd;
	bool embedded, landlock;
	int64_t started_ns, drain_deadline_ms;
	struct config_sources sources;
	struct config config;
	struct counters counters;
	struct offload *files; /* for short file work: creating, renaming, syncing, closing */

	struct engine engine;
	struct auth *auth;
	struct catalog *catalog;
	struct service service;
	struct http *http;
};

/* Sets up every part and binds the sockets; the address is NULL for no TCP port. Takes over the
 * workers' lock. Call server_close() even if it fails. */
bool server_open(struct server *, const char *address, int workers_fd, struct mg_error *);
/* Settles what the last supervisor left, calls ready(), and serves until it is told to stop. */
void server_run(struct server *, void (*ready)(struct server *));
void server_close(struct server *);
/* Reads the settings, with these overrides on top, the TLS files and admin.token again, and applies
 * them all. If it fails, nothing has changed. */
bool server_reload(struct server *, const json_t *overrides, struct mg_error *);
#define PART(it, part) _Generic((it), struct server *: ((struct server *)(it))->part, default: (it))
#define cursors_drop(it, tenant) cursors_drop(PART(it, service.cursors), tenant)
#define cursors_count(it) cursors_count(PART(it, service.cursors))
#define drain_begin(it, ...) drain_begin(PART(it, service.drain), __VA_ARGS__)
#define drain_undo(it) drain_undo(PART(it, service.drain))
#define http_url(it) http_url(PART(it, http))
#define http_connections(it) http_connections(PART(it, http))
#define http_requests(it) http_requests(PART(it, http))
#define server_of(it) CONTAINER_OF((it)->engine, struct server, engine)

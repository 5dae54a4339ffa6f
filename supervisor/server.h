/* supervisor/server.h: the parts of one mgd, and its life from start to exit.
 * Everything here belongs to the loop's thread. The working directory is the data directory. */
#pragma once
#include "supervisor/service/admin.h"
#include "supervisor/service/service.h"

struct server {
	/* These, and service.embedded, are set before server_open(). */
	struct config_sources sources;
	struct config config;
	bool recover;

	struct counters counters;
	struct engine engine;
	struct admin admin;
	struct service service;
	struct http *http;
	struct mg_error halted; /* why it stopped without being told to; else MG_OK */
};

/* Sets up every part and binds the sockets; the address is NULL for no TCP port. Takes over the
 * workers' lock. Call server_close() even if it fails. */
bool server_open(struct server *, const char *address, int workers_fd, struct mg_error *);
/* Settles what the last supervisor left, calls ready(), and serves until it is told to stop. */
void server_run(struct server *, void (*ready)(struct server *));
void server_close(struct server *);

/* supervisor/store/catalog/catalog.h: the durable list of tenants and credentials. */
#pragma once
#include "protocol/api/error.h"
#include "supervisor/server.h"

struct server;

/* Opens the catalog and sets server->catalog. Finishes or undoes what a crash interrupted, empties
 * the staging folder, makes the default tenant in a new data directory, and hands every tenant to
 * tenant_add(). Runs before the loop, so it may block. It starts no worker. */
bool catalog_open(struct server *, struct mg_error *);
void catalog_close(struct server *);

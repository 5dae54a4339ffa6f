/* supervisor/store/catalog/catalog.h: the durable list of tenants and credentials. */
#pragma once
#include "supervisor/store/catalog/move.h"
#include "supervisor/store/catalog/row.h"

struct catalog_uses {
	struct event_base *base;
	const struct settings *settings; /* the server's */
	struct receipts *receipts;
	/* Called for each tenant while the catalog opens, parents first. The move is NULL if it has
	 * none. */
	bool (*found)(void *arg, const struct tenant_row *, const struct move *, struct mg_error *);
	void *arg;
	struct remote *remote; /* gets every change; may be NULL */
};

/* Finishes or undoes what a crash interrupted, empties the staging folder, and makes the default
 * tenant in a new data directory. It runs before the loop, so it may block. Call catalog_free()
 * even if it fails. */
bool catalog_load(struct catalog **, const struct catalog_uses *, struct mg_error *);
/* Close the receipts first: they may still call back for a restore. NULL is ignored. */
void catalog_free(struct catalog *);
